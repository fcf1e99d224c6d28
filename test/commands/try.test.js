import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { freePort } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { createShop } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const brokers = { main: { embedded: true } };
const withoutStamp = (text) => text.replace(/"(transactionTimestamp|transactionID|changeId|serverName)":"[^"]*",/g, '');
const headings = (stdout) => stdout.split('\n\n').map((block) => block.split('\n')[0]);

test('try prints what each entry makes of an insert, an update and a delete, or why it makes nothing', async (t) => {
  const recordFilter = 'kind == "big"';
  const entries = [
    { topic: 'view/{id}', recordFilter, retain: true, QoS: 1 },
    { topic: 'updates', recordFilter, triggers: ['update'] },
    { topic: 'notes', includedFields: ['note'], skipUnchanged: true },
  ];
  const shop = createShop(t, { brokers, entries });
  const row = '{"ID": 9007199254740993, "kind": "big"}';
  const [insert, update, removal] = await Promise.all([
    shop.command(['try', 'items', '--after', row]),
    shop.command(['try', 'items.json', '--before', row, '--after', '{"kind": "small"}']),
    shop.command(['try', 'config/dbnotify/items.json', '--before', '{"id": 1}']),
  ]);
  assert.deepEqual([insert.status, insert.stderr], [0, '']);
  assert.match(insert.stdout, /"operation":"insert".*"after":\{"id":9007199254740993,"kind":"big","note":null\}/);
  assert.deepEqual(headings(insert.stdout), [
    'view/9007199254740993  to main, QoS 1, retained',
    'updates  no message: "triggers" leaves out insert',
    'notes  to main, QoS 2, not retained',
  ]);
  assert.deepEqual(headings(update.stdout), [
    'view/9007199254740993  to main, QoS 1, not retained',
    'view/9007199254740993  to main, QoS 1, retained',
    'updates  no message: the row leaves the view, which is a delete, and "triggers" leaves that out',
    'notes  no message: no included field changes, and "skipUnchanged" is set',
  ]);
  assert.match(
    removal.stdout,
    /^view\/\{id\} {2}no message: the row does not pass "recordFilter".*"operation":"delete"/s,
  );
  assert.ok(!existsSync(shop.stateDir));
  assert.deepEqual(shop.db.prepare('SELECT name FROM sqlite_schema').pluck().all(), ['items']);
});

test('try says what is wrong with a file name or a row', async (t) => {
  const shop = createShop(t, { brokers, entries: [{ topic: 'a' }] });
  const cases = [
    [['itemz.json', '--after', '{}'], /CONFIG_NOT_FOUND\]\n {2}Did you mean "items.json"/],
    [['items', '--after', '{id: 1}'], /^--after:1:2: .*CONFIG_SYNTAX/],
    [['items', '--before', '[1]'], /^--before: A row must be an object/],
    [
      ['items', '--after', '{"knd": 1, "note": {}}'],
      /Did you mean "kind".*--after:1:20: The field "note" cannot hold/s,
    ],
  ];
  for (const [args, wanted] of cases) {
    const { status, stdout, stderr } = await shop.command(['try', ...args]);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, wanted);
  }
});

test(
  'try turns the values of a real message into that message, and does without the server',
  needs('postgres'),
  async (t) => {
    const [server, brokerPort] = await Promise.all([startPostgres(), freePort()]);
    await server.query(`create table kinds (
    id int primary key, big bigint, money numeric, real float8, flag bool, words text, day date, clock time, local timestamp,
    instant timestamptz, ancient timestamptz, bytes bytea, doc jsonb, grid int[], tags text[], days timestamptz[], nothing text)`);
    const entry = { topic: 'kinds', brokerConnectionName: 'main', recordFormat: 'row', recordFilter: 'money > 1' };
    const project = createProject({
      connections: {
        databases: [{ databaseName: 'shop', type: 'postgres', url: server.url() }],
        brokers: [{ brokerConnectionName: 'main', embedded: true, brokerPort }],
      },
      tables: { kinds: { databaseName: 'shop', tableName: 'kinds', publishMqttMessages: [entry] } },
    });
    t.after(() => project.close().then(server.close));
    const host = await project.start().ready();
    const subscriber = await subscribe(`mqtt://127.0.0.1:${brokerPort}`, '#');
    t.after(subscriber.close);
    await server.query(String.raw`insert into kinds values (1, 9223372036854775807, 12345678901234567890.10, 'NaN', true,
    'a "b"', '2026-03-01', '12:30:01.5', '2026-03-01 03:04:05.123456', '2026-03-01 00:30:00.25+02', '0044-03-15 12:00+00 BC',
    '\x00ff', '[1.10]', '{{1,NULL},{3,4}}', array['a,b', 'NULL', '', 'q"\'], array['infinity'::timestamptz, '2026-01-01Z'])`);
    await subscriber.waitFor(1);
    const real = String(subscriber.messages[0].payload);
    const after = real.slice(real.indexOf('"after":') + '"after":'.length, -1);
    const attempt = (row) => project.command(['try', 'kinds', '--after', row]);
    const tried = await attempt(after.replace('2026-02-28T22:30:00.25Z', '2026-03-01T00:30:00.250+02:00'));
    assert.equal(withoutStamp(tried.stdout.split('\n')[1] ?? tried.stderr), withoutStamp(real));

    const wrong = {
      id: 1.5,
      big: '1x',
      money: true,
      real: 'x',
      flag: 1,
      words: 2,
      day: '2026-02-30',
      clock: '25:00',
      local: '2026-03-01T00:00Z',
      bytes: '$',
      grid: [1, 'a'],
    };
    const refused = await attempt(JSON.stringify(wrong));
    assert.deepEqual(
      [...refused.stderr.matchAll(/field "(\w+)" cannot hold/g)].map(([, name]) => name),
      Object.keys(wrong),
    );

    await host.stop();
    await server.stop();
    const guessed = await attempt('{"id": 1, "money": 12.50, "doc": {"a": 1}}');
    assert.equal(guessed.status, 0);
    assert.match(guessed.stderr, /POSTGRES_UNREACHABLE.*columns are taken from the JSON/s);
    assert.match(guessed.stdout, /"ownerName":"public".*"after":\{"id":1,"money":12\.50,"doc":\{"a":1\}\}/);
  },
);
