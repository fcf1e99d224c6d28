import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { NotifyError } from '../../base/notify-error.js';
import { explainSqlite, isBusy } from '../../clients/sqlite/sqlite-errors.js';
import type {
  ChangeSink,
  Inspection,
  OwnerLock,
  ReadMoment,
  RowChunk,
  SetupPlan,
  SourceContext,
  SourceSession,
  TableRequest,
} from '../../plugin/source.js';
import type { ScalarKind, TableName, TableShape } from '../../plugin/table.js';
import { CaptureLoop, type ReadRows } from './capture-loop.js';
import { Catalog, shapeOf } from './catalog.js';
import { ChunkReader } from './chunk-reader.js';
import { DatabaseFile } from './database-file.js';
import { detach } from './detach.js';
import { readInstallation } from './installation.js';
import { CHANGES } from './layout.js';
import { LockFile } from './lock-file.js';
import { survey } from './survey.js';
import type { Setup } from './trigger-manager.js';

/** How long a call waits for a lock before it leaves the waiting to the host, which shows the reason. */
const LOCK_TIMEOUT_MS = 1000;
const DETACH_LOCK_TIMEOUT_MS = 30_000;
const RETRY_MS = 1;
/** How long one transaction may read a whole table. Without a write-ahead log, the application's writes wait for it. */
const [AT_ONCE_MS, AT_ONCE_BLOCKING_MS] = [10_000, 500];

const closedError = (): NotifyError =>
  new NotifyError({
    code: 'SQLITE_SESSION_CLOSED',
    message: 'The database is not open',
    remedy: 'Capture goes on when it has been opened again.',
    transient: true,
  });

export class SqliteSession implements SourceSession {
  readonly #path: string;
  readonly #setup: Setup;
  readonly #context: SourceContext;
  #file: DatabaseFile;
  #loop: CaptureLoop | undefined;
  #known: { file: DatabaseFile; version: number; catalog: Catalog } | undefined;
  #lock: LockFile | undefined;
  #isStopped = false;

  constructor(path: string, setup: Setup, context: SourceContext) {
    this.#path = path;
    this.#setup = setup;
    this.#context = context;
    this.#file = new DatabaseFile(path);
    context.signal.addEventListener('abort', this.#stop);
  }

  describe(request: TableRequest): Promise<TableShape | undefined> {
    return this.#read((file) => {
      const catalog = this.#catalogOf(file);
      const name = catalog.resolve(request.name);
      const definition = name === undefined ? undefined : catalog.define(name);
      return definition && shapeOf(definition);
    });
  }

  lockOwner({ owner, mayTake }: OwnerLock): Promise<string | undefined> {
    return this.#whenUnlocked(({ path }) => {
      this.#lock ??= new LockFile(`${path}-dbnotify-${owner}`);
      if (!this.#lock.take()) return `it has locked ${this.#lock.path}`;
      if (!mayTake) this.#lock.release();
      return undefined;
    });
  }

  start(sink: ChangeSink, position: string | undefined): Promise<void> {
    return this.#whenUnlocked((file) => {
      this.#loop = new CaptureLoop({ file, setup: this.#setup, context: this.#context, sink, position });
    });
  }

  watch(table: TableName, waiting: (reason: string) => void): Promise<void> {
    return this.#loop?.watch(table.name, waiting) ?? Promise.reject(closedError());
  }

  unwatch(table: TableName): Promise<void> {
    return this.#loop?.unwatch(table.name) ?? Promise.reject(closedError());
  }

  readRows(table: TableName, from: string | undefined): Promise<RowChunk> {
    return this.#readRows(table, (file, definition) => new ChunkReader(file, definition).read(from));
  }

  /** Its transaction has a connection of its own, so that capture goes on between the chunks. */
  async readAtOnce(table: TableName, take: (chunk: RowChunk) => void): Promise<ReadMoment | undefined> {
    const { definition, version } = await this.#readRows(table, (file, definition) => ({
      definition,
      version: file.schemaVersion,
    }));
    const { hasLog } = this.#file;
    const own = new DatabaseFile(this.#path);
    let lastSeq: bigint | undefined;
    try {
      own.db.exec('BEGIN');
      lastSeq = await this.#whenUnlocked((file) => {
        const seq = own.value<bigint | null>(`SELECT max(seq) FROM ${CHANGES}`) ?? 0n;
        return own.schemaVersion === version || !file.othersChangedSchemaSince(version) ? seq : undefined;
      });
      const endMs = performance.now() + (hasLog ? AT_ONCE_MS : AT_ONCE_BLOCKING_MS);
      let from: string | undefined;
      do {
        if (lastSeq === undefined || performance.now() > endMs) return undefined;
        const chunk = await this.#whenUnlocked(() => new ChunkReader(own, definition).read(from));
        take(chunk);
        from = chunk.next;
        if (hasLog) await nextTurn();
      } while (from !== undefined);
    } finally {
      own.db.close();
    }
    // This waits until the changes that the rows reflect are flushed.
    const moment: ReadMoment = { reflects: ({ position }) => position <= lastSeq };
    return this.#readRows(table, () => moment);
  }

  async #readRows<Rows extends object>({ name }: TableName, readRows: ReadRows<Rows>): Promise<Rows> {
    const read = () => this.#whenUnlocked(() => this.#loop?.readRows(name, readRows));
    const chunk = (await read()) ?? (await read());
    if (chunk) return chunk;
    throw new NotifyError({
      code: 'SQLITE_SETUP_MISSING',
      message: `The rows of "${name}" cannot be read while its changes are not captured`,
      remedy: 'None is needed: it is tried again.',
      transient: true,
    });
  }

  confirm(position: string): void {
    this.#loop?.confirm(position);
  }

  inspect(): Promise<Inspection> {
    return this.#read((file) => {
      if (!file.value('SELECT 1 FROM sqlite_master WHERE name = ?', CHANGES)) return {};
      // The numbers have no holes, and the first row is one that a trim has left.
      const held = file.value(`SELECT (SELECT max(seq) FROM ${CHANGES}) - (SELECT min(seq) FROM ${CHANGES})`);
      return { heldChanges: Number(held), problems: this.#loop?.problems };
    });
  }

  declaredKinds({ name }: TableName): Promise<Map<string, ScalarKind>> {
    return this.#read((file) => this.#catalogOf(file).declaredKinds(name));
  }

  listTables(isDetailed = false): Promise<TableName[]> {
    return this.#read((file) => {
      const { names, virtualNames } = this.#catalogOf(file);
      return [...names, ...(isDetailed ? virtualNames : [])].map((name) => ({ schema: '', name }));
    });
  }

  plan(tables: readonly TableName[]): Promise<SetupPlan> {
    const { ownerId, takeOver } = this.#context;
    return this.#read((file) => survey(file, tables, { setup: this.#setup, ownerId, takeOver }));
  }

  detach(report: (step: string) => void): Promise<string> {
    const { ownerId, takeOver } = this.#context;
    const whenUnlocked = <Result>(work: (file: DatabaseFile) => Result) =>
      this.#whenUnlocked(work, DETACH_LOCK_TIMEOUT_MS);
    return detach({ setup: this.#setup, ownerId, takeOver, whenUnlocked, report });
  }

  async close(): Promise<void> {
    this.#stop();
    this.#context.signal.removeEventListener('abort', this.#stop);
    this.#file.close();
    this.#lock?.release();
  }

  /** It is kept, since reading it for each of many tables would take quadratic time. */
  #catalogOf(file: DatabaseFile): Catalog {
    if (this.#known?.file !== file || file.othersChangedSchemaSince(this.#known.version)) {
      this.#known = { file, version: file.schemaVersion, catalog: new Catalog(file.db, readInstallation(file.db)) };
    }
    return this.#known.catalog;
  }

  readonly #stop = (): void => {
    this.#isStopped = true;
    this.#loop?.stop(closedError());
  };

  #read<Result>(work: (file: DatabaseFile) => Result): Promise<Result> {
    return this.#whenUnlocked((file) => file.read(() => work(file)));
  }

  async #whenUnlocked<Result>(work: (file: DatabaseFile) => Result, timeoutMs = LOCK_TIMEOUT_MS): Promise<Result> {
    const deadlineMs = performance.now() + timeoutMs;
    for (;;) {
      if (this.#isStopped || this.#context.signal.aborted) throw closedError();
      try {
        // Once capture runs, it is the loop that notices a new file.
        if (!this.#loop && this.#file.look() === 'replaced') {
          this.#file.close();
          this.#file = new DatabaseFile(this.#path);
        }
        return work(this.#file);
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadlineMs) throw explainSqlite(error, this.#file.path);
      }
      await sleep(RETRY_MS);
    }
  }
}
