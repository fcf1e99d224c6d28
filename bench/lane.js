// Several contenders read one database, so that a workload is written once for all of them and none pays for start-up
// twice. Only one moves at a time: the others are held, or they would take processor time from it.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../test/support/wait.js';
import { countRecords } from './count-records.js';
import { countMessages } from './counting-subscriber.js';
import { holdStream, idleSender } from './hold-stream.js';
import { processUsage } from './process-usage.js';
import { suspend } from './suspend.js';

// For timers that fell due while a contender was suspended, and for what the one before it had left to tidy.
const SETTLE_MS = 100;

let laneCount = 0;

/** One running contender, with its own slot, topic and subscriber. */
export class Lane {
  name;
  #job;
  #running;
  #subscriber;
  #senderPid;
  #held;

  /**
   * `job` has `postgres`, `mosquitto`, `qos`, a `database`, `mysqlDatabase` or `sqlitePath`, and the contender's own.
   * With a `kafka`, messages go there.
   */
  static async start(contender, job) {
    const lane = new Lane();
    const id = String(laneCount++ % 1000).padStart(3, '0');
    const topic = job.kafka ? `shop.${id}` : `shop/${id}/000`;
    lane.name = contender.name;
    lane.#job = { ...job, slot: `lane_${id}`, topic, brokerUrl: job.mosquitto.url };
    lane.#subscriber = await (job.kafka
      ? countRecords(job.kafka, topic)
      : countMessages(job.mosquitto.socketPath, topic, contender.changeMarker));
    lane.#running = await contender.start(lane.#job);
    if (job.database) {
      const isStreaming = () => idleSender(job.database, lane.#job.slot);
      lane.#senderPid = await lane.#running.waitUntil(isStreaming, `${lane.name} to read its slot`);
    }
    return lane;
  }

  get pids() {
    return this.#running.pids;
  }

  get arrivals() {
    return this.#running.arrivals ?? this.#subscriber.arrivals;
  }

  async hold() {
    const stream = await holdStream(this.#job.database, this.#job.slot);
    if (stream.pid !== this.#senderPid) throw new Error(`${this.name} reconnected, so its time means nothing`);
    // The contender stops too: one would poll, and another would take a silent server for a dead one.
    // A group's leader must stay awake, or it would lose the lead.
    this.#held = { release: stream.release, wake: suspend(this.#job.staysAwake ? [] : this.pids) };
  }

  /** Wakes a held contender for a moment, since the server ends a host's connection after 20 s of silence. */
  async keepAlive() {
    this.#held.wake();
    await sleep(SETTLE_MS);
    this.#held.wake = suspend(this.#job.staysAwake ? [] : this.pids);
  }

  /** Lets a held lane go, and waits until `total` messages have arrived since it started. */
  async drain(total) {
    const { wake, release } = this.#held;
    this.#held = undefined;
    wake();
    await sleep(SETTLE_MS);
    return this.time(release, total);
  }

  /** Measures from `release()` to the arrival of message number `total`. */
  async time(release, total) {
    const before = { ...this.arrivals, ...processUsage(this.pids) };
    const startMs = performance.now();
    release();
    await this.receive(total);
    const after = { ...this.arrivals, ...processUsage(this.pids) };
    const changes = total - before.count;
    return {
      changes,
      rate: changes / ((after.lastMs - startMs) / 1000),
      cpuMicroseconds: ((after.cpuMs - before.cpuMs) * 1000) / changes,
      peakMegabytes: after.peakBytes / 1e6,
      messageBytes: (after.payloadBytes - before.payloadBytes) / changes,
      byPartition: after.byPartition?.slice(),
    };
  }

  /** Gives up on a contender slower than a change a millisecond, with a minute's grace. */
  async receive(total) {
    const what = () => `${total} messages from ${this.name} (${this.arrivals.count} arrived)`;
    await this.#running.waitUntil(() => this.arrivals.count >= total, what, { timeoutMs: 60_000 + total });
    this.expect(total);
  }

  expect(total) {
    const { count } = this.arrivals;
    if (count !== total) throw new Error(`${count} messages arrived from ${this.name} for ${total} changes`);
  }

  async stop() {
    const { database, slot } = this.#job;
    this.#held?.wake();
    this.#held?.release();
    await this.#running.stop();
    await this.#subscriber.close();
    const inUse = () => database.query('select 1 from pg_replication_slots where active and slot_name = $1', [slot]);
    if (database) await waitUntil(async () => (await inUse()).length === 0, 'the slot to be released');
  }
}

/** Starts every contender, then holds each. */
export async function startHeldLanes(contenders, job) {
  const lanes = [];
  for (const contender of contenders) lanes.push(await Lane.start(contender, job));
  for (const lane of lanes) await lane.hold();
  return lanes;
}

/** The order for a round. It rotates, so that no contender always has the same place. */
export const inTurn = (items, round) => items.map((_, index) => items[(index + round) % items.length]);
