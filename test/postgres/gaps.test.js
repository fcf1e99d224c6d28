import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { waitUntil } from '../support/wait.js';
import { CONCURRENCY, ITEMS, useScenarios } from './scenario.js';

describe('gaps in capture from PostgreSQL', { ...needs('postgres', 'mosquitto'), concurrency: CONCURRENCY }, () => {
  const { scenario } = useScenarios();

  async function ownServer(t, options) {
    const server = await startPostgres(options);
    t.after(() => server.close());
    return server;
  }

  /** Delivers row 1, does `damage` while the host is stopped, and expects the gaps and then row 3. */
  async function expectGaps(s, damage, ...codes) {
    const host = await s.start();
    await s.db.query('insert into items values (1)');
    await s.message('insert 1');
    await s.stop(host);
    await damage();
    await s.start();
    await s.message(`error ${codes.at(-1)}`);
    await s.db.query('insert into items values (3)');
    const all = await s.upTo('insert 3');
    const ids = [await s.message('insert 1'), await s.message('insert 3')].map(({ changeId }) => changeId);
    assert.ok(ids[0] < ids[1], 'change ids keep growing');
    assert.deepEqual(
      all.filter((text) => text.startsWith('error')),
      codes.map((code) => `error ${code}`),
    );
    return all;
  }

  async function snapshotOf(server) {
    const copy = `${server.dataDir}.copy`;
    await server.stop();
    execFileSync('cp', ['-Rp', server.dataDir, copy]);
    await server.start();
    return async () => {
      await server.stop('immediate');
      rmSync(server.dataDir, { recursive: true });
      execFileSync('mv', [copy, server.dataDir]);
      await server.start();
    };
  }

  it('reports a database put back from a snapshot, though its log has grown past our position', async (t) => {
    const server = await ownServer(t);
    const s = await scenario(t, { server });
    await s.stop(await s.start());
    const restore = await snapshotOf(server);
    const damage = async () => {
      await restore();
      await s.db.query('insert into items values (2)');
      await s.db.query('create table filler as select generate_series(1, 20000)');
    };
    const all = await expectGaps(s, damage, 'POSTGRES_RESTORED');
    assert.deepEqual(all, ['insert 1', 'error POSTGRES_RESTORED', 'insert 2', 'insert 3']);
  });

  it('reports a recovery to a point in time as a restore, though it starts a timeline as a promotion does', async (t) => {
    const server = await ownServer(t);
    const s = await scenario(t, { server });
    const damage = async () => {
      const [backup, later] = ['backup', 'later'].map((name) => `${server.dataDir}.${name}`);
      await server.stop();
      execFileSync('cp', ['-Rp', server.dataDir, backup]);
      await server.start();
      await server.query(`select pg_create_restore_point('earlier')`);
      await server.query('create table undone ()');
      await server.stop();
      renameSync(server.dataDir, later);
      renameSync(backup, server.dataDir);
      const restore = `restore_command = 'cp ${later}/pg_wal/%f %p'`;
      const target = `${restore}\nrecovery_target_name = earlier\nrecovery_target_action = promote\n`;
      appendFileSync(join(server.dataDir, 'postgresql.conf'), `${target}hot_standby = off\n`);
      writeFileSync(join(server.dataDir, 'recovery.signal'), '');
      await server.start();
      await waitUntil(() => server.query('select').catch(() => false), 'the end of recovery');
    };
    await expectGaps(s, damage, 'POSTGRES_RESTORED');
  });

  it('replaces a slot that the server has invalidated', async (t) => {
    const s = await scenario(t, { server: await ownServer(t, { settings: { max_slot_wal_keep_size: '1MB' } }) });
    const damage = () =>
      s.until(`create table if not exists filler (n int); insert into filler values (1); select pg_switch_wal();
        checkpoint; select wal_status = 'lost' from pg_replication_slots`);
    await expectGaps(s, damage, 'POSTGRES_SLOT_INVALIDATED');
  });

  it('replaces a slot that was dropped', async (t) => {
    const s = await scenario(t);
    await expectGaps(s, () => s.db.query('select pg_drop_replication_slot($1)', [s.slotName]), 'POSTGRES_SLOT_LOST');
  });

  it('reports a slot that was dropped and made again', async (t) => {
    const s = await scenario(t);
    const damage = async () => {
      await s.db.query('insert into items values (2)');
      await s.db.query('select pg_drop_replication_slot($1)', [s.slotName]);
      await s.db.query(`select pg_create_logical_replication_slot($1, 'pgoutput')`, [s.slotName]);
    };
    await expectGaps(s, damage, 'POSTGRES_SLOT_AHEAD');
  });

  it('reports a state folder that is older than the slot', async (t) => {
    const s = await scenario(t, { entry: { QoS: 1 } });
    const { stateDir } = s.project;
    await s.stop(await s.start());
    cpSync(stateDir, `${stateDir}.old`, { recursive: true });
    const damage = () => {
      rmSync(stateDir, { recursive: true });
      cpSync(`${stateDir}.old`, stateDir, { recursive: true });
    };
    await expectGaps(s, damage, 'POSTGRES_SLOT_AHEAD');
  });

  it('makes the publication again when it is dropped under a running host', async (t) => {
    const s = await scenario(t);
    await s.start();
    await s.db.query(`drop publication ${s.slotName}; insert into items values (1)`);
    await s.message('error POSTGRES_PUBLICATION_LOST');
    await s.message('error POSTGRES_TABLE_INTERRUPTED');
    await s.db.query('insert into items values (2)');
    assert.equal((await s.upTo('insert 2')).at(-1), 'insert 2');
  });

  it('reports a table that left the publication and came back while the host was stopped', async (t) => {
    const s = await scenario(t);
    const damage = () =>
      s.db.query(`alter publication ${s.slotName} drop table items; insert into items values (2);
        alter publication ${s.slotName} add table items`);
    await expectGaps(s, damage, 'POSTGRES_TABLE_INTERRUPTED');
  });

  it('follows the name when a table is dropped, swapped or unpublished under a running host', async (t) => {
    const s = await scenario(t);
    const host = await s.start();
    const { status } = s.project;
    const seen = async (count) => (await s.subscriber.waitFor(count)).at(-1).json.error?.code;
    await s.db.query('drop table items');
    assert.equal(await seen(1), 'POSTGRES_TABLE_STOPPED');
    await host.waitUntil(async () => !(await status()).healthy, 'an unhealthy status');
    assert.equal((await status()).files[0].entries[0].error.code, 'POSTGRES_TABLE_MISSING');
    await s.db.query(ITEMS);
    assert.equal(await seen(2), 'POSTGRES_TABLE_INTERRUPTED');
    await host.waitUntil(async () => (await status()).healthy, 'a healthy status');
    await s.db.query(`alter table items rename to old_items; create table items (id int, note text)`);
    assert.equal(await seen(3), 'POSTGRES_TABLE_INTERRUPTED');
    assert.deepEqual([await s.published(), await s.identity('old_items')], [['items'], 'd']);
    await s.db.query(`alter publication ${s.slotName} drop table items`);
    assert.equal(await seen(4), 'POSTGRES_TABLE_INTERRUPTED');
    await s.db.query('insert into old_items values (1); insert into items values (2); delete from items');
    assert.deepEqual((await s.upTo('delete 2')).slice(4), ['insert 2', 'delete 2']);
  });

  it('reports changes made while a table briefly had another name', async (t) => {
    const s = await scenario(t);
    await s.start();
    await s.db.query(`alter table items rename to aside; insert into aside values (1);
      alter table aside rename to items; insert into items values (2)`);
    assert.deepEqual(await s.upTo('insert 2'), ['error POSTGRES_TABLE_RENAMED', 'insert 2']);
  });

  it('reports updates that lack their old row with a few messages, and sets the identity again', async (t) => {
    const s = await scenario(t, { sql: `${ITEMS} insert into items select generate_series(1, 500)` });
    await s.start();
    await s.db.query(`alter table items replica identity default; update items set note = 'a';
      delete from items where id > 1`);
    await s.until(`select relreplident = 'f' from pg_class where relname = 'items'`);
    await s.db.query(`update items set note = 'b'`);
    const others = (await s.upTo('update 1')).filter((text) => text !== 'update 1');
    assert.deepEqual([...new Set(others)], ['error POSTGRES_OLD_ROW_MISSING']);
    assert.ok(others.length < 5);
    assert.equal((await s.message('update 1')).fields[1].beforeValue, 'a');
  });
});
