import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createSite, ITEMS, insertRange } from '../loaders/notifier/databases.js';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { mqtt } from '../support/mqtt.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { keysIn, verify, whileWriting } from './scene.js';

const view = (name, keys) => ({
  name,
  brokerConnectionName: 'main',
  topic: `${name}/{id}`,
  QoS: 1,
  retain: true,
  includeExistingRecords: true,
  ...keys,
});
const tableFile = (...publishMqttMessages) => ({ databaseName: 'source', tableName: 'items', publishMqttMessages });

test('views of SQLite on the embedded broker', async (t) => {
  const site = createSite(t, {
    brokers: [{ brokerConnectionName: 'main', embedded: true, brokerPort: await freePort() }],
  });
  const source = site.sqlite('source');
  source.run(`${ITEMS}; ${insertRange(1, 3000)}; UPDATE items SET note = 9007199254740992 WHERE id = 50`);
  site.writeTable(
    'items',
    tableFile(
      view('row', { recordFormat: 'row', recordFilter: 'total < 100' }),
      view('fields', { recordFormat: 'fields', includedFields: ['id', 'total'], tagChanges: 'forEachField' }),
      view('buffer', { recordFormat: 'buffer', recordFilter: 'id < 100' }),
      view('flat', { recordFormat: 'flat', recordFilter: 'id < 100' }),
      view('partial', { includeExistingRecords: false }),
      view('events', { retain: false }),
    ),
  );
  assert.match(await verify(site, [], 1), /HOST_NOT_RUNNING/);
  let host = await site.start().ready();

  await t.test('are equal while they are first sent and written to, and other entries are explained', async () => {
    const output = await whileWriting(source, () => verify(site, [], 0));
    assert.equal(output.match(/no differences/g).length, 4);
    assert.match(output, /without "includeExistingRecords".*\n {2}items.json: partial/);
    assert.match(output, /no live view.*\n {2}items.json: events/);
    await verify(site, ['events'], 3);
    assert.match(await verify(site, ['feilds'], 1), /FILE_NOT_RUNNING.*Did you mean "fields"/s);
  });

  await t.test('differ by writes that capture missed, but not in hidden fields, until they are repaired', async () => {
    await host.stop();
    // Leaves no trace, as a fault in capture would.
    const last = source.rows('SELECT max(seq) FROM _dbnotify_changes')[0][0];
    source.run(`UPDATE items SET note = 'secret' WHERE id = 10; UPDATE items SET total = 0 WHERE id = 11;
      DELETE FROM items WHERE id = 12; INSERT INTO items VALUES (0, 0, ''); DELETE FROM _dbnotify_changes WHERE seq > ${last}`);
    host = await site.start().ready();
    const output = await verify(site, ['items.json'], 1);
    const all = (name) => [`missing ${name}/0`, `extra ${name}/12`, `changed ${name}/10`, `changed ${name}/11`];
    assert.deepEqual(keysIn(output), [
      ...all('row'),
      ...all('fields').toSpliced(2, 1),
      ...all('buffer'),
      ...all('flat'),
    ]);
    assert.doesNotMatch(output, /secret/);
    assert.equal((await verify(site, ['--repair'], 0)).match(/after a resync: no differences/g).length, 4);
  });

  await t.test('are not called equal while their file has never been applied', async () => {
    site.writeTable('typo', tableFile(view('typo', { recordFilter: 'totl < 100' })));
    await host.waitUntil(async () => (await site.status()).files.some(({ state }) => state === 'rejected'), 'typo');
    assert.match(await verify(site, ['typo'], 3), /typo.json: .*not applied.*totl/s);
  });
});

test('a view of PostgreSQL on Mosquitto', needs('mosquitto', 'postgres'), async (t) => {
  const [server, broker] = await Promise.all([startPostgres(), startMosquitto()]);
  const site = createSite(t, { brokers: [{ brokerConnectionName: 'main', url: broker.url }] });
  const source = await site.postgres('source', server);
  const client = await mqtt.connectAsync(broker.url, { protocolVersion: 5 });
  t.after(() => client.endAsync(true).then(() => Promise.all([server.close(), broker.close()])));
  await source.run(`${ITEMS}; ${insertRange(1, 3000)}; ALTER TABLE items ADD big bigint DEFAULT 9007199254740992`);
  const flat = view('flat', { recordFormat: 'flat', recordFilter: 'id == 50' });
  site.writeTable('items', tableFile(view('row', { recordFormat: 'row' })));
  const host = site.start();
  await host.waitForLog('existing rows sent');

  const arrival = new Promise((resolve) => client.once('message', (_topic, payload) => resolve(String(payload))));
  await client.subscribeAsync('row/50');
  const row = await arrival;
  const retained = {
    'row/50': row.replace('9007199254740992', '9007199254740993'),
    'row/51': '',
    'row/-1': row,
    'row/status': 'of another program',
  };
  for (const [topic, payload] of Object.entries(retained))
    await client.publishAsync(topic, payload, { qos: 1, retain: true });
  const output = await whileWriting(source, () => verify(site, ['row', '--repair'], 0));
  assert.deepEqual(keysIn(output), ['missing row/51', 'extra row/-1', 'changed row/50']);
  assert.match(output, /after a resync: no differences.*not ours to delete: 1\./s);

  assert.equal((await host.applyTable('flat', tableFile(flat))).error, undefined);
  const marked = new Promise((resolve) =>
    client.on('message', (topic, _payload, { properties }) => topic === 'flat/50' && resolve(properties)),
  );
  await client.subscribeAsync('flat/50');
  const senders = { 'flat/-1': (await marked).userProperties, 'flat/-2': { 'dbnotify-sender': 'another' } };
  for (const topic of ['flat/-1', 'flat/-2', 'flat/-3']) {
    const properties = senders[topic] ? { userProperties: senders[topic] } : {};
    await client.publishAsync(topic, '{"id":-1}', { qos: 1, retain: true, properties });
  }
  const repaired = await verify(site, ['flat', '--repair'], 0);
  assert.deepEqual(keysIn(repaired), ['extra flat/-1']);
  assert.match(repaired, /after a resync: no differences.*not ours to delete: 2\./s);
});
