// Runs the SQL under "Privileges" in docs/postgresql.md. The superuser only plays the administrator.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { postgresSource } from '../../dist/sources/postgres/index.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { withSession } from '../support/read-only-session.js';
import { subscribe } from '../support/subscriber.js';
import { schemaDump } from './schema-dump.js';

const page = readFileSync(new URL('../../docs/postgresql.md', import.meta.url), 'utf8');
const [section] = /^## Privileges$.*?^## /ms.exec(page);
const [every, auto, existing] = [...section.matchAll(/```sql\n(.*?)\n```/gs)].map(([, sql]) => sql.split('\n'));
const [createRole, ...everyGrant] = every;
const revoked = (grant) => grant.replace(' REPLICATION', ' NOREPLICATION').replace(/^GRANT(.*) TO /, 'REVOKE$1 FROM ');

const CASES = [
  { setup: 'auto', hasExisting: false, grants: [...everyGrant, ...auto] },
  { setup: 'auto', hasExisting: true, grants: [...everyGrant, ...auto] },
  { setup: 'manual', hasExisting: false, grants: everyGrant },
  { setup: 'manual', hasExisting: true, grants: [...everyGrant, ...existing] },
];

describe('the documented privileges', { concurrency: 2, ...needs('postgres', 'mosquitto') }, () => {
  for (const { setup, hasExisting, grants } of CASES) {
    it(`are each needed, and enough, under ${setup} ${hasExisting ? 'with' : 'without'} existing rows`, async (t) => {
      const [server, broker] = await Promise.all([startPostgres(), startMosquitto()]);
      const subscriber = await subscribe(broker.url);
      const settings = { url: server.url('shop', 'cdc'), setup };
      const entry = {
        topic: 'orders',
        brokerConnectionName: 'b',
        recordFormat: 'row',
        includeExistingRecords: hasExisting,
      };
      const project = createProject({
        connections: {
          databases: [{ databaseName: 'shop', type: 'postgres', ...settings }],
          brokers: [{ brokerConnectionName: 'b', url: broker.url }],
        },
        tables: {
          orders: { databaseName: 'shop', ownerName: 'sales', tableName: 'orders', publishMqttMessages: [entry] },
        },
      });
      t.after(() => Promise.all([project.close(), subscriber.close(), server.close(), broker.close()]));
      const db = await server.createDatabase({ name: 'shop' });
      await db.psql(`CREATE ROLE shop_owner; CREATE SCHEMA sales AUTHORIZATION shop_owner; SET ROLE shop_owner;
        CREATE TABLE sales.orders (id int PRIMARY KEY); INSERT INTO sales.orders VALUES (1);`);
      const original = await schemaDump(server, db);
      await db.psql([createRole, ...grants].join('\n'));
      if (setup === 'manual') {
        const plan = (session) => session.plan([{ schema: 'sales', name: 'orders' }]);
        await db.psql((await withSession(postgresSource, settings, plan)).sql);
      }

      // With all the others in place, each one that is taken away stops the host, which asks for it.
      for (const grant of grants) {
        await db.psql(revoked(grant));
        const host = project.start();
        await host.waitForLog((line) => JSON.stringify(line).replaceAll('\\"', '').includes(grant));
        await host.stop();
        assert.deepEqual(subscriber.messages, []);
        await db.psql(grant);
      }

      const host = project.start();
      await host.waitForLog({ msg: 'config applied', file: 'orders.json' });
      if (hasExisting) await subscriber.waitFor(1);
      await db.query('INSERT INTO sales.orders VALUES (2)');
      await subscriber.waitFor(({ json }) => json.after?.id === 2);
      assert.deepEqual(
        subscriber.messages.map(({ json }) => json.after?.id),
        hasExisting ? [1, 2] : [2],
      );

      await host.stop();
      const { status, stdout, stderr } = await project.command(['detach', 'shop']);
      assert.equal(status, 0, stderr);
      if (setup === 'manual') await db.psql(stdout.slice(stdout.indexOf('BEGIN;')));
      await db.psql(grants.map(revoked).join('\n'));
      assert.equal(await schemaDump(server, db), original);
    });
  }
});
