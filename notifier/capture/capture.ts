import { setMaxListeners } from 'node:events';
import { type Log, Problem } from '../../base/log.js';
import { explain, NotifyError } from '../../base/notify-error.js';
import { aborted, closeQuietly, keepTrying, unlessAborted, within } from '../../base/waiting.js';
import type { DatabaseConfig } from '../../plugin/connection.js';
import type { Memory } from '../../plugin/connector.js';
import type {
  Gap,
  Inspection,
  ReadMoment,
  RowChunk,
  SourcePlugin,
  SourceSession,
  TableRequest,
} from '../../plugin/source.js';
import { type ScalarKind, type TableName, type TableShape, tableKey, tableLabel } from '../../plugin/table.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import type { Journal } from '../journal/journal.js';
import { stampAt } from '../journal/journal-cursor.js';
import { Descriptions } from './descriptions.js';
import { DETACHED, DetachedTables } from './detached-tables.js';
import type { GapLog } from './gap-log.js';
import { JournalSink, type SinkListener } from './journal-sink.js';
import { TableListing } from './table-listing.js';
import { TableWatches } from './table-watches.js';

const MAX_WAIT_MS = 3000;
const INHERITED_KEY = 'host.inherited';
/** How long the backlog of a take-over is kept for entries and jobs that are slow to start. */
const INHERITED_MS = 60_000;
const INSPECT_EVERY_MS = 2000;
const INSPECT_DEADLINE_MS = 500;
/** While calls about other tables are open, the host hears of those that have ended only this often. */
const GATHER_MS = 500;

export interface CaptureContext extends Omit<SinkListener, 'gap'> {
  readonly plugin: SourcePlugin;
  readonly journal: Journal;
  readonly memory: Memory;
  readonly log: Log;
  readonly gaps: GapLog;
  readonly ownerId: string;
  readonly takeOver: boolean;
  /** Resolves once no copy of the state folder can capture the database. */
  lock?(capture: Capture, session: SourceSession, over: AbortController): Promise<void>;
  /** The state of the database or of one of its tables has changed. */
  changed(): void;
}

/** Keeps a session with one database, writing to its journal. */
export class Capture {
  readonly config: DatabaseConfig;
  readonly journal: Journal;
  readonly problem: Problem;
  readonly tables: TableWatches;
  readonly descriptions: Descriptions;
  readonly listing: TableListing;
  /** When set-up last got a step further with some table. */
  progressAtMs = 0;
  capturing = false;
  mayTakeOver: boolean;
  lastGap: { readonly gap: Gap; readonly stamp: ChangeStamp } | undefined;
  readonly #context: CaptureContext;
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  readonly #firstTry: Promise<void>;
  readonly #gapsAtMs = new Map<string, number>();
  #gathering: NodeJS.Timeout | undefined;
  #markTried = () => {};
  #markWanted = () => {};
  #live: { readonly session: SourceSession; readonly over: AbortController } | undefined;
  #sink: JournalSink | undefined;
  #confirmed: string | undefined;
  #inspection: Inspection = {};
  #inspecting: Promise<unknown> = Promise.resolve();
  #nextInspectionMs = 0;
  #capturingSinceMs = 0;

  /** Starts once `previous`, the capture that it replaces, has stopped. */
  constructor(config: DatabaseConfig, context: CaptureContext, previous: Promise<unknown>) {
    this.config = config;
    this.journal = context.journal;
    this.#context = context;
    this.journal.endsInsideTransaction = () => this.isInsideTransaction;
    this.mayTakeOver = context.takeOver;
    if (context.takeOver && this.journal.position === undefined) context.memory.set(INHERITED_KEY, 'yes');
    this.journal.isInherited = context.memory.get(INHERITED_KEY) !== undefined;
    this.problem = new Problem(context.log, 'database unavailable');
    this.tables = new TableWatches({
      ...context,
      explain: (thrown) => this.#explain(thrown),
      watched: (table) => this.#tellIfDetached(table),
      changed: (isProgress) => this.#tableChanged(isProgress),
    });
    this.descriptions = new Descriptions({
      describe: (request) => this.describe(request),
      head: () => this.journal.head,
      changed: (isProgress) => this.#tableChanged(isProgress),
    });
    this.listing = new TableListing(
      () => this.#ask((it) => (it.readRows && it.listTables?.(true)) ?? Promise.reject(cannotGlob(context.plugin))),
      () => this.#tableChanged(false),
    );
    this.#firstTry = new Promise((resolve) => {
      this.#markTried = resolve;
    });
    this.#running = previous
      .then(() => keepTrying(this.#stopping.signal, MAX_WAIT_MS, (over) => this.#serve(over)))
      .then(() => this.#markTried());
  }

  /** Whether the database has yet to hear that the journal's position is safe. */
  get isUnconfirmed(): boolean {
    return this.capturing && this.#confirmed !== this.journal.position;
  }

  /** The `performance.now()` of the last gap that concerned this table alone. */
  lastGapAtMs(table: TableName): number {
    return this.#gapsAtMs.get(tableKey(table)) ?? -Infinity;
  }

  describe(request: TableRequest): Promise<TableShape | undefined> {
    return this.#ask(async (session) => {
      const shape = await session.describe(request);
      if (shape) this.journal.shapes.refine(shape);
      return shape;
    });
  }

  readRows(table: TableName, from: string | undefined): Promise<RowChunk> {
    return this.#ask(
      (session) => session.readRows?.(table, from) ?? Promise.reject(existingRowsUnsupported(this.#context.plugin)),
    );
  }

  readAtOnce(table: TableName, take: (chunk: RowChunk) => void): Promise<ReadMoment | undefined> {
    return this.#ask(async (session) => session.readAtOnce?.(table, take));
  }

  listTables(): Promise<readonly TableName[]> {
    return this.#ask(
      (session) => (session.readRows && session.listTables?.()) ?? Promise.reject(cannotMirror(this.#context.plugin)),
    );
  }

  /** Nothing for a source whose columns have types, which is not asked. */
  async declaredKinds(table: TableName): Promise<ReadonlyMap<string, ScalarKind> | undefined> {
    return this.#context.plugin.traits?.isUntyped ? this.#ask(async (it) => it.declaredKinds?.(table)) : undefined;
  }

  /** Whether the journal ends with only part of a transaction. */
  get isInsideTransaction(): boolean {
    const { position } = this.journal;
    return position !== undefined && this.#context.plugin.isInsideTransaction?.(position) === true;
  }

  get isConnected(): boolean {
    return this.#live !== undefined;
  }

  /** The latest that the database has said. However often this is called, it is asked one question at a time, and rarely. */
  async inspect(): Promise<Inspection> {
    if (performance.now() >= this.#nextInspectionMs) {
      this.#nextInspectionMs = Infinity;
      const answer = this.#ask(async (session) => (await session.inspect?.()) ?? {}).catch(() => ({}));
      this.#inspecting = answer.then((inspection) => {
        this.#inspection = inspection;
        this.#nextInspectionMs = performance.now() + INSPECT_EVERY_MS;
      });
    }
    await within(INSPECT_DEADLINE_MS, this.#inspecting, () => {});
    return this.#inspection;
  }

  /** Why a table is not being captured, as of the last `inspect`. */
  problemOf(table: TableName): NotifyError | undefined {
    const found = this.#inspection.problems?.find((problem) => tableKey(problem.table) === tableKey(table));
    return this.tables.get(table)?.problem.error ?? found?.error;
  }

  /** Why entries cannot have existing rows, if that is known. */
  get existingRowsRefusal(): NotifyError | undefined {
    return this.#live && !this.#live.session.readRows ? existingRowsUnsupported(this.#context.plugin) : undefined;
  }

  want(tables: readonly TableName[]): void {
    this.tables.want(tables);
    if (tables.length > 0) this.#markWanted();
  }

  /** Lets go of what a take-over found in the database, once no entry or job `isStarting` that could want it. */
  releaseInherited(isStarting: () => boolean): void {
    if (!this.journal.isInherited || !this.capturing) return;
    if (performance.now() - this.#capturingSinceMs < INHERITED_MS && isStarting()) return;
    this.#context.memory.set(INHERITED_KEY, undefined);
    this.journal.isInherited = false;
  }

  /** `position` is on disk. */
  confirm(position: string | undefined): void {
    const live = this.#live;
    if (!live || !this.capturing || position === undefined || position === this.#confirmed) return;
    try {
      live.session.confirm(position);
      this.#confirmed = position;
    } catch (error) {
      live.over.abort(error);
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    clearTimeout(this.#gathering);
  }

  async #ask<Answer>(ask: (session: SourceSession) => Promise<Answer>): Promise<Answer> {
    await this.#firstTry;
    const live = this.#live;
    try {
      if (!live) throw this.problem.error;
      return await unlessAborted(live.over.signal, ask(live.session));
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** One session, from the attempt to its end. Returns whether it lasted. */
  async #serve(over: AbortController): Promise<boolean> {
    const { plugin, memory, log, ownerId } = this.#context;
    const startedMs = performance.now();
    const { signal } = over;
    setMaxListeners(0, signal);
    let opening: Promise<SourceSession> | undefined;
    try {
      const context = { name: this.config.name, ownerId, takeOver: this.mayTakeOver, memory, log, signal };
      opening = plugin.open(this.config.settings, context);
      const session = await unlessAborted(signal, opening);
      this.#live = { session, over };
      if (this.problem.error) this.descriptions.invalidate();
      this.#markTried();
      await this.#capture(session, over);
    } catch (error) {
      over.abort(error);
    }
    this.#live = undefined;
    this.capturing = false;
    this.#confirmed = undefined;
    this.tables.detach();
    if (!this.#stopping.signal.aborted) this.problem.report(this.#explain(signal.reason));
    this.#markTried();
    this.#context.changed();
    await closeQuietly(async () => (await opening)?.close());
    return performance.now() - startedMs > 2 * MAX_WAIT_MS;
  }

  async #capture(session: SourceSession, over: AbortController): Promise<void> {
    const { journal, log, stored, room, changed } = this.#context;
    // A database that was captured before is read even when no file wants it, or its log would pile up behind us.
    if (this.tables.all.length === 0 && journal.position === undefined) {
      this.problem.clear();
      changed();
      const wanted = new Promise<void>((resolve) => {
        this.#markWanted = resolve;
      });
      await unlessAborted(over.signal, wanted);
    }
    await this.#context.lock?.(this, session, over);
    const sink = new JournalSink(journal, { stored, room, gap: (gap) => this.#noteGap(gap) }, over);
    this.#sink = sink;
    await unlessAborted(over.signal, session.start(sink, journal.position));
    // Once only, so that two hosts started with --take-over cannot take a database from each other for ever.
    this.mayTakeOver = false;
    this.capturing = true;
    this.#capturingSinceMs = performance.now();
    this.problem.clear();
    log.info({}, 'capturing');
    this.tables.attach(session, over.signal);
    changed();
    await aborted(over.signal);
  }

  #tableChanged(isProgress: boolean): void {
    if (isProgress) this.progressAtMs = Date.now();
    const tell = () => {
      clearTimeout(this.#gathering);
      this.#gathering = undefined;
      this.#context.changed();
    };
    if (this.tables.isBusy || this.descriptions.isBusy) this.#gathering ??= setTimeout(tell, GATHER_MS).unref();
    else tell();
  }

  #tellIfDetached(table: TableName): void {
    const detached = new DetachedTables(this.#context.memory);
    if (detached.has(table)) this.#sink?.hostGap({ ...DETACHED, table }, () => detached.delete(table));
  }

  #noteGap(gap: Gap): void {
    this.lastGap = { gap, stamp: stampAt(this.journal, this.journal.head - 1) };
    if (gap.table) this.#gapsAtMs.set(tableKey(gap.table), performance.now());
    this.descriptions.invalidate(gap.table);
    const table = gap.table && tableLabel(gap.table);
    this.#context.gaps.report(new NotifyError(gap), { database: this.config.name, table });
  }

  #explain(thrown: unknown): NotifyError {
    return explain(thrown, {
      code: 'SOURCE_FAILED',
      message: `The "${this.#context.plugin.type}" source failed`,
      remedy:
        'Nothing is lost, and it is tried again. If the database is well, report this to the authors of the source.',
      transient: true,
    });
  }
}

export function cannotMirror({ type }: { readonly type: string }): NotifyError {
  return new NotifyError({
    code: 'MIRROR_UNSUPPORTED',
    message: `The "${type}" source cannot list its tables and read their rows.`,
    remedy: 'Copy each table with a job of its own.',
  });
}

export function cannotGlob(source: { readonly type: string }): NotifyError {
  return cannotMirror(source).with({ code: 'GLOB_UNSUPPORTED', remedy: 'Give each table a file of its own.' });
}

export function existingRowsUnsupported({ type }: { readonly type: string }): NotifyError {
  return new NotifyError({
    code: 'EXISTING_ROWS_UNSUPPORTED',
    message: `The "${type}" source cannot read a table's existing rows.`,
    remedy: 'Remove "includeExistingRecords".',
  });
}
