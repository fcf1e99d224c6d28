import { NotifyError } from '../../base/notify-error.js';
import type { BatchReader, Transaction } from '../journal/batch-reader.js';
import { POSITION_DIGITS } from '../journal/batch-reader.js';
import type { Journal } from '../journal/journal.js';
import { JournalCursor } from '../journal/journal-cursor.js';
import type { Route } from './route.js';
import { RouteTable } from './route-table.js';

/** Keeps the event loop turning. */
const CHANGES_PER_LOOK = 10_000;
/** Seeking reads a batch from its start, so up to here it is cheaper to step. */
const MAX_STEPS = 2000;

export const END_UNKNOWN = {
  code: 'TRANSACTION_END_UNKNOWN',
  message: 'The disk had no room for the rest of a transaction, so none of its messages may be marked as the last.',
};

/** A gap in the middle of a transaction starts a new epoch, so only the rest of the prefix counts. */
function isSame(a: Transaction, b: Transaction): boolean {
  if (a.committedAtMs !== b.committedAtMs || a.id !== b.id) return false;
  return a.changeIdPrefix === b.changeIdPrefix || a.changeIdPrefix.endsWith(b.changeIdPrefix.slice(-POSITION_DIGITS));
}

/**
 * Reads ahead of one route, to tell whether a change gives the last of its messages in a transaction. The answer follows
 * from the journal alone, so a message that is made again says the same. It reads each change once, and keeps none.
 */
export class TransactionScout {
  /** How many changes the last call read. */
  looked = 0;
  readonly #journal: Journal;
  readonly #table: RouteTable;
  readonly #cursor: JournalCursor;
  /** The change that the cursor is on its way from. */
  #from: number | undefined;

  constructor(route: Route, journal: Journal) {
    this.#journal = journal;
    this.#table = new RouteTable([route], journal.shapes);
    this.#cursor = new JournalCursor(journal, -1);
  }

  /**
   * Undefined if there is no telling yet. The next call about the same change goes on where this one stopped. `unknown` if
   * the wait would never end, since it alone keeps the journal from being trimmed while capture waits for room.
   */
  isLast(transaction: Transaction, position: number): boolean | 'unknown' | undefined {
    const [journal, cursor] = [this.#journal, this.#cursor];
    if (this.#from !== position) this.#moveTo(position + 1);
    this.#from = undefined;
    for (this.looked = 0; cursor.position < journal.head && this.looked < CHANGES_PER_LOOK; this.looked++) {
      const change = cursor.next();
      if (change.kind === 'gap' || change.isOfSnapshot) continue;
      if (!isSame(change.transaction, transaction)) return true;
      if (this.#givesMessage(change)) return false;
    }
    if (cursor.position === journal.head) {
      if (!journal.endsInsideTransaction()) return true;
      if (journal.starvedHead === journal.head && journal.read(position).first === journal.tail) return 'unknown';
      journal.awaitedHead = journal.head;
    }
    this.#from = position;
    return undefined;
  }

  #moveTo(position: number): void {
    const cursor = this.#cursor;
    const steps = position - cursor.position;
    if (steps < 0 || steps > MAX_STEPS || cursor.position < this.#journal.oldest) cursor.seek(position);
    while (cursor.position < position) cursor.next();
  }

  /** The route stops, or sends an error, at a change that it does not even partly fit or that its filter throws on. */
  #givesMessage(change: BatchReader): boolean {
    const { index, mismatches } = this.#table.forShape(change.shapeId);
    try {
      const partial = mismatches[0]?.route.fit?.compile(this.#journal.shapes.get(change.shapeId), true);
      const compiled = partial ?? index.candidates(change)[0]?.compiled;
      return compiled instanceof NotifyError || (compiled?.givesMessage(change) ?? false);
    } catch {
      return true;
    }
  }
}
