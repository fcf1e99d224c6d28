import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { waitUntil } from '../support/wait.js';
import { afterOf, CONCURRENCY, ITEMS, remedyOf, useScenarios } from './scenario.js';

const entry = { includeExistingRecords: true };

describe('includeExistingRecords on PostgreSQL', {
  ...needs('postgres', 'mosquitto'),
  concurrency: CONCURRENCY,
}, () => {
  const { scenario, servers } = useScenarios();

  async function rowsOf({ subscriber }, count) {
    const rows = () => subscriber.messages.filter(({ json }) => json.fields?.length > 0);
    await subscriber.waitFor(() => rows().length >= count);
    return rows().map(({ json }) => afterOf(json));
  }

  it('sends a row that was written before its table was published and committed after', async (t) => {
    const sql = `${ITEMS} create table late (id int primary key); alter table late replica identity full`;
    const s = await scenario(t, { sql, entry });
    const host = await s.start();
    const writer = await s.db.connect();
    await writer.query('begin; insert into late values (1)');
    s.project.writeTable('late', s.tableFile('late'));
    await host.waitForLog(/open transactions that wrote to public.late/);
    await writer.query('commit');
    assert.deepEqual(await rowsOf(s, 1), [{ id: 1 }]);
  });

  it('explains row security, and sends every row once the remedy has been run', async (t) => {
    const sql = `${ITEMS} create role guarded login replication; alter table items owner to guarded;
      insert into items values (1), (2); create policy one on items using (id = 1);
      alter table items enable row level security, force row level security`;
    const s = await scenario(t, { sql, entry, database: () => ({ user: 'guarded' }) });
    await s.db.query(`grant create on database ${s.db.name} to guarded`);
    const remedy = await remedyOf(s.project.start(), 'POSTGRES_ROW_SECURITY');
    await s.db.query(remedy.split('\n')[1]);
    assert.deepEqual(
      (await rowsOf(s, 2)).map(({ id }) => id),
      [1, 2],
    );
  });

  it('sends keyless and partitioned tables whole, with no transaction open while the broker is away', async (t) => {
    const sql = `create table loose as select generate_series(1, 4000) id, repeat('x', 1000) pad;
      create table parts (id int primary key, pad text default repeat('x', 1000)) partition by range (id);
      create table low partition of parts for values from (0) to (6000); create table high partition of parts default;
      insert into parts select generate_series(4001, 8000)`;
    const s = await scenario(t, { sql, tables: ['loose', 'parts'], entry: { ...entry, QoS: 1 } });
    const proxy = await startProxy(servers.broker.port);
    t.after(() => proxy.close());
    proxy.delay(50, 'down');
    const brokers = [
      { brokerConnectionName: 'broker', url: `mqtt://127.0.0.1:${proxy.port}`, reconnectFrequencySeconds: 1 },
    ];
    s.project.writeConnections({ ...s.connections(), brokers });
    s.project.start();
    await s.subscriber.waitFor(({ json }) => json.fields?.length > 0);
    await proxy.refuse();
    await s.until(`select count(*) = 1 and bool_and(xact_start is null) from pg_stat_activity
      where datname = current_database() and application_name = 'dbnotify' and backend_type = 'client backend'`);
    assert.ok(s.subscriber.messages.length < 8000, 'the broker went away in the middle');
    proxy.delay(0);
    await proxy.accept();
    const ids = () => new Set(s.subscriber.messages.map(({ json }) => json.fields?.[0]?.afterValue).filter(Boolean));
    await waitUntil(() => ids().size === 8000, 'every row');
  });
});
