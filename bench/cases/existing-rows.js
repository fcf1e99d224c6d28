// Each figure comes from a new host, since peak memory would carry over. A round is timed from the first row's arrival,
// because starting the host and setting up capture take the same time for any table.
import { join } from 'node:path';
import { removeFolder, tempFolder } from '../../test/support/folders.js';
import { startMosquitto } from '../../test/support/mosquitto.js';
import { CHANGES, COSTS } from '../columns.js';
import { dbnotifyWith } from '../contenders/dbnotify.js';
import { countMessages } from '../counting-subscriber.js';
import { inTurn } from '../lane.js';
import { createOrders, dropOrders, writeOneTransaction } from '../orders.js';
import { processUsage } from '../process-usage.js';
import { createSqliteOrders } from '../sqlite-orders.js';

const TOPIC = 'shop/rows/0000000';
const EXISTING = { topic: TOPIC, includeExistingRecords: true };

const SIZES = [
  { ...dbnotifyWith('dbnotify', EXISTING), scale: 10 },
  { ...dbnotifyWith('dbnotify-tenth', EXISTING), scale: 1 },
  { ...dbnotifyWith('dbnotify-retained', { ...EXISTING, topic: 'shop/rows/{id}', retain: true }), scale: 10 },
];

async function fillPostgres({ postgres }, rows) {
  const database = await createOrders(postgres);
  await writeOneTransaction(database, { changes: rows, base: 0 });
  await database.query('vacuum analyze orders');
  await database.query('checkpoint');
  async function remove() {
    await postgres.query('select pg_terminate_backend(active_pid, 10000) from pg_replication_slots where active');
    await dropOrders(postgres);
  }
  return { job: { database, slot: 'existing' }, remove };
}

function fillSqlite(_setting, rows) {
  const folder = tempFolder('sqlite');
  const sqlitePath = join(folder, 'orders.db');
  const orders = createSqliteOrders(sqlitePath);
  orders.fill(rows);
  orders.database.close();
  return { job: { sqlitePath }, remove: () => removeFolder(folder) };
}

async function measureOnce(contender, setting, fill) {
  const rows = setting.changes * contender.scale;
  const { job, remove } = await fill(setting, rows);
  // Retained messages would stay in a shared broker.
  const mosquitto = await startMosquitto({ config: ['max_inflight_messages 0'], unixSocket: true });
  const { arrivals, close } = await countMessages(mosquitto.socketPath, TOPIC);
  const host = await contender.start({ ...setting, ...job, brokerUrl: mosquitto.url, qos: 1 });
  await host.waitUntil(() => arrivals.count > 0, 'the first row');
  const before = { ...arrivals, ...processUsage(host.pids) };
  const what = () => `${rows} rows from ${contender.name} (${arrivals.count} arrived)`;
  await host.waitUntil(() => arrivals.count >= rows, what, { timeoutMs: 60_000 + rows });
  const { cpuMs, peakBytes } = processUsage(host.pids);
  const timed = arrivals.count - before.count;
  setting.record(contender.name, {
    changes: rows,
    rate: timed / ((arrivals.lastMs - before.lastMs) / 1000),
    cpuMicroseconds: ((cpuMs - before.cpuMs) * 1000) / timed,
    peakMegabytes: peakBytes / 1e6,
    messageBytes: arrivals.payloadBytes / arrivals.count,
  });
  await host.stop();
  close();
  await Promise.all([mosquitto.close(), remove()]);
  if (arrivals.count !== rows) throw new Error(`${arrivals.count} messages arrived for ${rows} rows`);
}

const existingRowsCase = (name, database, fill) => ({
  name,
  title: `Existing rows of ${database} at QoS 1`,
  contenders: SIZES,
  columns: [{ key: 'rate', heading: 'rows/s', range: true }, ...COSTS, { ...CHANGES, heading: 'rows' }],
  async measure(sizes, setting) {
    for (let round = 0; round < setting.rounds; round++) {
      for (const size of inTurn(sizes, round)) await measureOnce(size, setting, fill);
    }
  },
});

export const existingRowsCases = [
  existingRowsCase('existing-postgres', 'PostgreSQL', fillPostgres),
  existingRowsCase('existing-sqlite', 'SQLite', fillSqlite),
];
