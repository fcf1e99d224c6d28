import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { decodeRecordBuffer } from '../../dist/notifier/messages/decode-record-buffer.js';
import { createRandom } from '../support/random.js';
import { arrayOf } from './fixtures.js';
import { startStack, tableFile } from './live-stack.js';
import { listOf, randomValue, SCALAR_KINDS } from './random-values.js';

let stack;
before(async () => {
  stack = await startStack();
});
after(() => stack.close());

const FAR_AWAY = { TZ: 'Pacific/Chatham', LC_ALL: 'de_DE.UTF-8' };
const HOSTILE_SETTINGS = {
  DateStyle: 'German, DMY',
  TimeZone: 'Asia/Kathmandu',
  IntervalStyle: 'postgres_verbose',
  bytea_output: 'escape',
  extra_float_digits: '-10',
};
const SQL_TYPES = { smallint: 'int', float: 'float8', char: 'char(3)', binary: 'bytea' };
const ROW_COUNT = 40;

const TABLES = {
  samples: tableFile('samples', [
    { topic: 'row', recordFormat: 'row' },
    { topic: 'buffer', recordFormat: 'buffer' },
  ]),
};

/** Checks the messages for `rows` being inserted and then deleted, against their exact text. */
async function assertArrived(subscriber, names, rows) {
  const messages = await subscriber.waitFor(4 * rows.length);
  const on = (wanted) => messages.filter(({ topic }) => topic === wanted);
  for (const [index, row] of [...rows, ...rows].entries()) {
    const image = index < rows.length ? 'after' : 'before';
    const { payload } = on('row')[index];
    const members = row.map(({ json }, column) => `"${names[column]}":${json}`);
    assert.equal(payload.slice(payload.indexOf(`"${image}":`)), `"${image}":{${members}}}`);
    assert.deepEqual(
      decodeRecordBuffer(on('buffer')[index].json.recordBuffer[`${image}Value`]),
      row.map(({ plain }) => (plain === null ? null : Buffer.from(plain))),
    );
  }
}

/** The settings reach sessions that start later, so the test's own keeps the defaults. */
async function openHostilePostgres(t) {
  const database = await stack.open(t, 'postgres');
  await database.exec(`set TimeZone = 'UTC'`);
  for (const [name, value] of Object.entries(HOSTILE_SETTINGS)) {
    await database.exec(`alter role postgres in database ${database.name} set ${name} = '${value}'`);
  }
  return database;
}

test('postgres: random values and arrays arrive exact, whatever the settings of the role and the host', async (t) => {
  const random = createRandom();
  const columns = SCALAR_KINDS.flatMap((kind) => [
    { name: `one_${kind}`, sql: SQL_TYPES[kind] ?? kind, type: { kind } },
    { name: `many_${kind}`, sql: `${SQL_TYPES[kind] ?? kind}[]`, type: arrayOf(kind) },
  ]);
  const database = await openHostilePostgres(t);
  await database.exec(`create table samples (${columns.map(({ name, sql }) => `${name} ${sql}`)})`);
  const { subscriber } = await stack.run(t, database, TABLES, { env: FAR_AWAY });

  const rows = listOf(ROW_COUNT, () => columns.map(({ type }) => randomValue(random, type)));
  const insert = `insert into samples values (${columns.map((_, index) => `$${index + 1}`)}) returning ctid`;
  const places = [];
  for (const row of rows)
    places.push(
      ...(await database.query(
        insert,
        row.map(({ stored }) => stored),
      )),
    );
  for (const { ctid } of places) await database.query('delete from samples where ctid = $1', [ctid]);
  await assertArrived(
    subscriber,
    columns.map(({ name }) => name),
    rows,
  );
});

test('postgres: the less common types arrive as documented', async (t) => {
  const samples = [
    ['int2', '-32768', '-32768'],
    ['real', '3.4028235e38', '3.4028235e+38'],
    ['real', '0.1', '0.1'],
    ['interval', '1 year 2 mons -3 days 04:05:06.000007', '"P1Y2M-3DT4H5M6.000007S"'],
    ['interval[]', '{1 day}', '["P1D"]'],
    ['timetz', '03:04:05.5+05:30', '"03:04:05.5+05:30"'],
    ['timestamptz', '2026-03-01 00:30:00+05:45', '"2026-02-28T18:45:00Z"'],
    ['jsonb', '{"n":12345678901234567890.10}', '{"n": 12345678901234567890.10}'],
    ['jsonb[]', '{"null",NULL,"[1]"}', '[null,null,[1]]'],
    ['uuid', 'A0000000-0000-4000-8000-00000000000B', '"a0000000-0000-4000-8000-00000000000b"'],
    ['varchar(9)', '\ufeff12', '"\ufeff12"'],
    ['grade', 'b "2"', '"b \\"2\\""'],
    ['grade[]', '{a}', '["a"]'],
    ['weight', '1.50', '1.50'],
    ['weight[]', '{1.50}', '[1.50]'],
    ['weights[]', '{"{1.50,2}","{}"}', '[[1.50,2],[]]'],
    ['box[]', '{(1,1),(0,0);(2,2),(1,1)}', '["(1,1),(0,0)","(2,2),(1,1)"]'],
    ['point', '(1,2)', '"(1,2)"'],
    ['int4range', '[1,3]', '"[1,4)"'],
    ['bit(3)', '010', '"010"'],
  ];
  const database = await openHostilePostgres(t);
  await database.exec(`
    create type grade as enum ('a', 'b "2"');
    create domain weight as numeric;
    create domain weights as weight[];
    create table samples (${samples.map(([type], index) => `c${index} ${type}`)})`);
  const { subscriber } = await stack.run(t, database, TABLES, { env: FAR_AWAY });
  await database.exec(`insert into samples values (${samples.map(([, text]) => `'${text}'`)}); delete from samples`);
  const row = samples.map(([, , json]) => ({ json, plain: json.startsWith('"') ? JSON.parse(json) : json }));
  await assertArrived(
    subscriber,
    samples.map((_, index) => `c${index}`),
    [row],
  );
});

test('sqlite: random values of every storage class arrive exact', async (t) => {
  const random = createRandom();
  const names = listOf(8, (index) => `c${index}`);
  const database = await stack.open(t, 'sqlite');
  await database.exec(`create table samples (${names})`);
  const { subscriber } = await stack.run(t, database, TABLES, { env: FAR_AWAY });

  const rows = listOf(ROW_COUNT, () => names.map(() => randomValue(random, { kind: 'any' })));
  for (const row of rows) {
    const places = row.map(({ stored }) => (stored?.bytes ? 'cast(? as text)' : '?'));
    await database.query(
      `insert into samples values (${places})`,
      row.map(({ stored }) => stored?.bytes ?? stored),
    );
  }
  for (const index of rows.keys()) await database.exec(`delete from samples where rowid = ${index + 1}`);
  await assertArrived(subscriber, names, rows);
});
