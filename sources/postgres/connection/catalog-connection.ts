import { Socket } from 'node:net';
import pg from 'pg';
import type { NotifyError } from '../../../base/notify-error.js';
import type { PostgresSettings } from '../settings.js';
import { clientConfig, sessionSetup } from './client-config.js';
import { explainFailure } from './explain-failure.js';
import { OneAtATime } from './one-at-a-time.js';

const STATEMENT_TIMEOUT_MS = 12_000;
const ANSWER_GRACE_MS = 3000;

export interface ConnectionOptions {
  /** For each statement. */
  readonly timeoutMs: number;
  /** Settings beyond those of every connection. */
  readonly session?: Readonly<Record<string, string>>;
}

/**
 * The ordinary SQL connection. No call on it can hang: the stream waits for its type lookups, so each query has a
 * deadline on our side too, for the day when the server's own never reaches us.
 */
export class CatalogConnection {
  /** Called when the connection breaks. The next query opens another. */
  onLost: (error: NotifyError) => void = () => undefined;
  readonly #settings: PostgresSettings;
  readonly #options: ConnectionOptions;
  readonly #queue = new OneAtATime();
  #socket: Socket | undefined;
  #client: pg.Client | undefined;
  #closed = false;

  constructor(settings: PostgresSettings, options: ConnectionOptions = { timeoutMs: STATEMENT_TIMEOUT_MS }) {
    this.#options = options;
    this.#settings = settings;
  }

  query<Row extends pg.QueryResultRow>(query: string | pg.QueryConfig, values?: unknown[]): Promise<Row[]> {
    return this.#run(async (client) => (await client.query<Row>(query, values)).rows);
  }

  /**
   * Runs a `COPY … TO STDOUT`. A line's bytes are reused after the call. If `take` refuses one, the connection is closed
   * for good, which is the only prompt way to stop the server, and the result is false.
   */
  copy(statement: string, take: (line: Buffer) => boolean): Promise<boolean> {
    return this.#run((client) => {
      const { connection } = client;
      return new Promise<boolean>((resolve, reject) => {
        const onLine = ({ chunk }: { chunk: Buffer }) => {
          try {
            if (this.#closed || take(chunk)) return;
            resolve(false);
          } catch (error) {
            reject(error);
          }
          this.close();
        };
        connection.on('copyData', onLine);
        client
          .query(statement)
          .finally(() => connection.off('copyData', onLine))
          .then(() => (this.#closed ? reject(new Error('it was closed')) : resolve(true)), reject);
      });
    });
  }

  close(): void {
    this.#closed = true;
    // Says goodbye at once, which keeps a complaint out of the server's log.
    void this.#client?.end();
    this.#client = undefined;
    this.#socket?.destroy();
  }

  #run<Result>(work: (client: pg.Client) => Promise<Result>): Promise<Result> {
    return this.#queue.run(async () => {
      const limitMs = this.#options.timeoutMs + ANSWER_GRACE_MS;
      const deadline = setTimeout(() => this.#socket?.destroy(new Error(`no answer in ${limitMs / 1000} s`)), limitMs);
      try {
        return await work(this.#client ?? (await this.#connect()));
      } catch (error) {
        throw explainFailure(error);
      } finally {
        clearTimeout(deadline);
      }
    });
  }

  async #connect(): Promise<pg.Client> {
    const config = await clientConfig(this.#settings);
    if (this.#closed) throw new Error('it was closed');
    const socket = new Socket();
    this.#socket = socket;
    const client = new pg.Client({ ...config, stream: () => socket });
    client.on('error', (error) => {
      socket.destroy();
      if (this.#client !== client) return;
      this.#client = undefined;
      this.onLost(explainFailure(error));
    });
    try {
      await client.connect();
      const { timeoutMs, session } = this.#options;
      // A commit that waited for a standby would hold its table's lock meanwhile.
      await client.query(sessionSetup({ statement_timeout: `${timeoutMs}`, synchronous_commit: 'local', ...session }));
    } catch (error) {
      socket.destroy();
      throw error;
    }
    this.#client = client;
    return client;
  }
}
