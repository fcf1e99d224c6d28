import { waitUntil } from '../../test/support/wait.js';
import { countMessages } from '../counting-subscriber.js';
import { holdStream } from '../hold-stream.js';
import { CHANGES_STEP, createOrders, dropOrders, writeOrders } from '../orders.js';
import { processUsage } from '../process-usage.js';

const TOPIC = 'shop/orders';
const WARM_UP_SHARE = 0.1;

/** Gives up on a contender slower than a change a millisecond, with a minute's grace. */
function waitForArrivals(running, arrivals, total) {
  const what = () => `${total} messages (${arrivals.count} arrived)`;
  return running.waitUntil(() => arrivals.count >= total, what, { timeoutMs: 60_000 + total });
}

async function timeBacklog({ database, running, arrivals, warmUp, changes }) {
  await writeOrders(database, { changes: warmUp, base: changes });
  await waitForArrivals(running, arrivals, warmUp);

  const stream = await holdStream(database);
  await writeOrders(database, { changes });
  await database.query('checkpoint');
  if (arrivals.count !== warmUp) throw new Error(`${arrivals.count} messages arrived for ${warmUp} warm-up changes`);
  const before = { ...arrivals, ...processUsage(running.pids) };
  const startMs = performance.now();
  stream.release();
  await waitForArrivals(running, arrivals, warmUp + changes);
  const after = { ...arrivals, ...processUsage(running.pids) };
  await stream.assertUnbroken();

  return {
    rate: changes / ((after.lastMs - startMs) / 1000),
    cpuMicroseconds: ((after.cpuMs - before.cpuMs) * 1000) / changes,
    peakMegabytes: after.peakBytes / 1e6,
    messageBytes: (after.payloadBytes - before.payloadBytes) / changes,
  };
}

async function measure(contender, { postgres, mosquitto, changes }, qos) {
  const warmUp = Math.ceil((changes * WARM_UP_SHARE) / CHANGES_STEP) * CHANGES_STEP;
  const total = warmUp + changes;
  const database = await createOrders(postgres);
  const subscriber = await countMessages(mosquitto.port, TOPIC);
  const running = await contender.start({
    database,
    brokerUrl: mosquitto.url,
    topic: TOPIC,
    qos,
    marks: [warmUp, total],
  });
  const arrivals = running.arrivals ?? subscriber.arrivals;

  const sample = await timeBacklog({ database, running, arrivals, warmUp, changes });

  await running.stop();
  const slotsInUse = () => database.query('select 1 from pg_replication_slots where active');
  await waitUntil(async () => (await slotsInUse()).length === 0, 'the slot to be released');
  subscriber.close();
  await dropOrders(postgres);
  if (arrivals.count !== total) throw new Error(`${arrivals.count} messages arrived for ${total} changes`);
  return sample;
}

export const backlogCases = [0, 1, 2].map((qos) => ({
  name: `backlog-qos${qos}`,
  title: `Backlog at QoS ${qos}`,
  columns: [
    { key: 'rate', heading: 'changes/s', range: true, ratio: true },
    { key: 'cpuMicroseconds', heading: 'CPU µs/change', digits: 1 },
    { key: 'peakMegabytes', heading: 'peak MB' },
    { key: 'messageBytes', heading: 'bytes/message' },
  ],
  measure: (contender, setting) => measure(contender, setting, qos),
}));
