import { setTimeout as sleep } from 'node:timers/promises';
import { subscribe } from '../../test/support/subscriber.js';
import { waitUntil } from '../../test/support/wait.js';
import { CHANGES, COSTS, RATE } from '../columns.js';
import { dbnotify, dbnotifyGroup } from '../contenders/dbnotify.js';
import { createOrders, dropOrders, roundUpToStep, selectOrders } from '../orders.js';
import { measureBacklogs } from './backlog.js';

/** Long enough for a leader to have written its record, and for a member that came back to stand by. */
const SETTLE_MS = 1500;

/**
 * Kills a leader in each round, and then freezes one. The clock runs from the signal until a subscriber has a row that
 * was committed after it, so repeats do not count.
 */
async function timeFailovers({ postgres, mosquitto, rounds }) {
  const database = await createOrders(postgres);
  const job = { database, slot: 'failover', topic: 'failover', brokerUrl: mosquitto.url, qos: 1 };
  const subscriber = await subscribe(mosquitto.url, job.topic, { qos: 0 });
  const { group, stop } = await dbnotifyGroup.start(job);
  let id = 0;

  async function passRow() {
    await database.query(`insert into orders ${selectOrders(++id, id)}`);
    await subscriber.waitFor(({ json }) => json.fields?.[0].afterValue === id);
  }

  async function time(strike) {
    await passRow();
    await sleep(SETTLE_MS);
    await passRow();
    const leader = await group.leaderOf('shop');
    const startMs = performance.now();
    await strike(leader);
    await passRow();
    return { leader, seconds: (performance.now() - startMs) / 1000 };
  }

  const deaths = [];
  while (deaths.length < rounds) {
    const { leader, seconds } = await time((member) => member.host.kill());
    deaths.push(seconds);
    await leader.join();
  }
  const freeze = await time((member) => member.freeze());
  await Promise.all([stop(), subscriber.close()]);
  const inUse = () => database.query('select 1 from pg_replication_slots where active');
  await waitUntil(async () => (await inUse()).length === 0, 'the slot to be released');
  await dropOrders(postgres);
  return deaths.map((deathSeconds) => ({ deathSeconds, freezeSeconds: freeze.seconds }));
}

export const groupCase = {
  name: 'group',
  title: 'A failover group, QoS 1',
  contenders: [dbnotify, dbnotifyGroup],
  columns: [
    RATE,
    ...COSTS,
    CHANGES,
    { key: 'deathSeconds', heading: 's after a death', digits: 2, range: true },
    { key: 'freezeSeconds', heading: 's after one freeze', digits: 1 },
  ],
  async measure(contenders, setting) {
    const failovers = await timeFailovers(setting);
    const record = (name, sample) =>
      setting.record(name, name === dbnotifyGroup.name ? { ...sample, ...failovers.shift() } : sample);
    const changes = roundUpToStep(2 * setting.changes);
    await measureBacklogs(contenders, { ...setting, changes, record, staysAwake: true }, { qos: 1, warmUp: changes });
  },
};
