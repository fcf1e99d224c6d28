import { CHANGES, COSTS, RATE } from '../columns.js';
import { dbnotify, dbnotifyWith } from '../contenders/dbnotify.js';
import { roundUpToStep } from '../orders.js';
import { measureBacklogs } from './backlog.js';

const withEntry = (name, settings) => ({
  ...dbnotify,
  name,
  start: (job) => dbnotifyWith(name, { topic: job.topic, ...settings }).start(job),
});

export const formatCases = [
  {
    name: 'formats',
    title: 'Backlog in each format at QoS 1',
    contenders: [
      dbnotify,
      ...['flat', 'debezium', 'cloudevents'].map((recordFormat) =>
        withEntry(`dbnotify-${recordFormat}`, { recordFormat }),
      ),
      withEntry('dbnotify-payload', { payloadField: 'sku', triggers: ['insert', 'update', 'delete'] }),
    ],
    columns: [RATE, ...COSTS, CHANGES],
    measure(chosen, setting) {
      const changes = roundUpToStep(setting.changes);
      return measureBacklogs(chosen, { ...setting, changes }, { qos: 1, warmUp: changes });
    },
  },
];
