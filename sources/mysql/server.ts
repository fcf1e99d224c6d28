import { NotifyError } from '../../base/notify-error.js';
import type { SqlConnection } from '../../clients/mysql/sql-connection.js';
import type { TableName } from '../../plugin/table.js';
import type { Place } from './position.js';

const VARIABLES = [
  ...['version', 'server_id', 'server_uuid', 'lower_case_table_names', 'read_only', 'gtid_mode'],
  ...['log_bin', 'log_bin_basename', 'binlog_format', 'binlog_row_image', 'binlog_row_metadata', 'log_slave_updates'],
  ...['log_replica_updates', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days'],
  'innodb_native_foreign_keys',
];

/** Has the records of failover groups. */
export const GROUP_TABLE = '_dbnotify_groups';

export type Variables = Readonly<Record<string, string | undefined>>;

/** `SHOW GLOBAL VARIABLES` or `STATUS`, by lower-case name. One that this version lacks is absent. */
export async function show(sql: SqlConnection, what: 'VARIABLES' | 'STATUS', names = VARIABLES): Promise<Variables> {
  const rows = await sql.query(`SHOW GLOBAL ${what} WHERE Variable_name IN (?)`, [names]);
  return Object.fromEntries(rows.map((row) => [row.Variable_name?.toLowerCase(), row.Value]));
}

/** A server as it was when the session opened, and the questions about its log. */
export class Server {
  readonly sql: SqlConnection;
  readonly variables: Variables;
  readonly flavour: 'mysql' | 'mariadb';
  /** 8.4.2 is 80402. */
  readonly version: number;
  /** The URL's database, as the server spells it and as `fold` gives it. */
  readonly schema: string;
  readonly database: string;

  constructor(sql: SqlConnection, variables: Variables, database: string) {
    this.sql = sql;
    this.variables = variables;
    this.flavour = /mariadb/i.test(variables.version ?? '') ? 'mariadb' : 'mysql';
    const parts = (variables.version ?? '').split('.', 3);
    this.version = parts.reduce((sum, part) => sum * 100 + Number.parseInt(part, 10), 0);
    this.schema = database;
    this.database = this.fold(database);
  }

  /** Offsets compare only within one log. */
  get log(): string {
    const { server_uuid, server_id, log_bin_basename = '' } = this.variables;
    return `${server_uuid ?? server_id} ${log_bin_basename.split(/[/\\]/).at(-1)}`;
  }

  /** One spelling for all that name the same table or database. */
  fold(name: string): string {
    return this.variables.lower_case_table_names === '0' ? name : name.toLowerCase();
  }

  folded({ schema, name }: TableName): TableName {
    return { schema: this.fold(schema), name: this.fold(name) };
  }

  async logStatus(): Promise<Record<string, string>> {
    const isNew = this.flavour === 'mysql' && this.version >= 80_200;
    const [status] = await this.sql.query(isNew ? 'SHOW BINARY LOG STATUS' : 'SHOW MASTER STATUS');
    if (status) return status;
    throw new NotifyError({
      code: 'MYSQL_SERVER_SETTING',
      message: 'The server writes no binary log',
      remedy: 'Put log_bin = binlog in its option file, in place of any skip-log-bin, and restart it.',
    });
  }

  /** Its offset is past every commit that a query has seen. */
  async end(): Promise<Place> {
    const { File: file = '', Position: offset, Executed_Gtid_Set: executed } = await this.logStatus();
    const inMysql = this.variables.gtid_mode === 'ON' ? executed : undefined;
    const gtids = this.flavour === 'mariadb' ? await this.value('@@gtid_binlog_pos') : inMysql;
    return { file, offset: Number(offset), gtids };
  }

  async files(): Promise<string[]> {
    return (await this.sql.query('SHOW BINARY LOGS')).map((row) => row.Log_name ?? '');
  }

  async value(expression: string, values?: unknown[]): Promise<string> {
    return String((await this.sql.query(`SELECT ${expression} AS value`, values))[0]?.value ?? '');
  }
}
