import type { StateStore } from '../state/state-store.js';

/** Owns the topics that no entry wants any more. */
export const NOBODY = 0;
/** The change of a topic that was set before any of ours. */
const LONG_AGO = -1;
/** For a sweep that clears nothing, and only says that some of the topics of `LONG_AGO` are stale. */
export const IN_DOUBT = LONG_AGO;
const EVERYTHING = Number.MAX_SAFE_INTEGER;
const WAIT_AFTER_REFUSAL_MS = 10_000;
const CLEARED_KEPT = 50_000;
const PRUNE_EVERY = 5000;

export interface StoredTopic {
  readonly topic: string;
  readonly route: number;
  readonly change: number;
}

/**
 * The topics on which one broker holds a row of a live view, each with its entry and the change that last set it.
 * MQTT cannot clear retained messages by pattern, nor be relied on to list them, so this is how we find those that must go.
 *
 * A sweep clears an entry's topics that were last set before some change: a truncate, or the start of a snapshot that
 * has ended. A topic that is set again drops out of it, so changes need not wait for a sweep to finish. It stays
 * stored until its messages are answered, and until the broker has been asked for the topics that we may not know.
 *
 * The topics cleared last are kept, for a broker that goes back to an earlier save. They have the negative of their
 * entry's id, and a count of clearings for their change.
 *
 * Edits wait here and are stored along with their messages: a topic before it is published, and its removal no earlier
 * than the message that clears it.
 */
export class RetainedTopics {
  onSweep = (_route: number): void => {};
  readonly #state: StateStore;
  readonly #sql: ReturnType<typeof prepare>;
  /** From an entry's id to the change before which its topics go. */
  readonly #sweeps: Map<number, number>;
  /** The same for those that have only the topics left that may yet be learned. */
  readonly #waitingSweeps = new Map<number, number>();
  #unlisted: ReadonlySet<number> = new Set();
  #listings = 0;
  #edits: (() => unknown)[] = [];
  /** The edits stored last, in case the transaction around them failed. */
  #lastEdits: (() => unknown)[] = [];
  #failuresSeen: number;
  #notBeforeMs = 0;
  #clearings: number;

  constructor(state: StateStore, broker: number) {
    this.#state = state;
    this.#failuresSeen = state.failures;
    this.#sql = prepare(state, broker);
    this.#clearings = this.#sql.clearings.get() ?? 0;
    this.#sweeps = new Map(this.#sql.sweeps.all());
  }

  get hasEdits(): boolean {
    return this.#edits.length > 0;
  }

  get isEmpty(): boolean {
    return this.#sql.any.get() === undefined;
  }

  get isSweeping(): boolean {
    return this.#sweeps.size > 0;
  }

  isSweepingFor(route: number): boolean {
    return this.#sweeps.has(route);
  }

  /** The change before which the entry's topics are yet to go. */
  sweepOf(route: number): number | undefined {
    return this.#sweeps.get(route) ?? this.#waitingSweeps.get(route);
  }

  count(route: number, before: number): number {
    return this.#sql.count.get(route, before) ?? 0;
  }

  /** Whether any topic of the entry is stored. */
  has(route: number): boolean {
    return (this.oldest(route) ?? this.lastCleared(route)) !== undefined;
  }

  oldest(route: number): StoredTopic | undefined {
    return this.#sql.first.get(route);
  }

  lastCleared(route: number): StoredTopic | undefined {
    return this.#sql.last.get(-route);
  }

  /** Whether the entry is stored as the last to have set a topic. */
  isSetBy(topic: string, route: number): boolean {
    return this.#sql.changeOf.get(Buffer.from(topic), route) !== undefined;
  }

  /** Whether a topic is sure not to have been set or cleared since. */
  isUnchanged({ topic, route, change }: StoredTopic): boolean {
    return !this.hasEdits && this.#sql.changeOf.get(Buffer.from(topic), route) === change;
  }

  set(topic: Buffer, route: number, change: number): void {
    this.#edits.push(() => this.#sql.set.run(topic, route, change));
  }

  /** A listing may still show the topic, so while there can be one, even an unknown topic is kept as cleared. */
  clear(topic: Buffer, route = NOBODY): void {
    const count = ++this.#clearings;
    if (this.#unlisted.has(route)) this.#edits.push(() => this.#sql.set.run(topic, -route, count));
    else this.#edits.push(() => this.#sql.clear.run(count, topic).changes || this.#sql.forget.run(topic));
    if (count % PRUNE_EVERY > 0 || this.#listings > 0) return;
    this.#edits.push(() => this.#sql.prune.run(count - CLEARED_KEPT));
  }

  /** Names the entries whose topics may not all be here. */
  setUnlisted(routes: readonly number[]): void {
    this.#unlisted = new Set(routes);
    for (const route of this.#waitingSweeps.keys()) if (!this.#unlisted.has(route)) this.#resumeSweep(route);
  }

  whileListing<Result>(list: () => Promise<Result>): Promise<Result> {
    this.#listings++;
    return list().finally(() => this.#listings--);
  }

  /** Stores those of the broker's topics that we have neither set nor cleared, and returns how many they are. */
  learn(route: number, topics: readonly string[]): number {
    let count = 0;
    this.#state.write(() => {
      for (const topic of topics) count += this.#sql.learn.run(Buffer.from(topic), route).changes;
    });
    if (count > 0) this.#resumeSweep(route);
    return count;
  }

  /** Another host may have set the cleared topics again. */
  forgetCleared(): void {
    this.#state.write(() => this.#sql.prune.run(EVERYTHING));
  }

  /** The stored sweeps are a former leader's, whose changes had other numbers. */
  doubtSweeps(): void {
    for (const route of this.#sweeps.keys()) this.#sweeps.set(route, IN_DOUBT);
  }

  alsoSave(edit: () => void): void {
    this.#edits.push(edit);
  }

  /** The broker may hold the entry's cleared topics again, so its next sweep takes them in. */
  unclear(route: number): void {
    this.#edits.push(() => this.#sql.unclear.run(-route));
  }

  /** The message that cleared `topic` was not delivered. */
  clearLater(topic: Buffer): void {
    this.#edits.push(() => this.#sql.keep.run(topic, NOBODY));
    this.#notBeforeMs = Date.now() + WAIT_AFTER_REFUSAL_MS;
    this.sweep(NOBODY);
  }

  /** The message of `change` will never be delivered, so what the broker holds for `topic` is out of date. */
  disown(topic: Buffer, change: number): void {
    this.#edits.push(() => this.#sql.disown.run(NOBODY, topic, change));
    this.sweep(NOBODY);
  }

  sweep(route: number, before = EVERYTHING): void {
    this.#resumeSweep(route);
    if (before <= (this.#sweeps.get(route) ?? -Infinity)) return;
    this.#sweeps.set(route, before);
    this.#edits.push(() => this.#sql.startSweep.run(route, before));
    this.onSweep(route);
  }

  /** Up to `max` topics to clear now. The caller must `clear` each, and say whether the earlier ones are answered. */
  takeStale(max: number, areAnswered: boolean): Buffer[] {
    if (this.hasEdits) return [];
    for (const [route, before] of this.#sweeps) {
      if (route === NOBODY && Date.now() < this.#notBeforeMs) continue;
      const topics = this.#sql.stale.all(route, before, max);
      if (topics.length > 0) return topics;
      if (!areAnswered) continue;
      this.#sweeps.delete(route);
      if (this.#unlisted.has(route)) this.#waitingSweeps.set(route, before);
      else this.#edits.push(() => this.#sql.endSweep.run(route));
    }
    return [];
  }

  #resumeSweep(route: number): void {
    const before = this.#waitingSweeps.get(route);
    if (before !== undefined) this.#sweeps.set(route, before);
    this.#waitingSweeps.delete(route);
  }

  /** Runs `alongside` in the same transaction. */
  save(alongside: () => void): void {
    const edits = this.#failuresSeen === this.#state.failures ? this.#edits : [...this.#lastEdits, ...this.#edits];
    this.#state.write(() => {
      for (const edit of edits) edit();
      alongside();
    });
    this.#failuresSeen = this.#state.failures;
    this.#lastEdits = edits;
    this.#edits = [];
  }
}

function prepare({ db }: StateStore, broker: number) {
  const ours = `WHERE broker = ${broker}`;
  const byRoute = `retained INDEXED BY retained_by_route ${ours}`;
  const end = (order: string) =>
    db.prepare<[number], StoredTopic>(
      `SELECT CAST(topic AS TEXT) AS topic, route, change FROM ${byRoute} AND route = ? ORDER BY change ${order} LIMIT 1`,
    );
  return {
    set: db.prepare(`REPLACE INTO retained VALUES (${broker}, ?, ?, ?)`),
    learn: db.prepare(`INSERT OR IGNORE INTO retained VALUES (${broker}, ?, ?, ${LONG_AGO})`),
    count: db.prepare<[number, number], number>(`SELECT count(*) FROM ${byRoute} AND route = ? AND change < ?`).pluck(),
    any: db.prepare(`SELECT 1 FROM retained ${ours} LIMIT 1`),
    keep: db.prepare(`INSERT INTO retained VALUES (${broker}, ?, ?, 0)
      ON CONFLICT DO UPDATE SET route = excluded.route, change = 0 WHERE route < 0`),
    clear: db.prepare(
      `UPDATE retained SET route = -abs(route), change = ? ${ours} AND topic = ? AND route != ${NOBODY}`,
    ),
    forget: db.prepare(`DELETE FROM retained ${ours} AND topic = ?`),
    unclear: db.prepare(`UPDATE retained SET route = -route, change = ${LONG_AGO} ${ours} AND route = ?`),
    prune: db.prepare(`DELETE FROM ${byRoute} AND route < 0 AND change < ?`),
    clearings: db.prepare<[], number | null>(`SELECT max(change) FROM ${byRoute} AND route < 0`).pluck(),
    disown: db.prepare(`UPDATE retained SET route = ? ${ours} AND topic = ? AND change = ? AND route > 0`),
    stale: db
      .prepare<[number, number, number], Buffer>(`SELECT topic FROM ${byRoute} AND route = ? AND change < ? LIMIT ?`)
      .pluck(),
    first: end('ASC'),
    last: end('DESC'),
    changeOf: db
      .prepare<[Buffer, number], number>(`SELECT change FROM retained ${ours} AND topic = ? AND route = ?`)
      .pluck(),
    sweeps: db.prepare<[], [number, number]>(`SELECT route, before FROM sweeps ${ours}`).raw(),
    startSweep: db.prepare(`REPLACE INTO sweeps VALUES (${broker}, ?, ?)`),
    endSweep: db.prepare(`DELETE FROM sweeps ${ours} AND route = ?`),
  };
}
