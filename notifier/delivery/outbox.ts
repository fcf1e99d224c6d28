import type { StateStore } from '../state/state-store.js';
import { decodeMessages, encodeMessages, type SourceFinder } from './outbox-format.js';
import { Stage } from './pending-message.js';
import type { Route } from './route.js';
import { Window } from './window.js';

interface BrokerRow {
  readonly id: number;
  readonly cursors: string;
  readonly done: number;
  readonly released: number;
  readonly next: number;
}

/** From the id of a journal to the next change to read. */
export type Cursors = Record<number, number>;

/**
 * What a restart knows of one broker. The invariant: every change before a stored cursor has had its messages either
 * answered or stored here.
 *
 * QoS 2 messages are stored whole before they are sent. Making them again from the journal would be cheaper, but only
 * right if no edit, plugin or upgrade had changed the result, and a packet id must keep its message.
 */
export class Outbox {
  readonly cursors: Cursors;
  readonly #state: StateStore;
  readonly #row: BrokerRow;
  readonly #sql: ReturnType<typeof prepare>;
  /** Messages before this one are stored, or finished. */
  #storedEnd: number;
  #stale = false;
  #failuresSeen: number;
  #lastMarks = '';

  constructor(state: StateStore, broker: string) {
    this.#state = state;
    this.#failuresSeen = state.failures;
    this.#row = brokerRow(state, broker);
    this.#sql = prepare(state, this.#row.id);
    this.#storedEnd = this.#row.next;
    this.cursors = JSON.parse(this.#row.cursors) as Cursors;
  }

  get brokerId(): number {
    return this.#row.id;
  }

  static brokers({ db }: StateStore): string[] {
    return db.prepare<[], string>('SELECT name FROM brokers').pluck().all();
  }

  /** Whether the stored messages no longer say what the window says, beyond what the marks can express. */
  get isStale(): boolean {
    return this.#stale || this.#failuresSeen !== this.#state.failures;
  }

  markStale(): void {
    this.#stale = true;
  }

  holds(sequence: number): boolean {
    return sequence < this.#storedEnd;
  }

  restore(findSource: SourceFinder): Window {
    const { done, released, next } = this.#row;
    const stored = this.#sql.selectMessages.all().flatMap((bytes) => decodeMessages(bytes, findSource));
    const messages = stored.filter((message) => message.sequence >= done);
    for (const message of messages) {
      if (message.qos === 2 && message.sequence < released) message.stage = Stage.received;
    }
    return new Window({ next, released }, messages);
  }

  /** Stores every unfinished message, so that the cursors and the routes can be stored exactly as they stand. */
  saveAll(window: Window, cursors: Cursors, routes: Iterable<Route>): void {
    const rewrite = this.isStale;
    const messages = window.unfinished(rewrite ? window.done : this.#storedEnd);
    this.#state.write(() => {
      this.#sql.removeBelow.run(rewrite ? window.next : window.done);
      const last = messages.at(-1);
      if (last) this.#sql.insertMessages.run(last.sequence, encodeMessages(messages));
      for (const route of routes) route.save(rewrite, (id, json) => this.#sql.replaceRoute.run(id, json));
      this.#sql.updateBroker.run(JSON.stringify(cursors), window.done, window.released, window.next);
    });
    this.#storedEnd = window.next;
    this.#stale = false;
    this.#failuresSeen = this.#state.failures;
  }

  /** Stores no messages: each cursor is held back to the first change that has an unanswered, unstored one. */
  saveProgress(window: Window, cursors: Cursors): Cursors {
    const safe = { ...cursors };
    for (const { source, change } of window.unfinished(this.#storedEnd)) {
      if (change < (safe[source.journal] ?? 0)) safe[source.journal] = change;
    }
    const json = JSON.stringify(safe);
    const marks = `${json} ${window.done} ${window.next}`;
    if (marks === this.#lastMarks) return safe;
    this.#state.write(() => {
      this.#sql.removeBelow.run(window.done);
      this.#sql.updateBroker.run(json, window.done, window.released, window.next);
    });
    this.#lastMarks = marks;
    return safe;
  }
}

function brokerRow(state: StateStore, name: string): BrokerRow {
  const select = state.db.prepare<[string], BrokerRow>('SELECT * FROM brokers WHERE name = ?');
  const row = select.get(name);
  if (row) return row;
  state.write(() => state.db.prepare(`INSERT INTO brokers VALUES (NULL, ?, '{}', 0, 0, 0)`).run(name));
  return brokerRow(state, name);
}

function prepare({ db }: StateStore, broker: number) {
  const base = `(${broker} << 44)`;
  const id = `${base} + CAST(? AS INTEGER)`;
  return {
    selectMessages: db
      .prepare<[], Buffer>(`SELECT bytes FROM outbox WHERE id >= ${base} AND id < ${base} + (1 << 44) ORDER BY id`)
      .pluck(),
    insertMessages: db.prepare(`INSERT INTO outbox VALUES (${id}, ?)`),
    removeBelow: db.prepare(`DELETE FROM outbox WHERE id >= ${base} AND id < ${id}`),
    updateBroker: db.prepare(`UPDATE brokers SET cursors = ?, done = ?, released = ?, next = ? WHERE id = ${broker}`),
    replaceRoute: db.prepare('REPLACE INTO routes VALUES (?, ?)'),
  };
}
