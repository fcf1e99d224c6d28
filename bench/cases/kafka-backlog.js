import { needsKafka, startKafka } from '../../test/support/kafka.js';
import { CHANGES, COSTS, RATE } from '../columns.js';
import { dbnotify } from '../contenders/dbnotify.js';
import { debezium } from '../contenders/debezium.js';
import { measureBacklogs } from './backlog.js';

export const kafkaBacklogCase = {
  name: 'kafka-backlog',
  title: 'Backlog to Kafka',
  contenders: [dbnotify, debezium],
  columns: [RATE, ...COSTS.filter(({ key }) => key !== 'messageBytes'), CHANGES],
  async measure(contenders, setting) {
    const { skip } = needsKafka();
    if (skip) throw new Error(skip);
    const [kafka, changes] = [await startKafka(), 2 * setting.changes];
    const spreads = new Set();
    function record(name, sample) {
      spreads.add(String(sample.byPartition));
      setting.record(name, sample);
    }
    try {
      // One after the other: held through Debezium's turns, which can take over 20 s, dbnotify would reconnect.
      for (const contender of contenders) {
        await measureBacklogs([contender], { ...setting, kafka, changes, record }, { warmUp: changes });
      }
    } finally {
      await kafka.close();
    }
    if (spreads.size !== setting.rounds) throw new Error('the contenders gave the same changes different partitions');
  },
};
