import { join } from 'node:path';
import { removeFolder, tempFolder } from '../../test/support/folders.js';
import { waitUntil } from '../../test/support/wait.js';
import { COSTS } from '../columns.js';
import { dbnotify } from '../contenders/dbnotify.js';
import { Lane } from '../lane.js';
import { processUsage } from '../process-usage.js';
import { createSqliteOrders } from '../sqlite-orders.js';
import { suspend } from '../suspend.js';

function writerRate(orders, batch) {
  const startMs = performance.now();
  orders.write(batch);
  return batch.changes / ((performance.now() - startMs) / 1000);
}

/** Waits until the host has used no processor time for a fifth of a second, so has finished clearing its change log. */
function untilQuiet(pids) {
  let last = {};
  return waitUntil(() => {
    const { cpuMs } = processUsage(pids);
    if (!Object.is(cpuMs, last.cpuMs)) last = { cpuMs, atMs: performance.now() };
    return performance.now() - last.atMs > 200;
  }, 'the host to go quiet');
}

async function measure([contender], setting) {
  const { changes, rounds, record } = setting;
  const folder = tempFolder('sqlite');
  const sqlitePath = join(folder, 'watched.db');
  const watched = createSqliteOrders(sqlitePath);
  const unwatched = createSqliteOrders(join(folder, 'unwatched.db'));
  const lane = await Lane.start(contender, { ...setting, sqlitePath, qos: 1 });

  // Round 0 is the warm-up.
  for (let round = 0; round <= rounds; round++) {
    const batch = { changes, base: round * changes };
    await untilQuiet(lane.pids);
    // While we have the write lock, the host cannot be suspended with it.
    const resume = watched.database.transaction(() => suspend(lane.pids)).immediate();
    const withTriggers = writerRate(watched, batch);
    const withoutTriggers = writerRate(unwatched, batch);
    lane.expect(batch.base);
    const sample = await lane.time(resume, batch.base + changes);
    const writerShare = withTriggers / withoutTriggers;
    if (round > 0) record(lane.name, { ...sample, withTriggers, withoutTriggers, writerShare });
  }
  await lane.stop();
  lane.expect((rounds + 1) * changes);
  for (const { database } of [watched, unwatched]) database.close();
  removeFolder(folder);
}

export const sqliteBacklogCase = {
  name: 'sqlite',
  title: 'SQLite backlog at QoS 1',
  contenders: [dbnotify],
  columns: [
    { key: 'rate', heading: 'changes/s', range: true },
    ...COSTS,
    { key: 'withoutTriggers', heading: 'writer alone, changes/s' },
    { key: 'withTriggers', heading: 'with our triggers' },
    { key: 'writerShare', heading: 'share kept', digits: 2 },
  ],
  measure,
};
