import { NotifyError } from '../../../base/notify-error.js';
import type { Gap } from '../../../notifier/contract/source.js';
import { type TableName, tableKey, tableLabel } from '../../../notifier/contract/table.js';
import type { ShapeReader } from '../catalog/shape-reader.js';
import { readTableDigests } from '../catalog/table-digests.js';
import { tableResumed, tableStopped } from '../gaps.js';
import type { Database } from './database.js';
import { membershipOf } from './plan.js';
import { TableSetup } from './table-setup.js';

/** Marks of a table whose capture was broken: before subscribers are told that it has stopped, and after. */
const BROKEN = 'broken';
const STOPPED = 'stopped';
/** A table in trouble is looked at this often even if its digest stays, since a grant changes no digest. */
const RETRY_MS = 5000;
/** Troubles that stop nothing while the table stays published. The stream reports any change that they spoil. */
const REPAIR_REFUSALS = new Set(['POSTGRES_SETUP_NEEDED', 'POSTGRES_PRIVILEGE']);

interface Watched {
  readonly table: TableName;
  readonly unwatched: AbortController;
  /** Aborted when the table is unwatched or the session ends. */
  readonly signal: AbortSignal;
  isBusy: boolean;
  digest?: string;
  trouble?: { readonly message: string; readonly atMs: number };
}

export interface KeeperOptions {
  readonly database: Database;
  readonly shapes: ShapeReader;
  readonly report: (gap: Gap) => void;
  readonly fail: (error: unknown) => void;
}

/**
 * Keeps each watched table captured, and tells when it was not.
 *
 * The stream says nothing when a table is dropped or leaves the publication. So each table has a mark in the state
 * folder, made of its OID and that of its entry in the publication: while the mark holds, capture has been unbroken,
 * also across restarts. The mark is renewed only after the gap is stored.
 */
export class TableKeeper {
  readonly #options: KeeperOptions;
  readonly #setup: TableSetup;
  readonly #watched = new Map<string, Watched>();

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.#setup = new TableSetup(options.database, options.fail);
  }

  async watch({ schema, name }: TableName, waiting: (reason: string) => void): Promise<void> {
    const table = { schema, name };
    const key = tableKey(table);
    const watched = this.#watched.get(key) ?? this.#newWatched(table);
    const isNew = !this.#watched.has(key);
    this.#watched.set(key, watched);
    try {
      await this.#keep(watched, waiting);
    } catch (error) {
      if (isNew && this.#watched.get(key) === watched) this.#watched.delete(key);
      throw error;
    } finally {
      if (isNew) watched.isBusy = false;
    }
  }

  async unwatch(table: TableName): Promise<void> {
    this.#watched.get(tableKey(table))?.unwatched.abort();
    this.#watched.delete(tableKey(table));
    this.#setMark(table, undefined);
    await this.#setup.release(table);
  }

  /** True from before the first `watch` of a session, if the table was watched in an earlier one. */
  wasWatched(table: TableName): boolean {
    return this.#mark(table) !== undefined;
  }

  /** Starts a repair for each table that may need one, and waits for none. */
  async poll(): Promise<void> {
    const { catalog, server } = this.#options.database;
    const all = [...this.#watched.values()];
    const tables = all.map(({ table }) => table);
    const digests = await readTableDigests(catalog, server.version, tables);
    for (const [i, watched] of all.entries()) {
      const isRetryDue = watched.trouble && performance.now() - watched.trouble.atMs >= RETRY_MS;
      if (watched.isBusy || (watched.digest === digests[i] && !isRetryDue)) continue;
      watched.digest = digests[i];
      void this.#repair(watched);
    }
  }

  #newWatched(table: TableName): Watched {
    const unwatched = new AbortController();
    const signal = AbortSignal.any([this.#options.database.context.signal, unwatched.signal]);
    return { table, unwatched, signal, isBusy: true };
  }

  async #repair(watched: Watched): Promise<void> {
    const { log } = this.#options.database.context;
    const table = tableLabel(watched.table);
    watched.isBusy = true;
    try {
      await this.#keep(watched, (reason) => log.warn({ table }, reason));
      watched.trouble = undefined;
    } catch (error) {
      if (watched.signal.aborted) return;
      if (!(error instanceof NotifyError)) return this.#options.fail(error);
      const { code, message, remedy } = error;
      if (message !== watched.trouble?.message) {
        log.error({ table, error: { code, message, remedy } }, 'table needs attention');
      }
      watched.trouble = { message, atMs: performance.now() };
    } finally {
      watched.isBusy = false;
    }
  }

  async #keep({ table, signal }: Watched, waiting: (reason: string) => void): Promise<void> {
    const { database, shapes, report } = this.#options;
    const unpublished = () => {
      if (this.wasWatched(table) && this.#mark(table) !== STOPPED) this.#setMark(table, BROKEN);
    };
    const call = { waiting, signal, unpublished };
    try {
      const facts = await this.#setup.capture(table, call);
      shapes.rememberKey(table, facts.columns);
      const mark = `${facts.oid} ${membershipOf(facts, database.settings.publicationName)?.entryOid}`;
      if (this.#mark(table) === mark) return;
      await this.#setup.outlastWriters(facts, call);
      signal.throwIfAborted();
      if (this.wasWatched(table) && this.#mark(table) !== mark) report(tableResumed(table));
      this.#setMark(table, mark);
    } catch (error) {
      if (!signal.aborted && error instanceof NotifyError && this.#hasJustStopped(table, error)) {
        report(tableStopped(table, error));
        this.#setMark(table, STOPPED);
      }
      throw error;
    }
  }

  #hasJustStopped(table: TableName, error: NotifyError): boolean {
    const mark = this.#mark(table);
    if (mark === undefined || mark === STOPPED) return false;
    if (mark === BROKEN || error.code === 'POSTGRES_PARTITION_OVERLAP') return true;
    return !error.transient && !REPAIR_REFUSALS.has(error.code);
  }

  #mark(table: TableName): string | undefined {
    return this.#options.database.context.memory.get(`table ${tableKey(table)}`);
  }

  #setMark(table: TableName, mark: string | undefined): void {
    if (this.#mark(table) !== mark) this.#options.database.context.memory.set(`table ${tableKey(table)}`, mark);
  }
}
