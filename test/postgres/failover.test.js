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
import { useScenarios } from './scenario.js';

async function ownServer(t, options) {
  const server = await startPostgres(options);
  t.after(() => server.close());
  return server;
}

async function standbyOf(t, primary, version) {
  const standby = await ownServer(t, { version });
  await Promise.all([primary.stop(), standby.stop()]);
  rmSync(standby.dataDir, { recursive: true });
  execFileSync('cp', ['-Rp', primary.dataDir, standby.dataDir]);
  execFileSync('find', [join(standby.dataDir, 'pg_replslot'), '-mindepth', '1', '-delete']);
  const lines = `port = ${standby.port}\nprimary_conninfo = '${primary.url()}'\n`;
  appendFileSync(join(standby.dataDir, 'postgresql.conf'), lines);
  writeFileSync(join(standby.dataDir, 'standby.signal'), '');
  await Promise.all([primary.start(), standby.start()]);
  return standby;
}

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
