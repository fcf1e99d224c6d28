import { randomUUID } from 'node:crypto';
import type { NotifyError } from '../../base/notify-error.js';
import { type TableName, type TableShape, tableLabel } from '../../plugin/table.js';
import { fenced } from '../../plugin/target.js';
import type { Journal } from '../journal/journal.js';
import { stampAt } from '../journal/journal-cursor.js';
import { meaningOf } from '../routes/meaning.js';
import { nextSnapshotId, Snapshot, type SnapshotConsumer } from '../snapshots/snapshot.js';
import type { ReaderContext } from './reader-context.js';
import { mayHaveMissed, notCapturing, uncounted, viewEdited } from './reader-errors.js';
import {
  formatPosition,
  markOf,
  NO_MARK,
  parsePosition,
  type ReaderPosition,
  type TurnPosition,
} from './reader-position.js';
import { CONTINUED, type ReaderRecord, type ReaderTerms } from './reader-record.js';
import { idBefore, isBehind, readerIdOf, replayOf } from './succession.js';

/** Existing rows run ahead of the target's commits only while the journal holds less than this share of its limit. */
const CROWDED_SHARE = 0.25;

/** Whoever reads for a reader just now. */
export interface Listener {
  /** The number of the first change that it has not taken. */
  readonly next: number;
  wake(): void;
  fail(error: NotifyError): void;
}

/**
 * One named cursor on a journal. Its true position is in its target, committed with the rows. The record here trails
 * that, which is safe because it only says what the journal must keep, and lets the position be checked.
 */
export class TableReader {
  readonly name: string;
  readonly record: ReaderRecord;
  readonly journal: Journal;
  readonly context: ReaderContext;
  readonly turnId = randomUUID().slice(-12);
  listener: Listener | undefined;
  /** Why its job could not take the change that it last tried, if that is down to the table's columns. */
  mismatch: NotifyError | undefined;
  #isDirty = false;
  #isDropped = false;
  /** Whether it has been told of an overflow since its last commit. */
  #isSkipping = false;

  constructor(name: string, record: ReaderRecord, journal: Journal, context: ReaderContext) {
    this.name = name;
    this.record = record;
    this.journal = journal;
    this.context = context;
  }

  get isDropped(): boolean {
    return this.#isDropped;
  }

  get resyncsUnasked(): boolean {
    return this.record.terms.includesExisting && !this.record.terms.onlyAppends;
  }

  get isCrowded(): boolean {
    const { journal, context } = this;
    return journal.sizeBytes >= context.maxBytes() * CROWDED_SHARE || context.whyFull(journal) !== undefined;
  }

  /** Why its table is not being captured, if the reason is known. */
  get trouble(): NotifyError | undefined {
    const capture = this.context.captureOf(this.journal);
    return capture?.problem.error ?? capture?.tables.get(this.record.table)?.problem.error;
  }

  /** A snapshot must start after the changes that are passed over, since its chunks count on their being sent. */
  protected get takesRows(): boolean {
    return this.listener !== undefined && !this.record.replay;
  }

  get captured(): TableName[] {
    return [this.record.table];
  }

  get consumers(): SnapshotConsumer[] {
    const { record } = this;
    const snapshot = record.existing?.snapshot;
    if (snapshot === undefined) return [];
    const isWaiting = () => record.existing?.snapshot === snapshot;
    const consumer: SnapshotConsumer = {
      ...this.consumerOf(snapshot, record.table),
      isJob: true,
      ledger: record.existing?.ledger,
      isListening: () => this.takesRows && isWaiting(),
      failed: (error) => this.listener?.fail(error),
      release: () => {
        if (isWaiting()) record.existing = undefined;
        this.store();
      },
    };
    return [consumer];
  }

  protected consumerOf(snapshot: number, table: TableName): Omit<SnapshotConsumer, 'isListening' | 'release'> {
    const { record, journal } = this;
    return {
      snapshot,
      journal,
      table,
      logFields: { job: this.name },
      hasReached: (change) => (this.isCrowded ? record.cursor : (this.listener?.next ?? 0)) >= change,
      hasFinished: (change) => record.cursor >= change,
    };
  }

  /** Its snapshot, if the target has committed all of it. The record lets go of one only a moment later. */
  committedSnapshot(): number | undefined {
    const { record, journal, context } = this;
    if (!record.existing) return undefined;
    const { id, progress } = new Snapshot(record.existing.snapshot, record.table, journal, context.state);
    return progress?.isRead && record.cursor >= progress.head ? id : undefined;
  }

  positionAt(
    next: number,
    mark: string,
    reached?: Pick<TurnPosition, 'after' | 'stage' | 'pages' | 'pageBytes'>,
  ): string {
    const { record, turnId: id } = this;
    const term = this.context.state.lead?.term ?? 0;
    const turn = reached && { ...reached, id, term, reader: readerIdOf(record), resync: record.lastResync ?? '' };
    return formatPosition({ journal: this.#journalName, next, mark, turn });
  }

  /** While this holds, no later leader has moved the position that was read before. */
  checkLead(): void {
    if (this.context.state.lead?.isHeld() === false) throw fenced();
  }

  /** Goes on from what the target holds. A position that this journal cannot vouch for is a gap. */
  resume(position: string | undefined): void {
    const { record, context } = this;
    this.checkLead();
    const isKnown = position === record.position;
    if (isKnown && (position === undefined || !context.state.lead)) return;
    const parsed = position === undefined ? undefined : parsePosition(position);
    const known = parsePosition(record.position ?? '');
    record.position = position;
    this.#isDirty = true;
    if (parsed?.journal === this.#journalName) {
      if (context.state.lead ? this.#succeed(parsed, known, isKnown) : this.#goOn(parsed)) return;
    }
    record.replay = undefined;
    if (position === undefined) {
      this.miss('its target no longer holds its position', record.terms.includesExisting);
      return;
    }
    record.heldThrough = this.resyncsUnasked ? undefined : parsed?.mark;
    this.loseRows(
      'the position in its target does not fit the journal, as after a lost or restored state folder or target',
    );
  }

  /** The target has rows, and nothing says which. */
  loseRows(cause: string): void {
    if (this.record.terms.onlyAppends) this.record.existing = undefined;
    this.miss(cause);
  }

  #goOn({ next, mark }: ReaderPosition): boolean {
    const { record, journal } = this;
    if (next <= record.cursor || next > journal.head || markOf(stampAt(journal, next - 1)) !== mark) return false;
    record.cursor = next;
    return true;
  }

  /** The same in a failover group. */
  #succeed(position: ReaderPosition, known: ReaderPosition | undefined, isKnown: boolean): boolean {
    const { record } = this;
    const { turn } = position;
    // A single host stored it, whose ledger was not made to be shared.
    if (!turn) return (isKnown || this.#goOn(position)) && !(record.existing && record.terms.appends);
    if (isBehind(position, known)) return false;
    if (turn.id === this.turnId) {
      record.knownResync = undefined;
      this.pass(position.next);
      return true;
    }
    // The group's record does not go back to the start of the reader that stored it.
    if (turn.reader !== readerIdOf(record)) return position.mark === NO_MARK && record.terms.includesExisting;
    record.replay = replayOf(turn, known, record);
    this.inheritResync(turn);
    this.store();
    return true;
  }

  /** Of the request that the record knows and the one that the target knows, the later counts. */
  protected inheritResync({ resync, stage }: TurnPosition): void {
    const { record } = this;
    const { lastResync = '', knownResync = lastResync, terms } = record;
    // An edit that the record had missed has just asked again for what the former leader did about it.
    const isTargets = resync >= lastResync || (terms.onlyAppends && resync > knownResync);
    if (isTargets ? stage === 'none' : !record.existing) record.existing = undefined;
    else this.resync();
    record.lastResync = isTargets ? resync : lastResync;
    if (record.existing && isTargets && stage === 'begun' && terms.appends)
      record.existing = { ...record.existing, start: CONTINUED };
  }

  /** In a group, makes the next position tell later leaders that existing rows were asked for. */
  nameResync(): void {
    const { state } = this.context;
    if (!state.lead) return;
    const order = [state.lead.term, nextSnapshotId(state)].map((part) => part.toString(16).padStart(12, '0'));
    this.record.lastResync = order.join('') + this.turnId;
  }

  endReplay(): void {
    const { record, context } = this;
    const isLost = record.replay?.isAwaited;
    record.replay = undefined;
    this.#isDirty = true;
    if (isLost) this.miss('the database no longer has the last change that its target has');
    context.notifyProgress();
  }

  committed(position: string, next: number): void {
    this.record.position = position;
    this.record.knownResync = undefined;
    this.#isDirty = true;
    this.#isSkipping = false;
    this.pass(next);
  }

  /** No change before `next` is needed any more. */
  pass(next: number): void {
    if (next <= this.record.cursor) return;
    this.record.cursor = next;
    this.#isDirty = true;
  }

  /** Makes its names mean these columns. If one meant another before, the target's rows are sent anew. */
  setMeaning(shape: TableShape, fileDigest: string): void {
    const before = this.record.meaning;
    const meaning = meaningOf(shape, before);
    Object.assign(this.record, { meaning, meaningDigest: fileDigest });
    const ids = new Map(meaning.columns.map(({ name, id }) => [name, id]));
    const known = before ? [...before.columns, ...before.former] : [];
    if (this.resyncsUnasked && known.some(({ name, id }) => (ids.get(name) ?? id) !== id)) this.resync();
  }

  /** Adds the columns that the table has gained since, so that they are followed too, and with `renames` their new names. */
  learnNames(shape: TableShape, renames: boolean): void {
    const { meaning } = this.record;
    if (!meaning) return;
    const known = [...meaning.columns, ...meaning.former];
    const gained = meaningOf(shape).columns.filter(
      ({ name, id }) => !known.some((it) => it.name === name || (!renames && it.id === id)),
    );
    if (gained.length === 0) return;
    this.record.meaning = { ...meaning, former: [...meaning.former, ...gained] };
    this.store();
  }

  /** The table as it is now. Nothing if it is gone, and it throws if the database cannot say. */
  async describe(): Promise<TableShape | undefined> {
    const capture = this.context.captureOf(this.journal);
    if (!capture) throw notCapturing(this);
    return capture.describe(this.record.table);
  }

  /** Takes note of an edit. The target's rows were chosen by the old terms, so they are sent anew if that is allowed. */
  setTerms(terms: ReaderTerms): void {
    const before = this.record.terms;
    // A record that has no digest of the target is from before those were kept, which is no edit.
    const isRemapped = Boolean(terms.target) && (before.target ?? terms.target) !== terms.target;
    const isEdited = terms.digest !== before.digest || isRemapped;
    this.record.terms = terms;
    if (!terms.includesExisting) this.record.existing = undefined;
    else if (!before.includesExisting || (terms.sweeps && !before.sweeps) || (isEdited && this.resyncsUnasked))
      this.resync();
    else if (isEdited) this.#report(viewEdited(this.name, terms));
    if (isEdited && !terms.includesExisting) this.#report(viewEdited(this.name, terms));
    this.store();
  }

  /** Asks for the existing rows anew, if it takes them, and stores the record. */
  resync(ledger?: number): void {
    const { record, context } = this;
    if (record.terms.includesExisting) {
      const snapshot = nextSnapshotId(context.state);
      record.existing = { snapshot, ledger: ledger ?? (record.terms.appends ? snapshot : undefined) };
      if (ledger === undefined) this.nameResync();
    }
    this.store();
    context.notifyProgress();
  }

  /** Reports that changes may have been missed, and makes up for them if it can. */
  miss(cause: string, resyncs = this.resyncsUnasked): void {
    this.#report(mayHaveMissed(this.name, this.record.terms, cause, resyncs));
    if (resyncs) this.resync();
    else this.store();
  }

  reportUncounted(): void {
    this.#report(uncounted(this.name));
  }

  /** Gives up every change before `next`, because the journal is full. */
  overflow(next: number): void {
    if (next <= this.record.cursor) return;
    this.pass(next);
    if (!this.#isSkipping) this.miss('the journal was full, so changes that were waiting for it were dropped');
    else if (this.resyncsUnasked) this.resync();
    // Existing rows were dropped too. The ledger knows which it has, so they can be read again.
    if (!this.resyncsUnasked && this.record.existing) this.resync(this.record.existing.ledger);
    this.#isSkipping = true;
  }

  /** Goes on from `next`, and gives the position that the target must hold from now on. */
  moveTo(next: number, sendsExisting: boolean): string {
    const { record, journal, context } = this;
    Object.assign(record, {
      cursor: next,
      gapsFrom: next,
      existing: undefined,
      replay: undefined,
      heldThrough: undefined,
    });
    const stage = sendsExisting ? 'owed' : 'none';
    context.state.writeDurably(() => {
      if (sendsExisting) this.resync();
      const reached =
        context.state.lead && ({ after: idBefore(journal, next), stage, pages: 0, pageBytes: 0 } as const);
      record.position = this.positionAt(next, randomUUID(), reached);
      this.store();
    });
    return record.position as string;
  }

  /** For a reader that has committed nothing yet: it starts at `next`, if that is earlier. The journal must have it. */
  reachBack(next: number): void {
    if (next >= this.record.cursor) return;
    this.record.cursor = Math.max(next, this.journal.tail);
    this.store();
  }

  /** Resolves once the journal holds all that the database had committed. */
  async catchUp(): Promise<void> {
    const { context, journal, record } = this;
    const capture = context.captureOf(journal);
    if (!capture?.tables.get(record.table)?.watching) throw this.trouble ?? notCapturing(this);
    // A source hands over rows only after every change that they reflect, so reading some finds the end of its log.
    if (!capture.existingRowsRefusal) await context.inTurn(journal, () => capture.readRows(record.table, undefined));
  }

  /** Stores the record so that it survives a power cut. */
  store(): void {
    this.#isDirty = true;
    this.context.state.writeDurably(() => this.checkpoint());
  }

  /** Stores how far it has got. Only then may the journal be trimmed up to there. */
  checkpoint(): void {
    if (!this.#isDirty || this.#isDropped) return;
    const { state } = this.context;
    state.write(() =>
      state.db.prepare('REPLACE INTO readers VALUES (?, ?)').run(this.name, JSON.stringify(this.record)),
    );
    this.#isDirty = false;
  }

  drop(): void {
    const { state } = this.context;
    state.writeDurably(() => state.db.prepare('DELETE FROM readers WHERE name = ?').run(this.name));
    this.#isDropped = true;
    this.listener?.wake();
  }

  get #journalName(): string {
    return `${this.context.state.id}/${this.journal.id}`;
  }

  #report(error: NotifyError): void {
    const place = { database: this.journal.name, table: tableLabel(this.record.table), job: this.name };
    this.context.gaps.report(error, place);
  }
}
