// In a failover group, a job's position may be one that a former leader stored. Its number means nothing here, and this
// journal may not have got that far. So the job goes on after the change that the position names, and the target, which
// may be ahead of the group's record or behind it, says which existing rows it is owed.

import { createHash } from 'node:crypto';
import type { BatchReader } from '../journal/batch-reader.js';
import type { Journal } from '../journal/journal.js';
import { JournalCursor } from '../journal/journal-cursor.js';
import { changeIdOf } from '../messages/stamp.js';
import { markOf, type ReaderPosition, type TurnPosition } from './reader-position.js';
import type { ReaderRecord, Replay } from './reader-record.js';

export const readerIdOf = ({ salt = '' }: ReaderRecord): string =>
  createHash('sha256').update(salt).digest('base64url').slice(0, 11);

/** An id that no change from `next` on has reached, and none before has passed. */
export function idBefore(journal: Journal, next: number): string {
  for (const cursor = new JournalCursor(journal, next); cursor.position < journal.head; ) {
    const change = cursor.next();
    if (change.isOfSnapshot || change.kind === 'gap') continue;
    const id = changeIdOf(change);
    return (BigInt(`0x${id}`) - 1n).toString(16).padStart(id.length, '0');
  }
  return journal.lastChangeId;
}

/** Whether the target has gone back from a position that it was known to hold. */
export function isBehind({ turn, next }: ReaderPosition, known: ReaderPosition | undefined): boolean {
  if (!turn || !known?.turn) return false;
  return turn.id === known.turn.id ? next < known.next : turn.term < known.turn.term;
}

/** A change that the record does not know the job to have came after the record's place, so it must come again. */
export function replayOf({ after }: TurnPosition, known: ReaderPosition | undefined, record: ReaderRecord): Replay {
  const isAhead = after !== known?.turn?.after || record.replay?.isAwaited === true;
  return { after, isAwaited: isAhead && after.includes('@') };
}

/** Whether the target has this change of the source. A restored database uses commit positions again, at later times. */
export function hasChange(replay: Replay, change: BatchReader): boolean {
  const [last = ''] = replay.after.split('@');
  const id = changeIdOf(change);
  if (id === last && markOf(change) === replay.after) replay.isAwaited = false;
  return id <= last;
}
