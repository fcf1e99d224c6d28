/**
 * Notices a broker that has kept our session but not the rows of a live view, by reading some back. The oldest is the
 * first to expire. The newest, and the last to leave, are the first to be undone by a restart from an earlier save.
 *
 * A broker that lets us write but not read looks the same. So a view is sent again once, and then not until its rows
 * have been seen.
 */
import { crc32 } from 'node:zlib';
import { pause } from '../../base/waiting.js';
import type { Connection, PublisherContext } from '../../plugin/publisher.js';
import type { Backlog } from './backlog.js';
import type { PendingMessage } from './pending-message.js';
import type { StoredTopic } from './retained-topics.js';
import type { Route } from './route.js';

const FIRST_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 30_000;
/** In the broker's memory: the newest row of each view, as of the end of the last connection. */
const NEWEST = 'host.newestRows';
/** In the broker's memory, before a route's id, from when its rows are found missing until they are seen. */
const UNSEEN = 'host.unseenView ';

interface Sample extends StoredTopic {
  /** Of the payload, so 0 for a cleared topic. Without it, any row will do. */
  readonly crc?: number;
}

export class ViewCheck {
  readonly #backlog: Backlog;
  readonly #context: PublisherContext;
  /** By route id. */
  readonly #newest: Record<number, Sample>;
  readonly #justDelivered = new Map<Route, PendingMessage>();

  constructor(backlog: Backlog, context: PublisherContext) {
    this.#backlog = backlog;
    this.#context = context;
    this.#newest = JSON.parse((!context.lead && context.memory.get(NEWEST)) || '{}');
  }

  delivered(route: Route, message: PendingMessage): void {
    if (!message.clears) this.#justDelivered.set(route, message);
  }

  /** Call before the bytes of delivered messages are reused. */
  takeSamples(): void {
    if (this.#justDelivered.size === 0) return;
    for (const [{ id }, { topic, change, bytes, start, end }] of this.#justDelivered) {
      this.#newest[id] = { topic: topic.toString(), route: id, change, crc: crc32(bytes.subarray(start, end)) };
    }
    this.#justDelivered.clear();
  }

  /** Not in a failover group: the next leader numbers changes anew, and the record must hold no topic of a row. */
  save(): void {
    if (this.#context.lead) return;
    const samples = this.#backlog.views.map(({ id }) => [id, this.#newest[id]]);
    this.#context.memory.set(NEWEST, samples.length > 0 ? JSON.stringify(Object.fromEntries(samples)) : undefined);
  }

  /** Checks each view at once, and then now and again until `signal` aborts. */
  async run(connection: Connection, signal: AbortSignal): Promise<void> {
    let pauseMs = FIRST_PAUSE_MS;
    for (let isFirst = true; connection.readRetained && !signal.aborted; isFirst = false) {
      const { views } = this.#backlog;
      // All chosen now, since what this connection delivers says nothing about what was lost before it.
      for (const [view, samples] of views.map((view) => [view, this.#samplesOf(view, isFirst)] as const)) {
        if (!signal.aborted && (await this.#check(connection, view, samples))) pauseMs = FIRST_PAUSE_MS;
      }
      await pause(pauseMs, signal);
      pauseMs = Math.min(2 * pauseMs, Math.max(MAX_PAUSE_MS, views.length * FIRST_PAUSE_MS));
    }
  }

  /** An empty topic takes long to read, and only a restart, which ends the connection, can fill it again. */
  #samplesOf({ id }: Route, withCleared: boolean): Sample[] {
    const { retained } = this.#backlog;
    const cleared = withCleared ? retained.lastCleared(id) : undefined;
    return [this.#newest[id], retained.oldest(id), cleared && { ...cleared, crc: 0 }].filter((it) => it !== undefined);
  }

  /** Returns whether the view is sent again. */
  async #check(connection: Connection, view: Route, samples: readonly Sample[]): Promise<boolean> {
    const { memory, log } = this.#context;
    const held: (boolean | undefined)[] = [];
    for (const sample of samples) {
      if (!held.includes(false)) held.push(await this.#isHeld(connection, view, sample));
    }
    const key = UNSEEN + view.id;
    const where = { file: view.record.file, entry: view.label };
    if (!held.includes(false)) {
      if (held.length > 0 && held.every(Boolean)) memory.set(key, undefined);
      return false;
    }
    const unseen = memory.get(key);
    if (unseen === undefined) {
      log.warn(where, 'the broker does not show the rows of a live view; they are sent again');
      this.#backlog.refill([view], true);
      memory.set(key, 'resent');
    } else if (unseen === 'resent') {
      log.warn(where, 'the broker hides or drops the rows of a live view; check that we may read and write its topics');
      memory.set(key, 'reported');
    }
    return unseen === undefined;
  }

  /** Undefined if there is no telling. */
  async #isHeld(connection: Connection, view: Route, sample: Sample): Promise<boolean | undefined> {
    const { retained, window } = this.#backlog;
    const { topic, crc } = sample;
    const bytes = Buffer.from(topic);
    const isSettled = () =>
      view.record.known?.includesExisting &&
      !view.record.existing &&
      !view.hasOwnCursor &&
      retained.isUnchanged(sample) &&
      !window.unfinished().some((message) => message.topic.equals(bytes));
    const payload = isSettled() ? await connection.readRetained?.(bytes) : undefined;
    if (!payload || !isSettled()) return undefined;
    return crc === undefined ? payload.length > 0 : crc === crc32(payload);
  }
}
