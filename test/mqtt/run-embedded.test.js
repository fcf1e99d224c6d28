// The embedded broker through the real command, with default settings.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { freePort } from '../support/folders.js';
import { createShop, idsOn, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';
import { testThroughHost } from './broker-suite.js';
import { rawClient } from './raw-client.js';

async function embeddedShop(t, entry = {}) {
  const port = await freePort();
  const shop = createShop(t, {
    brokers: { local: { embedded: true, brokerPort: port } },
    entries: [{ topic: 'items', ...entry }],
  });
  const status = async () => (await shop.status()).brokers[0];
  async function listen(topic, options) {
    const subscriber = await subscribe(`mqtt://127.0.0.1:${port}`, topic, options);
    t.after(() => subscriber.client.end(true));
    return subscriber;
  }
  return { shop, port, status, listen };
}

/** A QoS 2 subscriber that keeps its side of the session as MQTT asks, and answers only as many as `allowance`. */
function exactSubscriber(t, port, clientId) {
  const held = new Set();
  const subscriber = {
    ids: [],
    allowance: Infinity,
    async connect() {
      subscriber.client = await rawClient(t, port, { clientId }, ({ cmd, messageId, payload }, send) => {
        if (cmd === 'publish' && !held.has(messageId)) subscriber.ids.push(JSON.parse(payload).after.id);
        if (cmd === 'publish') held.add(messageId);
        if (cmd === 'pubrel') held.delete(messageId);
        const answer = { publish: 'pubrec', pubrel: 'pubcomp' }[cmd];
        if (answer && subscriber.allowance-- > 0) send({ cmd: answer, messageId });
      });
      return subscriber.client;
    },
  };
  return subscriber;
}

describe('the embedded broker', { concurrency: true }, () => {
  testThroughHost(
    async () => {
      const brokerPort = await freePort();
      return { url: `mqtt://127.0.0.1:${brokerPort}`, plant: { embedded: true, brokerPort } };
    },
    { maxQos: 2 },
  );

  it("keeps an absent subscriber's messages and a view's rows through kill -9, and shows the backlog", async (t) => {
    const { shop, status, listen } = await embeddedShop(t, { topic: 'items/{id}', retain: true });
    const first = await shop.start().ready();
    const away = await listen('items/+', { persistent: true });
    await away.close();
    shop.add(1000);
    await first.waitUntil(async () => (await status()).delivered === 1000, 'the messages to be delivered');
    await first.kill();
    await shop.start().ready();
    assert.deepEqual((await status()).subscribers, [
      { clientId: away.clientId, connected: false, persistent: true, topics: ['items/+'], backlog: 1000 },
    ]);
    const ids = async (subscriber) => (await subscriber.waitFor(1000)).map(({ json }) => json.after.id);
    assert.deepEqual(await ids(await listen('other', { persistent: true, clientId: away.clientId })), range(1, 1000));
    assert.equal(new Set(await ids(await listen('items/+'))).size, 1000);
  });

  it('gives QoS 2 subscribers each message once, though they hang and go, and the host is killed', async (t) => {
    const { shop, port } = await embeddedShop(t);
    let host = await shop.start().ready();
    const subscribers = range(1, 10).map((number) => exactSubscriber(t, port, `reader-${number}`));
    for (const [index, subscriber] of subscribers.entries()) {
      const { exchange } = await subscriber.connect();
      await exchange({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'items', qos: 2 }] }, 'suback');
      subscriber.allowance = index * 377;
    }
    shop.add(6000);
    await host.waitUntil(() => subscribers.every(({ allowance }) => allowance < 0), 'the subscribers to hang');
    for (const { client } of subscribers) client.socket.destroy();
    shop.add(6000);
    for (const count of [4000, 8000, 12_000]) {
      await host.kill();
      host = await shop.start().ready();
      for (const subscriber of subscribers) {
        subscriber.allowance = Infinity;
        assert.ok((await subscriber.connect()).sessionPresent);
      }
      await host.waitUntil(() => subscribers.every(({ ids }) => ids.length >= count), `${count} messages`);
    }
    for (const { ids } of subscribers) assert.deepEqual(ids, range(1, 12_000));
  });

  it('lets a slow subscriber fall behind, holds up no other, and gives it everything', async (t) => {
    const { shop, listen } = await embeddedShop(t, { QoS: 1 });
    await shop.start().ready();
    const [slow, quick] = [await listen('items'), await listen('items')];
    let delayMs = 5;
    slow.client.handleMessage = (_, done) => (delayMs ? setTimeout(done, delayMs) : done());
    shop.add(50_000);
    await quick.waitFor(50_000);
    assert.ok(slow.messages.length < 25_000);
    delayMs = 0;
    await slow.waitFor(50_000);
    assert.deepEqual(idsOn(slow, 'items'), range(1, 50_000));
  });
});
