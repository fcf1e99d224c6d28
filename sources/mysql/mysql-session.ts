import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { NotifyError } from '../../base/notify-error.js';
import { pause } from '../../base/waiting.js';
import type { ConnectionSettings } from '../../clients/database-login.js';
import { Dialer } from '../../clients/mysql/dialer.js';
import { SqlConnection } from '../../clients/mysql/sql-connection.js';
import type { Settings } from '../../plugin/connector.js';
import type * as Source from '../../plugin/source.js';
import type { TableName, TableShape } from '../../plugin/table.js';
import { Batcher } from '../batcher.js';
import type { LogSource } from './binlog/read-log.js';
import { ExistingRows } from './existing-rows.js';
import { Gaps } from './gaps.js';
import { lockOwner } from './owner-lock.js';
import { isBefore, parsePosition } from './position.js';
import { findObstacles, logExpiry } from './requirements.js';
import { findResumption } from './resume.js';
import { Server, show } from './server.js';
import { CascadeWatch } from './stream/cascade-watch.js';
import { ChangeStream } from './stream/change-stream.js';
import { StreamCursor } from './stream/stream-cursor.js';
import { Catalog } from './tables/catalog.js';
import { TableTracker } from './tables/table-tracker.js';

const DEMOTION_CHECK_MS = 2000;

/** One run of capture. It only reads, so any number of hosts can capture one database. */
export class MysqlSession implements Source.SourceSession {
  readonly #server: Server;
  readonly #source: LogSource;
  readonly #context: Source.SourceContext;
  readonly #ended: AbortController;
  readonly #tracker: TableTracker;
  readonly #catalog: Catalog;
  readonly #cascades: CascadeWatch;
  readonly #rowsSql: SqlConnection;
  readonly #watches = new Batcher((changes: readonly { name: string; isWatched: boolean }[]) =>
    this.#setWatched(changes),
  );
  #running: { readonly stream: ChangeStream; readonly rows: ExistingRows } | undefined;

  static async open(settings: Settings, context: Source.SourceContext): Promise<MysqlSession> {
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    const dialer = new Dialer(settings as Settings & ConnectionSettings, ended.signal);
    const sql = new SqlConnection(dialer);
    const giveUp = () => ended.abort();
    context.signal.throwIfAborted();
    context.signal.addEventListener('abort', giveUp);
    try {
      const [row] = await sql.query('SELECT database() AS name');
      return new MysqlSession(new Server(sql, await show(sql, 'VARIABLES'), row?.name ?? ''), dialer, context, ended);
    } catch (error) {
      giveUp();
      throw error;
    } finally {
      context.signal.removeEventListener('abort', giveUp);
    }
  }

  private constructor(server: Server, dialer: Dialer, context: Source.SourceContext, ended: AbortController) {
    this.#server = server;
    this.#source = { dialer, flavour: server.flavour };
    this.#context = context;
    this.#ended = ended;
    this.#tracker = new TableTracker(server, context.memory);
    this.#catalog = new Catalog(server, this.#source, this.#tracker);
    this.#cascades = new CascadeWatch(server);
    this.#rowsSql = new SqlConnection(dialer);
    context.signal.addEventListener('abort', () => void this.close(), { once: true });
  }

  describe(request: Source.TableRequest): Promise<TableShape | undefined> {
    return this.#catalog.describe(request);
  }

  lockOwner(lock: Source.OwnerLock): Promise<string | undefined> {
    return lockOwner(this.#server, lock);
  }

  async start(sink: Source.ChangeSink, position: string | undefined): Promise<void> {
    const starting = this.#start(sink, position);
    this.#catalog.streamPlace = async () => (this.#running?.stream ?? (await starting)).cursor.place;
    const { ownerId, name } = this.#context;
    // Two readers with one id throw each other off. Servers are given small ones.
    const serverId = 2 ** 30 + (createHash('sha256').update(`${ownerId} ${name}`).digest().readUInt32BE() >>> 2);
    Promise.all([(await starting).run(serverId), this.#failOnDemotion()]).catch((error: unknown) => {
      if (this.#ended.signal.aborted) return;
      void this.close();
      sink.fail(error);
    });
  }

  async watch({ name }: TableName): Promise<void> {
    if (this.#tracker.get(name)?.isWatched) return;
    if (!this.#tracker.get(name)) await this.#catalog.track(name);
    await this.#watches.call({ name, isWatched: true });
  }

  async unwatch({ name }: TableName): Promise<void> {
    await this.#watches.call({ name, isWatched: false });
  }

  readRows({ name }: TableName, from: string | undefined): Promise<Source.RowChunk> {
    return this.#started.rows.read(name, from);
  }

  readAtOnce({ name }: TableName, take: (chunk: Source.RowChunk) => void): Promise<Source.ReadMoment | undefined> {
    return this.#started.rows.readAtOnce(name, take);
  }

  /** The server keeps its log by time, whatever we have read. */
  confirm(): void {}

  async inspect(): Promise<Source.Inspection> {
    const stream = this.#running?.stream;
    const expiry = logExpiry(await show(this.#server.sql, 'VARIABLES'), stream?.readUpToMs ?? Date.now());
    const problems = this.#tracker.watched.flatMap(({ shape: { name }, isGone }) => {
      const error = isGone ? new NotifyError(Gaps.gone) : stream?.writer.problems.get(name);
      return error ? { table: { schema: '', name }, error } : [];
    });
    const children = this.#cascades.children.filter((name) => !stream || this.#tracker.get(name)?.isWatched);
    const cascading = new NotifyError({
      ...Gaps.cascade,
      message: `The server does not log what foreign keys do to the rows of ${children.join(', ')}, so each such action is a gap`,
    });
    return { risk: children.length > 0 ? cascading : undefined, ...expiry, problems };
  }

  listTables(): Promise<TableName[]> {
    return this.#catalog.list();
  }

  async plan(tables: readonly TableName[]): Promise<Source.SetupPlan> {
    const obstacles = await findObstacles(this.#server, this.#source);
    await this.#cascades.load(tables.map(({ name }) => name));
    return {
      sql: obstacles.flatMap(({ sql }) => sql ?? []).join('\n'),
      findings: obstacles.map(({ error }) => ({ error })),
    };
  }

  async detach(report: (step: string) => void): Promise<string> {
    report('Nothing is set up in a MySQL database, so only the state folder is changed');
    return '';
  }

  async close(): Promise<void> {
    this.#server.sql.close();
    this.#rowsSql.close();
    this.#ended.abort();
  }

  async #start(sink: Source.ChangeSink, text: string | undefined): Promise<ChangeStream> {
    const [server, source, tracker, catalog] = [this.#server, this.#source, this.#tracker, this.#catalog];
    const stored = text === undefined ? undefined : parsePosition(text);
    const [obstacle] = await findObstacles(server, source);
    if (obstacle) throw obstacle.error;
    const charsets = await catalog.charsets();
    await this.#cascades.load(tracker.watched.map(({ shape }) => shape.name));
    const { position, gap } = await findResumption(server, source, stored);
    const { signal } = this.#ended;
    signal.throwIfAborted();
    if (stored && (gap || stored.log !== position.log)) tracker.forgetPlaces(gap !== Gaps.diverged);
    const cursor = new StreamCursor(sink, position, server.flavour);
    if (gap) cursor.gap(gap);
    else if (!stored && this.#context.takeOver) cursor.gap(Gaps.takenOver);
    else cursor.flush();
    const parts = { server, source, catalog, charsets, tracker, cascades: this.#cascades, cursor, signal };
    const stream = new ChangeStream(parts);
    this.#running = { stream, rows: new ExistingRows(this.#rowsSql, parts, stream) };
    return stream;
  }

  /** A former primary that no longer replicates goes on sending heartbeats, while the writes go to another. */
  async #failOnDemotion(): Promise<void> {
    if (this.#source.dialer.url.addresses.length === 1) return;
    const { signal } = this.#ended;
    for (; !signal.aborted; await pause(DEMOTION_CHECK_MS, signal)) {
      if ((await this.#server.value("@@read_only IN ('0', 'OFF')")) === '1') continue;
      throw new NotifyError({
        code: 'MYSQL_UNREACHABLE',
        message: 'The server has become read-only',
        remedy: 'Capture goes on with the first server in "url" that takes writes.',
        transient: true,
      });
    }
  }

  async #setWatched(changes: readonly { name: string; isWatched: boolean }[]): Promise<undefined[]> {
    await this.#cascades.load(changes.flatMap(({ name, isWatched }) => (isWatched ? name : [])));
    this.#ended.signal.throwIfAborted();
    // Were it not stored first, a crash would take the stream back before migrations that these tables have been through.
    this.#started.stream.cursor.flush();
    for (const { name, isWatched } of changes) {
      const table = this.#tracker.get(name);
      // A group's next leader may read from before here, and must take the table up at the same place.
      const { place } = this.#started.stream.cursor;
      const isLate = this.#context.lead && isWatched && table?.from?.file && isBefore(table.from, place);
      if (table) this.#tracker.set({ ...table, isWatched, ...(isLate && { from: place }) });
    }
    this.#tracker.store();
    return [];
  }

  get #started() {
    if (!this.#running) throw new Error('the session has not been started');
    return this.#running;
  }
}
