import { Socket } from 'node:net';
import pg from 'pg';
import type { NotifyError } from '../../../base/notify-error.js';
import type { PostgresSettings } from '../settings.js';
import { clientConfig, sessionSetup } from './client-config.js';
import { explainFailure } from './explain-failure.js';
import { OneAtATime } from './one-at-a-time.js';

const STATEMENT_TIMEOUT_MS = 12_000;
const ANSWER_TIMEOUT_MS = 15_000;

/**
 * The ordinary SQL connection. No call on it can hang: the stream waits for its type lookups, so each query has a
 * deadline on our side too, for the day when the server's own never reaches us.
 */
export class CatalogConnection {
  /** Called when the connection breaks. The next query opens another. */
  onLost: (error: NotifyError) => void = () => undefined;
  readonly #settings: PostgresSettings;
  readonly #queue = new OneAtATime();
  #socket: Socket | undefined;
  #client: pg.Client | undefined;
  #closed = false;

  constructor(settings: PostgresSettings) {
    this.#settings = settings;
  }

  query<Row extends pg.QueryResultRow>(query: string | pg.QueryConfig, values?: unknown[]): Promise<Row[]> {
    return this.#queue.run(async () => {
      const deadline = setTimeout(
        () => this.#socket?.destroy(new Error(`no answer in ${ANSWER_TIMEOUT_MS / 1000} s`)),
        ANSWER_TIMEOUT_MS,
      );
      try {
        const client = this.#client ?? (await this.#connect());
        return (await client.query<Row>(query, values)).rows;
      } catch (error) {
        throw explainFailure(error);
      } finally {
        clearTimeout(deadline);
      }
    });
  }

  close(): void {
    this.#closed = true;
    // Says goodbye at once, which keeps a complaint out of the server's log.
    void this.#client?.end();
    this.#client = undefined;
    this.#socket?.destroy();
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
      // A commit that waited for a standby would hold its table's lock meanwhile.
      await client.query(sessionSetup({ statement_timeout: `${STATEMENT_TIMEOUT_MS}`, synchronous_commit: 'local' }));
    } catch (error) {
      socket.destroy();
      throw error;
    }
    this.#client = client;
    return client;
  }
}
