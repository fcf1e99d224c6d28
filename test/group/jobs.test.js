import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import {
  COPY,
  copyJob,
  gapsOf,
  ITEMS,
  insertRange,
  keepWriting,
  logOf,
  logTable,
} from '../loaders/notifier/databases.js';
import { createGroup } from '../support/group.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';

test("a group's jobs load each row once through the loss of their leader", needs('postgres'), async (t) => {
  const server = await startPostgres();
  const [source, target] = [await server.createDatabase(), await server.createDatabase()];
  const [from, to] = [await source.connect(), await target.connect()];
  await from.query(`${ITEMS}; ${insertRange(1, 3000, `repeat('x', 2000)`)}`);
  await to.query(`${COPY}; ${logTable('log')}`);
  const databases = [
    { databaseName: 'source', type: 'postgres', url: source.url, slotName: source.name },
    { databaseName: 'target', type: 'postgres', url: target.url },
  ];
  const jobs = {
    'copy.yaml': copyJob(),
    'log.yaml': logOf('log', { task: { batch_size: { interval_ms: 20 } } }),
    'mirror.yaml': { source: { mirror: { databaseName: 'source' } }, target: { mirror: { connection: 'target' } } },
  };
  const group = createGroup({ connections: { databases }, jobs });
  t.after(async () => {
    await Promise.all([group.close(), from.end(), to.end()]);
    await server.close();
  });
  const ids = async (client, table) => (await client.query(`SELECT id FROM ${table} ORDER BY 1`)).rows;
  // The log stops in the middle of the existing rows, until the lock is let go.
  await to.query(`SELECT pg_advisory_lock(1);
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
    CREATE TRIGGER hold BEFORE INSERT ON log FOR EACH ROW WHEN (NEW.id = 2500) EXECUTE FUNCTION hold()`);

  const first = await group.add().join();
  const stopWriting = keepWriting(t, (count) => from.query(insertRange(-count, -count)), 50);
  const second = await group.add().join();
  await first.host.waitUntil(async () => (await ids(to, 'log WHERE id > 0')).length > 0, 'some existing rows');
  await first.wipe();
  await to.query('SELECT pg_advisory_unlock(1)');
  await second.host.waitForLog({ msg: 'existing rows sent', job: 'log' });
  await stopWriting();

  const expected = await ids(from, 'items');
  for (const table of ['log', 'copy', 'items']) {
    await second.host.waitUntil(async () => isDeepStrictEqual(await ids(to, table).catch(() => {}), expected), table);
  }
  assert.deepEqual([...gapsOf(first.host), ...gapsOf(second.host)], []);
});
