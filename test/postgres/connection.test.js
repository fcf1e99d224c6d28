import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { createCertificates } from '../support/certificates.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { CONCURRENCY, remedyOf, useScenarios } from './scenario.js';

const PASSWORD = 'p@ss w/rd#1%';

describe('connecting to PostgreSQL', { ...needs('postgres', 'mosquitto', 'openssl'), concurrency: CONCURRENCY }, () => {
  const { servers, scenario } = useScenarios({ tls: true, hba: ['hostssl all guarded 127.0.0.1/32 scram-sha-256'] });

  it('logs in over TLS with a password file as an editor saves it, and never logs the password', async (t) => {
    await servers.postgres.query(`create role guarded login superuser password '${PASSWORD}'`);
    const tls = { certificateAuthoritiesFilename: servers.postgres.certificates.ca };
    const s = await scenario(t, { database: () => ({ user: 'guarded', passwordFile: 'password.txt', tls }) });
    const file = join(s.project.configDir, 'password.txt');
    writeFileSync(file, `wrong ${PASSWORD}`);
    const refused = s.project.start();
    await refused.waitForLog(/POSTGRES_LOGIN/);
    await refused.stop();
    writeFileSync(file, `\ufeff${PASSWORD}\r\n`);
    const host = await s.start();
    await s.db.query('insert into items values (1)');
    await s.message('insert 1');
    const links = await s.db.query(
      `select ssl from pg_stat_ssl join pg_stat_activity using (pid) where usename = 'guarded'`,
    );
    assert.deepEqual([...links], [{ ssl: true }, { ssl: true }]);
    assert.ok(!JSON.stringify([refused.logs, refused.stderr, host.logs]).includes(PASSWORD));
  });

  it('refuses a server whose certificate another authority signed', async (t) => {
    const { ca } = await createCertificates();
    const s = await scenario(t, { database: () => ({ tls: { certificateAuthoritiesFilename: ca } }) });
    assert.match(await remedyOf(s.project.start(), 'POSTGRES_TLS'), /certificateAuthoritiesFilename/);
  });

  it('gives the statement that sets wal_level', async (t) => {
    const server = await startPostgres({ settings: { wal_level: 'replica' } });
    t.after(() => server.close());
    const s = await scenario(t, { server });
    assert.match(await remedyOf(s.project.start(), 'POSTGRES_NOT_READY'), /ALTER SYSTEM SET wal_level = logical;/);
    assert.equal((await s.db.query('select from pg_publication')).length, 0);
  });

  it('is ready, and names the transaction, while a new slot waits for it', async (t) => {
    const server = await startPostgres();
    t.after(() => server.close());
    const s = await scenario(t, { server });
    const writer = await s.db.connect();
    await writer.query('begin; create table unrelated (id int)');
    const host = await s.project.start().ready();
    await host.waitForLog(new RegExp(`slot is waiting for open transactions: process ${writer.processID}`));
    await writer.query('commit');
    await host.waitForLog('config applied');
    await s.db.query('insert into items values (1)');
    await s.message('insert 1');
  });
});
