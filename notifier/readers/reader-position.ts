// A change's number alone is no position: a state folder that was restored, or made anew, gives the same numbers to
// other changes. So a position also names the journal, and carries a mark of the change that came last.

import { NotifyError } from '../../base/notify-error.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import { changeIdOf } from '../messages/stamp.js';

const FORMAT = 1;

export interface ReaderPosition {
  /** The state folder's id and the journal's. */
  readonly journal: string;
  /** The number of the first change that has not been taken. */
  readonly next: number;
  readonly mark: string;
}

export function markOf(stamp: ChangeStamp): string {
  return `${changeIdOf(stamp)}@${stamp.transaction.committedAtMs}`;
}

/** Commit times are nearly in commit order. */
const CLOCK_SLACK_MS = 500;
const EPOCH_DIGITS = 12;

/** Whether a change is no later than a mark of any journal. Its time must agree, since a restore uses positions again. */
export function isUpTo(stamp: ChangeStamp, mark: string): boolean {
  const at = mark.indexOf('@');
  if (at < 0 || stamp.transaction.committedAtMs > Number.parseFloat(mark.slice(at + 1)) + CLOCK_SLACK_MS) return false;
  return changeIdOf(stamp).slice(EPOCH_DIGITS) <= mark.slice(EPOCH_DIGITS, at);
}

export function formatPosition({ journal, next, mark }: ReaderPosition): string {
  return `${FORMAT} ${journal} ${next} ${mark}`;
}

/** Returns nothing for text that is no position. */
export function parsePosition(text: string): ReaderPosition | undefined {
  const [format, journal = '', next = '', mark = ''] = text.split(' ');
  if (Number(format) > FORMAT) {
    throw new NotifyError({
      code: 'CHANGES_POSITION_NEWER',
      message: `A newer dbnotify stored this job's position: its format is ${format}, and this version reads up to ${FORMAT}.`,
      remedy: 'Run the newer version. Nothing was changed.',
    });
  }
  return /^\d{1,15}$/.test(next) ? { journal, next: Number(next), mark } : undefined;
}
