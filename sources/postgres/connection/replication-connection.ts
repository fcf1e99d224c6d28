import { once } from 'node:events';
import type pg from 'pg';
import type { NotifyError } from '../../../base/notify-error.js';
import { type ReadGate, UNBUFFERED } from '../../../base/read-gate.js';
import type { Dialer } from '../../../clients/postgres/dialer.js';
import { explainFailure } from '../../../clients/postgres/explain-failure.js';
import { quoteName } from '../../../clients/postgres/quote.js';
import { sessionSetup } from '../../../clients/postgres/session-setup.js';
import { paceReads } from '../../pace-reads.js';
import { formatLsn, parseLsn } from '../position.js';
import type { PostgresSettings } from '../settings.js';
import { malformed, YEAR_2000_MS } from '../stream/pgoutput-parser.js';

/** Also bounds how long the server keeps the slot for a connection of ours that has died. */
const MAX_SENDER_TIMEOUT_MS = 20_000;
const GOODBYE_TIMEOUT_MS = 1000;

const WAL_DATA = 0x77;
const WAL_DATA_HEADER_BYTES = 25;
const KEEPALIVE = 0x6b;
const KEEPALIVE_BYTES = 18;
const STATUS = 0x72;
const STATUS_BYTES = 34;

type CopyConnection = pg.Connection & { sendCopyFromChunk(chunk: Buffer): void };

/** None of these may throw. */
export interface StreamListener {
  /** One pgoutput message. Its bytes are reused after the call. */
  message(bytes: Buffer): void;
  keepalive(lsn: bigint, replyWanted: boolean): void;
  /** All the messages of one socket read have been given. */
  endOfRead(): void;
  failed(error: NotifyError): void;
}

export interface WalSender {
  readonly history: string;
  /** The histories that this one follows from by promotions alone, each with the place where it left that one. */
  readonly promotedFrom: ReadonlyMap<string, bigint>;
  readonly walEndLsn: bigint;
  readonly pid: number;
  readonly timeoutMs: number;
}

/** One replication connection, never reused. */
export class ReplicationConnection {
  readonly #settings: PostgresSettings;
  readonly #dialer: Dialer;
  readonly #closed = new AbortController();
  #gate: ReadGate | undefined;
  #client: pg.Client | undefined;
  #listener: StreamListener | undefined;

  constructor(settings: PostgresSettings, dialer: Dialer) {
    this.#dialer = dialer;
    this.#settings = settings;
  }

  async connect(clientEncoding: string): Promise<WalSender> {
    const { signal } = this.#closed;
    const client = await this.#dialer.connect({ signal, client: { replication: 'database' }, socket: UNBUFFERED });
    this.#client = client;
    client.on('error', (error) => this.#listener?.failed(explainFailure(error)));
    // The driver's own listener has no use for these.
    client.connection.removeAllListeners('copyData');
    client.connection.on('copyData', ({ chunk }: { chunk: Buffer }) => {
      if (chunk[0] === WAL_DATA) this.#listener?.message(chunk.subarray(WAL_DATA_HEADER_BYTES));
      else if (chunk[0] === KEEPALIVE && chunk.length >= KEEPALIVE_BYTES) {
        this.#listener?.keepalive(chunk.readBigUInt64BE(1), chunk[KEEPALIVE_BYTES - 1] === 1);
      } else this.#listener?.failed(malformed('a frame of an unknown kind'));
    });

    const own = await this.#row<{ pid: number; timeoutMs: number }>(
      `SELECT pg_backend_pid() AS pid, least(nullif(setting::int, 0), ${MAX_SENDER_TIMEOUT_MS}) AS "timeoutMs"
       FROM pg_catalog.pg_settings WHERE name = 'wal_sender_timeout'`,
    );
    await this.#row(sessionSetup({ wal_sender_timeout: `${own.timeoutMs}`, client_encoding: clientEncoding }));
    const system = await this.#row<{ systemid: string; timeline: string; xlogpos: string }>('IDENTIFY_SYSTEM');
    const history = `${system.systemid}:${system.timeline}`;
    return { ...own, history, promotedFrom: await this.#promotedFrom(system), walEndLsn: parseLsn(system.xlogpos) };
  }

  /** A recovery to a point in time starts a timeline too, but gives its target as the reason. */
  async #promotedFrom({ systemid, timeline }: { systemid: string; timeline: string }): Promise<Map<string, bigint>> {
    if (Number(timeline) === 1) return new Map();
    // The file may have been lost, as with a backup that left it out.
    const file = await this.#row<{ content: string }>(`TIMELINE_HISTORY ${timeline}`).catch(() => undefined);
    const switches = [...String(file?.content).matchAll(/^(\d+)\t(\S+)\t(.*)$/gm)];
    const lastRestore = switches.findLastIndex(([, , , reason]) => reason !== 'no recovery target specified');
    const promotions = switches.slice(lastRestore + 1);
    return new Map(promotions.map(([, parent, lsn = '']) => [`${systemid}:${parent}`, parseLsn(lsn)]));
  }

  /** Runs a statement that may wait for as long as other transactions last. */
  async run(statement: string): Promise<void> {
    try {
      await this.#connected().query(statement);
    } catch (error) {
      throw explainFailure(error);
    }
  }

  /** Resolves once the server is streaming the transactions that commit at or after `lsn`. */
  stream(lsn: bigint, listener: StreamListener): Promise<void> {
    const { slotName, publicationName } = this.#settings;
    // The replication grammar has no escape strings, and takes a backslash as it is.
    const publications = `'${quoteName(publicationName).replaceAll("'", "''")}'`;
    const { connection } = this.#connected();
    return new Promise((resolve, reject) => {
      connection.once('replicationStart', () => {
        this.#listener = listener;
        resolve();
      });
      this.#gate = paceReads(connection.stream, () => this.#listener?.endOfRead());
      const ended = (error: unknown) => {
        reject(explainFailure(error));
        this.#listener?.failed(explainFailure(error));
      };
      this.#connected()
        .query(
          `START_REPLICATION SLOT ${quoteName(slotName)} LOGICAL ${formatLsn(lsn)} ` +
            `(proto_version '1', publication_names ${publications})`,
        )
        .then(() => ended(new Error('the server ended the stream')), ended);
    });
  }

  /**
   * With `isFlushed`, lets the server forget what committed before `lsn`. Without it, the server does not count us as a
   * synchronous standby. With `ping`, it answers with a keepalive.
   */
  sendStatus(lsn: bigint, isFlushed: boolean, ping: boolean): void {
    const status = Buffer.alloc(STATUS_BYTES);
    status[0] = STATUS;
    // Written, flushed and applied.
    for (const offset of isFlushed ? [1, 9, 17] : [1]) status.writeBigUInt64BE(lsn, offset);
    status.writeBigInt64BE(BigInt(Date.now() - YEAR_2000_MS) * 1000n, 25);
    status[STATUS_BYTES - 1] = Number(ping);
    if (this.#listener) (this.#connected().connection as CopyConnection).sendCopyFromChunk(status);
  }

  setPaused(paused: boolean): void {
    this.#gate?.hold(paused);
  }

  /** Waits a moment for the server to hang up, by when it has read the last status and released the slot. */
  async close(): Promise<void> {
    const connection = this.#listener && this.#client?.connection;
    this.#listener = undefined;
    if (connection && !connection.stream.destroyed) {
      const closed = once(connection.stream, 'close', { signal: AbortSignal.timeout(GOODBYE_TIMEOUT_MS) });
      this.#gate?.hold(false);
      connection.end();
      await closed.catch(() => undefined);
    }
    this.#closed.abort();
  }

  #connected(): pg.Client {
    if (!this.#client) throw new Error('the replication connection is not open');
    return this.#client;
  }

  async #row<Row extends pg.QueryResultRow>(statement: string): Promise<Row> {
    try {
      const [row] = (await this.#connected().query<Row>(statement)).rows;
      if (!row) throw new Error('the server gave an empty answer');
      return row;
    } catch (error) {
      throw explainFailure(error);
    }
  }
}
