import { NotifyError } from '../../base/notify-error.js';
import type { TargetSession } from '../../plugin/target.js';
import { isRefusal } from './error-budget.js';

export function targetCannot(what: string): NotifyError {
  const remedy = 'Do without that, or load into a database of another type.';
  return new NotifyError({ code: 'TARGET_TYPE', message: `This job's target cannot ${what}`, remedy });
}

export function runSql(session: Pick<TargetSession, 'runStatement'>, sql: string, key: string): Promise<void> {
  return session.runStatement?.(sql, key) ?? Promise.reject(targetCannot(`run the SQL of "${key}"`));
}

/** An input asks for positions while a batch is being written. After a failure, every call repeats that failure. */
export function oneCallAtATime(first: TargetSession, reopen: () => Promise<TargetSession>): TargetSession {
  let session = first;
  let previous: Promise<unknown> = Promise.resolve();
  function inTurn<Result>(call: () => Promise<Result>): Promise<Result> {
    const result = previous.then(call);
    previous = result;
    return result;
  }
  const loadManifest = session.loadManifest?.bind(session);
  return {
    columnTypes: session.columnTypes,
    members: session.members,
    maxPositionBytes: session.maxPositionBytes,
    write: (rows, maxFaults) => inTurn(() => session.write(rows, maxFaults)),
    apply: (event) => inTurn(() => session.apply?.(event) ?? Promise.reject(targetCannot('be emptied or copied anew'))),
    mirror: (changes) => inTurn(() => session.mirror?.(changes) ?? Promise.reject(targetCannot('be a mirror'))),
    reject: (rejects) => inTurn(() => session.reject(rejects)),
    commit: (moves, tallies) => inTurn(() => session.commit(moves, tallies)),
    writeWaiting: (isLast) => inTurn(async () => session.writeWaiting?.(isLast)),
    expectations: () => session.expectations?.() ?? [],
    runStatement: (sql, key) => inTurn(() => runSql(session, sql, key)),
    positions: (streams) => inTurn(() => session.positions(streams)),
    forgetPositions: (prefixes, beforeMs) => inTurn(async () => session.forgetPositions?.(prefixes, beforeMs)),
    jobsAt: (stream, position) => inTurn(async () => session.jobsAt?.(stream, position) ?? []),
    placeWith: (stream, position) => inTurn(async () => session.placeWith?.(stream, position)),
    setAside: () => session.setAside?.() ?? 0,
    loadManifest: loadManifest && ((url) => inTurn(() => loadManifest(url))),
    rollback() {
      previous = previous.catch((error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)));
      return inTurn(async () => {
        if (session.rollback) return session.rollback();
        await session.close();
        session = await reopen();
      });
    },
    close: () => session.close(),
  };
}
