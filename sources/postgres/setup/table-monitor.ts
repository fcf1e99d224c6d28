import { NotifyError } from '../../../base/notify-error.js';
import type { Gap, Inspection } from '../../../plugin/source.js';
import { type TableName, tableKey, tableLabel } from '../../../plugin/table.js';
import { readTableDigests } from '../catalog/table-digests.js';
import type { TableFacts } from '../catalog/table-facts.js';
import { tableStopped } from '../gaps.js';
import type { MigrationWatch } from '../migrations/migration-watch.js';
import type { TableMemory } from '../migrations/table-memory.js';
import type { Database } from './database.js';
import { membershipOf } from './plan.js';
import { type CaptureCall, TableSetup } from './table-setup.js';

/** Marks of a table whose capture was broken: before subscribers are told that it has stopped, and after. */
const BROKEN = 'broken';
const STOPPED = 'stopped';
/** A table in trouble is looked at this often even if its digest stays, since a grant changes no digest. */
const RETRY_MS = 5000;
/** Problems that stop nothing while the table stays published. The stream reports any change that they spoil. */
const REPAIR_REFUSALS = new Set(['POSTGRES_SETUP_NEEDED', 'POSTGRES_PRIVILEGE']);

interface Watched {
  readonly table: TableName;
  readonly unwatched: AbortController;
  /** Aborted when the table is unwatched or the session ends. */
  readonly signal: AbortSignal;
  isBusy: boolean;
  digest?: string;
  polledAt?: string;
  problem?: { readonly error: NotifyError; readonly atMs: number };
}

export interface MonitorOptions {
  readonly database: Database;
  readonly tables: TableMemory;
  readonly migrations: MigrationWatch;
  readonly report: (gap: Gap) => void;
  /** Changes of other tables are to be stored under a watched one, or no longer. */
  readonly childrenChanged: () => void;
  readonly fail: (error: unknown) => void;
}

/**
 * Keeps each watched table captured, and tells when it was not.
 *
 * The stream says nothing when a table is dropped or leaves the publication. So each table has a mark in the state
 * folder, made of its OID, its and its children's entries in the publication, and the edits of that: while the mark
 * holds, capture has been unbroken, also across restarts. A new mark is stored together with the gap that is owed.
 */
export class TableMonitor {
  readonly #options: MonitorOptions;
  readonly #setup: TableSetup;
  readonly #watched = new Map<string, Watched>();

  constructor(options: MonitorOptions) {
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
    const { tables, childrenChanged } = this.#options;
    const { children = [] } = tables.get(table);
    tables.store(table, { mark: undefined, wasInterrupted: undefined, alterations: undefined });
    await this.#release([table, ...children]);
    tables.store(table, { children: [] });
    if (children.length > 0) childrenChanged();
  }

  get tables(): TableName[] {
    return [...this.#watched.values()].map(({ table }) => table);
  }

  /** Why watched tables are not being captured whole. */
  get problems(): Inspection['problems'] {
    return [...this.#watched.values()].flatMap(({ table, problem }) =>
      problem ? { table, error: problem.error } : [],
    );
  }

  /** Starts a repair for each table that may need one, and waits for none. `snapshot` changes with every commit. */
  async poll(snapshot: string): Promise<void> {
    const { catalog, server } = this.#options.database;
    const all = [...this.#watched.values()];
    if (all.every((watched) => watched.polledAt === snapshot && !watched.problem)) return;
    const digests = await readTableDigests(catalog, server.version, this.tables);
    for (const [i, watched] of all.entries()) {
      const isRetryDue = watched.problem && performance.now() - watched.problem.atMs >= RETRY_MS;
      if (watched.isBusy) continue;
      watched.polledAt = snapshot;
      if (watched.digest === digests[i] && !isRetryDue) continue;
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
      watched.problem = undefined;
    } catch (error) {
      if (watched.signal.aborted) return;
      if (!(error instanceof NotifyError)) return this.#options.fail(error);
      const { code, message, remedy } = error;
      if (message !== watched.problem?.error.message) {
        log.error({ table, error: { code, message, remedy } }, 'table needs attention');
      }
      watched.problem = { error, atMs: performance.now() };
    } finally {
      watched.isBusy = false;
    }
  }

  async #keep({ table, signal }: Watched, waiting: (reason: string) => void): Promise<void> {
    const { tables, migrations, report, childrenChanged } = this.#options;
    const unpublished = () => {
      if (this.#mark(table) !== undefined && this.#mark(table) !== STOPPED) tables.store(table, { mark: BROKEN });
    };
    const call = { waiting, signal, unpublished };
    try {
      const facts = await this.#setup.capture(table, call);
      const mark = this.#markOf(facts, await this.#keepChildren(facts, call));
      const isRenewed = this.#mark(table) !== mark;
      if (isRenewed) await this.#setup.waitForWriters(facts, call);
      await migrations.observe(facts.oid);
      signal.throwIfAborted();
      if (isRenewed) {
        const isFirst = this.#mark(table) === undefined;
        if (facts.children.length > 0 || !isFirst) childrenChanged();
        tables.store(table, { mark, wasInterrupted: !isFirst || undefined });
      }
      migrations.reportSoon(table);
    } catch (error) {
      if (!signal.aborted && error instanceof NotifyError && this.#hasJustStopped(table, error)) {
        report(tableStopped(table, error));
        tables.store(table, { mark: STOPPED, wasInterrupted: undefined, alterations: undefined });
      }
      throw error;
    }
  }

  /** The publication holds a table without those that inherit from it, so each is set up like a table of its own. */
  async #keepChildren(parent: TableFacts, call: CaptureCall): Promise<TableFacts[]> {
    const { tables, migrations } = this.#options;
    const children = parent.children.map(({ schema, name }) => ({ schema, name }));
    const keys = new Set(children.map(tableKey));
    const former = tables.get(parent).children?.filter((child) => !keys.has(tableKey(child))) ?? [];
    if (children.length + former.length === 0) return [];
    tables.store(parent, { children: [...children, ...former] });
    await this.#release(former, parent);
    tables.store(parent, { children });
    return Promise.all(
      children.map(async (child) => {
        const facts = await this.#setup.capture(child, call);
        await migrations.observe(facts.oid);
        tables.store(child, {});
        return facts;
      }),
    );
  }

  /** Lets go of those that are not watched, and that no watched table but `formerParent` has for a child. */
  async #release(candidates: readonly TableName[], formerParent?: TableName): Promise<void> {
    const isNeeded = (candidate: TableName) =>
      this.#watched.has(tableKey(candidate)) ||
      [...this.#watched.values()].some(
        ({ table }) =>
          this.#options.tables.get(table).children?.some((child) => tableKey(child) === tableKey(candidate)) &&
          !(formerParent && tableKey(table) === tableKey(formerParent)),
      );
    await Promise.all(candidates.filter((table) => !isNeeded(table)).map((table) => this.#setup.release(table)));
  }

  #markOf(table: TableFacts, children: readonly TableFacts[]): string {
    const { publicationName } = this.#options.database.settings;
    const entries = [table, ...children].map((each) => `${each.oid} ${membershipOf(each, publicationName)?.entryOid}`);
    return [...entries, this.#setup.publicationEdits || []].flat().join(' ');
  }

  #hasJustStopped(table: TableName, error: NotifyError): boolean {
    const mark = this.#mark(table);
    if (mark === undefined || mark === STOPPED) return false;
    if (mark === BROKEN || error.code === 'POSTGRES_PARTITION_OVERLAP') return true;
    return !error.transient && !REPAIR_REFUSALS.has(error.code);
  }

  #mark(table: TableName): string | undefined {
    return this.#options.tables.get(table).mark;
  }
}
