// Each figure here comes from a new host, since a process's peak memory would carry over from one round to the next.
import { createHash } from 'node:crypto';
import mqtt from 'mqtt';
import { CHANGES, COSTS, PEAK_MEMORY, RATE } from '../columns.js';
import { dbnotify } from '../contenders/dbnotify.js';
import { inTurn } from '../lane.js';
import { createOrders, dropOrders, roundUpToStep, writeOneTransaction, writeOrders } from '../orders.js';
import { processUsage } from '../process-usage.js';
import { measureBacklogs } from './backlog.js';

const SIZES = [
  { ...dbnotify, scale: 2 },
  { ...dbnotify, name: 'dbnotify-tenfold', scale: 20 },
];
// 50 MB at the default size.
const VALUE_BYTES_PER_CHANGE = 500;

function tenfoldCase({ write, ...description }) {
  return {
    ...description,
    contenders: SIZES,
    columns: [RATE, ...COSTS.map((column) => (column === PEAK_MEMORY ? { ...column, range: true } : column)), CHANGES],
    async measure(sizes, setting) {
      const warmUp = roundUpToStep(setting.changes * 0.3);
      for (let round = 0; round < setting.rounds; round++) {
        for (const size of inTurn(sizes, round)) {
          const changes = setting.changes * size.scale;
          await measureBacklogs([size], { ...setting, changes, rounds: 1 }, { qos: 1, write, warmUp });
        }
      }
    },
  };
}

async function measureLargeValue([contender], setting) {
  const { postgres, mosquitto, changes, record } = setting;
  const topic = 'shop/large';
  const database = await createOrders(postgres);
  const subscriber = await mqtt.connectAsync(mosquitto.url);
  let payload;
  subscriber.once('message', (_topic, bytes) => {
    payload = bytes;
  });
  await subscriber.subscribeAsync(topic);
  const host = await contender.start({ ...setting, database, slot: 'large', brokerUrl: mosquitto.url, topic, qos: 1 });

  const [{ hash }] = await database.query(
    `insert into orders (id, customer, state, amount, qty, note)
     select 1, 'customer', 'CA', 1, 1, string_agg(md5(g::text), '') from generate_series(1, $1::int) g
     returning encode(sha256(convert_to(note, 'UTF8')), 'hex') as hash`,
    [Math.ceil((changes * VALUE_BYTES_PER_CHANGE) / 32)],
  );
  await host.waitUntil(() => payload, 'the large value to arrive');
  const value = JSON.parse(payload).fields?.find(({ fieldName }) => fieldName === 'note')?.afterValue ?? '';
  record(contender.name, {
    valueMegabytes: value.length / 1e6,
    whole: Number(createHash('sha256').update(value).digest('hex') === hash),
    peakMegabytes: processUsage(host.pids).peakBytes / 1e6,
  });
  await Promise.all([host.stop(), subscriber.endAsync()]);
  await postgres.query('select pg_terminate_backend(active_pid, 10000) from pg_replication_slots where active');
  await dropOrders(postgres);
}

export const memoryCases = [
  tenfoldCase({ name: 'tenfold-backlog', title: 'Ten times the backlog', write: writeOrders }),
  tenfoldCase({
    name: 'tenfold-transaction',
    title: 'Ten times the transaction',
    write: writeOneTransaction,
    once: true,
  }),
  {
    name: 'large-value',
    title: 'One large value',
    once: true,
    contenders: [dbnotify],
    columns: [
      { key: 'valueMegabytes', heading: 'MB arrived', digits: 1 },
      { key: 'whole', heading: 'same SHA-256 (1 = yes)' },
      PEAK_MEMORY,
    ],
    measure: measureLargeValue,
  },
];
