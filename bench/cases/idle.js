// One long window, because the median of several short ones would hide work that is done every few seconds.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { removeFolder, tempFolder } from '../../test/support/folders.js';
import { PEAK_MEMORY } from '../columns.js';
import { dbnotify } from '../contenders/dbnotify.js';
import { Lane } from '../lane.js';
import { createOrders, dropOrders } from '../orders.js';
import { processUsage } from '../process-usage.js';
import { createSqliteOrders } from '../sqlite-orders.js';

const TABLE_NAMES = Array.from({ length: 50 }, (_, index) => `orders_${index}`);
const COLUMNS = 'id integer primary key, state text, amount numeric, qty integer';
// 20 s at the default size.
const WINDOW_MS_PER_CHANGE = 0.2;

const forEachTable = (statement) => TABLE_NAMES.map(statement).join(';');

async function measure([onPostgres, onSqlite], setting) {
  const { postgres, changes, record } = setting;
  const folder = tempFolder('idle');
  const sqlitePath = join(folder, 'idle.db');
  const database = await createOrders(postgres);
  const sqlite = createSqliteOrders(sqlitePath).database;
  const runOnBoth = (sql) => Promise.all([database.query(sql), sqlite.exec(sql)]);
  await runOnBoth(forEachTable((name) => `create table ${name} (${COLUMNS})`));

  const job = { ...setting, qos: 1, tableNames: TABLE_NAMES };
  const lanes = [
    await Lane.start(onPostgres, { ...job, database }),
    await Lane.start(onSqlite, { ...job, sqlitePath }),
  ];
  // A message from each table shows that all are being watched.
  await runOnBoth(forEachTable((name) => `insert into ${name} values (1, 'CA', 1, 1)`));
  for (const lane of lanes) await lane.receive(TABLE_NAMES.length);

  const windowMs = changes * WINDOW_MS_PER_CHANGE;
  // V8 ends a start-up with a few full collections, within half a minute of it.
  await sleep(windowMs * 1.5);
  const before = lanes.map(({ pids }) => processUsage(pids));
  const startMs = performance.now();
  await sleep(windowMs);
  const elapsedMs = performance.now() - startMs;
  for (const [index, { name, pids }] of lanes.entries()) {
    const { cpuMs, peakBytes } = processUsage(pids);
    const cpuPercent = (100 * (cpuMs - before[index].cpuMs)) / elapsedMs;
    record(name, { cpuPercent, peakMegabytes: peakBytes / 1e6, seconds: elapsedMs / 1000 });
  }
  for (const lane of lanes) await lane.stop();
  sqlite.close();
  removeFolder(folder);
  await dropOrders(postgres);
}

export const idleCase = {
  name: 'idle',
  title: 'Idle, with 50 tables',
  once: true,
  contenders: ['postgres', 'sqlite'].map((type) => ({ ...dbnotify, name: `dbnotify-${type}` })),
  columns: [
    { key: 'cpuPercent', heading: '% of a core', digits: 2 },
    PEAK_MEMORY,
    { key: 'seconds', heading: 'seconds' },
  ],
  measure,
};
