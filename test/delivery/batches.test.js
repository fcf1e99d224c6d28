import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { builtIns } from '../../dist/bin/built-ins.js';
import { messagesIn } from '../../dist/bin/tail.js';
import { askHost } from '../../dist/host/control/ask-host.js';
import { parseTableFile } from '../../dist/notifier/config/parse-table-file.js';
import { openShop, tableFile } from '../group/rig.js';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createShop, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';
import { startReceiver } from '../webhook/receiver.js';

const idOf = (message) => message.error?.code ?? message.after.id;
const idsIn = (shop) => shop.db.prepare('SELECT id FROM items ORDER BY id').pluck().all();

async function setUp(t, options, entries) {
  const broker = await startMosquitto(options);
  const proxy = await startProxy(broker.port);
  const subscriber = await subscribe(broker.url, '#', { qos: 0 });
  t.after(() => Promise.all([subscriber.close(), proxy.close()]).then(broker.close));
  const shop = createShop(t, { brokers: { main: proxy.route(broker.url) }, entries });
  const on = (topic) => subscriber.messages.filter((message) => message.topic === topic).map(({ json }) => json);
  const idsOn = (topic) => on(topic).flat().map(idOf);
  return { broker, proxy, shop, on, idsOn };
}

describe('batches', { concurrency: 2 }, () => {
  test('go exactly once and in order through kills, also on a shared topic', needs('mosquitto'), async (t) => {
    const { proxy, shop, on, idsOn } = await setUp(t, {}, [
      { topic: 'a', batchSize: 100 },
      { topic: 'b', batchSize: 7 },
      { name: 'most', topic: 'shared', batchSize: 50, recordFilter: "kind == 'plain'" },
      { name: 'rest', topic: 'shared', recordFilter: "kind != 'plain'" },
    ]);
    let host = await shop.start().ready();
    shop.add(1);
    await host.waitUntil(() => on('a').length > 0, 'a batch of one');
    assert.deepEqual(on('a')[0].map(idOf), [1]);
    proxy.freeze('down');
    for (let round = 0; round < 2; round++) {
      const { downBytes } = proxy.stats;
      for (let i = 0; i < 10; i++) shop.add(i % 2 ? 2 : 600, { kind: i % 2 ? 'odd' : 'plain' });
      const seen = idsOn('a').length;
      await host.waitUntil(() => (round ? idsOn('a').length > seen : proxy.stats.downBytes > downBytes), 'progress');
      await host.kill();
      proxy.cut();
      proxy.thaw();
      host = shop.start();
    }
    const last = shop.add(1);
    for (const topic of ['a', 'b', 'shared']) {
      await host.waitUntil(() => idsOn(topic).includes(last), `the last row on ${topic}`);
      assert.deepEqual(idsOn(topic), idsIn(shop));
    }
    assert.equal(Math.max(...on('a').map(({ length }) => length)), 100);
    assert.equal(Math.max(...on('b').map(({ length }) => length)), 7);
  });

  test('stay within the packet limit, and outlast a refusal', needs('mosquitto'), async (t) => {
    const options = { config: ['max_packet_size 3000'], acl: ['topic readwrite #', 'topic deny held'] };
    const entries = ['free', 'held'].map((topic) => ({ topic, batchSize: 100 }));
    const { broker, shop, on, idsOn } = await setUp(t, options, entries);
    const host = await shop.start().ready();
    shop.add(200);
    shop.add(1, { note: 'x'.repeat(5000) });
    await host.waitForLog('message refused');
    shop.add(200);
    writeFileSync(join(broker.folder, 'acl'), 'topic readwrite #\n');
    process.kill(broker.pid, 'SIGHUP');
    for (const topic of ['free', 'held']) {
      await host.waitUntil(() => idsOn(topic).length >= 401, `every row on ${topic}`);
      assert.deepEqual(idsOn(topic), [...range(1, 200), 'MESSAGE_TOO_LARGE', ...range(202, 401)]);
      assert.ok(on(topic).every(Array.isArray) && on(topic).length < 100);
    }
  });

  test('are split, in order, for a limit that the broker did not announce', needs('mosquitto'), async (t) => {
    const entries = [{ topic: 'items', batchSize: 100 }];
    const { shop, idsOn } = await setUp(t, { config: ['message_size_limit 4000'] }, entries);
    const host = await shop.start().ready();
    shop.add(303);
    await host.waitUntil(() => idsOn('items').length >= 303, 'every row');
    assert.deepEqual(idsOn('items'), idsIn(shop));
    const { stdout } = await shop.command(['try', 'items', '--after', '{"id":1}']);
    assert.match(stdout, /^\[\{"operation":"insert".*\}\]$/m);
  });

  test('lose only the oldest change to a skip while the broker is away', needs('mosquitto'), async (t) => {
    const { proxy, shop, idsOn } = await setUp(t, {}, [{ topic: 'items', batchSize: 10 }]);
    const host = await shop.start().ready();
    proxy.freeze('up');
    const { upBytes } = proxy.stats;
    shop.add(30);
    await host.waitUntil(() => proxy.stats.upBytes > upBytes + 1000, 'batches on their way');
    await proxy.refuse();
    await host.waitForLog('broker unavailable');
    assert.match((await shop.command(['skip', 'items'])).stdout, /^Skipped 1 change/);
    proxy.thaw();
    await proxy.accept();
    await host.waitUntil(() => idsOn('items').includes(30), 'the last row');
    assert.deepEqual(idsOn('items'), ['SKIPPED', ...range(2, 30)]);
  });

  test('to a webhook are split after a 413, and keep their ids through a refusal and a kill', async (t) => {
    const receiver = await startReceiver();
    t.after(receiver.close);
    const entries = [{ topic: 'items', batchSize: 40, recordFormat: 'cloudevents' }];
    const shop = createShop(t, { brokers: { hook: { type: 'webhook', url: receiver.url } }, entries });
    const faults = [500, 200, 200, 'hang'];
    receiver.answer = ({ body }) => (body.length > 10_000 ? 413 : (faults.shift() ?? 200));
    const first = await shop.start().ready();
    shop.add(10);
    await first.waitUntil(() => receiver.requests.length > 0, 'the refusal');
    shop.add(200);
    await first.waitUntil(() => faults.length === 0, 'a request that hangs');
    await first.kill();
    const idOfRequest = ({ headers }) => headers['webhook-id'];
    const batches = () => new Map(receiver.taken.map((request) => [idOfRequest(request), JSON.parse(request.body)]));
    const ids = () => [...batches().values()].flat().map(({ data }) => data.after.id);
    await shop.start().waitUntil(() => ids().includes(210), 'the last row');
    assert.deepEqual(ids(), idsIn(shop));
    assert.equal(idOfRequest(receiver.requests[1]), idOfRequest(receiver.requests[0]));
    const distinct = (pick) => new Set(receiver.requests.map(pick)).size;
    assert.equal(
      distinct(idOfRequest),
      distinct(({ body }) => body),
    );
    assert.ok(receiver.requests.some((request) => request.body.length > 10_000 && !receiver.taken.includes(request)));
    assert.equal(receiver.taken[0].headers['content-type'], 'application/cloudevents-batch+json');
  });

  test('move from a webhook to the embedded broker, and are counted and replayed by message', async (t) => {
    const receiver = await startReceiver();
    t.after(receiver.close);
    receiver.answer = () => 503;
    const brokerPort = await freePort();
    const entries = (brokerConnectionName) => [
      { name: 'log', topic: 'log', batchSize: 8, brokerConnectionName },
      { name: 'flat', topic: 'flat/{$operation}', batchSize: 8, recordFormat: 'flat' },
    ];
    const brokers = { own: { embedded: true, brokerPort }, hook: { type: 'webhook', url: receiver.url } };
    const shop = createShop(t, { brokers, entries: entries('hook'), connections: { journal: { keepHours: 1 } } });
    const host = await shop.start().ready();
    const subscriber = await subscribe(`mqtt://127.0.0.1:${brokerPort}`, '#');
    t.after(() => subscriber.close());
    const on = (topic) => subscriber.messages.filter((it) => it.topic === topic).map(({ json }) => json);
    shop.add(30);
    await host.waitUntil(() => receiver.requests.length > 0, 'a batch that is not taken');
    await host.applyTable('items', shop.tableFile(entries('own')));
    shop.add(5);
    await host.waitUntil(async () => (await shop.status()).files[0].entries.every((it) => it.delivered === 35));
    await host.waitUntil(() => on('log').flat().length >= 35, 'every row');
    assert.deepEqual(on('log').flat().map(idOf), idsIn(shop));

    const [first, last] = [2, 21].map((index) => on('log').flat()[index].changeId);
    const replay = (name, topic) =>
      askHost(shop.stateDir, { command: 'replay', argument: { name, topic, from: first, to: last }, isLong: true });
    assert.equal((await replay('log', 'again')).sent, 20);
    await host.waitUntil(() => on('again').length === 3, 'three batches');
    assert.deepEqual(
      on('again').flat(),
      on('log')
        .flat()
        .slice(2, 22)
        .map((it) => ({ ...it, replayed: true })),
    );
    await assert.rejects(replay('flat', 'again/{id}'), { code: 'REPLAY_INVALID', remedy: /\$operation/ });
  });

  test('carry transaction marks, truncates and gaps in their places', needs('postgres', 'mosquitto'), async (t) => {
    const [server, broker] = await Promise.all([startPostgres(), startMosquitto()]);
    const shop = await openShop(t, server, broker);
    t.after(() => Promise.all([server.close(), broker.close()]));
    const items = tableFile('items', { batchSize: 4, markTransactions: true });
    const { host } = await shop.group.add({ tables: { items } }).join();
    await shop.database.query('insert into items select generate_series(1, 6)');
    await shop.database.query(
      'begin; insert into items values (7); truncate items; insert into items values (8); commit',
    );
    await shop.database.query('drop table items');
    await host.waitUntil(() => shop.on('items').flat().at(-1)?.error, 'the gap');
    const heard = shop.on('items').flat();
    assert.ok(shop.on('items').every((batch) => batch.length <= 4) && shop.on('items').length < heard.length);
    assert.deepEqual(
      heard.map((it) => `${it.after?.id ?? it.operation}${it.transactionLast ? '.' : ''}`).join(' '),
      '1 2 3 4 5 6. 7 truncate 8. error',
    );
  });

  test('are refused with what cannot be an element', () => {
    const brokers = ['mqtt', 'kafka', 'webhook'].map((type) => ({ name: type, type, settings: {} }));
    const mistakeOf = (entry) => {
      const publishMqttMessages = [{ topic: 't', brokerConnectionName: 'mqtt', batchSize: 5, ...entry }];
      const bytes = Buffer.from(JSON.stringify({ dataFilePath: 'a.db#t', publishMqttMessages }));
      const context = { ...builtIns, configDir: '.', env: {} };
      return parseTableFile('t.json', bytes, { brokers, databases: [] }, context).errors?.[0].message ?? '';
    };
    for (const [entry, expected] of [
      [{ retain: true }, /with "retain"/],
      [{ brokerConnectionName: 'kafka' }, /key of its row/],
      [{ payloadField: 'note' }, /with "payloadField"/],
      [{ headers: { a: '{id}' } }, /one set of headers/],
      [{ recordFormat: 'flat' }, /empty payloads/],
      [{ batchSize: 0 }, /batchSize/],
      [{ recordFormat: 'flat', topic: 't/{$operation}' }, /^$/],
      [{ brokerConnectionName: 'webhook', headers: { a: '{$table}' } }, /^$/],
    ]) {
      assert.match(mistakeOf(entry), expected);
    }
  });

  test('are taken apart by tail, with their digits', () => {
    const parts = (text) => messagesIn(Buffer.from(text)).map(String);
    assert.deepEqual(parts('[{"é":9007199254740993},{"b":[1]}]'), ['{"é":9007199254740993}', '{"b":[1]}']);
    for (const other of ['[]', '[{"a":1},2]', '[{"a"']) assert.deepEqual(parts(other), [other]);
  });
});
