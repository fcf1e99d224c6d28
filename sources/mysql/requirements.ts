import { NotifyError } from '../../base/notify-error.js';
import { errnoOf } from '../../clients/mysql/explain-failure.js';
import type { LogSource } from './binlog/read-log.js';
import { firstEventAt } from './resume.js';
import { quoteName } from './rows/columns.js';
import { type Server, show, type Variables } from './server.js';

const MIN_VERSIONS = { mysql: 80_001, mariadb: 100_600 };
const SETTINGS = { binlog_format: 'ROW', binlog_row_image: 'FULL', binlog_row_metadata: 'FULL' };
const SHORT_RETENTION_SECONDS = 3600;
const ACCESS_DENIED = [1045, 1227];

export interface Obstacle {
  readonly error: NotifyError;
  /** The statement that removes it, if one can. */
  readonly sql?: string;
}

function setting(message: string, remedy: string, sql?: string): Obstacle {
  return {
    error: new NotifyError({ code: 'MYSQL_SERVER_SETTING', message, remedy: sql ? `${remedy}\n${sql}` : remedy }),
    sql,
  };
}

/** All that keeps the server's log from being read, or from holding every row. */
export async function findObstacles(server: Server, source: LogSource): Promise<Obstacle[]> {
  const { flavour, version, variables } = server;
  if (version < MIN_VERSIONS[flavour]) {
    const message = `The server is of version ${variables.version}, whose log has no column names`;
    return [setting(message, 'Upgrade to MySQL 8.0 or MariaDB 10.6, or later.')];
  }
  const obstacles = Object.entries(SETTINGS).flatMap(([name, wanted]) => {
    if ((variables[name] ?? wanted) === wanted) return [];
    const remedy =
      flavour === 'mysql'
        ? "Set it in a hosted server's parameters, or run:"
        : `Put ${name} = ${wanted} in the server's option file or parameters, so that it outlasts a restart, and run:`;
    const sql = `SET ${flavour === 'mysql' ? 'PERSIST' : 'GLOBAL'} ${name} = '${wanted}';`;
    return setting(`${name} is ${variables[name]}, and capture needs ${wanted}`, remedy, sql);
  });
  try {
    obstacles.push(...(await findOmissions(server)));
    const { file } = await server.end();
    await firstEventAt(source, { file, offset: 4 });
  } catch (error) {
    if (ACCESS_DENIED.includes(errnoOf(error) ?? 0)) obstacles.push(await mayNotRead(server));
    else if (error instanceof NotifyError && !error.transient) obstacles.push({ error });
    else throw error;
  }
  return obstacles;
}

async function findOmissions(server: Server): Promise<Obstacle[]> {
  const { Binlog_Do_DB: only, Binlog_Ignore_DB: ignored = '' } = await server.logStatus();
  const lists = (names: string) => server.fold(names).split(',').includes(server.database);
  if (only ? !lists(only) : lists(ignored)) {
    const remedy = 'Change binlog-do-db or binlog-ignore-db in its option file, and restart it.';
    return [setting('The server leaves this database out of its binary log', remedy)];
  }
  const { log_replica_updates, log_slave_updates } = server.variables;
  if ((log_replica_updates ?? log_slave_updates) !== 'OFF' || !(await isReplicating(server))) return [];
  const remedy = 'Name the primary in "url", or put log_slave_updates = ON in the option file and restart the server.';
  return [setting('The server is a replica that does not log what it replicates', remedy)];
}

async function isReplicating({ flavour, version, sql }: Server): Promise<boolean> {
  if (flavour === 'mariadb') return (await show(sql, 'STATUS', ['Slaves_running'])).slaves_running !== '0';
  const channels = await sql.query(version >= 80_022 ? 'SHOW REPLICA STATUS' : 'SHOW SLAVE STATUS');
  return channels.some((channel) => (channel.Replica_SQL_Running ?? channel.Slave_SQL_Running) === 'Yes');
}

/** `account` is as `current_user()` gives it. */
export function granteeOf(account: string): string {
  const parts = [account.slice(0, account.lastIndexOf('@')), account.slice(account.lastIndexOf('@') + 1)];
  return parts.map(quoteName).join('@');
}

async function mayNotRead(server: Server): Promise<Obstacle> {
  const grantee = granteeOf(await server.value('current_user()'));
  const sql = `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${grantee};`;
  const message = 'The user may not read the binary log';
  return { error: new NotifyError({ code: 'MYSQL_PRIVILEGE', message, remedy: `Run:\n${sql}` }), sql };
}

/** A file is purged once its last event is older than the retention, so none that has an event after `readUpToMs` is sooner. */
export function logExpiry(variables: Variables, readUpToMs: number) {
  const retention = Number(variables.binlog_expire_logs_seconds) || Number(variables.expire_logs_days) * 86_400;
  if (!retention || variables.binlog_expire_logs_auto_purge === 'OFF') return {};
  const logExpiresInSeconds = Math.max(0, retention - Math.max(0, Math.floor((Date.now() - readUpToMs) / 1000)));
  if (logExpiresInSeconds >= SHORT_RETENTION_SECONDS) return { logExpiresInSeconds };
  const risk = new NotifyError({
    code: 'MYSQL_LOG_EXPIRING',
    message: 'The server may purge log that has not been read in less than an hour, which would be a gap',
    remedy: `Keep capture running, and keep the log for longer:\nSET GLOBAL binlog_expire_logs_seconds = ${retention + 604_800};`,
  });
  return { logExpiresInSeconds, risk };
}
