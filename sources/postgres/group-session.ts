// Every statement is one simple query. The server does not count a session as idle between the messages of an extended
// one, so a host that was cut off there would keep its lock.

import { createHash } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type pg from 'pg';
import { NotifyError } from '../../base/notify-error.js';
import { OneAtATime } from '../../base/one-at-a-time.js';
import { isPooled } from '../../clients/postgres/catalog-connection.js';
import { Dialer } from '../../clients/postgres/dialer.js';
import { explainFailure, sqlStateOf, standby } from '../../clients/postgres/explain-failure.js';
import { quoteName, quoteText } from '../../clients/postgres/quote.js';
import { sessionSetup } from '../../clients/postgres/session-setup.js';
import type { Settings } from '../../plugin/connector.js';
import type { GroupContext, GroupSession } from '../../plugin/group.js';
import type { SetupPlan } from '../../plugin/source.js';
import { GROUP_SCHEMA } from './catalog/table-facts.js';
import { type PostgresSettings, readSettings } from './settings.js';

const TABLE = `${GROUP_SCHEMA}.groups`;
const CREATE = [
  `CREATE SCHEMA IF NOT EXISTS ${GROUP_SCHEMA};`,
  `CREATE TABLE IF NOT EXISTS ${TABLE} (group_name text, source text, item text, value text NOT NULL,`,
  '  PRIMARY KEY (group_name, source, item)) WITH (fillfactor = 50);',
].join('\n');
const RIGHTS = ['SELECT', 'INSERT', 'UPDATE', 'DELETE'];
/** No such schema, no such table, and no right to either. */
const UNREADABLE = ['3F000', '42P01', '42501'];
const [STANDBY_POLLS, STANDBY_POLL_MS] = [50, 20];

interface TableFacts {
  readonly role: string;
  readonly isThere: boolean;
  readonly mayUse: boolean;
  readonly mayCreate: boolean;
  /** The publications `FOR ALL TABLES`. */
  readonly publications: readonly string[];
}

/** A group's advisory locks, and its rows of `_dbnotify.groups`. */
export class PostgresGroupSession implements GroupSession {
  readonly #client: pg.Client;
  readonly #settings: PostgresSettings;
  readonly #turns = new OneAtATime();
  /** The first two columns of its rows, as SQL. The publication names the owner, so it belongs with the record. */
  readonly #key: string;
  readonly #ours: string;
  #waitsForStandbys = false;

  static async open(given: Settings, context: GroupContext): Promise<GroupSession> {
    const settings = readSettings(given, context.name);
    const client = await new Dialer(settings).connect({ signal: context.signal });
    client.on('error', (error) => context.fail(explainFailure(error)));
    const session = new PostgresGroupSession(client, settings, context);
    await session.ping();
    const limit = String(context.timeoutMs);
    const limits = { idle_session_timeout: limit, tcp_user_timeout: limit, statement_timeout: limit };
    // A commit that waited for a standby would keep the lock for as long as that is away.
    await session.#query(sessionSetup({ ...limits, synchronous_commit: 'local' }));
    return session;
  }

  private constructor(client: pg.Client, settings: PostgresSettings, { group, name }: GroupContext) {
    this.#client = client;
    this.#settings = settings;
    this.#key = [group, `${name} ${settings.publicationName}`].map(quoteText).join(', ');
    this.#ours = `(group_name, source) = (${this.#key})`;
  }

  async tryLock(name: string): Promise<boolean> {
    return (await this.#query(`SELECT pg_try_advisory_lock(${this.#lockId(name)}) AS got`))[0]?.got === true;
  }

  async unlock(name: string): Promise<void> {
    await this.#query(`SELECT pg_advisory_unlock(${this.#lockId(name)})`);
  }

  async ping(): Promise<void> {
    const [row] = await this.#query(`SELECT pg_backend_pid() AS pid, pg_is_in_recovery() AS "isStandby",
      current_setting('synchronized_standby_slots', true) <> '' AS waits`);
    if (row?.isStandby) throw standby();
    this.#waitsForStandbys = row?.waits === true;
    if (!isPooled(this.#client, row?.pid)) return;
    throw new NotifyError({
      code: 'GROUP_POOLER',
      message: 'The connection to PostgreSQL goes through a pooler, where a lock would not end with its host',
      remedy: 'Name the server itself in "url".',
    });
  }

  async read(item?: string): Promise<Map<string, string>> {
    const only = item === undefined ? '' : `AND item = ${quoteText(item)}`;
    // Asked first, since each failure would be a line in the server's log.
    if (!(await this.#facts()).isThere) return new Map();
    const rows = await this.#query(`SELECT item, value FROM ${TABLE} WHERE ${this.#ours} ${only}`).catch(
      async (error: unknown) => {
        throw (UNREADABLE.includes(sqlStateOf(error) ?? '') && (await this.plan()).findings[0]?.error) || error;
      },
    );
    return new Map(rows.map((row) => [row.item, row.value]));
  }

  async plan(): Promise<SetupPlan> {
    const { role, isThere, mayUse, mayCreate, publications } = await this.#facts();
    if (publications.includes(this.#settings.publicationName)) {
      const message = `Publication ${this.#settings.publicationName} is for all tables, so it would capture the group's record`;
      const error = new NotifyError({ code: 'GROUP_SETUP_NEEDED', message, remedy: 'Set another "publicationName".' });
      return { sql: '', findings: [{ error }] };
    }
    if (mayUse) return { sql: '', findings: [] };
    const grants = [`USAGE ON SCHEMA ${GROUP_SCHEMA}`, `${RIGHTS.join(', ')} ON ${TABLE}`];
    const sql = [...(isThere ? [] : [CREATE]), ...grants.map((it) => `GRANT ${it} TO ${quoteName(role)};`)].join('\n');
    const [cause] = [
      isThere && `role ${role} may not use it`,
      publications[0] && `publication ${publications[0]} is for all tables, so its subscribers need the table first`,
      this.#settings.setup === 'manual' && '"setup" is "manual"',
      !mayCreate && `role ${role} may not create it`,
    ].filter(Boolean);
    const message = `A failover group keeps its record in the table ${TABLE}, and ${cause}`;
    const error = new NotifyError({ code: 'GROUP_SETUP_NEEDED', message, remedy: `Run:\n${sql}` });
    return { sql, findings: cause ? [{ error }] : [] };
  }

  async prepare(): Promise<void> {
    const { sql, findings } = await this.plan();
    if (findings[0]) throw findings[0].error;
    if (sql) await this.#query(CREATE);
  }

  async write(items: ReadonlyMap<string, string | undefined>): Promise<void> {
    const rows = [...items].flatMap(([item, value]) =>
      value === undefined ? [] : `(${this.#key}, ${quoteText(item)}, ${quoteText(value)})`,
    );
    const gone = [...items].flatMap(([item, value]) => (value === undefined ? quoteText(item) : []));
    const statements = [
      rows.length > 0 &&
        `INSERT INTO ${TABLE} VALUES ${rows} ON CONFLICT (group_name, source, item) DO UPDATE SET value = excluded.value`,
      gone.length > 0 && `DELETE FROM ${TABLE} WHERE ${this.#ours} AND item IN (${gone})`,
    ];
    await this.#query(statements.filter(Boolean).join(';'));
    if (this.#waitsForStandbys) await this.#reachStandbys();
  }

  async remove(): Promise<string> {
    if (!(await this.#facts()).isThere) return '';
    await this.#query(`DELETE FROM ${TABLE} WHERE ${this.#ours}`);
    if ((await this.#query(`SELECT FROM ${TABLE} LIMIT 1`)).length > 0) return '';
    const sql = `DROP TABLE ${TABLE};\nDROP SCHEMA ${GROUP_SCHEMA};`;
    if (this.#settings.setup === 'manual') return sql;
    return this.#query(sql).then(
      () => '',
      () => sql,
    );
  }

  async owner(): Promise<string | undefined> {
    const [row] = await this.#query(`
      SELECT substring(obj_description(oid, 'pg_publication') FROM '^[{]"dbnotify":.*?"owner":"([^"]*)"') AS owner
      FROM pg_publication WHERE pubname = ${quoteText(this.#settings.publicationName)}`);
    return row?.owner || undefined;
  }

  /** Where the role may not, the server ends it by `wal_sender_timeout`. */
  async endReader(): Promise<void> {
    await this.#query(`SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots
      WHERE slot_name = ${quoteText(this.#settings.slotName)} AND database = current_database()`).catch((error) => {
      if (!sqlStateOf(error)) throw error;
    });
  }

  close(): Promise<void> {
    return this.#client.end();
  }

  /** A standby whose slot had moved on before it got the record would report a gap once it was promoted. */
  async #reachStandbys(): Promise<void> {
    const [now] = await this.#query('SELECT pg_current_wal_flush_lsn()::text AS lsn');
    const lagging = `SELECT FROM pg_replication_slots WHERE active AND restart_lsn < ${quoteText(now?.lsn)}
      AND slot_name = ANY (regexp_split_to_array(current_setting('synchronized_standby_slots'), '[ ,"]+'))`;
    for (let polls = 0; polls < STANDBY_POLLS && (await this.#query(lagging)).length > 0; polls++)
      await delay(STANDBY_POLL_MS);
  }

  async #facts(): Promise<TableFacts> {
    const [facts] = await this.#query(`
      SELECT current_user AS role, c.oid IS NOT NULL AS "isThere",
        has_schema_privilege(n.oid, 'USAGE') AND ${RIGHTS.map((it) => `has_table_privilege(c.oid, '${it}')`).join(' AND ')} AS "mayUse",
        has_database_privilege(current_database(), 'CREATE') AS "mayCreate",
        ARRAY(SELECT pubname::text FROM pg_publication WHERE puballtables) AS publications
      FROM (SELECT) AS one LEFT JOIN pg_namespace n ON nspname = '${GROUP_SCHEMA}'
        LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = 'groups'`);
    return facts as TableFacts;
  }

  #lockId(name: string): bigint {
    return createHash('sha256').update(`dbnotify ${this.#key} ${name}`).digest().readBigUInt64BE() >> 1n;
  }

  #query(sql: string): Promise<pg.QueryResultRow[]> {
    return this.#turns.run(async () => {
      try {
        return (await this.#client.query(sql)).rows ?? [];
      } catch (error) {
        throw explainFailure(error);
      }
    });
  }
}
