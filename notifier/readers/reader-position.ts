// A change's number alone is no position: a state folder that was restored, or made anew, gives the same numbers to
// other changes. So a position also names the journal, and carries a mark of the change that came last.

import { NotifyError } from '../../base/notify-error.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import { EPOCH_DIGITS } from '../journal/batch-reader.js';
import { changeIdOf } from '../messages/stamp.js';

const FORMAT = 1;

export interface ReaderPosition {
  /** The state folder's id and the journal's. */
  readonly journal: string;
  /** The number of the first change that has not been taken. */
  readonly next: number;
  readonly mark: string;
  readonly turn?: TurnPosition | undefined;
}

/** What a leader of a failover group adds for the next. A single host passes over it, and checks the rest as ever. */
export interface TurnPosition {
  /** Numbers compare only within one turn. */
  readonly id: string;
  readonly term: number;
  readonly reader: string;
  /** The mark of the last change taken, or else an id that sorts just before the first that is wanted. */
  readonly after: string;
  /** The reader's `lastResync`, how far the target has got with that, and the pages of its ledger that it holds. */
  readonly resync: string;
  readonly stage: 'none' | 'owed' | 'begun';
  readonly pages: number;
  readonly pageBytes: number;
}

/** The mark of a position before which nothing was taken. */
export const NO_MARK = '-';

export function markOf(stamp: ChangeStamp): string {
  return `${changeIdOf(stamp)}@${stamp.transaction.committedAtMs}`;
}

/** Commit times are nearly in commit order. */
const CLOCK_SLACK_MS = 500;

/** Whether a change is no later than a mark of any journal. Its time must agree, since a restore uses positions again. */
export function isUpTo(stamp: ChangeStamp, mark: string): boolean {
  const at = mark.indexOf('@');
  if (at < 0 || stamp.transaction.committedAtMs > Number.parseFloat(mark.slice(at + 1)) + CLOCK_SLACK_MS) return false;
  return changeIdOf(stamp).slice(EPOCH_DIGITS) <= mark.slice(EPOCH_DIGITS, at);
}

export function formatPosition({ journal, next, mark, turn }: ReaderPosition): string {
  const position = `${FORMAT} ${journal} ${next} ${mark}`;
  if (!turn) return position;
  const { id, term, reader, after, resync, stage, pages, pageBytes } = turn;
  return [position, id, term, reader, after, resync, stage, pages, pageBytes].join(' ');
}

/** Returns nothing for text that is no position. */
export function parsePosition(text: string): ReaderPosition | undefined {
  const [format, journal = '', next = '', mark = '', ...rest] = text.split(' ');
  const [id, term, reader = '', after = '', resync = '', stage, pages, bytes] = rest;
  if (Number(format) > FORMAT) {
    throw new NotifyError({
      code: 'CHANGES_POSITION_NEWER',
      message: `A newer dbnotify stored this job's position: its format is ${format}, and this version reads up to ${FORMAT}.`,
      remedy: 'Run the newer version. Nothing was changed.',
    });
  }
  if (!/^\d{1,15}$/.test(next)) return undefined;
  const position = { journal, next: Number(next), mark };
  if (!id || (stage !== 'none' && stage !== 'owed' && stage !== 'begun')) return position;
  const numbers = { term: Number(term), pages: Number(pages), pageBytes: Number(bytes) };
  return { ...position, turn: { id, reader, after, resync, stage, ...numbers } };
}
