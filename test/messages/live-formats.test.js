// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files write variables this way
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { subscribe } from '../support/subscriber.js';
import { tableFile } from './live-stack.js';

async function open(t, database, tables, connections) {
  const broker = await startMosquitto();
  t.after(() => broker.close());
  const project = createProject({ tables });
  t.after(() => project.close());
  const databases = [{ databaseName: 'depot', ...database(project) }];
  project.writeConnections({ databases, brokers: [{ brokerConnectionName: 'yard', url: broker.url }], ...connections });
  const subscriber = await subscribe(broker.url, '#', { protocolVersion: 5 });
  t.after(() => subscriber.close());
  return { project, subscriber, on: (prefix) => subscriber.messages.filter(({ topic }) => topic.startsWith(prefix)) };
}

test('marks hold past the journal limit, a filtered tail and a kill', needs('postgres', 'mosquitto'), async (t) => {
  const postgres = await startPostgres();
  t.after(() => postgres.close());
  const database = await postgres.createDatabase();
  await database.query('create table crates (id int primary key, wanted bool, pad text); create table other (id int)');
  const marked = {
    recordFilter: 'wanted',
    recordFormat: 'row',
    includedFields: ['id'],
    markTransactions: true,
    QoS: 1,
  };
  const { project, subscriber, on } = await open(
    t,
    () => ({ type: 'postgres', url: database.url }),
    {
      crates: tableFile('crates', [
        { ...marked, topic: 'marked' },
        { ...marked, topic: 'flat', recordFormat: 'flat', headers: { row: '{id}' } },
        { ...marked, topic: 'view/{id}', retain: true, includeExistingRecords: true },
        { topic: 'plain', recordFilter: 'id == 15000', QoS: 1 },
      ]),
      other: tableFile('other', [{ topic: 'other', QoS: 1 }]),
    },
    { journal: { maxBytes: 200_000 } },
  );
  const headers = new Map();
  subscriber.client.on('message', (topic, _, { properties }) => {
    const { row, 'dbnotify-transaction-last': isLast } = properties?.userProperties ?? {};
    if (topic === 'flat') headers.set(Number(row), isLast);
  });
  const fill = (from, to, wanted) =>
    `insert into crates select n, ${wanted}, repeat('x', 100) from generate_series(${from}, ${to}) n;`;
  let host = await project.start().ready();
  await database.query(`${fill(1, 2, true)} insert into other values (1)`);
  await database.query(fill(3, 3, true));
  await database.query(fill(10, 30_000, 'n in (10, 11, 12000)'));
  await subscriber.waitFor(({ topic }) => topic === 'plain');
  await host.kill();
  await database.query(fill(40_000, 40_001, true));
  host = await project.start().ready();
  await host.waitUntil(() => headers.has(40_001) && on('marked').at(-1).json.after.id === 40_001, 'the last row');

  const expected = [
    [1, 0, false],
    [2, 1, true],
    [3, 0, true],
    [10, 0, false],
    [11, 1, false],
    [12_000, 11_990, true],
    [40_000, 0, false],
    [40_001, 1, true],
  ];
  const distinct = [...new Set(on('marked').map(({ payload }) => payload))].map((payload) => JSON.parse(payload));
  assert.deepEqual(
    distinct.map((it) => [it.after.id, it.transactionIndex, it.transactionLast]),
    expected,
  );
  assert.deepEqual(
    [...headers],
    expected.map(([id, , isLast]) => [id, String(isLast)]),
  );

  await database.query('delete from crates where id = 1; update crates set wanted = false where id = 2');
  await subscriber.waitFor(({ topic, payload }) => topic === 'view/2' && payload === '');
  const deletes = on('view/').filter(({ json }) => json?.operation === 'delete');
  assert.deepEqual(
    deletes.map(({ json }) => json.transactionLast),
    [false, true],
  );
  const verified = await project.command(['verify']);
  assert.equal(verified.status, 0, verified.stdout + verified.stderr);
});

test('live views of each format verify, and hide a field through migrations', needs('mosquitto'), async (t) => {
  const env = { MASK: 'a secret of some length' };
  const view = { retain: true, includeExistingRecords: true, maskedFields: [{ fieldName: 'email' }] };
  const entries = [
    ...['flat', 'debezium', 'cloudevents'].map((recordFormat) => ({
      ...view,
      recordFormat,
      topic: `${recordFormat}/{$table}/{id}`,
    })),
    { ...view, topic: 'payload/{id}', payloadField: 'body', triggers: ['insert', 'update', 'delete'] },
  ];
  let file;
  const create = ({ folder }) => {
    file = new Database(join(folder, 'depot.db'), { timeout: 30_000 });
    t.after(() => file.close());
    file.pragma('journal_mode = wal');
    file.exec(
      `create table people (id integer primary key, email text, body); insert into people values (1, 'ann@x', x'ff')`,
    );
    return { type: 'sqlite', path: file.name };
  };
  const { project, subscriber, on } = await open(
    t,
    create,
    { people: tableFile('people', entries) },
    { maskKey: '${MASK}' },
  );
  const host = await project.start({ env }).ready();
  await host.waitForLog('existing rows sent');
  file.exec(`insert into people values (2, 'bob@x', 'b'), (3, 'cy@x', 'c'); delete from people where id = 2;
    alter table people rename email to mail; update people set body = 'd' where id = 3`);
  await subscriber.waitFor(
    ({ topic, payload }) => topic === 'flat/people/3' && /"mail":"[0-9a-f]{64}","body":"d"/.test(payload),
  );
  assert.deepEqual(
    on('flat/people/2').map(({ json }) => json?.id),
    [2, undefined],
  );

  const verified = await project.command(['verify'], { env });
  assert.equal(verified.status, 0, verified.stdout + verified.stderr);
  await subscriber.client.publishAsync('flat/people/3', '{"id":3}', { retain: true, qos: 1 });
  const spoilt = await project.command(['verify'], { env });
  assert.equal(spoilt.status, 1);
  assert.match(spoilt.stdout, /flat\/people\/3/);

  file.exec(`begin; create table copy (id integer primary key, contact text, body); insert into copy select * from people;
    drop table people; alter table copy rename to people; commit`);
  await host.waitForLog((line) => line.msg === 'entry stopped' && JSON.stringify(line).includes('contact'));
  const refusal = await host.applyTable('people', tableFile('people', [{ topic: 'a', markTransactions: true }]));
  assert.match(JSON.stringify(refusal), /sqlite database does not tell/);

  project.writeTable(
    'people',
    tableFile('people', [
      {
        topic: 'a',
        recordFormat: 'flat',
        maskedFields: [{ fieldName: 'contact', constant: '*' }],
        headers: { row: '{id}' },
      },
    ]),
  );
  const tried = await project.command(['try', 'people', '--after', '{"id": 4, "contact": "di@x"}'], { env });
  assert.match(tried.stdout, /\nrow: 4\n\{"id":4,"contact":"\*","body":null\}/);
  await host.stop();
  assert.doesNotMatch(JSON.stringify([subscriber.messages, host.logs]), /@x|secret of/);
  for (const item of readdirSync(project.stateDir, { withFileTypes: true }).filter((it) => it.isFile())) {
    assert.ok(!readFileSync(join(project.stateDir, item.name)).includes(env.MASK), item.name);
  }
});
