import { CHANGES, COSTS, RATE } from '../columns.js';
import { bareDrain } from '../contenders/bare-drain.js';
import { dbnotify, dbnotifyWith } from '../contenders/dbnotify.js';
import { roundUpToStep } from '../orders.js';
import { measureBacklogs } from './backlog.js';

const name = 'dbnotify-batches';
const batched = {
  ...dbnotify,
  name,
  // The end of "changeId", which each change has once.
  changeMarker: 'Id":"',
  start: (job) => dbnotifyWith(name, { topic: job.topic, batchSize: 100 }).start(job),
};

export const batchesCase = {
  name: 'batches',
  title: 'Backlog at QoS 2, without batches and with batches of 100',
  contenders: [dbnotify, batched, bareDrain],
  columns: [RATE, ...COSTS, CHANGES],
  measure(chosen, setting) {
    const changes = roundUpToStep(setting.changes * 2);
    return measureBacklogs(chosen, { ...setting, changes }, { qos: 2, warmUp: roundUpToStep(changes * 0.15) });
  },
};
