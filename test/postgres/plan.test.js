import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { postgresSource } from '../../dist/sources/postgres/index.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { codesOf, withSession } from '../support/read-only-session.js';
import { schemaDump } from './schema-dump.js';

const SCHEMA = `
  CREATE TABLE plain (id int); CREATE VIEW seen AS SELECT 1; CREATE UNLOGGED TABLE fleeting (id int);
  CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parted DEFAULT`;
const named = (...names) => names.map((name) => ({ schema: 'public', name }));

async function database(t, settings) {
  const server = await startPostgres({ settings });
  t.after(() => server.close());
  const db = await server.createDatabase();
  await db.query(SCHEMA);
  return { server, db };
}

describe('asking PostgreSQL without starting', { concurrency: 2, ...needs('postgres') }, () => {
  it('finds every obstacle in one go, and changes nothing', async (t) => {
    const limits = {
      wal_level: 'replica',
      max_wal_senders: 0,
      max_replication_slots: 1,
      max_slot_wal_keep_size: '1GB',
    };
    const { server, db } = await database(t, limits);
    await db.query(`CREATE ROLE weak LOGIN; SELECT pg_create_physical_replication_slot('standby')`);
    const original = await schemaDump(server, db);
    const url = server.url(db.name, 'weak');
    await withSession(postgresSource, { url }, async (session) => {
      const plan = await session.plan(named('parted', 'part', 'seen', 'absent'));
      assert.deepEqual(codesOf(plan), [
        ...Array(3).fill('POSTGRES_NOT_READY'),
        ...Array(2).fill('POSTGRES_LIMIT'),
        'POSTGRES_PRIVILEGE parted',
        'POSTGRES_PARTITION_OVERLAP part',
        'POSTGRES_NOT_A_TABLE seen',
        'POSTGRES_TABLE_MISSING absent',
      ]);
      const remedies = plan.findings.map(({ error }) => error.remedy).join('\n');
      assert.match(remedies, /wal_level = logical.*"weak" REPLICATION.*GRANT CREATE.*GRANT "postgres" TO "weak"/s);
      assert.deepEqual(await session.listTables(), named('parted', 'plain'));
      const { warnings = [], ...found } = await session.inspect();
      assert.deepEqual([found, warnings], [{ heldLogBytes: undefined, risk: undefined, problems: [] }, []]);
    });
    const taken = await withSession(postgresSource, { url, slotName: 'standby' }, (session) => session.plan([]));
    assert.ok(codesOf(taken).includes('POSTGRES_SLOT_TAKEN'));
    assert.equal(await schemaDump(server, db), original);
  });

  it('has nothing left to ask once its SQL is run, tells owners apart, and measures the log', async (t) => {
    const { db } = await database(t);
    const ask = (use, ownerId) => withSession(postgresSource, { url: db.url, setup: 'manual' }, use, ownerId);
    const plan = (ownerId) => ask((session) => session.plan(named('plain', 'parted')), ownerId);
    const first = await plan('one');
    assert.deepEqual(codesOf(first), ['POSTGRES_SETUP_NEEDED']);
    await db.psql(first.sql);
    for (const ownerId of ['one', '']) assert.deepEqual(await plan(ownerId), { sql: '', findings: [] });
    const other = await plan('two');
    assert.deepEqual([other.sql, codesOf(other)], ['', ['POSTGRES_OTHER_OWNER']]);

    await db.query(`SELECT pg_create_logical_replication_slot('dbnotify_shop', 'pgoutput')`);
    await db.query('INSERT INTO plain SELECT generate_series(1, 10000)');
    const { heldLogBytes, risk } = await ask((session) => session.inspect());
    assert.ok(heldLogBytes > 10_000 * 32, `${heldLogBytes}`);
    assert.equal(risk.code, 'POSTGRES_LOG_UNBOUNDED');
  });
});
