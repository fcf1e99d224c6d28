import { NotifyError } from '../../base/notify-error.js';
import { pause } from '../../base/waiting.js';
import type { Move } from '../../plugin/chunk.js';
import type { InputContext } from '../../plugin/input.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import type { RowLedger } from '../snapshots/row-ledger.js';
import { markOf, parsePosition, type TurnPosition } from './reader-position.js';
import { idBefore } from './succession.js';
import type { Listener, TableReader } from './table-reader.js';

const LEDGER_STREAMS = 'ledger ';
const PAGES_PER_READ = 100;
const FAR_FUTURE_MS = Date.UTC(9999, 0);
const POLL_MS = 25;
const MAX_RETRY_MS = 30_000;

const pageStream = (resync: string, page: number) => `${LEDGER_STREAMS}${resync} ${page}`;

/**
 * What a session of a reader adds in a failover group, so that the next leader needs nothing of this state folder: the
 * last change taken, and a copy of the row ledger. That copy is in pages, each the position of a stream of its own, so
 * every kind of target commits it with the rows.
 */
export class TurnSession {
  /** Whether the target's position is not one of this turn. */
  readonly isNew: boolean;
  /** The journal's head once it held all that a former leader can have seen. */
  replayEnd = Infinity;
  maxPageBytes = Infinity;
  readonly #reader: TableReader;
  #after: string | ChangeStamp;
  #resync: string;
  #pages: number;
  /** Also of the pages that the target had no room for. */
  #pageBytes: number;
  #mayHavePages: boolean;

  constructor(reader: TableReader, position: string | undefined) {
    const { record, journal } = reader;
    const turn = parsePosition(position ?? '')?.turn;
    this.#reader = reader;
    this.isNew = turn?.id !== reader.turnId;
    this.#after = (this.isNew ? record.replay?.after : turn?.after) ?? idBefore(journal, record.cursor);
    this.#resync = turn?.resync ?? '';
    this.#pages = turn?.pages ?? 0;
    this.#pageBytes = turn?.pageBytes ?? 0;
    this.#mayHavePages = record.terms.appends === true;
  }

  /** Whether the target may hold pages of a ledger that is no longer needed. */
  get hasStalePages(): boolean {
    return this.#mayHavePages && !this.#reader.record.existing;
  }

  passed(last: string | ChangeStamp): void {
    this.#after = last;
  }

  /** Its part of the next position, and the pages to be committed with that. */
  step(stage: TurnPosition['stage'], ledger: RowLedger | undefined) {
    const { lastResync = '' } = this.#reader.record;
    if (lastResync !== this.#resync || stage === 'none') [this.#pages, this.#pageBytes] = [0, 0];
    this.#resync = lastResync;
    const pages = stage === 'none' ? [] : (ledger?.takePages() ?? []);
    for (const page of pages) this.#pageBytes += page.length;
    if (this.#pageBytes > this.maxPageBytes) pages.length = 0;
    const moves = pages.map((to): Move => ({ stream: pageStream(lastResync, this.#pages++), from: undefined, to }));
    this.#mayHavePages ||= moves.length > 0;
    const after = typeof this.#after === 'string' ? this.#after : markOf(this.#after);
    return { moves, turn: { after, stage, pages: this.#pages, pageBytes: this.#pageBytes } };
  }

  /** Fills a new ledger from the target. False if a part is missing there. */
  async restore(ledger: RowLedger, context: InputContext): Promise<boolean> {
    if (this.#resync !== this.#reader.record.lastResync) return true;
    if (this.#pageBytes > this.maxPageBytes) return false;
    for (let first = 0; first < this.#pages; first += PAGES_PER_READ) {
      const length = Math.min(PAGES_PER_READ, this.#pages - first);
      const streams = Array.from({ length }, (_, index) => pageStream(this.#resync, first + index));
      const pages = await context.positions(streams);
      if (pages.size < length) return false;
      for (const stream of streams) ledger.restore(pages.get(stream) ?? '');
    }
    return true;
  }

  /** Call it only while all that was delivered is committed. */
  async forgetPages(context: InputContext): Promise<void> {
    this.#reader.checkLead();
    this.#mayHavePages = false;
    await context.forgetPositions?.([LEDGER_STREAMS], FAR_FUTURE_MS);
  }

  /** Without this, a database that nobody writes to would never show that the replay is over. */
  async findReplayEnd(session: Listener, signal: AbortSignal): Promise<void> {
    const reader = this.#reader;
    const { record, journal, context } = reader;
    for (let waitMs = POLL_MS; record.replay && !signal.aborted; await pause(waitMs, signal)) {
      const capture = context.captureOf(journal);
      waitMs = Math.min(MAX_RETRY_MS, waitMs + POLL_MS);
      if (!reader.captured.some((table) => capture?.tables.get(table)?.watching)) continue;
      try {
        await reader.catchUp();
        this.replayEnd = journal.head;
        return session.wake();
      } catch (error) {
        if (record.existing && error instanceof NotifyError) return session.fail(error);
        waitMs = Math.min(MAX_RETRY_MS, 2 * waitMs);
      }
    }
  }
}
