import { CHANGES, COSTS, RATE } from '../columns.js';
import { bareDrain } from '../contenders/bare-drain.js';
import { bareRelay } from '../contenders/bare-relay.js';
import { dbnotify, dbnotifyWithManyEntries } from '../contenders/dbnotify.js';
import { debezium } from '../contenders/debezium.js';
import { plainLibraries } from '../contenders/plain-libraries.js';
import { wal2jsonPipe } from '../contenders/wal2json-pipe.js';
import { inTurn, startHeldLanes } from '../lane.js';
import { createOrders, dropOrders, roundUpToStep, writeOneRowTransactions, writeOrders } from '../orders.js';

/** Drains `warmUp` changes untimed, then `changes` in each round, through contenders that run throughout. */
export async function measureBacklogs(contenders, setting, { qos, write = writeOrders, warmUp }) {
  const { postgres, changes, rounds, record } = setting;
  const database = await createOrders(postgres);
  const marks = Array.from({ length: rounds + 1 }, (_, round) => warmUp + round * changes);
  const lanes = await startHeldLanes(contenders, { ...setting, database, qos, marks });

  for (const [round, total] of marks.entries()) {
    const base = marks[round - 1] ?? 0;
    await write(database, { changes: total - base, base });
    await database.query('checkpoint');
    for (const lane of inTurn(lanes, round)) {
      await Promise.all(lanes.map((each) => each.keepAlive()));
      lane.expect(base);
      const sample = await lane.drain(total);
      await lane.hold();
      if (round > 0) record(lane.name, sample);
    }
  }

  for (const lane of lanes) {
    await lane.stop();
    lane.expect(marks.at(-1));
  }
  await dropOrders(postgres);
}

function backlogCase({ name, title, contenders, qos = 1, write, share = 2, warmUpShare = 0.15 }) {
  return {
    name,
    title,
    contenders: [dbnotify, ...contenders],
    columns: [RATE, ...COSTS, CHANGES],
    measure(chosen, setting) {
      const changes = roundUpToStep(setting.changes * share);
      return measureBacklogs(
        chosen,
        { ...setting, changes },
        { qos, write, warmUp: roundUpToStep(changes * warmUpShare) },
      );
    },
  };
}

export const backlogCases = [
  { name: 'backlog-qos0', title: 'Backlog at QoS 0', qos: 0, contenders: [bareDrain, bareRelay] },
  // Java's compiler takes the longest to finish its work, and everyone gets the same warm-up.
  {
    name: 'backlog-qos1',
    title: 'Backlog at QoS 1',
    contenders: [debezium, plainLibraries, wal2jsonPipe, bareRelay],
    warmUpShare: 1,
  },
  { name: 'backlog-qos2', title: 'Backlog at QoS 2', qos: 2, contenders: [plainLibraries, bareRelay] },
  {
    name: 'one-row-transactions',
    title: 'One-row transactions at QoS 1',
    contenders: [plainLibraries],
    write: writeOneRowTransactions,
    share: 0.3,
    warmUpShare: 1,
  },
  {
    name: 'many-entries',
    title: '1,000 entries at QoS 1',
    contenders: [dbnotifyWithManyEntries],
    share: 1,
    warmUpShare: 1,
  },
].map(backlogCase);
