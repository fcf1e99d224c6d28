// The same writes go through Debezium, with its default settings, and through dbnotify and Kafka.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { CLASS_PATH, debezium, mysqlSettings, postgresSettings } from '../../bench/contenders/debezium.js';
import { createProject } from '../support/host.js';
import { needsKafka, startKafka } from '../support/kafka.js';
import { startMysql } from '../support/mysql.js';
import { startPostgres } from '../support/postgres.js';
import { startProcess } from '../support/processes.js';
import { findProgram } from '../support/programs.js';

const PRINTER = fileURLToPath(new URL('../support/DebeziumPrinter.java', import.meta.url));
const ON_MYSQL = process.env.DBNOTIFY_TEST_DEBEZIUM === 'mysql';

/** Each type with its values, as SQL. */
const COMMON = {
  smallint: ['-32768', '7'],
  integer: ['2147483647', '0'],
  bigint: ['9223372036854775807', '-1'],
  'decimal(10,2)': ['12.5', '-1.28', '0', '1.28', '-99999999.99'],
  'decimal(38,10)': ['1234567890123456789012345678.0123456789', '-0.0000000001', '-922337203.6854775808'],
  'decimal(5,0)': ['128', '-129'],
  'double precision': ['0.1', '-1.5e300', '3'],
  'varchar(20)': [`'é "q" ☃'`, "''"],
  'char(5)': ["'ab'"],
  text: ["'line\nbreak'"],
  date: ["'2026-03-01'", "'1969-12-31'", "'9999-12-31'"],
  time: ["'12:30:00'", "'00:00:00'"],
  'time(3)': ["'12:30:00.123'"],
  'time(6)': ["'23:59:59.999999'"],
  'bit(1)': ["b'1'", "b'0'"],
  'bit(10)': ["b'1000000011'", "b'0000000001'", "b'0000000000'"],
};
const POSTGRES = {
  ...COMMON,
  boolean: ['true', 'false'],
  real: ['0.1', "'NaN'", "'-Infinity'"],
  numeric: ['1', '-12.500', '100.00', "'NaN'", '123456789012345678901234567890.5'],
  'numeric(6,1)': ["'NaN'"],
  money: ['12.34', '1234567'],
  timestamp: [
    "'2026-03-01 12:30:00.123456'",
    "'1969-12-31 23:59:59.5'",
    "'9999-12-31 23:59:59.999999'",
    "'infinity'",
    "'-infinity'",
  ],
  'timestamp(3)': ["'2026-03-01 12:30:00.12'", "'1969-12-31 23:59:59.5'"],
  'timestamp(0)': ["'2026-03-01 12:30:00'"],
  timestamptz: ["'2026-03-01 12:30:00.12+02'", "'2026-03-01 12:30:00Z'", "'infinity'"],
  'timestamptz(3)': ["'2026-03-01 12:30:00.12+02'", "'2026-03-01 12:30:00Z'"],
  timetz: ["'01:30:00+02'", "'12:30:00.25-05:30'"],
  interval: ["'1 day 2 hours 3.5 seconds'", "'-90 minutes'", "'1 year 2 months'", "'0'"],
  bytea: ["'\\x00ff'", "''"],
  uuid: ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"],
  json: [`'{"a":  [1, "é"]}'`],
  jsonb: [`'{"b":1.10,"a":null}'`, `'"text"'`],
  xml: ["'<a>1</a>'"],
  inet: ["'10.0.0.1/8'"],
  macaddr: ["'08:00:2b:01:02:03'"],
  int4range: ["'[1,5)'"],
  mood: ["'calm'"],
  'integer[]': ["'{1,NULL,3}'", "'{}'"],
  'text[]': [`'{a,"b c",NULL}'`],
  'numeric(4,1)[]': ["'{1.5,-2}'"],
  'date[]': ["'{2026-03-01}'"],
  'timestamp[]': [`'{"2026-03-01 12:30:00.5"}'`],
  'uuid[]': ["'{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'"],
};
const MYSQL = {
  ...COMMON,
  'tinyint(1)': ['1', '0'],
  'int unsigned': ['4294967295'],
  'bigint unsigned': ['9223372036854775807', '1'],
  float: ['0.5', '0.1'],
  year: ['2026'],
  time: ["'12:30:00'", "'-838:59:59'"],
  datetime: ["'2026-03-01 12:30:00'", "'1969-12-31 23:59:59'", "'0000-00-00 00:00:00'"],
  'datetime(3)': ["'2026-03-01 12:30:00.12'"],
  'datetime(6)': ["'2026-03-01 12:30:00.123456'"],
  'timestamp null': ["'2026-03-01 12:30:00'"],
  'timestamp(6) null': ["'2026-03-01 12:30:00.12'", "'2026-03-01 12:30:00'"],
  blob: ["x'00ff'"],
  'binary(3)': ["x'01'"],
  json: [`'{"b": 1.5, "a": [null, "é, : "]}'`],
  "enum('calm','cross')": ["'cross'"],
  "set('a','b')": ["'a,b'"],
};

async function openPostgres(t) {
  const postgres = await startPostgres();
  t.after(() => postgres.close());
  const database = await postgres.createDatabase();
  await database.query("create type mood as enum ('calm', 'cross')");
  await database.query('create publication peer for all tables');
  const settings = postgresSettings({ postgres, database, slot: 'peer' });
  return { type: 'postgres', types: POSTGRES, url: database.url, query: database.query, settings };
}

async function openMysql(t) {
  const mysql = await startMysql({ settings: { sql_mode: '' } });
  t.after(() => mysql.close());
  const database = await mysql.createDatabase();
  const settings = mysqlSettings({ mysql, mysqlDatabase: database });
  return { type: 'mysql', types: MYSQL, url: `${database.url}?ssl-mode=DISABLED`, query: database.query, settings };
}

/** Long integers become strings, to keep their digits. */
const parse = (text) =>
  JSON.parse(
    text?.replace(/"(?:[^"\\]|\\.)*"|-?[\d.eE+-]{16,}/g, (it) => (/^-?\d+$/.test(it) ? `"#${it}"` : it)) ?? 'null',
  );

function essence(key, text) {
  const value = parse(text);
  // On MySQL, Debezium spells these two one way in its snapshot and another in its stream.
  for (const row of ON_MYSQL ? [value?.before, value?.after] : []) {
    if (row?.c_json) row.c_json = JSON.parse(row.c_json);
    if (row && value.op === 'r') row.c_timestamp_6__null = row.c_timestamp_6__null.replace(/0+Z$/, 'Z');
  }
  return {
    key: parse(key),
    ...(value ? { op: value.op, before: value.before, after: value.after } : { tombstone: true }),
  };
}

test(`the debezium format agrees with Debezium on ${ON_MYSQL ? 'MySQL' : 'PostgreSQL'}`, needsKafka(), async (t) => {
  const missing = await debezium
    .install()
    .catch((error) => (process.env.CI === 'true' ? Promise.reject(error) : error));
  if (missing) return t.skip(missing.message);
  const starting = startKafka();
  t.after(async () => (await starting).close());
  const { type, types, url, query, settings } = await (ON_MYSQL ? openMysql : openPostgres)(t);
  const names = Object.keys(types).map((name) => `c_${name.replace('[]', 's').replace(/\W/g, '_')}`);
  const columns = Object.keys(types).map((name, index) => `${names[index]} ${name}`);
  const insert = (id) =>
    `insert into typed values (${id}, ${Object.values(types).map((values) => values[id] ?? 'null')})`;
  const tables = ['typed', 'paired', 'keyless'];
  await query(`create table typed (id integer primary key, ${columns})`);
  await query('create table paired (note text, day date, amount decimal(6,2), primary key (amount, day))');
  await query('create table keyless (note text)');
  await query(insert(0));

  const project = createProject();
  t.after(() => project.close());
  const file = join(project.folder, 'engine.properties');
  const properties = {
    ...settings,
    name: 'peer',
    'topic.prefix': 'shop',
    'offset.storage.file.filename': join(project.folder, 'offsets'),
    'converter.schemas.enable': false,
    'skipped.operations': 'none',
    'poll.interval.ms': 20,
  };
  writeFileSync(
    file,
    Object.entries(properties)
      .map((pair) => `${pair.join('=')}\n`)
      .join(''),
  );
  const options = [
    '-XX:TieredStopAtLevel=1',
    '-XX:+UseSerialGC',
    '-Xmx256m',
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
  ];
  const peer = startProcess(findProgram('java'), [...options, '-cp', CLASS_PATH, PRINTER, file]);
  t.after(() => peer.stop('SIGKILL'));
  const theirs = (table) =>
    peer.lines
      .map((line) => line.split('\t'))
      .filter(([word, topic]) => word === 'record' && topic.endsWith(`.${table}`))
      .map(([, , key, value]) => essence(key, value));

  const kafka = await starting;
  for (const table of tables) await kafka.createTopic(`shop.${table}`, { partitions: 1 });
  project.writeConnections({
    databases: [{ databaseName: 'shop', type, url }],
    brokers: [{ brokerConnectionName: 'kafka', type: 'kafka', bootstrapServers: [kafka.addresses.plain] }],
  });
  const entry = {
    brokerConnectionName: 'kafka',
    topic: 'shop.{$table}',
    recordFormat: 'debezium',
    includeExistingRecords: true,
  };
  for (const tableName of tables)
    project.writeTable(tableName, { databaseName: 'shop', tableName, publishMqttMessages: [entry] });
  const host = await project.start().ready();
  const ours = async (table) => (await kafka.read(`shop.${table}`))[0].map(({ key, text }) => essence(key, text));
  await host.waitUntil(
    () => host.logs.filter(({ msg }) => msg === 'existing rows sent').length === 3,
    'the existing rows',
  );
  await peer.waitUntil(() => theirs('typed').length > 0, "Debezium's snapshot", { timeoutMs: 120_000 });

  const writes = [
    ...[1, 2, 3, 4, 5].map(insert),
    'update typed set c_integer = 5 where id = 0',
    'update typed set id = 9 where id = 1',
    'delete from typed where id = 2',
    'truncate table typed',
    "insert into paired values ('a', '2026-03-01', 1.5)",
    'delete from paired',
    "insert into keyless values ('a')",
    "update keyless set note = 'b'",
    'delete from keyless',
    "insert into keyless values ('end')",
  ];
  for (const sql of writes) await query(sql);
  const isOver = (records) => records.at(-1)?.after?.note === 'end';
  await peer.waitUntil(() => isOver(theirs('keyless')), "Debezium's last record");
  await host.waitUntil(
    async () =>
      isOver(await ours('keyless')) && (await ours('typed')).at(-1).op === 't' && (await ours('paired')).length > 2,
    'our last records',
  );

  assert.equal(
    theirs('typed')
      .map(({ op = '-' }) => op)
      .join(''),
    'rcccccud-cd-t',
  );
  for (const table of tables) {
    await t.test(table, async () => assert.deepEqual(await ours(table), theirs(table)));
  }
});
