// A backlog has to reach a contender that is already connected and warm. Starting it late and ignoring the first
// messages will not do: one that reads ahead into a journal would do part of the timed work before the clock starts.
// So the server process that feeds it is suspended while the backlog is written, and the clock starts as it resumes.
import { waitUntil } from '../test/support/wait.js';
import { suspend } from './suspend.js';

/** The process id of the slot's WAL sender, if it is waiting for changes. */
export async function idleSender(database, slot) {
  const [sender] = await database.query(
    `select pid from pg_stat_activity join pg_replication_slots on pid = active_pid
     where slot_name = $1 and wait_event ilike 'WalSenderWaitForWal'`,
    [slot],
  );
  return sender?.pid;
}

/** Suspends a slot's WAL sender while it is idle, and so holds no lock that a writer needs. */
export function holdStream(database, slot) {
  return waitUntil(async () => {
    const pid = await idleSender(database, slot);
    if (!pid) return undefined;
    const release = suspend([pid]);
    return (await idleSender(database, slot)) === pid ? { pid, release } : release();
  }, `the replication stream of ${slot} to go idle`);
}
