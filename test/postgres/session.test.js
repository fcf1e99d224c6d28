// What only a sink under the test's control can show: where the source pauses, resumes and confirms.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { postgresSource } from '../../dist/sources/postgres/index.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { waitUntil } from '../support/wait.js';
import { RecordingSink } from './recording-sink.js';

const ITEMS = { schema: 'public', name: 'items' };

describe('a PostgreSQL session', { ...needs('postgres'), concurrency: true }, () => {
  let server;
  before(async () => {
    server = await startPostgres({ settings: { wal_sender_timeout: '3s' } });
  });
  after(() => server?.close());

  async function prepare(t, where = server) {
    const db = await where.createDatabase();
    await db.query('create table items (id int primary key, note text)');
    const memory = new Map();
    const log = { debug() {}, info() {}, warn() {}, error() {} };
    const context = { name: db.name, ownerId: 'one', takeOver: false, memory, log, signal: t.signal };
    async function start(position) {
      const session = await postgresSource.open({ url: db.url }, context);
      t.after(() => session.close());
      const sink = new RecordingSink();
      await session.start(sink, position);
      await session.watch(ITEMS, () => {});
      const received = async (count) => {
        await waitUntil(() => sink.failure || sink.changes.length >= count, `${count} changes`);
        assert.ifError(sink.failure);
        return sink.changes;
      };
      return { session, sink, received };
    }
    const sender = async () => {
      const sql = `select s.confirmed_flush_lsn as confirmed, r.pid, r.reply_time::text as replied
        from pg_replication_slots s left join pg_stat_replication r on r.pid = s.active_pid where database = $1`;
      return (await db.query(sql, [db.name]))[0];
    };
    /** Waits until the server has heard this many more statuses. */
    async function statuses(count) {
      const times = new Set();
      await waitUntil(async () => times.add((await sender()).replied).size > count, `${count} statuses`);
    }
    return { db, start, sender, statuses };
  }

  it('describes a table with the shape that its changes have', async (t) => {
    const { db, start } = await prepare(t);
    const { session, received } = await start();
    await db.query(
      `insert into items values (1, 'a'); update items set note = null; delete from items; truncate items`,
    );
    const changes = await received(4);
    assert.deepEqual(
      changes.map(({ operation, ordinal, rows }) => `${ordinal} ${operation} ${JSON.stringify(rows)}`),
      ['0 insert [["1","a"]]', '1 update [["1","a"],["1",null]]', '2 delete [["1",null]]', '3 truncate []'],
    );
    assert.deepEqual(await session.describe({ schema: '', name: 'ITEMS' }), changes[0].shape);
    assert.equal(await session.describe({ schema: '', name: 'absent' }), undefined);
  });

  it('confirms nothing that the host has not called safe', async (t) => {
    const { db, start, sender, statuses } = await prepare(t);
    const { session, sink, received } = await start();
    const { confirmed } = await sender();
    await db.query('insert into items values (1)');
    await received(1);
    await statuses(2);
    assert.equal((await sender()).confirmed, confirmed);
    session.confirm(sink.positions.at(-1).position);
    await session.close();
    assert.equal((await sender()).confirmed, sink.positions.at(-1).position.split(' ')[2]);
  });

  it('keeps a commit that directly follows the confirmed one', async (t) => {
    const { db, start } = await prepare(t);
    const first = await start();
    const [a, b] = [await db.connect(), await db.connect()];
    await a.query('begin; insert into items values (1)');
    await b.query('begin; insert into items values (2)');
    await a.query('commit');
    await first.received(1);
    const isPastCommit = ({ position, changeCount }) => {
      const [, , lsn, commitLsn] = position.split(' ');
      return changeCount === 1 && BigInt(`0x${lsn.split('/')[1]}`) > BigInt(`0x${commitLsn.split('/')[1]}`);
    };
    await b.query('commit');
    await first.received(2);
    const { position } = first.sink.positions.find(isPastCommit) ?? first.sink.positions.find((p) => p.changeCount);
    first.session.confirm(position);
    await first.session.close();

    const second = await start(position);
    assert.deepEqual((await second.received(1))[0].rows, [['2', null]]);
    assert.deepEqual(second.sink.gaps, []);
  });

  it('stops reading while the sink is full, and outlasts wal_sender_timeout', async (t) => {
    const { db, start, sender, statuses } = await prepare(t);
    const { sink, received } = await start();
    const { pid } = await sender();
    sink.isFull = true;
    await db.query(`insert into items select n, repeat('x', 100) from generate_series(1, 20000) n`);
    await received(1);
    await statuses(6);
    assert.ok(sink.changes.length < 2000, `${sink.changes.length} changes were read`);
    sink.makeRoom();
    assert.equal((await received(20000)).length, 20000);
    assert.equal((await sender()).pid, pid);
  });

  it('does not hold up a fast shutdown of the server while the sink is full', async (t) => {
    const own = await startPostgres();
    t.after(() => own.close());
    const { db, start } = await prepare(t, own);
    const { sink, received } = await start();
    sink.isFull = true;
    await db.query(`insert into items select n, repeat('x', 1000) from generate_series(1, 10000) n`);
    await received(1);
    await own.stop('fast');
    assert.equal((await waitUntil(() => sink.failure)).code, 'POSTGRES_UNREACHABLE');
  });

  it('resumes halfway through a transaction, with the same ordinals', async (t) => {
    const { db, start } = await prepare(t);
    const first = await start();
    first.sink.isFull = true;
    await db.query(`insert into items select n, repeat('x', 100) from generate_series(0, 4999) n`);
    await first.received(1);
    const { position, changeCount } = first.sink.positions.at(-1);
    assert.ok(changeCount < 5000);
    first.session.confirm(position);
    await first.session.close();

    const second = await start(position);
    const all = [...first.sink.changes.slice(0, changeCount), ...(await second.received(5000 - changeCount))];
    assert.equal(all.length, 5000);
    assert.ok(all.every(({ ordinal, rows }, i) => ordinal === i && rows[0][0] === `${i}`));
    assert.equal(new Set(all.map(({ commit }) => commit.position)).size, 1);
  });
});
