import { LOCK_TIMEOUT_MS } from '../../../base/waiting.js';
import type { CatalogConnection } from '../../../clients/postgres/catalog-connection.js';
import { sqlStateOf } from '../../../clients/postgres/explain-failure.js';
import type { OwnerLock } from '../../../plugin/source.js';

const INSUFFICIENT_PRIVILEGE = '42501';

const HOLDERS = `FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
  WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND (l.classid::int8 << 32 | l.objid::int8) = $1
    AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND pid <> pg_backend_pid()`;

/**
 * `SourceSession.lockOwner`, by advisory locks on the ordinary connection. A role that may take none goes without. So
 * does a pooler's connection: the lock would outlast us, and the process that we end might be serving the application.
 */
export async function lockOwner(catalog: CatalogConnection, lock: OwnerLock): Promise<string | undefined> {
  const [owner, copy] = [lock.owner, lock.copy].map((hex) => String(BigInt(`0x${hex}`)));
  const take = async (key: unknown) => {
    const sql = `SELECT pg_try_advisory_lock($1) AS "isTaken", set_config('idle_session_timeout', $2, false)`;
    return (await catalog.query<{ isTaken: boolean }>(sql, [key, String(LOCK_TIMEOUT_MS)]))[0]?.isTaken;
  };
  try {
    if (await catalog.isPooled()) return undefined;
    if (lock.mayTake && !(await take(copy))) {
      await catalog.query(`SELECT pg_terminate_backend(pid, 2000) ${HOLDERS}`, [copy]);
      await take(copy);
    }
    if (lock.mayTake && (await take(owner))) return undefined;
    const [holder] = await catalog.query<{ label: string }>(
      `SELECT 'server process ' || pid || coalesce(', from ' || host(a.client_addr), '') AS label ${HOLDERS}`,
      [owner],
    );
    return holder?.label ?? (lock.mayTake ? lockOwner(catalog, lock) : undefined);
  } catch (error) {
    if (sqlStateOf(error) !== INSUFFICIENT_PRIVILEGE) throw error;
    return undefined;
  }
}
