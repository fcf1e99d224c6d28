import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createShop, idsOn, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

/** The broker "main" is reached through a proxy, and "spare" is the same server without it. */
async function setUp(t, entries, { settings, connections, config } = {}) {
  const broker = await startMosquitto({ config });
  const proxy = await startProxy(broker.port);
  const brokers = { main: { url: proxy.route(broker.url), ...settings }, spare: broker.url };
  const shop = createShop(t, { brokers, entries, connections });
  const subscriber = await subscribe(broker.url, '#', { qos: 0 });
  t.after(async () => {
    await Promise.all([subscriber.close(), proxy.close()]);
    await broker.close();
  });
  const host = await shop.start().ready();
  const reaches = (topic, id) =>
    subscriber.waitFor((message) => message.topic === topic && message.json.after?.id === id);
  /** Adds rows whose first messages leave the host and never reach the broker. */
  async function strand(count, row) {
    proxy.freeze('up');
    const { upBytes } = proxy.stats;
    shop.add(count, row);
    await host.waitUntil(() => proxy.stats.upBytes > upBytes + 100, 'the host to send');
  }
  return { proxy, shop, subscriber, host, reaches, strand };
}

describe('messages that are made and not yet answered', needs('mosquitto'), () => {
  test('keep their place after a kill, before those of another QoS on their topic', async (t) => {
    const { proxy, shop, subscriber, host, reaches, strand } = await setUp(t, [
      { topic: 'items', QoS: 2, recordFilter: 'id <= 5' },
      { topic: 'items', QoS: 1, recordFilter: 'id > 5' },
    ]);
    await strand(5);
    await host.kill();
    await proxy.refuse();
    proxy.thaw();
    shop.writeTable('witness', shop.tableFile([{ topic: 'witness', brokerConnectionName: 'spare' }]));
    await shop.start().ready();
    await reaches('witness', shop.add(5));
    await proxy.accept();
    await Promise.all([reaches('items', 5), reaches('items', 10)]);
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, 10));
  });

  test('follow a named entry away from a broker that has died', async (t) => {
    const { proxy, shop, subscriber, host, reaches, strand } = await setUp(t, [{ name: 'items', topic: 'items' }]);
    await strand(50);
    await proxy.refuse();
    await host.applyTable('items', shop.tableFile([{ name: 'items', topic: 'items', brokerConnectionName: 'spare' }]));
    await reaches('items', 50);
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, 50));
  });

  test('are dropped with their entry if they were never sent', async (t) => {
    const kept = { topic: 'kept', QoS: 2 };
    const rig = await setUp(t, [kept, { topic: 'removed', QoS: 1 }], { settings: { protocolVersion: 4 } });
    const { proxy, shop, subscriber, host, reaches, strand } = rig;
    await strand(300);
    await host.applyTable('items', shop.tableFile([kept]));
    proxy.thaw();
    await reaches('kept', shop.add(1));
    assert.deepEqual(idsOn(subscriber, 'kept'), range(1, 301));
    assert.deepEqual(idsOn(subscriber, 'removed'), range(1, 10));
  });

  test('are not made ahead when QoS levels are mixed, so that an edit reaches the backlog', async (t) => {
    const kept = { topic: 'kept', QoS: 2 };
    const edited = { name: 'edited', topic: 'old', QoS: 1 };
    const rig = await setUp(t, [kept, edited], { settings: { protocolVersion: 4 } });
    const { proxy, shop, subscriber, host, reaches, strand } = rig;
    await strand(300);
    await host.applyTable('items', shop.tableFile([kept, { ...edited, topic: 'new' }]));
    proxy.thaw();
    await reaches('new', shop.add(1));
    const old = idsOn(subscriber, 'old');
    assert.ok(old.length <= 20, `${old.length} messages were sent as they were before the edit`);
    assert.deepEqual([...old, ...idsOn(subscriber, 'new')], range(1, 301));
  });

  test('give an error message if they are refused after the journal has skipped their change', async (t) => {
    const { proxy, shop, subscriber, host, reaches, strand } = await setUp(t, [{ topic: 'items', QoS: 1 }], {
      config: ['message_size_limit 100000'],
      connections: { journal: { maxBytes: 2 ** 20, whenFull: 'skip' } },
    });
    await host.applyTable(
      'witness',
      shop.tableFile([{ topic: 'witness', brokerConnectionName: 'spare', includedFields: ['id'] }]),
    );
    await strand(1, { note: 'x'.repeat(2 ** 21) });
    await reaches('witness', shop.add(1));
    proxy.thaw();
    await reaches('items', shop.add(1));
    await subscriber.waitFor(({ json }) => json.error);
    const ids = idsOn(subscriber, 'items');
    assert.deepEqual(ids.toSorted(), [2, 3, 'MESSAGE_TOO_LARGE']);
  });
});

describe('a database that leaves the connections file', needs('mosquitto'), () => {
  test('keeps the backlog of a file that is renamed meanwhile', async (t) => {
    const { proxy, shop, subscriber, host, reaches } = await setUp(t, [{ topic: 'items' }]);
    await host.applyTable('witness', shop.tableFile([{ topic: 'witness', brokerConnectionName: 'spare' }]));
    await proxy.refuse();
    await reaches('witness', shop.add(5));
    shop.writeConnections({ ...shop.connections, databases: [] });
    await host.waitForLog({ msg: 'config rejected', file: 'items.json' });
    renameSync(join(shop.configDir, 'dbnotify/items.json'), join(shop.configDir, 'dbnotify/renamed.json'));
    await host.waitForLog({ msg: 'config rejected', file: 'renamed.json' });
    shop.writeConnections(shop.connections);
    await host.waitForLog({ msg: 'config applied', file: 'renamed.json' });
    await proxy.accept();
    await reaches('items', shop.add(1));
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, 6));
  });

  test('is warned of at the next start if it left while the host was stopped', async (t) => {
    const { shop, host, reaches } = await setUp(t, [{ topic: 'items' }]);
    await reaches('items', shop.add(1));
    await host.stop();
    shop.removeTable('items');
    shop.writeConnections({ ...shop.connections, databases: [] });
    const { logs } = await shop.start().ready();
    const warnings = logs.filter(({ msg }) => /no longer configured/.test(msg));
    assert.deepEqual(
      warnings.map(({ database }) => database),
      ['shop'],
    );
  });
});
