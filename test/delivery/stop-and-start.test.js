import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { freePort } from '../support/folders.js';
import { roundsOf } from '../support/full.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createShop, idsOn, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

test("the embedded broker's persistent subscribers get the changes that were made while the host was stopped", async (t) => {
  const brokerPort = await freePort();
  const shop = createShop(t, { brokers: { local: { embedded: true, brokerPort } }, entries: [{ topic: 'items' }] });
  const host = await shop.start().ready();
  const subscriber = await subscribe(`mqtt://127.0.0.1:${brokerPort}`, 'items', {
    persistent: true,
    reconnectPeriod: 700,
  });
  t.after(() => subscriber.close());
  await subscriber.waitFor(shop.add(1));
  await host.stop();
  shop.add(2);
  shop.start();
  await subscriber.waitFor(3);
  assert.deepEqual(idsOn(subscriber, 'items'), [1, 2, 3]);
});

describe('stopping and starting', needs('mosquitto'), () => {
  let broker;
  before(async () => {
    broker = await startMosquitto();
  });
  after(() => broker.close());

  async function listen(t, topic) {
    const subscriber = await subscribe(broker.url, topic);
    t.after(() => subscriber.close());
    return subscriber;
  }

  for (const [qos, signal] of [
    [0, 'SIGTERM'],
    [1, 'SIGTERM'],
    [1, 'SIGINT'],
    [2, 'SIGTERM'],
  ]) {
    test(`${signal} in the middle of a backlog at QoS ${qos} loses and repeats nothing`, async (t) => {
      const topic = `stop/${qos}/${signal}`;
      const proxy = await startProxy(broker.port);
      t.after(() => proxy.close());
      proxy.delay(1);
      const shop = createShop(t, { brokers: { main: proxy.route(broker.url) }, entries: [{ topic, qos }] });
      const subscriber = await listen(t, topic);
      for (let round = 1; round <= roundsOf(1, 3); round++) {
        const host = await shop.start().ready();
        const seen = subscriber.messages.length;
        shop.add(1500);
        await subscriber.waitFor(seen + 50);
        assert.equal(await host.stop(signal), 0);
        shop.add(10);
      }
      await shop.start().ready();
      const last = shop.add(1);
      await subscriber.waitFor(({ json }) => json.after.id === last);
      assert.deepEqual(idsOn(subscriber, topic), range(1, last));
    });
  }

  test('entries that share a topic at different QoS keep commit order', async (t) => {
    const entries = [0, 1, 2].map((qos) => ({ topic: 'mixed', qos, recordFilter: `id / 3 % 3 == ${qos}` }));
    const shop = createShop(t, { brokers: { main: broker.url }, entries });
    const subscriber = await subscribe(broker.url, 'mixed', { qos: 0 });
    t.after(() => subscriber.close());
    await shop.start().ready();
    await subscriber.waitFor(shop.add(900));
    assert.deepEqual(idsOn(subscriber, 'mixed'), range(1, 900));
  });

  test('changes made while the broker is away are sent later, also at QoS 0 and after a restart', async (t) => {
    const proxy = await startProxy(broker.port);
    t.after(() => proxy.close());
    await proxy.refuse();
    const entries = [
      { topic: 'away/late', qos: 0 },
      { topic: 'away/now', qos: 1, brokerConnectionName: 'up' },
    ];
    const shop = createShop(t, { brokers: { down: proxy.route(broker.url), up: broker.url }, entries });
    const subscriber = await listen(t, 'away/#');
    const host = await shop.start().ready();
    await subscriber.waitFor(shop.add(500));
    assert.deepEqual(idsOn(subscriber, 'away/now'), range(1, 500));
    assert.equal(await host.stop(), 0);
    await shop.start().ready();
    await proxy.accept();
    await subscriber.waitFor(1000);
    assert.deepEqual(idsOn(subscriber, 'away/late'), range(1, 500));
  });
});
