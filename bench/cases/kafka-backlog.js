import { needsKafka, startKafka } from '../../test/support/kafka.js';
import { CHANGES, COSTS, RATE } from '../columns.js';
import { bareDrain } from '../contenders/bare-drain.js';
import { dbnotify } from '../contenders/dbnotify.js';
import { debezium } from '../contenders/debezium.js';
import { measureBacklogs } from './backlog.js';

const measureWith = (times) => async (contenders, setting) => {
  const { skip } = needsKafka();
  if (skip) throw new Error(skip);
  const [kafka, warmUp] = [await startKafka(), 2 * setting.changes];
  const spreads = new Set();
  function record(name, sample) {
    if (sample.byPartition) spreads.add(String(sample.byPartition));
    setting.record(name, sample);
  }
  try {
    // One after the other: held through Debezium's turns, which can take over 20 s, dbnotify would reconnect.
    for (const contender of contenders) {
      await measureBacklogs([contender], { ...setting, kafka, changes: times * warmUp, record }, { warmUp });
    }
  } finally {
    await kafka.close();
  }
  if (spreads.size > setting.rounds) throw new Error('the contenders gave the same changes different partitions');
};

const columns = [RATE, ...COSTS.filter(({ key }) => key !== 'messageBytes'), CHANGES];

export const kafkaBacklogCases = [
  {
    name: 'kafka-backlog',
    title: 'Backlog to Kafka',
    contenders: [dbnotify, debezium, bareDrain],
    columns,
    measure: measureWith(1),
  },
  {
    name: 'kafka-tenfold',
    title: 'Ten times the backlog to Kafka',
    once: true,
    contenders: [dbnotify],
    columns,
    measure: measureWith(10),
  },
];
