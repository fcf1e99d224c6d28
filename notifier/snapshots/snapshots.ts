import { explain } from '../../base/notify-error.js';
import type { Capture } from '../capture/capture.js';
import type { Log } from '../contract/plugin.js';
import { tableKey, tableLabel } from '../contract/table.js';
import type { Backlog } from '../delivery/backlog.js';
import type { Route } from '../delivery/route.js';
import type { Journal } from '../journal/journal.js';
import type { Journals } from '../journal/journals.js';
import { Problem } from '../problem.js';
import type { StateStore } from '../state/state-store.js';
import { Snapshot } from './snapshot.js';

const POLL_MS = 10;
const RETRY_MS = 1000;
const REPORT_EVERY_MS = 5000;

export interface SnapshotsContext {
  readonly state: StateStore;
  readonly journals: Journals;
  readonly log: Log;
  routes(): readonly Route[];
  backlogOf(broker: string): Backlog;
  isConnected(broker: string): boolean;
  captureOf(journal: Journal): Capture | undefined;
  hasRoom(journal: Journal): boolean;
  /** Rows were added to a journal. */
  stored(): void;
}

/** A snapshot that some entries, all of one broker, are waiting for. */
export interface Reading {
  readonly snapshot: Snapshot;
  readonly journal: Journal;
  readonly backlog: Backlog;
  readonly problem: Problem;
  routes: Route[];
  notBeforeMs: number;
  reportedAtMs: number;
}

/**
 * Reads existing rows for the entries that want them. Entries of one table and broker share a reading. It stays at most
 * two chunks ahead of them, so that a table of any size neither fills the journal nor keeps other changes waiting.
 */
export class Snapshots {
  readonly #context: SnapshotsContext;
  readonly #readings = new Map<number, Reading>();
  /** One chunk at a time from each database. */
  readonly #busy = new Map<Journal, Promise<void>>();
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(context: SnapshotsContext) {
    this.#context = context;
  }

  readingOf(route: Route): Reading | undefined {
    return this.#readings.get(route.record.existing?.snapshot ?? 0);
  }

  /** Starts what is wanted and lets go of what is not. Call it often. */
  review(): void {
    if (this.#stopped) return;
    const waiting = this.#context.routes().filter(({ record }) => record.existing !== undefined);
    this.#assign(waiting.filter((route) => route.record.existing?.snapshot === 0 && route.definition && !route.hold));
    for (const reading of this.#readings.values()) reading.routes = [];
    for (const route of waiting) this.#join(route);
    for (const reading of this.#readings.values()) if (this.#isOver(reading)) this.#close(reading);
    this.#step();
  }

  /** A read that is under way ends when its database's session does. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await Promise.all(this.#busy.values());
  }

  #assign(routes: readonly Route[]): void {
    if (routes.length === 0) return;
    const memory = this.#context.state.memory('host');
    const ids = new Map<string, number>();
    for (const route of routes) {
      const { source, broker, table } = route.record;
      const key = JSON.stringify([source, broker, tableKey(table)]);
      let snapshot = ids.get(key);
      if (snapshot === undefined) {
        snapshot = Number(memory.get('lastSnapshotId') ?? 0) + 1;
        memory.set('lastSnapshotId', String(snapshot));
        ids.set(key, snapshot);
      }
      route.setExisting({ snapshot });
    }
    for (const broker of new Set(routes.map(({ record }) => record.broker)))
      this.#context.backlogOf(broker).saveRoutes();
  }

  #join(route: Route): void {
    const { existing, source, broker, table } = route.record;
    if (!existing?.snapshot) return;
    let reading = this.#readings.get(existing.snapshot);
    if (!reading) {
      const { state, journals, log } = this.#context;
      const journal = journals.get(source);
      reading = {
        snapshot: new Snapshot(existing.snapshot, table, journal, state),
        journal,
        backlog: this.#context.backlogOf(broker),
        problem: new Problem(log, `existing rows of ${tableLabel(table)} cannot be read`),
        routes: [],
        notBeforeMs: 0,
        reportedAtMs: 0,
      };
      this.#readings.set(existing.snapshot, reading);
    }
    reading.routes.push(route);
  }

  /** A reading is done only once the broker has answered for all of it. */
  #isOver({ snapshot: { progress }, routes, backlog }: Reading): boolean {
    if (routes.length === 0) return true;
    return progress?.isRead === true && backlog.oldestUnanswered(routes) >= progress.head;
  }

  #close(reading: Reading): void {
    const { snapshot, routes, backlog } = reading;
    const { state } = this.#context;
    for (const route of routes) route.setExisting(undefined);
    backlog.saveRoutes();
    state.write(() => state.db.prepare('DELETE FROM snapshots WHERE id = ?').run(snapshot.id));
    this.#readings.delete(snapshot.id);
    if (routes.length > 0) this.#report(reading, 'existing rows sent');
  }

  #step(): void {
    clearTimeout(this.#timer);
    const unread = [...this.#readings.values()].filter(({ snapshot }) => !snapshot.progress?.isRead);
    const live = unread.filter(({ backlog }) => this.#context.isConnected(backlog.broker));
    if (this.#stopped || live.length === 0) return;
    // The one that has waited longest goes first.
    for (const reading of live.sort((a, b) => a.notBeforeMs - b.notBeforeMs)) {
      const { journal } = reading;
      const capture = this.#context.captureOf(journal);
      if (!capture || this.#busy.has(journal) || !this.#isDue(reading, capture)) continue;
      const read = this.#read(reading, capture).then(() => {
        this.#busy.delete(journal);
        this.#step();
      });
      this.#busy.set(journal, read);
    }
    this.#timer = setTimeout(() => this.#step(), POLL_MS);
  }

  #isDue(reading: Reading, capture: Capture): boolean {
    const { snapshot, journal, backlog } = reading;
    const moving = reading.routes.filter((route) => route.record.existing?.snapshot === snapshot.id && !route.hold);
    const position = backlog.feedOf(journal.id)?.position ?? 0;
    const isDue =
      moving.some((route) => route.oldestNeeded(position) >= (snapshot.progress?.earlierHead ?? 0)) &&
      reading.notBeforeMs <= performance.now() &&
      capture.tables.get(snapshot.table)?.watching === true &&
      this.#context.hasRoom(journal);
    // An entry that is held up would keep the whole table in the journal, so it gets a reading of its own later.
    if (isDue) for (const route of reading.routes) if (route.hold) backlog.resync([route]);
    return isDue;
  }

  async #read(reading: Reading, capture: Capture): Promise<void> {
    try {
      if (reading.reportedAtMs === 0 || performance.now() - reading.reportedAtMs > REPORT_EVERY_MS) {
        this.#report(reading, 'sending existing rows');
      }
      await reading.snapshot.advance(capture);
      reading.notBeforeMs = performance.now();
      reading.problem.clear();
      this.#context.stored();
    } catch (error) {
      reading.notBeforeMs = performance.now() + RETRY_MS;
      const fallback = { code: 'SOURCE_FAILED', message: 'The source failed', remedy: 'It is tried again.' };
      if (!this.#stopped) reading.problem.report(explain(error, fallback));
    }
  }

  #report(reading: Reading, message: string): void {
    const { snapshot, journal, backlog, routes } = reading;
    const { rows = 0, estimatedRows, isRead } = snapshot.progress ?? {};
    const where = { file: routes[0]?.record.file, database: journal.name, table: tableLabel(snapshot.table) };
    reading.reportedAtMs = performance.now();
    this.#context.log.info(
      { ...where, broker: backlog.broker, rowsRead: rows, estimatedRows: isRead ? undefined : estimatedRows },
      message,
    );
  }
}
