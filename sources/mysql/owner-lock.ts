import { LOCK_TIMEOUT_MS } from '../../base/waiting.js';
import { errnoOf } from '../../clients/mysql/explain-failure.js';
import { isPooled } from '../../clients/mysql/sql-connection.js';
import type { OwnerLock } from '../../plugin/source.js';
import type { Server } from './server.js';

const KILL_WAIT_S = 2;
/** What Galera clusters say to GET_LOCK. */
const UNSUPPORTED = [1105, 1235];
const NO_SUCH_CONNECTION = 1094;

/**
 * `SourceSession.lockOwner`, by named locks on the ordinary connection. A server that has none goes without. So does a
 * pooler's connection: the lock would outlast us, and the connection that we kill might be serving the application.
 */
export async function lockOwner(server: Server, lock: OwnerLock): Promise<string | undefined> {
  const [owner, copy] = [`dbnotify ${lock.owner}`, `dbnotify ${lock.copy}`];
  const holderOf = (name: string) => server.value('NULLIF(IS_USED_LOCK(?), CONNECTION_ID())', [name]);
  const take = async (name: string, waitS: number) =>
    (await server.value('IF(IS_USED_LOCK(?) = CONNECTION_ID(), 1, GET_LOCK(?, ?))', [name, name, waitS])) === '1';
  try {
    const id = await server.value('CONNECTION_ID()');
    if (await server.sql.run(async (connection) => isPooled(connection, id))) return undefined;
    if (lock.mayTake) {
      await server.sql.query('SET wait_timeout = ?', [LOCK_TIMEOUT_MS / 1000]);
      const dead = await holderOf(copy);
      if (dead) {
        await server.sql.query('KILL ?', [Number(dead)]).catch((error: unknown) => {
          if (errnoOf(error) !== NO_SUCH_CONNECTION) throw error;
        });
      }
      await take(copy, KILL_WAIT_S);
      if (await take(owner, dead ? KILL_WAIT_S : 0)) return undefined;
    }
    const holder = await holderOf(owner);
    if (holder) return `server connection ${holder}`;
    return lock.mayTake ? lockOwner(server, lock) : undefined;
  } catch (error) {
    if (!UNSUPPORTED.includes(errnoOf(error) ?? 0)) throw error;
    return undefined;
  }
}
