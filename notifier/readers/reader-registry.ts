import { randomUUID } from 'node:crypto';
import { NotifyError } from '../../base/notify-error.js';
import { pause, unlessAborted, within } from '../../base/waiting.js';
import type { DatabaseConfig } from '../../plugin/connection.js';
import { type TableName, type TableShape, tableKey } from '../../plugin/table.js';
import type { Capture } from '../capture/capture.js';
import { EXPLAINED_GRACE_MS, SILENT_GRACE_MS } from '../capture/table-watches.js';
import type { Journal } from '../journal/journal.js';
import type { Journals } from '../journal/journals.js';
import { MIRROR_FORMAT, MirrorReader } from '../mirror/mirror-reader.js';
import { meaningOf } from '../routes/meaning.js';
import type { ReaderContext } from './reader-context.js';
import { notCapturing } from './reader-errors.js';
import type { ReaderRecord } from './reader-record.js';
import { TableReader } from './table-reader.js';
import type { MirrorRequest, ReaderRequest, TableReaders } from './table-readers.js';

const POLL_MS = 20;

export interface RegistryContext extends ReaderContext {
  readonly journals: Journals;
  declared(): readonly DatabaseConfig[];
  captureFor(database: DatabaseConfig): Capture | undefined;
}

/** Knows every reader across restarts, so that its table is captured whether or not its job is running. */
export class ReaderRegistry implements TableReaders {
  readonly #context: RegistryContext;
  readonly #readers = new Map<string, TableReader>();
  readonly #requests = new Map<string, MirrorRequest>();

  constructor(context: RegistryContext) {
    this.#context = context;
    const rows = context.state.db.prepare<[], { name: string; json: string }>('SELECT * FROM readers').all();
    for (const { name, json } of rows) this.#add(name, JSON.parse(json) as ReaderRecord);
  }

  get all(): TableReader[] {
    return [...this.#readers.values()];
  }

  /** Those that readers have asked for since the host started. One that was captured before goes on by itself. */
  get databases(): DatabaseConfig[] {
    return [...this.#requests.values()].flatMap((request) => this.#databaseOf(request) ?? []);
  }

  get(name: string): TableReader | undefined {
    return this.#readers.get(name);
  }

  of(journal: Journal): TableReader[] {
    return this.all.filter((reader) => reader.journal === journal);
  }

  tablesOf(journal: Journal): TableName[] {
    return this.of(journal).flatMap(({ captured }) => captured);
  }

  wake(): void {
    for (const reader of this.#readers.values()) reader.listener?.wake();
  }

  checkpoint(): void {
    for (const reader of this.#readers.values()) reader.checkpoint();
  }

  keepOnly(names: ReadonlySet<string>): void {
    const gone = [...this.#readers.keys(), ...this.#requests.keys()].filter((name) => !names.has(name));
    for (const name of gone) {
      this.#readers.get(name)?.drop();
      this.#readers.delete(name);
      this.#requests.delete(name);
    }
    if (gone.length > 0) void this.#context.reconcile();
  }

  async #captureFor(name: string, request: MirrorRequest, signal: AbortSignal): Promise<Capture> {
    this.#requests.set(name, request);
    await unlessAborted(signal, this.#context.reconcile());
    const database = this.#databaseOf(request);
    const capture = database && this.#context.captureFor(database);
    if (!capture) throw unreached(request, 'is not among those that the host has opened');
    return capture;
  }

  async attachMirror(name: string, request: MirrorRequest, signal: AbortSignal): Promise<MirrorReader> {
    const { journal } = await this.#captureFor(name, request, signal);
    const { terms } = request;
    const stored = this.#readers.get(name);
    if (stored instanceof MirrorReader && stored.journal === journal) {
      stored.edit(terms);
      return stored;
    }
    stored?.drop();
    const record = { source: journal.id, table: { schema: '', name: '*' }, request: '', terms, gapsFrom: 0 };
    return this.#create(name, { ...record, cursor: journal.head, mirrorFormat: MIRROR_FORMAT }) as MirrorReader;
  }

  async attach(name: string, request: ReaderRequest, signal: AbortSignal): Promise<TableReader> {
    const capture = await this.#captureFor(name, request, signal);
    const stored = this.#readers.get(name);
    const known = stored?.journal === capture.journal ? stored : undefined;
    const reader =
      known?.record.request === JSON.stringify(request.table)
        ? await this.#renew(known, request, capture, signal)
        : this.#settle(name, request, capture.journal, await describe(request, capture, signal));
    await unlessAborted(signal, this.#context.reconcile());
    const trouble = await this.#untilWatched(reader, signal);
    // Changes that are already in the journal do not have to wait for the database.
    if (trouble && reader.record.position === undefined && reader.record.cursor === reader.journal.head)
      throw trouble.with({ transient: true });
    return reader;
  }

  async #renew(reader: TableReader, request: ReaderRequest, capture: Capture, signal: AbortSignal) {
    const { terms, meaningDigest } = reader.record;
    const isEdited = terms.digest !== request.terms.digest || terms.includesExisting !== request.terms.includesExisting;
    if (isEdited || meaningDigest !== request.fileDigest) {
      const shape = await describe(request, capture, signal).catch((error: unknown) => {
        if (!(error instanceof NotifyError && error.transient)) throw error;
        return undefined;
      });
      if (shape && isEdited) request.checkShape(shape, meaningOf(shape, reader.record.meaning));
      if (shape) reader.setMeaning(shape, request.fileDigest);
    }
    reader.setTerms(request.terms);
    return reader;
  }

  #settle(name: string, wanted: ReaderRequest, journal: Journal, shape: TableShape): TableReader {
    const { terms, fileDigest } = wanted;
    const request = JSON.stringify(wanted.table);
    const stored = this.#readers.get(name);
    const isSame = stored?.journal === journal && tableKey(stored.record.table) === tableKey(shape);
    wanted.checkShape(shape, meaningOf(shape, isSame ? stored.record.meaning : undefined));
    if (isSame) {
      stored.record.request = request;
      stored.setMeaning(shape, fileDigest);
      stored.setTerms(terms);
      return stored;
    }
    stored?.drop();
    const table = { schema: shape.schema, name: shape.name };
    const reader = this.#create(name, {
      source: journal.id,
      table,
      request,
      terms,
      cursor: journal.firstForNew,
      gapsFrom: 0,
    });
    reader.setMeaning(shape, fileDigest);
    reader.resync();
    return reader;
  }

  /** Resolves once no later commit to the table can be missed, or to the reason why one could. */
  async #untilWatched(reader: TableReader, signal: AbortSignal): Promise<NotifyError | undefined> {
    for (const startMs = performance.now(); ; await pause(POLL_MS, signal)) {
      signal.throwIfAborted();
      const watch = this.#context.captureOf(reader.journal)?.tables.get(reader.record.table);
      if (watch?.watching) return undefined;
      if (reader.trouble) return reader.trouble;
      const graceMs = watch?.waitingFor ? EXPLAINED_GRACE_MS : SILENT_GRACE_MS;
      if (performance.now() - startMs > graceMs) return notCapturing(reader, watch?.waitingFor);
    }
  }

  /** An entry is looked up afresh, since a job that is stopped does not hear that it was edited. */
  #databaseOf({ database, isDeclared }: MirrorRequest): DatabaseConfig | undefined {
    return isDeclared ? this.#context.declared().find(({ name }) => name === database.name) : database;
  }

  #create(name: string, record: ReaderRecord): TableReader {
    return this.#add(name, { ...record, salt: randomUUID() });
  }

  #add(name: string, record: ReaderRecord): TableReader {
    const Reader = record.mirrorFormat ? MirrorReader : TableReader;
    const reader = new Reader(name, record, this.#context.journals.get(record.source), this.#context);
    this.#readers.set(name, reader);
    return reader;
  }
}

async function describe(request: ReaderRequest, capture: Capture, signal: AbortSignal): Promise<TableShape> {
  // A fault of the database is mended there, with no edit that would start the reader again, so it is worth a retry.
  const described = capture.describe(request.table).catch((error: unknown) => {
    throw error instanceof NotifyError ? error.with({ transient: true }) : error;
  });
  const shape = await within(SILENT_GRACE_MS, unlessAborted(signal, described), () => {
    throw unreached(request, 'has not answered');
  });
  if (!shape) {
    const { database, table } = request;
    throw new NotifyError({
      code: 'TABLE_NOT_FOUND',
      message: `Database "${database.name}" has no table${table.name ? ` ${JSON.stringify(table.name)}` : ''}`,
      remedy: 'Correct the name, or create the table. A running host waits for it.',
      transient: true,
    });
  }
  if (request.terms.includesExisting && capture.existingRowsRefusal) throw capture.existingRowsRefusal;
  return shape;
}

function unreached({ database }: MirrorRequest, reason: string): NotifyError {
  return new NotifyError({
    code: 'CHANGES_WAITING',
    message: `Database "${database.name}" ${reason}.`,
    remedy: 'It is tried again. "dbnotify status" shows the state of the database.',
    transient: true,
  });
}
