// A backlog has to reach a contender that is already connected and warm. Starting it late and ignoring the first
// messages will not do: one that reads ahead into a journal would do part of the timed work before the clock starts.
// So the server process that feeds it is suspended while the backlog is written, and the clock starts as it resumes.
import { cleanUpAtExit } from '../test/support/cleanup.js';
import { waitUntil } from '../test/support/wait.js';

async function idleSender(database) {
  const [sender] = await database.query(
    "select pid from pg_stat_activity where datname = current_database() and wait_event ilike 'WalSenderWaitForWal'",
  );
  return sender?.pid;
}

/** Suspends the database's one WAL sender while it is idle, and so holds no lock that a writer needs. */
export function holdStream(database) {
  return waitUntil(async () => {
    const pid = await idleSender(database);
    if (!pid) return undefined;
    const forget = cleanUpAtExit({ pid, signal: 'SIGCONT' });
    process.kill(pid, 'SIGSTOP');
    function release() {
      process.kill(pid, 'SIGCONT');
      forget();
    }
    if ((await idleSender(database)) !== pid) return release();

    async function assertUnbroken() {
      const senders = await database.query('select 1 from pg_replication_slots where active_pid = $1', [pid]);
      if (senders.length === 0) throw new Error('The contender reconnected during the run, so its time means nothing');
    }
    return { release, assertUnbroken };
  }, 'the replication stream to go idle');
}
