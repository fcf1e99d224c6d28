import type { Connection } from 'mysql2/promise';
import { OneAtATime } from '../../base/one-at-a-time.js';
import type { Dialer, Link } from './dialer.js';
import { explainFailure } from './explain-failure.js';

const SILENCE_MS = 20_000;

/** A proxy for queries gives its clients connection ids of its own. */
export const isPooled = ({ threadId }: Connection, idAtServer: unknown) => Number(idAtServer) % 2 ** 32 !== threadId;

/** An ordinary connection, opened on use and again after it breaks. No call on it can hang. */
export class SqlConnection {
  readonly #dialer: Dialer;
  readonly #queue = new OneAtATime();
  #link: Link | undefined;

  constructor(dialer: Dialer) {
    this.#dialer = dialer;
  }

  query<Row = Record<string, string>>(sql: string, values?: unknown[]): Promise<Row[]> {
    return this.run(async (connection) => (await connection.query(sql, values))[0] as Row[]);
  }

  /** Gives `work` the connection to itself. Throws only `NotifyError`s. */
  run<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    return this.#queue.run(async () => {
      if (!this.#link?.socket.writable) this.#link = await this.#dialer.connect();
      const { connection, socket } = this.#link;
      const giveUp = () => socket.destroy(new Error(`no answer in ${SILENCE_MS / 1000} s`));
      socket.setTimeout(SILENCE_MS, giveUp);
      try {
        return await work(connection);
      } catch (error) {
        throw explainFailure(error);
      } finally {
        socket.setTimeout(0, giveUp);
      }
    });
  }

  /** Says goodbye, which keeps a complaint out of the server's log. */
  close(): void {
    this.#link?.connection.end().catch(() => {});
    this.#link = undefined;
  }
}
