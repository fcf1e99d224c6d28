import type pg from 'pg';
import type { NotifyError } from '../../base/notify-error.js';
import { OneAtATime } from '../../base/one-at-a-time.js';
import type { Dialer } from './dialer.js';
import { explainFailure } from './explain-failure.js';
import { sessionSetup } from './session-setup.js';

const STATEMENT_TIMEOUT_MS = 12_000;
const ANSWER_GRACE_MS = 3000;

/** A pooler gives its clients process ids of its own. */
export const isPooled = (client: pg.Client, pidAtServer: unknown) => pidAtServer !== Reflect.get(client, 'processID');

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
  readonly dialer: Dialer;
  readonly #options: ConnectionOptions;
  readonly #queue = new OneAtATime();
  readonly #closed = new AbortController();
  #client: pg.Client | undefined;

  constructor(dialer: Dialer, options: ConnectionOptions = { timeoutMs: STATEMENT_TIMEOUT_MS }) {
    this.#options = options;
    this.dialer = dialer;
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
            if (this.#closed.signal.aborted || take(chunk)) return;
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
          .then(() => (this.#closed.signal.aborted ? reject(new Error('it was closed')) : resolve(true)), reject);
      });
    });
  }

  isPooled(): Promise<boolean> {
    return this.#run(async (client) => {
      const { rows } = await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
      return isPooled(client, rows[0]?.pid);
    });
  }

  close(): void {
    // Says goodbye at once, which keeps a complaint out of the server's log.
    void this.#client?.end();
    this.#client = undefined;
    this.#closed.abort();
  }

  #run<Result>(work: (client: pg.Client) => Promise<Result>): Promise<Result> {
    return this.#queue.run(async () => {
      const isNew = !this.#client;
      const client = this.#client ?? (await this.dialer.connect({ signal: this.#closed.signal }));
      const limitMs = this.#options.timeoutMs + ANSWER_GRACE_MS;
      const giveUp = () => client.connection.stream.destroy(new Error(`no answer in ${limitMs / 1000} s`));
      const deadline = setTimeout(giveUp, limitMs);
      try {
        if (isNew) await this.#setUp(client);
        return await work(client);
      } catch (error) {
        throw explainFailure(error);
      } finally {
        clearTimeout(deadline);
      }
    });
  }

  async #setUp(client: pg.Client): Promise<void> {
    client.on('error', (error) => {
      if (this.#client !== client) return;
      this.#client = undefined;
      this.onLost(explainFailure(error));
    });
    try {
      const { timeoutMs, session } = this.#options;
      // A commit that waited for a standby would hold its table's lock meanwhile.
      await client.query(sessionSetup({ statement_timeout: `${timeoutMs}`, synchronous_commit: 'local', ...session }));
    } catch (error) {
      client.connection.stream.destroy();
      throw error;
    }
    this.#client = client;
  }
}
