import { createHash } from 'node:crypto';
import type { Socket } from 'node:net';
import type pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';
import type { Log } from '../../../base/log.js';
import { NotifyError } from '../../../base/notify-error.js';
import { Dialer } from '../../../clients/postgres/dialer.js';
import { quoteName } from '../../../clients/postgres/quote.js';
import { sessionSetup } from '../../../clients/postgres/session-setup.js';
import { readConnection } from '../../../clients/postgres/settings.js';
import type { JobContext } from '../../../plugin/input.js';
import type { RowSet } from '../../../plugin/row-set.js';
import { DataFault } from '../../../plugin/sql/data-fault.js';
import type { Driver, Timeouts } from '../../../plugin/sql/driver.js';
import type { TargetColumn, TargetTable } from '../../../plugin/sql/target-table.js';
import type { TableName } from '../../../plugin/table.js';
import type { TargetEntry } from '../../../plugin/target.js';
import type { Cell } from '../../../plugin/values.js';
import {
  collationOf,
  defaultsOf,
  findSchema,
  findTable,
  foreignKeysOf,
  listTables,
  namesakesOf,
  schemaCreation,
  usersOf,
} from './catalog.js';
import { classifyFailure, READ_ONLY } from './classify-failure.js';
import { postgresDialect, retype } from './postgres-dialect.js';
import { checkAccess, missingGrants, publicationWarnings } from './privileges.js';
import { Watchdog } from './watchdog.js';
import { WireConnection } from './wire-connection.js';

/** The server drops a host that is gone, or frozen between two statements, and so frees its locks. */
const SESSION_LIMITS = {
  idle_in_transaction_session_timeout: '60s',
  tcp_keepalives_idle: '30',
  tcp_keepalives_interval: '10',
  tcp_keepalives_count: '3',
};

/** Users' expressions, defaults and triggers must mean what they do in any other session of the role. */
const USERS_SETTINGS = ['search_path', 'TimeZone', 'DateStyle', 'IntervalStyle', 'lc_monetary'];

const COPY_CHUNK_BYTES = 2 ** 18;
/** Past this, a work table's deleted rows would slow every scan until the transaction ends. */
const MAX_DELETED_BYTES = 2 ** 20;
/** Every user of a table queues behind a wait to alter it, so the job's retries do the waiting. */
const ALTER_WAIT_MS = 200;

/** Two keys for an advisory lock. */
function lockKeys(name: string): [number, number] {
  const digest = createHash('sha256').update(`dbnotify ${name}`).digest();
  return [digest.readUInt32BE(0) >>> 1, digest.readUInt32BE(4) >>> 1];
}

export class PostgresDriver extends WireConnection implements Driver {
  readonly dialect = postgresDialect;
  readonly findSchema: NonNullable<Driver['findSchema']> = findSchema.bind(null, this);
  readonly schemaCreation: NonNullable<Driver['schemaCreation']> = schemaCreation.bind(null, this);
  readonly listTables: NonNullable<Driver['listTables']> = listTables.bind(null, this);
  readonly namesakesOf: NonNullable<Driver['namesakesOf']> = namesakesOf.bind(null, this);
  readonly foreignKeysOf: NonNullable<Driver['foreignKeysOf']> = foreignKeysOf.bind(null, this);
  readonly collationOf: NonNullable<Driver['collationOf']> = collationOf.bind(null, this);
  readonly defaultsOf: NonNullable<Driver['defaultsOf']> = defaultsOf.bind(null, this);
  readonly checkAccess: NonNullable<Driver['checkAccess']> = checkAccess.bind(null, this);
  readonly missingGrants: NonNullable<Driver['missingGrants']> = missingGrants.bind(null, this);
  readonly creationWarnings: NonNullable<Driver['creationWarnings']> = publicationWarnings.bind(null, this);
  readonly #log: Log;
  readonly #limits: Readonly<Record<string, string>>;
  readonly #mark: readonly [number, number];
  #watchdog: Watchdog | undefined;

  constructor({ settings }: TargetEntry, { job, log, maxIdleMs }: JobContext, timeouts: Timeouts) {
    super(new Dialer(readConnection(settings)), timeouts);
    this.#log = log;
    this.#limits = { ...SESSION_LIMITS, ...(maxIdleMs && { idle_in_transaction_session_timeout: `${maxIdleMs}` }) };
    this.#mark = lockKeys(`job ${job}`);
  }

  async connect(): Promise<void> {
    const client = await this.dial();
    const [pid, serverVersion, isReadOnly] = await this.promptly(this.#setUp());
    if (isReadOnly === 'on') throw new NotifyError({ ...READ_ONLY, message: 'The target database is read-only' });
    this.#watchdog = new Watchdog({
      dialer: this.dialer,
      timeouts: this.timeouts,
      log: this.#log,
      pid: Number(pid),
      serverVersion: Number(serverVersion),
      mark: this.#mark,
      traffic: () => {
        const { bytesRead, bytesWritten } = client.connection.stream as Socket;
        return bytesRead + bytesWritten;
      },
      giveUp: (cause) => this.drop(cause),
    });
  }

  async copy(table: string, columns: readonly string[], rows: RowSet): Promise<void> {
    if (rows.records.length === 0) return;
    const sql = `COPY ${table} (${columns.map(quoteName).join(', ')}) FROM STDIN`;
    await this.call((client) => copyIn(client, sql, rows.bytes), columns);
  }

  begin(): Promise<void> {
    return this.execute(`BEGIN ISOLATION LEVEL READ COMMITTED;
      SELECT pg_catalog.pg_advisory_xact_lock_shared(${this.#mark.join(', ')});
      SELECT pg_catalog.set_config('synchronous_commit', 'on', true)
        WHERE pg_catalog.current_setting('synchronous_commit') = 'off'`);
  }

  async underSavepoint<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.execute('SAVEPOINT dbnotify; SET CONSTRAINTS ALL DEFERRED');
    try {
      const result = await work();
      await this.execute('SET CONSTRAINTS ALL IMMEDIATE; RELEASE dbnotify');
      return result;
    } catch (error) {
      // A savepoint outlives a rollback to it, and the next one would nest inside.
      if (error instanceof DataFault) await this.execute('ROLLBACK TO dbnotify; RELEASE dbnotify');
      throw error;
    }
  }

  findTable(name: TableName, match?: 'exact'): Promise<TargetTable | undefined> {
    return findTable(this, name, match === 'exact');
  }

  takeTurn(name: string): Promise<void> {
    return this.execute(`SELECT pg_catalog.pg_advisory_xact_lock(${lockKeys(name).join(', ')})`);
  }

  async lockColumns(table: string): Promise<void> {
    const [usual = []] = (await this.query('SHOW lock_timeout')).rows;
    await this.execute(`SET LOCAL lock_timeout = ${ALTER_WAIT_MS}; LOCK TABLE ${table} IN ACCESS EXCLUSIVE MODE`);
    await this.query("SELECT pg_catalog.set_config('lock_timeout', $1, true)", usual);
  }

  async retypeColumn(table: TargetTable, { name }: TargetColumn, type: string): Promise<readonly string[]> {
    const users = await usersOf(this, table, name);
    if (users.length === 0) await this.execute(retype(table.sql, quoteName(name), type));
    return users;
  }

  /** A TRUNCATE for each batch would leave dead rows in the catalogue. */
  async emptyWorkTable(table: string): Promise<void> {
    const sizeBytes = Number((await this.query(`select pg_catalog.pg_relation_size('${table}')`)).rows[0]?.[0]);
    if (sizeBytes > 0) await this.execute(`${sizeBytes > MAX_DELETED_BYTES ? 'truncate' : 'delete from'} ${table}`);
  }

  protected classify(thrown: unknown, copied?: readonly string[]): Error {
    return classifyFailure(thrown, this.client?.user ?? '', copied);
  }

  protected async cancel(): Promise<void> {
    await this.#watchdog?.cancel();
  }

  protected override call<Result>(work: (client: pg.Client) => Promise<Result>, copied?: readonly string[]) {
    return super.call((client) => this.#watchdog?.during(work(client)) ?? work(client), copied);
  }

  async #setUp(): Promise<readonly Cell[]> {
    const setup = sessionSetup({ ...this.#limits, lock_timeout: `${this.timeouts.lockMs}` });
    await this.execute([setup, ...USERS_SETTINGS.map((name) => `RESET ${name}`), 'SET DateStyle = ISO'].join('; '));
    const { rows } = await this.query(
      "SELECT pg_backend_pid(), current_setting('server_version_num'), current_setting('transaction_read_only')",
    );
    return rows[0] ?? [];
  }
}

/** Sends a chunk at a time. The stream throws from an event handler if it still holds one when the server refuses a row. */
function copyIn(client: pg.Client, sql: string, bytes: Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    const stream = client.query(copyFrom(sql));
    let hasFailed = false;
    stream.on('finish', resolve).on('error', (error) => {
      hasFailed = true;
      reject(error);
    });
    const sendFrom = (start: number) => {
      if (hasFailed) return;
      if (start >= bytes.length) stream.end();
      else stream.write(bytes.subarray(start, start + COPY_CHUNK_BYTES), () => sendFrom(start + COPY_CHUNK_BYTES));
    };
    sendFrom(0);
  });
}
