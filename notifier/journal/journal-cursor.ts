import { setImmediate as nextTurn } from 'node:timers/promises';
import { BatchReader, type ChangeStamp } from './batch-reader.js';
import type { Journal } from './journal.js';

const NO_BYTES = Buffer.alloc(0);

/** Reads a journal in order, from any change. */
export class JournalCursor {
  readonly #journal: Journal;
  readonly #reader = new BatchReader();
  #position: number;
  /** The end of the batch that the reader has open. */
  #batchEnd = 0;

  constructor(journal: Journal, position: number) {
    this.#journal = journal;
    this.#position = position;
  }

  /** The number of the next change. */
  get position(): number {
    return this.#position;
  }

  /** Also lets go of the open batch. */
  seek(position: number): void {
    this.#position = position;
    this.#batchEnd = 0;
    this.#reader.open(NO_BYTES);
  }

  /** The change at `position`, which must be below the journal's head. It is valid until the next call. */
  next(): BatchReader {
    if (this.#position >= this.#batchEnd) {
      const batch = this.#journal.read(this.#position);
      this.#reader.open(batch.bytes);
      this.#batchEnd = batch.first + batch.count;
      for (let change = batch.first; change < this.#position; change++) this.#reader.next();
    }
    this.#reader.next();
    this.#position++;
    return this.#reader;
  }
}

export function stampOf({ transaction, ordinal }: ChangeStamp): ChangeStamp {
  return { transaction, ordinal };
}

export function stampAt(journal: Journal, change: number): ChangeStamp {
  return stampOf(new JournalCursor(journal, change).next());
}

/** Messages wait no longer than this for a search. */
const TURN_MS = 4;

/** The first record that passes `test`, kept ones included, or else the journal's head. */
export async function findRecord(journal: Journal, test: (record: BatchReader) => boolean, from = 0): Promise<number> {
  const cursor = new JournalCursor(journal, Math.max(from, journal.oldest));
  for (let turnMs = performance.now(); cursor.position < journal.head; ) {
    if (test(cursor.next())) return cursor.position - 1;
    if (cursor.position % 64 > 0 || performance.now() - turnMs < TURN_MS) continue;
    await nextTurn();
    turnMs = performance.now();
    if (cursor.position < journal.oldest) cursor.seek(journal.oldest);
  }
  return journal.head;
}

/** The first change that was committed at or after a time. */
export function findChangeAt(journal: Journal, timestampMs: number, from = 0): Promise<number> {
  // The host's own records carry the time when they were stored, which may be later than that of changes after them.
  return findRecord(
    journal,
    (it) => it.kind !== 'gap' && !it.isOfSnapshot && it.transaction.committedAtMs >= timestampMs,
    from,
  );
}
