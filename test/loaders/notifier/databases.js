import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import Database from 'better-sqlite3';
import { createProject } from '../../support/host.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { subscribe } from '../../support/subscriber.js';

export const ITEMS = 'CREATE TABLE items (id integer PRIMARY KEY, total integer, note text)';
export const COPY = ITEMS.replace('items', 'copy');

export const insertRange = (first, last, note = `'plain'`) =>
  `WITH RECURSIVE n (i) AS (SELECT ${first} UNION ALL SELECT i + 1 FROM n WHERE i < ${last})
   INSERT INTO items SELECT i, i % 200, ${note} FROM n`;

/** A project, with `sqlite(name)` and `postgres(name, server)` to add a database that has `run(sql)` and `rows(sql)`. */
export function createSite(t, settings = {}) {
  const project = createProject();
  const connections = { databases: [], ...settings };
  const closers = [];
  t.after(async () => {
    await project.close();
    for (const close of closers) await close();
  });
  function declare(entry) {
    connections.databases.push(entry);
    project.writeConnections(connections);
  }
  return {
    ...project,
    connections,
    sqlite(databaseName) {
      const path = join(project.folder, `${databaseName}.db`);
      const db = new Database(path, { timeout: 30_000 });
      db.pragma('journal_mode = WAL');
      db.pragma('synchronous = OFF');
      closers.push(() => db.close());
      declare({ databaseName, type: 'sqlite', path });
      return { db, path, run: (sql) => db.exec(sql), rows: (sql) => db.prepare(sql).raw().all() };
    },
    async postgres(databaseName, server, through = (url) => url) {
      const database = await server.createDatabase();
      const client = await database.connect();
      closers.push(() => client.end());
      declare({ databaseName, type: 'postgres', url: through(database.url), slotName: database.name });
      return {
        run: (sql) => client.query(sql),
        rows: async (text) => (await client.query({ text, rowMode: 'array' })).rows,
      };
    },
  };
}

/** A site with the broker "main", and a subscriber to all of it. */
export async function createSiteWithBroker(t) {
  const broker = await startMosquitto();
  const subscriber = await subscribe(broker.url);
  const site = createSite(t, { brokers: [{ brokerConnectionName: 'main', url: broker.url }] });
  t.after(async () => {
    await subscriber.close();
    await broker.close();
  });
  return { site, broker, subscriber };
}

/** A job that keeps `copy` in the database "target" equal to `items` in "source". */
export function copyJob(keys = {}, table = { table: 'copy', mode: { merge: { match_columns: ['id'] } } }) {
  const own = { includeExistingRecords: true, on_truncate: 'apply', task: { batch_size: { interval_ms: 20 } } };
  return {
    version: 'v1.0',
    source: { dbnotify: { databaseName: 'source', tableName: 'items', ...own, ...keys } },
    target: { database: { connection: 'target', tables: [table] } },
  };
}

/** Waits until a query gives these rows, and otherwise shows how they differ. */
export async function expectRows(host, database, sql, expected) {
  let actual;
  const isEqual = async () => {
    actual = await database.rows(sql);
    return isDeepStrictEqual(actual, expected);
  };
  await host
    .waitUntil(isEqual, 'the rows')
    .catch((error) => assert.deepEqual(actual, expected, `${error.message}\n${JSON.stringify(actual).slice(0, 500)}`));
}

export async function expectCopy(host, source, target, where = '1 = 1') {
  const expected = await source.rows(`SELECT * FROM items WHERE ${where} ORDER BY id`);
  await expectRows(host, target, 'SELECT * FROM copy ORDER BY id', expected);
}

export const gapsOf = (host) => host.logs.filter(({ msg, job }) => msg === 'gap' && job).map(({ error }) => error.code);

export const logOf = (table, keys = {}) =>
  copyJob(
    { on_truncate: undefined, includedFields: ['id', 'total'], task: { batch_size: { interval_ms: 250 } }, ...keys },
    { table, mode: 'insert' },
  );
export const logTable = (name) =>
  `CREATE TABLE ${name} (id integer, total integer, _operation text, _change_id text UNIQUE)`;

/** What a log leaves. It fails at a row that comes twice, and at a change to a row that is not there. */
export function replay(target, table, isKeyed) {
  const rows = new Map();
  for (const [id, total, operation] of target.rows(`SELECT id, total, _operation FROM ${table} ORDER BY _change_id`)) {
    const key = isKeyed ? id : `${id} ${total}`;
    const equals = rows.get(key) ?? [];
    if (operation !== 'insert') assert.ok(equals.pop(), `${table}: ${operation} of ${key}, which is not there`);
    if (operation !== 'delete') equals.push([id, total]);
    assert.ok(!isKeyed || equals.length < 2, `${table}: ${key} came twice`);
    rows.set(key, equals);
  }
  return [...rows.values()].flat().sort((a, b) => a[0] - b[0] || a[1] - b[1]);
}

/** Calls `write` again and again, until the function that it returns is called. */
export function keepWriting(t, write, everyMs = 12) {
  let isOver = false;
  const writing = (async () => {
    for (let count = 1; !isOver; count++) await Promise.all([write(count), sleep(everyMs)]);
  })();
  const stop = () => {
    isOver = true;
    return writing;
  };
  t.signal.addEventListener('abort', () => stop().catch(() => {}));
  return stop;
}
