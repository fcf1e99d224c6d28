import { createHash } from 'node:crypto';
import { finished } from 'node:stream';
import { NotifyError } from '../../base/notify-error.js';
import { OneAtATime } from '../../base/one-at-a-time.js';
import type { ConnectionSettings } from '../../clients/database-login.js';
import { Dialer, type Link } from '../../clients/mysql/dialer.js';
import { errnoOf, explainFailure, NO_SUCH_TABLE } from '../../clients/mysql/explain-failure.js';
import { isPooled } from '../../clients/mysql/sql-connection.js';
import type { Settings } from '../../plugin/connector.js';
import type { GroupContext, GroupSession } from '../../plugin/group.js';
import type { SetupPlan } from '../../plugin/source.js';
import { granteeOf } from './requirements.js';
import { quoteName } from './rows/columns.js';
import { GROUP_TABLE } from './server.js';

const DENIED = 1142;
const COLUMNS = `(group_name varbinary(64), source varbinary(64), item varbinary(64), value longblob,
  PRIMARY KEY (group_name, source, item)) ENGINE = InnoDB`;
const UPSERT = 'ON DUPLICATE KEY UPDATE value = VALUES(value)';

/** A group's named locks, and its rows of `_dbnotify_groups`. */
export class MysqlGroupSession implements GroupSession {
  readonly #link: Link;
  readonly #database: string;
  readonly #table: string;
  readonly #key: readonly string[];
  readonly #turns = new OneAtATime();

  static async open(settings: Settings, context: GroupContext): Promise<GroupSession> {
    const dialer = new Dialer(settings as Settings & ConnectionSettings, context.signal);
    const link = await dialer.connect();
    finished(link.socket, { writable: false }, (error) =>
      context.fail(explainFailure(error ?? new Error('the server closed it'))),
    );
    const session = new MysqlGroupSession(link, dialer.url.database, [context.group, context.name]);
    await session.ping();
    const seconds = Array(3).fill(Math.ceil(context.timeoutMs / 1000));
    await session.#query('SET wait_timeout = ?, net_read_timeout = ?, net_write_timeout = ?', seconds);
    return session;
  }

  private constructor(link: Link, database: string, key: readonly string[]) {
    this.#link = link;
    this.#database = database;
    this.#table = `${quoteName(database)}.${GROUP_TABLE}`;
    this.#key = key;
  }

  async tryLock(name: string): Promise<boolean> {
    return Number((await this.#query('SELECT GET_LOCK(?, 0) AS got', [this.#lockName(name)]))[0]?.got) === 1;
  }

  async unlock(name: string): Promise<void> {
    await this.#query('DO RELEASE_LOCK(?)', [this.#lockName(name)]);
  }

  async ping(): Promise<void> {
    const [row] = await this.#query("SELECT @@read_only IN ('0', 'OFF') AS isWritable, connection_id() AS id");
    if (isPooled(this.#link.connection, row?.id)) {
      throw new NotifyError({
        code: 'GROUP_POOLER',
        message: 'The connection to MySQL goes through a proxy for queries, where a lock would not end with its host',
        remedy: 'Name the server itself in "url".',
      });
    }
    if (Number(row?.isWritable) === 1) return;
    throw new NotifyError({
      code: 'GROUP_READ_ONLY',
      message: 'The server is read-only, and a failover group keeps its record there',
      remedy: 'Name the primary in "url", or list every server.',
      transient: true,
    });
  }

  async read(item?: string): Promise<Map<string, string>> {
    const sql = `SELECT item, value FROM ${GROUP_TABLE} WHERE group_name = ? AND source = ? AND value IS NOT NULL`;
    const asking = this.#query(item ? `${sql} AND item = ?` : sql, [...this.#key, item]);
    const rows = await asking.catch(async (error: unknown) => {
      if (errnoOf(error) === NO_SUCH_TABLE) return [];
      throw errnoOf(error) === DENIED ? this.#setupNeeded(await this.#script()) : error;
    });
    return new Map(rows.map((row) => [String(row.item), String(row.value)]));
  }

  /** Preparing a statement checks the right to it, and runs nothing. */
  async plan(): Promise<SetupPlan> {
    const refusalOf = (sql: string) =>
      this.#query('PREPARE dbnotify FROM ?', [sql]).then(
        () => undefined,
        (error: unknown) => errnoOf(error) ?? Promise.reject(error),
      );
    const refusals = [
      await refusalOf(`INSERT INTO ${GROUP_TABLE} VALUES ('', '', '', '') ${UPSERT}`),
      await refusalOf(`DELETE FROM ${GROUP_TABLE} WHERE item = ''`),
    ];
    if (refusals.includes(NO_SUCH_TABLE)) refusals.push(await refusalOf(this.#create));
    if (!refusals.some(Boolean)) return { sql: '', findings: [] };
    const sql = await this.#script();
    return { sql, findings: refusals.includes(DENIED) ? [{ error: this.#setupNeeded(sql) }] : [] };
  }

  async prepare(): Promise<void> {
    const { sql, findings } = await this.plan();
    if (findings[0]) throw findings[0].error;
    if (sql) await this.#query(this.#create);
  }

  /** One statement, so that a host which freezes leaves no transaction open. It only empties the items that go. */
  async write(items: ReadonlyMap<string, string | undefined>): Promise<void> {
    const rows = [...items].map(([item, value = null]) => [...this.#key, item, value]);
    await this.#query(`INSERT INTO ${GROUP_TABLE} VALUES ? ${UPSERT}`, [rows]);
    if ([...items.values()].includes(undefined)) await this.#delete('AND value IS NULL');
  }

  async remove(): Promise<string> {
    if ((await this.read()).size === 0) return '';
    await this.#delete('');
    if ((await this.#query(`SELECT 1 FROM ${GROUP_TABLE} LIMIT 1`)).length > 0) return '';
    const sql = `DROP TABLE ${this.#table};`;
    return this.#query(sql).then(
      () => '',
      () => sql,
    );
  }

  close(): Promise<void> {
    return this.#link.connection.end();
  }

  get #create(): string {
    return `CREATE TABLE IF NOT EXISTS ${this.#table} ${COLUMNS}`;
  }

  async #script(): Promise<string> {
    const [row] = await this.#query('SELECT current_user() AS account');
    return `${this.#create};\nGRANT SELECT, INSERT, UPDATE, DELETE ON ${this.#table} TO ${granteeOf(String(row?.account))};`;
  }

  #setupNeeded(sql: string): NotifyError {
    const message = `A failover group keeps its record in the table ${GROUP_TABLE}, which the user may not create or write`;
    return new NotifyError({ code: 'GROUP_SETUP_NEEDED', message, remedy: `Run:\n${sql}` });
  }

  async #delete(condition: string): Promise<void> {
    await this.#query(`DELETE FROM ${GROUP_TABLE} WHERE group_name = ? AND source = ? ${condition}`, [...this.#key]);
  }

  /** Names hold for the whole server, and have at most 64 characters. */
  #lockName(name: string): string {
    const digest = createHash('sha256').update(JSON.stringify([this.#database, ...this.#key, name]));
    return `dbnotify ${digest.digest('hex').slice(0, 40)}`;
  }

  #query(sql: string, values?: unknown[]): Promise<Record<string, unknown>[]> {
    return this.#turns.run(async () => {
      try {
        return (await this.#link.connection.query(sql, values))[0] as Record<string, unknown>[];
      } catch (error) {
        throw explainFailure(error);
      }
    });
  }
}
