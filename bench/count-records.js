// Counts a topic's records by its end offsets, since a consumer would take processor time from what it measures.
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, listOffsetsV8 } from '@platformatic/kafka';

const PARTITIONS = [0, 1, 2];
const LATEST = -1n;
const REST_MS = 10;

/** Makes the topic, and resolves to `{arrivals: {count, lastMs, byPartition}, close}`. */
export async function countRecords(kafka, name) {
  await kafka.createTopic(name, { partitions: PARTITIONS.length });
  const [host, port] = kafka.addresses.plain.split(':');
  const connection = new Connection('bench');
  // The next request rejects.
  connection.on('error', () => {});
  await connection.connect(host, Number(port));
  const partitions = PARTITIONS.map((index) => ({ partitionIndex: index, currentLeaderEpoch: -1, timestamp: LATEST }));
  const arrivals = { count: 0, lastMs: 0, byPartition: [] };
  let isOpen = true;

  async function watch() {
    while (isOpen) {
      const { topics } = await listOffsetsV8.api.async(connection, -1, 0, [{ name, partitions }]);
      for (const { partitionIndex, offset } of topics[0].partitions) {
        arrivals.byPartition[partitionIndex] = Number(offset);
      }
      const count = arrivals.byPartition.reduce((sum, offset) => sum + offset);
      if (count > arrivals.count) Object.assign(arrivals, { count, lastMs: performance.now() });
      await sleep(REST_MS);
    }
    await connection.close();
  }

  const watching = watch();
  // Whoever waits for records gives up, and `close` rejects. A failed run's own error must not be hidden.
  watching.catch(() => {});
  return {
    arrivals,
    close() {
      isOpen = false;
      return watching;
    },
  };
}
