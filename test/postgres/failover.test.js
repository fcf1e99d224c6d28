import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { Dialer } from '../../dist/clients/postgres/dialer.js';
import { needsFull } from '../support/full.js';
import { createProject } from '../support/host.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { waitUntil } from '../support/wait.js';
import { afterOf, useScenarios } from './scenario.js';

async function ownServer(t, options) {
  const server = await startPostgres(options);
  t.after(() => server.close());
  return server;
}

async function standbyOf(t, primary, version, settings = '') {
  const standby = await ownServer(t, { version });
  await Promise.all([primary.stop(), standby.stop()]);
  rmSync(standby.dataDir, { recursive: true });
  execFileSync('cp', ['-Rp', primary.dataDir, standby.dataDir]);
  execFileSync('find', [join(standby.dataDir, 'pg_replslot'), '-mindepth', '1', '-delete']);
  const lines = `port = ${standby.port}\nprimary_conninfo = '${primary.url()}'\n${settings}\n`;
  appendFileSync(join(standby.dataDir, 'postgresql.conf'), lines);
  writeFileSync(join(standby.dataDir, 'standby.signal'), '');
  await Promise.all([primary.start(), standby.start()]);
  return standby;
}

async function configure(server, settings) {
  for (const [name, value] of Object.entries(settings)) await server.query(`alter system set ${name} = '${value}'`);
  await server.query('select pg_reload_conf()');
}

/** Inserts three rows a transaction into whichever server takes writes, until the function that it returns is called. */
function keepWriting(t, servers, database) {
  let [id, isOver] = [0, false];
  const writing = (async () => {
    while (!isOver) {
      for (const server of servers) {
        const client = await server.connect(database).catch(() => undefined);
        const insert = 'insert into items select generate_series($1::int - 2, $1::int), pg_sleep(0.002)::text';
        for (let isUp = Boolean(client); isUp && !isOver; ) {
          id += 3;
          isUp = await client.query(insert, [id]).catch(() => false);
        }
        await client?.end();
      }
    }
  })();
  const stop = () => {
    isOver = true;
    return writing;
  };
  t.after(stop);
  return stop;
}

describe('a failover slot', { ...needs('postgres@18', 'mosquitto'), concurrency: 2 }, () => {
  const { scenario } = useScenarios();

  /** A running host, and a standby that has a copy of its slot. `prepare` comes before the standby's last settings. */
  async function synchronized(t, prepare) {
    const primary = await ownServer(t, { version: 18 });
    const s = await scenario(t, { server: primary });
    await primary.query(`select pg_create_physical_replication_slot('spare', true)`);
    const standby = await standbyOf(t, primary, 18, `primary_slot_name = 'spare'\nhot_standby_feedback = on`);
    const url = `postgres://postgres@127.0.0.1:${primary.port},127.0.0.1:${standby.port}/${s.db.name}`;
    s.project.writeConnections(s.connections(() => ({ url })));
    await prepare?.(s);
    await configure(standby, { sync_replication_slots: 'on' });
    const host = await s.start();
    const stopWriting = keepWriting(t, [primary, standby], s.db.name);
    await waitUntil(async () => {
      // The first lets the slot move on, and the second wakes the standby's worker.
      await Promise.all([primary.query('select pg_log_standby_snapshot()'), standby.query('select pg_reload_conf()')]);
      return (await standby.query('select from pg_replication_slots where synced and not temporary')).length > 0;
    }, 'the copy of the slot');
    const rows = async () =>
      (await standby.psql('select id from items order by id', { database: s.db.name })).trim().split('\n');
    return { s, primary, standby, host, stopWriting, rows };
  }

  it('follows a promotion under writes with no gap, loss or repeat', async (t) => {
    const { s, primary, standby, host, stopWriting, rows } = await synchronized(t, async ({ project }) => {
      const { status, stdout, stderr } = await project.command(['check']);
      assert.equal(status, 0);
      for (const line of [
        /missing +sync_replication_slots = 'on'/,
        /in place +hot_standby_feedback/,
        /missing +on the primary, synchronized_standby_slots = 'spare'/,
      ])
        assert.match(stdout + stderr, line);
    });
    await configure(primary, { synchronized_standby_slots: 'spare' });
    await s.subscriber.waitFor(s.subscriber.messages.length + 150);
    await primary.stop('immediate');
    await standby.query('select pg_promote()');
    const atPromotion = (await rows()).length;
    await s.subscriber.waitFor(atPromotion + 30);
    await stopWriting();

    const expected = (await rows()).map((id) => `insert ${id}`);
    assert.deepEqual(await s.upTo(expected.at(-1)), expected);
    const changeIds = s.subscriber.messages.map(({ json }) => json.changeId);
    assert.deepEqual(changeIds, [...new Set(changeIds)].sort());
    assert.equal(new Set(changeIds.map((id) => id.slice(0, 12))).size, 1, 'one epoch');
    await host.waitForLog('followed a promotion without a gap');

    await configure(standby, { synchronized_standby_slots: 'spare' });
    const { databases } = await waitUntil(async () => {
      const status = await s.project.status();
      return !status.healthy && status;
    }, 'status to tell of the absent standby');
    assert.ok(databases[0].warnings.some(({ code }) => code === 'POSTGRES_STANDBY_AWAITED'));

    await host.stop();
    writeFileSync(join(primary.dataDir, 'standby.signal'), '');
    await primary.start();
    await s.project.start().waitForLog('dropped the slot that a former primary had kept');
    assert.equal(await s.slot(), undefined);
  });

  it('is followed by a group, which loses its leader too', needsFull('postgres@18'), async (t) => {
    const { s, primary, standby, host, stopWriting, rows } = await synchronized(t, ({ project }) => {
      const connections = JSON.parse(readFileSync(join(project.configDir, 'dbnotifyconnections.json')));
      project.writeConnections({ ...connections, failoverGroup: 'g' });
    });
    await configure(primary, { synchronized_standby_slots: 'spare' });
    const second = await s.project.start({ args: ['--state', `${s.project.stateDir}-2`] }).ready();
    await s.subscriber.waitFor(s.subscriber.messages.length + 150);
    await Promise.all([primary.stop('immediate'), host.kill()]);
    await standby.query('select pg_promote()');
    await second.waitForLog('followed a promotion without a gap');
    await stopWriting();

    const expected = await rows();
    await s.message(`insert ${expected.at(-1)}`);
    const sent = new Map(s.subscriber.messages.map(({ json }) => [json.changeId, json.error ?? `${afterOf(json).id}`]));
    assert.deepEqual([...sent.values()], expected);
  });

  it('alters an older slot, and reports a gap for changes that the standby never got', async (t) => {
    const { s, primary, standby, stopWriting, rows } = await synchronized(t, async (s) => {
      await s.db.query(`create publication ${s.slotName}`);
      await s.db.query(`select pg_create_logical_replication_slot($1, 'pgoutput')`, [s.slotName]);
    });
    await stopWriting();
    await standby.stop();
    await s.db.query('insert into items values (-1)');
    await s.message('insert -1');
    await primary.stop('immediate');
    await standby.start();
    await standby.query('select pg_promote()');
    await standby.psql('insert into items values (-2)', { database: s.db.name });
    assert.deepEqual((await s.upTo('insert -2')).slice(-3), ['insert -1', 'error POSTGRES_PROMOTED', 'insert -2']);
    const sent = new Set(s.subscriber.messages.flatMap(({ json }) => (json.error ? [] : String(afterOf(json).id))));
    assert.deepEqual(
      (await rows()).filter((id) => !sent.has(id)),
      [],
    );
  });
});

describe('a primary and its standby', { ...needs('postgres', 'mosquitto'), concurrency: 2 }, () => {
  const { servers, scenario } = useScenarios();

  for (const version of [undefined, 18]) {
    const requirement = version ? needsFull(`postgres@${version}`) : {};
    it(
      `refuses the standby, finds the primary and follows a failover, on ${version ?? 'the usual version'}`,
      requirement,
      async (t) => {
        const primary = await ownServer(t, { version });
        const s = await scenario(t, { server: primary });
        const first = await s.start();
        await s.db.query('insert into items values (1)');
        const { changeId } = await s.message('insert 1');
        await s.stop(first);
        const standby = await standbyOf(t, primary, version);
        const use = (url) => s.project.writeConnections(s.connections(() => ({ url })));

        use(standby.url(s.db.name));
        const check = await s.project.command(['check']);
        assert.equal(check.status, 1);
        assert.match(check.stdout + check.stderr, /is a standby/);
        const refused = s.project.start();
        await refused.waitForLog(/POSTGRES_STANDBY/);
        await refused.stop();
        assert.equal((await standby.query('select from pg_replication_slots')).length, 0);

        await s.db.query('insert into items values (2)');
        const url = `postgres://postgres@127.0.0.1:${standby.port},127.0.0.1:${primary.port}/${s.db.name}`;
        use(`${url}?target_session_attrs=read-write`);
        await s.start();
        await s.message('insert 2');
        const [dialer, closed] = [new Dialer({ url }), new AbortController()];
        t.after(() => closed.abort());
        assert.equal((await dialer.connect({ signal: closed.signal })).port, primary.port);

        await primary.stop();
        await standby.query('select pg_promote()');
        await s.message('error POSTGRES_PROMOTED');
        await standby.psql('insert into items values (3)', { database: s.db.name });
        assert.deepEqual(await s.upTo('insert 3'), ['insert 1', 'insert 2', 'error POSTGRES_PROMOTED', 'insert 3']);
        assert.ok(changeId < (await s.message('insert 3')).changeId);
        await assert.rejects(
          dialer.connect({ signal: closed.signal }),
          { code: 'POSTGRES_UNREACHABLE' },
          'a session keeps to its server',
        );
      },
    );
  }

  it('takes keywords and several hosts in init, run and detach, and keeps the password to its file', async (t) => {
    const server = await ownServer(t, {
      tls: true,
      hba: ['hostssl all cdc all scram-sha-256', 'host all cdc all reject'],
    });
    const db = await server.createDatabase({ name: 'shop' });
    await db.query(`create role cdc login superuser password 's3cret ''x'; create table items (id int primary key)`);
    const project = createProject();
    t.after(() => project.close());
    rmSync(project.configDir, { recursive: true, force: true });
    const url = `host=127.0.0.1,localhost port=${server.port} user=cdc password='s3cret \\'x' dbname=shop channel_binding=require`;
    const init = await project.command(['init', url, '--table', 'items', '--broker', servers.broker.url]);
    assert.equal(init.status, 0, init.stderr);
    const host = project.start();
    await host.waitForLog('config applied');
    await host.stop();
    const detach = await project.command(['detach', url]);
    assert.equal(detach.status, 0, detach.stderr);
    assert.equal((await db.query('select from pg_replication_slots')).length, 0);
    const files = readdirSync(project.folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
    const holders = files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes('s3cret'));
    assert.deepEqual(
      holders.map(({ name }) => name),
      ['shop.password'],
    );
    assert.doesNotMatch(JSON.stringify([init, host.logs, detach]), /s3cret/);
  });
});
