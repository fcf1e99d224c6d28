import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { freePort } from '../support/folders.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { afterOf, beforeOf, CONCURRENCY, ITEMS, keyOf, useScenarios } from './scenario.js';

describe('streaming from PostgreSQL', { ...needs('postgres', 'mosquitto'), concurrency: CONCURRENCY }, () => {
  const { servers, scenario } = useScenarios({ settings: { wal_sender_timeout: '3s' } });

  it('reconnects when the connection goes silent', async (t) => {
    const proxy = await startProxy(servers.postgres.port);
    t.after(() => proxy.close());
    const s = await scenario(t, { database: (db) => ({ url: proxy.route(db.url) }) });
    const host = await s.start();
    proxy.freeze();
    await s.db.query('insert into items values (1)');
    await host.waitForLog(/POSTGRES_SILENT/);
    proxy.thaw();
    assert.deepEqual(await s.upTo('insert 1'), ['insert 1']);
  });

  it('delivers a large transaction once through kill -9 halfway', async (t) => {
    const count = 6000;
    const proxy = await startProxy(servers.postgres.port);
    t.after(() => proxy.close());
    const s = await scenario(t, {
      database: (db) => ({ url: proxy.route(db.url) }),
      entry: { includedFields: ['id'], recordFilter: 'id % 10 == 0' },
    });
    const host = await s.start();
    proxy.delay(150, 'down');
    await s.db.query(`insert into items select n, repeat('x', 1000) from generate_series(1, ${count}) n`);
    await s.subscriber.waitFor(1);
    await host.kill();
    proxy.cut();
    proxy.delay(0);
    assert.ok(s.subscriber.messages.length < count / 10);
    await s.start();
    const expected = Array.from({ length: count / 10 }, (_, i) => `insert ${(i + 1) * 10}`);
    assert.deepEqual(await s.upTo(`insert ${count}`), expected);
  });

  it('lets the server shut down fast, and goes on when it is back', async (t) => {
    const server = await startPostgres();
    t.after(() => server.close());
    const s = await scenario(t, { server });
    await s.start();
    await s.db.query('insert into items values (1)');
    await server.restart('fast');
    await s.db.query('insert into items values (2)');
    await s.message('insert 2');
    await server.restart('immediate');
    await s.db.query('insert into items values (3)');
    assert.deepEqual(await s.upTo('insert 3'), ['insert 1', 'insert 2', 'insert 3']);
  });

  it('advances the slot while only other databases are written, and sees no gap in that', async (t) => {
    const s = await scenario(t);
    const host = await s.start();
    await servers.postgres.query('create table elsewhere as select generate_series(1, 1000)');
    const [{ lsn }] = await s.db.query('select pg_current_wal_lsn() as lsn');
    await s.until('select confirmed_flush_lsn >= $1 from pg_replication_slots where slot_name = $2', [lsn, s.slotName]);
    await s.stop(host, 'kill');
    await s.db.query('insert into items values (1)');
    await s.start();
    assert.deepEqual(await s.upTo('insert 1'), ['insert 1']);
  });

  it('orders interleaved transactions by commit, and tells the rows of one COPY apart', async (t) => {
    const s = await scenario(t);
    await s.start();
    const early = await s.db.connect();
    await early.query('begin; insert into items values (4)');
    await s.db.psql('copy items (id) from stdin;\n1\n2\n3\n\\.\n');
    const [{ xid }] = (await early.query('select txid_current() % 4294967296 as xid')).rows;
    await early.query('commit');
    assert.deepEqual(await s.upTo('insert 4'), ['insert 1', 'insert 2', 'insert 3', 'insert 4']);
    const ids = s.subscriber.messages.map(({ json }) => json.changeId);
    assert.deepEqual([...new Set(ids)].sort(), ids);
    const last = await s.message('insert 4');
    assert.equal(last.transactionID, xid);
    assert.ok(Math.abs(Date.parse(last.transactionTimestamp) - Date.now()) < 60_000);
  });

  it('takes the key from the catalogue, and an unchanged TOAST value from the old row', async (t) => {
    const s = await scenario(t, {
      sql: `create table items (a int, b int, big text, n int, primary key (b, a) include (n));
        alter table items alter big set storage external;
        insert into items values (1, 2, repeat('x', 9000), 0)`,
    });
    await s.start();
    await s.db.query('update items set n = 1');
    const message = await s.message('update 1');
    assert.deepEqual(keyOf(message), { a: 2, b: 1 });
    assert.equal(afterOf(message).big, 'x'.repeat(9000));
    assert.equal(message.fields[2].changed, false);
  });

  it('reads each change with the columns, key and types that it was written with', async (t) => {
    const s = await scenario(t, {
      sql: `create domain amounts as int[]; create type mood as enum ('calm'); create domain flag as boolean;
        create table items (id int primary key, a amounts, m mood[], f flag[], boxes box[], v int2vector)`,
    });
    const host = await s.start();
    const values = `'{1,2}', '{calm}', '{t}', '{(1,1),(0,0);(2,2),(0,0)}', '1 2'`;
    await s.db.query(`insert into items values (1, ${values})`);
    const row = { a: [1, 2], m: ['calm'], f: [true], boxes: ['(1,1),(0,0)', '(2,2),(0,0)'], v: '1 2' };
    assert.deepEqual(afterOf(await s.message('insert 1')), { id: 1, ...row });
    await s.stop(host);
    await s.db.query(`insert into items values (2, ${values});
      drop domain amounts cascade; drop type mood cascade; alter table items drop f, drop boxes, drop v;
      alter table items rename id to code; alter table items add size int; insert into items values (3, 7);
      alter table items alter size type text; insert into items values (4, 7)`);
    await s.start();
    const [old, added, retyped] = [
      await s.message('insert 2'),
      await s.message('insert 3'),
      await s.message('insert 4'),
    ];
    assert.deepEqual(afterOf(old), { id: 2, ...row });
    assert.deepEqual([keyOf(old), keyOf(added)], [{ id: 1 }, { code: 1 }]);
    assert.deepEqual([afterOf(added).size, afterOf(retyped).size], [7, '7']);
  });

  it('stops an entry whose included field is gone, and sends nothing else in its place', async (t) => {
    const s = await scenario(t, {
      sql: `${ITEMS} create table later (id int, note text)`,
      tables: ['items', 'later'],
      entry: { includedFields: ['id', 'note'] },
    });
    await s.start();
    await s.db.query(`alter table items drop note, add secret text; insert into items values (1, 'hidden');
      insert into later values (2)`);
    const { topic } = await s.subscriber.waitFor(({ json }) => json.error?.code === 'ENTRY_DOES_NOT_FIT');
    assert.match(topic, /items$/);
    assert.ok(!(await s.upTo('insert 2')).includes('insert 1'));
    assert.ok(s.subscriber.messages.every(({ payload }) => !payload.includes('hidden')));
  });

  it('holds a backlog while an edit made during a stop cannot be checked', async (t) => {
    const proxy = await startProxy(servers.postgres.port);
    t.after(() => proxy.close());
    const s = await scenario(t, { database: (db) => ({ url: proxy.route(db.url) }) });
    s.project.writeConnections({
      ...s.connections(),
      brokers: [{ brokerConnectionName: 'broker', brokerPort: await freePort() }],
    });
    const first = await s.start();
    await s.db.query('insert into items values (1)');
    const { status } = s.project;
    await first.waitUntil(async () => (await status()).databases[0].captured === 1, 'the change to be captured');
    await s.stop(first);
    await s.db.query('alter table items add shown boolean; insert into items values (2, null, true)');
    s.project.writeConnections(s.connections());
    s.project.writeTable('items', s.tableFile('items', { recordFilter: 'shown', includeExistingRecords: true }));
    proxy.freeze();
    const host = s.project.start();
    await host.waitForLog({ msg: 'broker connected' });
    assert.equal((await status()).brokers[0].delivered, 0);
    proxy.thaw();
    assert.ok(!(await s.upTo('insert 2')).includes('insert 1'));
  });

  it("gives the same values whatever the database's encoding and output settings", async (t) => {
    const s = await scenario(t, {
      create: { name: 'latin', with: `encoding 'LATIN1' template template0` },
      sql: `create table items (id int, t text, d date, z timestamptz, i interval, b bytea, f float8);
        alter database latin set datestyle = 'German'; alter database latin set timezone = 'Asia/Kathmandu';
        alter database latin set intervalstyle = 'sql_standard'; alter database latin set bytea_output = 'escape';
        alter database latin set extra_float_digits = -5; alter database latin set idle_session_timeout = '900ms'`,
    });
    await s.start();
    await s.db.query(`insert into items values
      (1, 'café', '2026-03-01', '2026-03-01 03:04:05.123456+00', '1 day 2 hours', '\\x00ff', 0.1::float8 + 0.2::float8)`);
    assert.deepEqual(afterOf(await s.message('insert 1')), {
      id: 1,
      t: 'café',
      d: '2026-03-01',
      z: '2026-03-01T03:04:05.123456Z',
      i: 'P1DT2H',
      b: 'AP8=',
      f: 0.1 + 0.2,
    });
  });

  it('goes past bytes that are not text in a SQL_ASCII database', async (t) => {
    const s = await scenario(t, { create: { with: `encoding 'SQL_ASCII' template template0` } });
    await s.start();
    await s.db.query(`insert into items values (1, E'a\\xe9b'), (2, 'é')`);
    assert.equal(afterOf(await s.message('insert 1')).note, 'a\ufffdb');
    assert.equal(afterOf(await s.message('insert 2')).note, 'é');
  });

  it('believes old rows of NULLs again once an idle new partition has its identity', async (t) => {
    const s = await scenario(t, {
      sql: `create table items (id int primary key, note text) partition by range (id);
        create table low partition of items for values from (0) to (10); insert into items values (1)`,
    });
    const host = await s.start();
    await s.db.query(
      'create table high partition of items for values from (10) to (20); insert into items values (11)',
    );
    await s.message('insert 11');
    await host.waitUntil(async () => {
      await s.db.query('update low set note = null');
      return s.subscriber.messages.some(({ json }) => json.operation === 'update');
    }, 'an update');
  });

  it('sends a partitioned table under its root name, later partitions too, and never a guessed old row', async (t) => {
    const s = await scenario(t, {
      sql: `create table items (id int primary key, note text) partition by range (id);
        create table low partition of items for values from (0) to (10)`,
    });
    await s.start();
    await s.db.query(`insert into items values (1, 'a'); update items set note = 'b';
      create table high partition of items for values from (10) to (20);
      insert into items values (11, 'c'), (12, 'd'); delete from items where id = 11`);
    await s.until(`select relreplident = 'f' from pg_class where relname = 'high'`);
    await s.db.query('delete from items where id = 12');
    const all = await s.upTo('delete 12');
    assert.deepEqual(all, [
      'insert 1',
      'update 1',
      'insert 11',
      'insert 12',
      'error POSTGRES_OLD_ROW_MISSING',
      'delete 12',
    ]);
    const deleted = await s.message('delete 12');
    assert.deepEqual([deleted.tableName, beforeOf(deleted)], ['items', { id: 12, note: 'd' }]);
  });
});
