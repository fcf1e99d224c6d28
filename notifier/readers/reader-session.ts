import type { NotifyError } from '../../base/notify-error.js';
import type { Move } from '../../plugin/chunk.js';
import type { InputContext, InputSink } from '../../plugin/input.js';
import { tableKey } from '../../plugin/table.js';
import type { BatchReader, Change, ChangeStamp } from '../journal/batch-reader.js';
import { JournalCursor, stampOf } from '../journal/journal-cursor.js';
import { RowLedger } from '../snapshots/row-ledger.js';
import { isUpTo, markOf, NO_MARK, parsePosition } from './reader-position.js';
import { CONTINUED } from './reader-record.js';
import { hasChange, idBefore } from './succession.js';
import type { Listener, TableReader } from './table-reader.js';
import { TurnSession } from './turn-session.js';

/** The name of a job's position. */
export const STREAM = 'changes';

/** How many records of others are passed over before the event loop gets a turn. */
const MAX_PASSED = 20_000;

/** A step of the position, to be committed with what was taken. */
export interface Step {
  readonly moves: readonly Move[];
  committed(): void;
}

/**
 * Goes through a reader's part of the journal, from the position in its target. Only the reader's own records move
 * that position. Those of other tables move just its cursor in the state folder, or else a target in the same database
 * could keep itself busy for ever.
 */
export class ReaderSession implements Listener {
  /** Why existing rows cannot be read. */
  failure: NotifyError | undefined;
  readonly #reader: TableReader;
  readonly #cursor: JournalCursor;
  readonly #tableKey: string;
  readonly #isOurShape = new Map<number, boolean>();
  readonly #openedAt: string | undefined;
  readonly #turn: TurnSession | undefined;
  readonly #closed = new AbortController();
  #hasTaken: boolean;
  #ledger: RowLedger | undefined;
  #position: string | undefined;
  /** The record before the cursor, while it has been seen and not taken. */
  #seen: BatchReader | undefined;
  #taken: { readonly next: number; readonly stamp: ChangeStamp } | undefined;
  #uncommittedSteps = 0;
  #flushedHead = 0;
  #endedSnapshot: number | undefined;
  #isPassing = false;
  #wake = () => {};

  constructor(reader: TableReader, position: string | undefined) {
    reader.resume(position);
    this.#reader = reader;
    this.#position = position;
    this.#openedAt = position;
    this.#hasTaken = position !== undefined && parsePosition(position)?.mark !== NO_MARK;
    this.#turn = reader.context.state.lead && new TurnSession(reader, position);
    this.#endedSnapshot = reader.committedSnapshot();
    this.#cursor = new JournalCursor(reader.journal, reader.record.cursor);
    this.#tableKey = tableKey(reader.record.table);
    reader.listener = this;
    reader.context.notifyProgress();
  }

  get next(): number {
    return this.#cursor.position - (this.#seen ? 1 : 0);
  }

  get isOpen(): boolean {
    return this.#reader.listener === this && !this.#reader.isDropped;
  }

  get hasUncommitted(): boolean {
    return this.#uncommittedSteps > 0;
  }

  get awaitsExisting(): boolean {
    const { existing } = this.#reader.record;
    return existing !== undefined && existing.snapshot !== this.#endedSnapshot;
  }

  /** Whether all existing rows are still to come after the next record. */
  get precedesExisting(): boolean {
    return this.#isBeforeExisting(this.next);
  }

  /** Whether its snapshot goes on with one whose start the target has had. */
  get isContinued(): boolean {
    return this.#reader.record.existing?.start === CONTINUED;
  }

  /** What the next record must be entered in. A target that may sweep counts only the rows since the snapshot's start. */
  get ledger(): RowLedger | undefined {
    const { record, context } = this.#reader;
    const id = record.existing?.ledger;
    if (id === undefined || (!record.terms.onlyAppends && this.precedesExisting)) return undefined;
    if (this.#ledger?.id !== id) {
      const salt = this.#turn && (record.salt ?? '');
      this.#ledger = new RowLedger(context.state, id, parsePosition(this.#openedAt ?? '')?.next ?? 0, salt);
    }
    return this.#ledger;
  }

  /** Call it before reading. A new leader first commits a position of its own, from which no former one can go on. */
  async begin(sink: InputSink, context: InputContext): Promise<void> {
    const [reader, turn] = [this.#reader, this.#turn];
    if (turn) turn.maxPageBytes = context.maxPositionBytes ?? Infinity;
    if (turn?.isNew) {
      const { ledger } = this;
      if (ledger && !(await turn.restore(ledger, context)))
        reader.loseRows('its target does not say which of the existing rows it has');
      await sink.deliver(this.#stepTo(this.next, parsePosition(this.#position ?? '')?.mark ?? NO_MARK));
      await sink.flush();
    }
    void turn?.findReplayEnd(this, this.#closed.signal);
  }

  get isUntidy(): boolean {
    return this.#turn?.hasStalePages === true;
  }

  /** Takes a ledger that is no longer needed out of the target. Call it between chunks. */
  async tidy(sink: InputSink, context: InputContext): Promise<void> {
    await sink.flush();
    await this.#turn?.forgetPages(context);
  }

  /** Gives up the next record, for which the existing rows must then make up. */
  passOver(cause: string): void {
    if (!this.#isPassing || !this.precedesExisting) this.#reader.miss(cause);
    this.#isPassing = true;
    this.take();
  }

  /** The reader's next record, which stays the next until it is taken. Nothing if none was found before `end` yet. */
  peek(end: number): Change | undefined {
    const cursor = this.#cursor;
    const { record } = this.#reader;
    const { cursor: oldest } = record;
    if (this.next < oldest) {
      this.#seen = undefined;
      cursor.seek(oldest);
    }
    for (let passed = 0; !this.#seen && cursor.position < end && passed < MAX_PASSED; passed++) {
      const change = cursor.next();
      if (record.replay && !change.isOfSnapshot && change.kind !== 'gap') {
        if (hasChange(record.replay, change)) continue;
        this.#reader.endReplay();
      }
      if (this.isOurs(change, cursor.position - 1)) this.#seen = change;
    }
    this.#endReplayIfDue();
    if (!this.#seen) this.#passOthers();
    return this.#seen;
  }

  take(): void {
    const change = this.#seen;
    if (!change) return;
    if (change.kind === 'snapshotEnd' && change.shapeId === 0) this.#endedSnapshot = change.snapshot;
    this.#taken = { next: this.#cursor.position, stamp: stampOf(change) };
    if (this.#turn && !change.isOfSnapshot) this.#turn.passed(this.#taken.stamp);
    // The changes before a job's first snapshot may have been passed over.
    else if (!this.#hasTaken) this.#turn?.passed(idBefore(this.#reader.journal, this.#cursor.position));
    this.#hasTaken = true;
    this.#seen = undefined;
  }

  /**
   * The step over all that was taken since the last one, if anything was. It waits until that is on disk, since after
   * a power cut the same numbers could otherwise go to other changes, or the ledger lack rows that the target has.
   */
  async step(): Promise<Step | undefined> {
    if (!this.#taken) return undefined;
    const reader = this.#reader;
    const { next, stamp } = this.#taken;
    if (next > this.#flushedHead || reader.record.existing?.ledger !== undefined) {
      const { head } = reader.journal;
      await reader.context.state.sync();
      this.#flushedHead = head;
    }
    return this.#stepTo(next, markOf(stamp));
  }

  #stepTo(next: number, mark: string): Step {
    const reader = this.#reader;
    const { existing } = reader.record;
    reader.checkLead();
    const stage = !this.awaitsExisting ? 'none' : next > (existing?.start ?? Infinity) ? 'begun' : 'owed';
    const shared = this.#turn?.step(stage, this.#ledger?.id === existing?.ledger ? this.#ledger : undefined);
    const from = this.#position;
    const to = reader.positionAt(next, mark, shared?.turn);
    this.#position = to;
    this.#taken = undefined;
    this.#uncommittedSteps++;
    const committed = () => {
      if (!this.isOpen) return;
      this.#uncommittedSteps--;
      reader.committed(to, next);
      this.#passOthers();
    };
    return { moves: [{ stream: STREAM, from, to }, ...(shared?.moves ?? [])], committed };
  }

  /** Resolves when there may be something new, and at least every few seconds. */
  idle(): Promise<void> {
    this.#endReplayIfDue();
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  wake(): void {
    this.#wake();
  }

  fail(error: NotifyError): void {
    this.failure = error;
    this.wake();
  }

  close(): void {
    this.#closed.abort();
    if (this.#reader.listener === this) this.#reader.listener = undefined;
    this.wake();
  }

  #endReplayIfDue(): void {
    if (this.#reader.record.replay && this.next >= (this.#turn?.replayEnd ?? Infinity)) this.#reader.endReplay();
  }

  #isBeforeExisting(change: number): boolean {
    const { existing } = this.#reader.record;
    return existing !== undefined && change < (existing.start ?? Infinity);
  }

  #passOthers(): void {
    if (!this.#taken && !this.hasUncommitted) this.#reader.pass(this.next);
  }

  /** Stores the reader's record, and has the next step wait until that is on disk. */
  protected storeBeforeStep(): void {
    this.#reader.checkpoint();
    this.#flushedHead = 0;
  }

  /** Called once for each record, in order. */
  protected isOurs(change: BatchReader, number: number): boolean {
    const { kind, shapeId } = change;
    if (kind === 'gap') {
      this.#noteGap(change, number);
      return false;
    }
    const { record, journal } = this.#reader;
    if (change.isOfSnapshot) {
      const { snapshot } = change;
      if (snapshot !== record.existing?.snapshot) return false;
      if (kind !== 'snapshotStart' || shapeId !== 0 || this.isContinued) return true;
      record.existing = { ...record.existing, start: number };
      this.#isPassing = false;
      this.#reader.store();
      return true;
    }
    if (record.heldThrough && isUpTo(change, record.heldThrough)) return false;
    // With no ledger yet, these would come again as existing rows. So a new job begins where its snapshot does.
    const { appends, onlyAppends } = record.terms;
    if (appends && !onlyAppends && !this.#hasTaken && this.#isBeforeExisting(number)) return false;
    let isOurs = this.#isOurShape.get(shapeId);
    if (isOurs === undefined) {
      isOurs = tableKey(journal.shapes.get(shapeId)) === this.#tableKey;
      this.#isOurShape.set(shapeId, isOurs);
    }
    return isOurs;
  }

  #noteGap(change: BatchReader, number: number): void {
    const { record } = this.#reader;
    const { table, code } = change.readGap();
    if (number < record.gapsFrom || (table && tableKey(table) !== this.#tableKey)) return;
    // Rows that are read after the gap make up for it, except those that a job which only appends has already.
    if (this.#isBeforeExisting(number) && !(record.terms.onlyAppends && this.#hasTaken)) return;
    record.gapsFrom = number + 1;
    this.#reader.miss(`capture had a gap (${code})`);
  }
}
