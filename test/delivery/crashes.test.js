import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import Database from 'better-sqlite3';
import { roundsOf } from '../support/full.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createRandom } from '../support/random.js';
import { createShop, idsOn, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const ROUNDS = roundsOf(2, 4);

async function setUp(t, entry, settings = {}) {
  const broker = await startMosquitto();
  const proxy = await startProxy(broker.port);
  const shop = createShop(t, { brokers: { main: { url: proxy.route(broker.url), ...settings } }, entries: [entry] });
  const subscriber = await subscribe(broker.url, '#', { qos: 0 });
  t.after(async () => {
    await Promise.all([subscriber.close(), proxy.close()]);
    await broker.close();
  });
  const finish = async () => {
    const last = shop.add(1);
    await subscriber.waitFor(({ json }) => json.after.id === last);
    return last;
  };
  return { broker, proxy, shop, subscriber, finish };
}

/** Leaves messages that the broker has, and whose acknowledgements the host will never see. */
async function strand({ proxy, shop }, host, count) {
  proxy.freeze('down');
  const { downBytes } = proxy.stats;
  shop.add(count);
  await host.waitUntil(() => proxy.stats.downBytes >= downBytes + 4 * count, 'the acknowledgements');
  await host.kill();
  proxy.cut();
  proxy.thaw();
}

describe('kill -9', needs('mosquitto'), () => {
  for (const [qos, protocolVersion] of [
    [2, 5],
    [2, 4],
    [1, 5],
  ]) {
    const promise = qos === 2 ? 'exactly once' : 'at least once, with one changeId';
    test(`QoS ${qos} over protocol ${protocolVersion} delivers ${promise}`, async (t) => {
      const { shop, subscriber, finish } = await setUp(t, { topic: 'items', qos }, { protocolVersion });
      const random = createRandom();
      let host = await shop.start().ready();
      for (let kills = 0; kills < ROUNDS; kills++) {
        const seen = subscriber.messages.length;
        shop.add(2000);
        await subscriber.waitFor(seen + random.integer(1, 500));
        await host.kill();
        host = shop.start();
      }
      const last = await finish();
      const distinct = new Map(subscriber.messages.map(({ json }) => [json.changeId, json.after.id]));
      assert.deepEqual(qos === 2 ? idsOn(subscriber, 'items') : [...distinct.values()], range(1, last));
    });
  }

  test('a message that holds a packet id is resent unchanged after an edit', async (t) => {
    const rig = await setUp(t, { name: 'items', topic: 'old' });
    const { shop, subscriber, finish } = rig;
    await strand(rig, await shop.start().ready(), 20);
    shop.add(5);
    shop.writeTable('items', shop.tableFile([{ name: 'items', topic: 'new' }]));
    await shop.start().ready();
    await finish();
    assert.deepEqual(idsOn(subscriber, 'old'), range(1, 20));
    assert.deepEqual(idsOn(subscriber, 'new'), range(21, 26));
  });

  test('a broker that has lost our session is sent everything unfinished again', async (t) => {
    const rig = await setUp(t, { topic: 'items' }, { clientId: 'host' });
    const { broker, shop, subscriber, finish } = rig;
    await strand(rig, await shop.start().ready(), 10);
    await (await subscribe(broker.url, 'nothing', { clientId: 'host' })).close();
    const host = await shop.start().ready();
    await host.waitForLog(/has no session/);
    await finish();
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, 11));
  });

  test('after a power cut, packet ids that the broker still holds swallow no message', async (t) => {
    const rig = await setUp(t, { topic: 'items' });
    const { shop, subscriber, finish } = rig;
    await strand(rig, await shop.start().ready(), 10);
    // As a power cut leaves it: another boot, and the last writes gone, so that the ids go to other messages.
    const state = new Database(join(shop.stateDir, 'state.db'));
    state.exec(`UPDATE memory SET value = 'an earlier boot' WHERE key = 'runningSinceBoot'; DELETE FROM outbox;
      UPDATE brokers SET next = 5, done = 5, released = 5, cursors = '{"1":0}'`);
    state.close();
    await shop.start().ready();
    await finish();
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, 11));
  });

  test('a stop does not wait for ever on a frozen broker, and the next start finishes the job', async (t) => {
    const { proxy, shop, subscriber, finish } = await setUp(t, { topic: 'items' });
    const host = await shop.start().ready();
    proxy.freeze('down');
    const { downBytes } = proxy.stats;
    shop.add(100);
    await host.waitUntil(() => proxy.stats.downBytes > downBytes, 'the broker to answer');
    assert.equal(await host.stop(), 0);
    assert.ok(host.logs.some(({ msg }) => /unanswered/.test(msg)));
    proxy.cut();
    proxy.thaw();
    await shop.start().ready();
    await finish();
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, 101));
  });
});
