import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { errorFields, Problem } from '../../base/log.js';
import type { NotifyError } from '../../base/notify-error.js';
import { CatalogConnection } from '../../clients/postgres/catalog-connection.js';
import { Dialer } from '../../clients/postgres/dialer.js';
import { sqlStateOf } from '../../clients/postgres/explain-failure.js';
import type { Settings } from '../../plugin/connector.js';
import type {
  ChangeSink,
  Inspection,
  ListedTable,
  OwnerLock,
  ReadMoment,
  RowChunk,
  SetupPlan,
  SourceContext,
  SourceSession,
  TableRequest,
} from '../../plugin/source.js';
import { type TableName, type TableShape, tableLabel } from '../../plugin/table.js';
import { Batcher } from '../batcher.js';
import {
  isSenderBusy,
  nameTransactions,
  unfinishedMigration,
  waitForTransactions,
  writingTransactions,
} from './catalog/activity.js';
import { ColumnTypes } from './catalog/column-types.js';
import { readActivity, readServerFacts } from './catalog/server-facts.js';
import { ShapeReader } from './catalog/shape-reader.js';
import { FAILOVER_SLOTS_VERSION, inspectSlot, readSlot } from './catalog/slot.js';
import { findTable, listTables, readTables, readWeakIdentities, type TableFacts } from './catalog/table-facts.js';
import { findWatermark } from './catalog/watermark.js';
import { SlotLink } from './connection/slot-link.js';
import { notePendingGap } from './gaps.js';
import { isInherited } from './migrations/inherited-log.js';
import { MigrationWatch } from './migrations/migration-watch.js';
import { TableMemory } from './migrations/table-memory.js';
import { parsePosition } from './position.js';
import { ExistingRows } from './rows/existing-rows.js';
import { readSettings } from './settings.js';
import { rememberAttachment } from './setup/attachment.js';
import { checkPrerequisites, claimDatabase, planDatabase, slotRefusal } from './setup/claim-database.js';
import type { Database } from './setup/database.js';
import { detach } from './setup/detach.js';
import { lockOwner } from './setup/owner-lock.js';
import { prepareSlot, type SlotStart } from './setup/prepare-slot.js';
import { refusalOf } from './setup/refusals.js';
import { findAbsentStandby, surveyStandbys } from './setup/standbys.js';
import { survey } from './setup/survey.js';
import { TableMonitor } from './setup/table-monitor.js';
import { ChangeStream } from './stream/change-stream.js';
import { HistoryDiverged } from './stream/stream-cursor.js';

const POLL_MS = 1000;
const SLOT_WAIT_MS = 1000;
const STANDBYS_MS = 30_000;
const UNDEFINED_OBJECT = '42704';
const UNDEFINED_FILE = '58P01';

/** One run of capture over two connections. When either breaks the session is over, and the host opens another. */
export class PostgresSession implements SourceSession {
  readonly #database: Database;
  readonly #ended: AbortController;
  readonly #link: SlotLink;
  readonly #migrations: MigrationWatch;
  readonly #shapes: ShapeReader;
  readonly #monitor: TableMonitor;
  readonly #describedOids = new Set<number>();
  readonly #facts = new Batcher(async (oids: readonly number[]) => {
    const tables = await readTables(this.#database.catalog, this.#database.server.version, oids);
    return oids.map((oid) => tables.get(oid));
  });
  readonly #writers = Batcher.shared(() => writingTransactions(this.#database.catalog));
  #sink: ChangeSink | undefined;
  #stream: ChangeStream | undefined;
  #existingRows: ExistingRows | undefined;
  #streaming: Promise<void> | undefined;
  #closed: Promise<void> | undefined;
  #isLocked = false;
  #standbys: Promise<NotifyError[]> | undefined;

  static async open(given: Settings, context: SourceContext): Promise<PostgresSession> {
    const settings = readSettings(given, context.name);
    const catalog = new CatalogConnection(new Dialer(settings));
    const giveUp = () => catalog.close();
    context.signal.throwIfAborted();
    context.signal.addEventListener('abort', giveUp);
    try {
      const server = await readServerFacts(catalog);
      return new PostgresSession({ settings, context, server, catalog });
    } catch (error) {
      giveUp();
      throw error;
    } finally {
      context.signal.removeEventListener('abort', giveUp);
    }
  }

  private constructor(database: Database) {
    const { name, ownerId, takeOver, lead, memory, log, signal } = database.context;
    this.#ended = new AbortController();
    setMaxListeners(0, this.#ended.signal);
    this.#database = {
      ...database,
      context: { name, ownerId, takeOver, lead, memory, log, signal: this.#ended.signal },
    };
    const { catalog, settings, server } = database;
    // Asked for UTF-8, a SQL_ASCII database would fail for good at the first value that is not.
    this.#link = new SlotLink(settings, catalog.dialer, server.encoding === 'SQL_ASCII' ? 'SQL_ASCII' : 'UTF8');
    const [types, tables] = [new ColumnTypes(catalog), new TableMemory(memory)];
    const fail = (error: unknown) => this.#fail(error);
    const watermarks = Batcher.shared(() => findWatermark(catalog));
    const catchUp = async () => this.#started(this.#stream).flushedUpTo(await watermarks.call(), this.#ended.signal);
    const migrations = new MigrationWatch({ catalog, types, tables, stream: () => this.#stream, catchUp, fail });
    this.#migrations = migrations;
    this.#shapes = new ShapeReader({ version: server.version, types, tables, migrations });
    this.#monitor = new TableMonitor({
      database: this.#database,
      tables,
      migrations,
      report: (gap) => this.#started(this.#stream).report(gap),
      childrenChanged: () => this.#stream?.decoder.forgetTables(),
      fail,
    });
    signal.addEventListener('abort', () => void this.close(), { once: true });
  }

  async describe(request: TableRequest): Promise<TableShape | undefined> {
    const { catalog, server, settings } = this.#database;
    const found = await findTable(catalog, request);
    const table = found && (await this.#facts.call(found.oid));
    if (!table) return undefined;
    const refusal = refusalOf(table, settings.publicationName, server.version);
    if (refusal) throw refusal;
    for (const { oid } of [table, ...table.children]) this.#describedOids.add(oid);
    return this.#shapes.ofTable(table.oid);
  }

  /** The session ends with the connection, so a lock that it has needs no second look. */
  async lockOwner(lock: OwnerLock): Promise<string | undefined> {
    const holder = this.#isLocked ? undefined : await lockOwner(this.#database.catalog, lock);
    this.#isLocked ||= lock.mayTake && !holder;
    return holder;
  }

  async start(sink: ChangeSink, position: string | undefined): Promise<void> {
    const database = this.#database;
    const { catalog, settings, server, context } = database;
    const stored = position === undefined ? undefined : parsePosition(position);
    const plan = await planDatabase(database);
    checkPrerequisites(database, plan);
    const slot = await readSlot(catalog, settings.slotName);
    const refusal = slotRefusal(database, slot);
    if (refusal) throw refusal;
    const link = this.#link;
    const sender = await link.connect();
    link.mayBeChosen = (await readActivity(catalog)).takesAnyStandby;
    await claimDatabase(database, plan, { hasPast: stored !== undefined, tables: () => this.#describedTables() });
    const { slotName, publicationName } = settings;
    const [systemId = ''] = sender.history.split(':');
    rememberAttachment(context.memory, { systemId, database: server.database, slotName, publicationName });
    this.#sink = sink;
    catalog.onLost = (error) => this.#fail(error);
    this.#pollUntilEnded().catch((error: unknown) => this.#fail(error));
    if (server.version >= FAILOVER_SLOTS_VERSION)
      this.#watchStandbys([...sender.promotedFrom.values()].at(-1)).catch((error: unknown) => this.#fail(error));
    this.#streaming = this.#startStream({ link, sender, sink, slot, stored, isPublicationNew: plan.isNew });
    // A new slot waits for open transactions, for hours if they last. `watch` can say so, and this cannot.
    if (!(await this.#isStreamingSoon())) this.#streaming.catch((error: unknown) => this.#fail(error));
  }

  async watch(table: TableName, waiting: (reason: string) => void): Promise<void> {
    let told = '';
    while (!(await this.#isStreamingSoon())) {
      const names = nameTransactions(await this.#writers.call());
      if (names !== told) waiting(`the new replication slot is waiting for open transactions: ${names}`);
      told = names;
    }
    await this.#monitor.watch(table, waiting);
  }

  unwatch(table: TableName): Promise<void> {
    return this.#monitor.unwatch(table);
  }

  async readRows(table: TableName, from: string | undefined): Promise<RowChunk> {
    const chunk = await this.#rows.read(table, from);
    // The caller may take this for the end of the log, so a gap that is owed must come first.
    await this.#migrations.reported(table);
    return chunk;
  }

  readAtOnce(table: TableName, take: (chunk: RowChunk) => void): Promise<ReadMoment | undefined> {
    return this.#rows.readAtOnce(table, take);
  }

  get #rows(): ExistingRows {
    this.#existingRows ??= new ExistingRows(this.#database, this.#shapes, this.#started(this.#stream));
    return this.#existingRows;
  }

  confirm(position: string): void {
    this.#stream?.confirm(position);
  }

  async inspect(): Promise<Inspection> {
    const { catalog, settings, server } = this.#database;
    const slot = await inspectSlot(catalog, settings.slotName, server.provider);
    if (server.version < FAILOVER_SLOTS_VERSION) return { ...slot, problems: this.#monitor.problems };
    this.#standbys ??= surveyStandbys(this.#database);
    const [standbys, absent] = await Promise.all([this.#standbys, findAbsentStandby(this.#database)]);
    const problems = absent ? this.#monitor.tables.map((table) => ({ table, error: absent })) : this.#monitor.problems;
    return { ...slot, problems, warnings: absent ? [absent, ...standbys] : standbys };
  }

  listTables(isDetailed = false): Promise<ListedTable[]> {
    return listTables(this.#database.catalog, isDetailed);
  }

  plan(tables: readonly TableName[]): Promise<SetupPlan> {
    return survey(this.#database, tables);
  }

  detach(report: (step: string) => void): Promise<string> {
    return detach(this.#database, report);
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    this.#stream?.stop();
    this.#ended.abort();
    this.#database.catalog.close();
    // The host may pass on its last confirmation just after it aborts the signal.
    await delay(0);
    this.#stream?.sendStatus();
    await this.#link.close();
  }

  async #startStream(start: SlotStart): Promise<void> {
    const { catalog, server, context } = this.#database;
    const cursor = await prepareSlot(this.#database, start);
    context.signal.throwIfAborted();
    const senderPid = () => (start.link.sender ?? start.sender).pid;
    this.#stream = new ChangeStream({
      link: start.link,
      sink: start.sink,
      cursor,
      repairText: server.encoding === 'SQL_ASCII',
      senderTimeoutMs: start.sender.timeoutMs,
      resolve: async (lookup, typeNames) => {
        // A commit is streamed before the catalogue shows it, and by the old one a hidden column could pass for another.
        const { relation, xid } = lookup;
        await waitForTransactions(
          () => unfinishedMigration(catalog, relation.oid, xid, senderPid()),
          (names) =>
            context.log.warn({ table: tableLabel(relation) }, `capture waits for a migration's commit: ${names}`),
          context.signal,
        );
        return this.#shapes.ofRelation(lookup, typeNames, isInherited(context.memory, cursor.readLsn));
      },
      altered: (table) => this.#migrations.noteAltered(table),
      isSenderBusy: () => isSenderBusy(catalog, senderPid()),
      fail: (error) => this.#streamFailed(error),
    });
    await this.#stream.start();
  }

  #isStreamingSoon(): Promise<boolean> {
    const streaming = this.#started(this.#streaming).then(() => true);
    return Promise.race([streaming, delay(SLOT_WAIT_MS, false, { ref: false })]);
  }

  async #describedTables(): Promise<TableFacts[]> {
    const { catalog, server } = this.#database;
    return [...(await readTables(catalog, server.version, [...this.#describedOids])).values()];
  }

  /** Also notices a server that is shutting down, which would otherwise wait for a paused stream to be read. */
  async #pollUntilEnded(): Promise<void> {
    for (;;) {
      await delay(POLL_MS, undefined, { signal: this.#ended.signal });
      const { snapshot, takesAnyStandby } = await readActivity(this.#database.catalog);
      this.#link.mayBeChosen = takesAnyStandby;
      await this.#monitor.poll(snapshot);
      await this.#noteRepairedPartitions();
    }
  }

  async #watchStandbys(promotedAt: bigint | undefined): Promise<void> {
    const { log, signal } = this.#database.context;
    const awaited = new Problem(log, 'capture waits for a standby');
    for (let known = new Set<string>(); ; await delay(STANDBYS_MS, undefined, { signal })) {
      const surveying = surveyStandbys(this.#database, promotedAt);
      this.#standbys ??= surveying;
      const warnings = await surveying;
      this.#standbys = surveying;
      for (const warning of warnings)
        if (!known.has(warning.message)) log.warn(errorFields(warning), 'standby not ready');
      known = new Set(warnings.map(({ message }) => message));
      const absent = await findAbsentStandby(this.#database);
      if (absent) awaited.report(absent);
      else awaited.clear();
    }
  }

  async #noteRepairedPartitions(): Promise<void> {
    const partitions = this.#stream?.decoder.weakPartitions.unrepaired ?? [];
    if (partitions.length === 0) return;
    const oids = partitions.map(({ relation }) => relation.oid);
    const { weakOids, lsn } = await readWeakIdentities(this.#database.catalog, oids);
    for (const partition of partitions) if (!weakOids.includes(partition.relation.oid)) partition.fullFromLsn = lsn;
  }

  /** These failures would come again at the same place, so the next start is told to go past them. */
  #streamFailed(error: unknown): void {
    const { memory } = this.#database.context;
    try {
      if (error instanceof HistoryDiverged) notePendingGap(memory, 'restored');
      else if (sqlStateOf(error) === UNDEFINED_OBJECT) notePendingGap(memory, 'publicationMissing');
      else if (sqlStateOf(error) === UNDEFINED_FILE && /WAL/.test(String(error))) notePendingGap(memory, 'slotInvalid');
      this.#fail(error);
    } catch (memoryError) {
      this.#fail(memoryError);
    }
  }

  #fail(error: unknown): void {
    if (this.#ended.signal.aborted) return;
    this.#link.isBroken = true;
    void this.close();
    this.#sink?.fail(error);
  }

  #started<T>(part: T | undefined): T {
    if (part === undefined) throw new Error('the session has not been started');
    return part;
  }
}
