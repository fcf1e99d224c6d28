import { errorFields } from '../../base/log.js';
import { explain, NotifyError } from '../../base/notify-error.js';
import { unlessAborted } from '../../base/waiting.js';
import { CHUNK_BYTES, type Rows, type TableEvent } from '../../plugin/chunk.js';
import type { Period } from '../../plugin/job-clock.js';
import { tableLabel } from '../../plugin/table.js';
import type { Change } from '../journal/batch-reader.js';
import type { RowImage } from '../journal/row-image.js';
import { parsePosition } from '../readers/reader-position.js';
import type { ReaderSession } from '../readers/reader-session.js';
import { type FitContext, fitShape, type Mismatch } from './fit-shape.js';
import { MadeRows } from './made-rows.js';
import { recount } from './recount.js';
import { RowMaker } from './row-maker.js';
import { SharedKeys } from './shared-keys.js';

/** How many changes are looked at before the event loop gets a turn. */
const MAX_CHANGES = 20_000;

const EVENTS: Partial<Record<Change['kind'], TableEvent>> = {
  truncate: { kind: 'truncate' },
  snapshotStart: { kind: 'resyncStart' },
  snapshotEnd: { kind: 'resyncEnd' },
};

/** Existing rows carry the time when they were read, which says nothing of when they were written. */
const TIMED: ReadonlySet<Change['kind']> = new Set(['insert', 'update', 'delete', 'truncate']);

export interface ContentContext extends FitContext {
  /** Whether its target deletes rows at a truncate and after a resync. */
  readonly sweeps: boolean;
  readonly merges: boolean;
  readonly session: ReaderSession;
  readonly period: Period;
  readonly signal: AbortSignal;
}

/** Turns a reader's records into what chunks hold. */
export class ContentReader {
  /** Why the next change cannot be taken. All before it have been. */
  obstacle: NotifyError | undefined;
  /** Whether the next change was committed at or after the job's end time. */
  hasEnded = false;
  readonly #context: ContentContext;
  readonly #table: string;
  readonly #makers = new Map<number, RowMaker | Mismatch>();
  readonly #sharedKeys: SharedKeys | undefined;
  #filtered = 0;

  constructor(context: ContentContext) {
    this.#context = context;
    this.#table = tableLabel(context.reader.record.table);
    const mark = parsePosition(context.reader.record.position ?? '')?.mark ?? '';
    this.#sharedKeys = context.merges ? new SharedKeys(mark, () => this.#doubtKeys()) : undefined;
  }

  /** Takes one event, or up to `maxRows` rows of one shape, from before `end`. It may take changes and give nothing. */
  async read(end: number, maxRows: number): Promise<Rows | TableEvent | undefined> {
    const { session, sweeps, reader } = this.#context;
    const first = this.#peek(Math.min(end, session.next + MAX_CHANGES));
    if (!first) return undefined;
    const event = EVENTS[first.kind];
    const isRecount = first.kind === 'snapshotEnd' && first.shapeId !== 0;
    if (first.kind === 'snapshotStart') session.ledger?.restart(session.next);
    if (first.kind === 'snapshotStart' && (first.shapeId !== 0 || session.isContinued)) {
      session.take();
      return undefined;
    }
    if (event && !isRecount) {
      if (event.kind === 'truncate') session.ledger?.truncate(session.next);
      session.take();
      if (!sweeps && event.kind === 'truncate') this.#warnOfTruncate();
      return sweeps ? event : undefined;
    }
    const { shapeId } = first;
    const maker = this.#makers.get(shapeId);
    if (maker instanceof RowMaker)
      return isRecount ? this.#readLacking(maker, first) : this.#readRows(maker, shapeId, end, maxRows);
    if (maker && reader.resyncsUnasked && maker.fitsUntil > session.next) {
      // The resync that follows makes up for these changes.
      const last = Math.min(end, maker.fitsUntil, session.next + MAX_CHANGES);
      for (let next: Change | undefined = first; next?.shapeId === shapeId; next = this.#peek(last))
        session.passOver('some were written with columns that it does not fit');
      return undefined;
    }
    const fitted = await fitShape(shapeId, this.#context);
    this.#makers.set(shapeId, fitted);
    if ('error' in fitted && !(reader.resyncsUnasked && fitted.fitsUntil > 0)) this.obstacle = fitted.error;
    this.#context.reader.mismatch = this.obstacle;
    return undefined;
  }

  /** How many changes the filter and the triggers have left out since the last call. */
  takeFiltered(): number {
    const filtered = this.#filtered;
    this.#filtered = 0;
    return filtered;
  }

  /** The next change in the job's period. That lasts until the existing rows are in, since they reflect such changes. */
  #peek(end: number): Change | undefined {
    const { session, period } = this.#context;
    for (; ; session.take()) {
      const change = session.peek(end);
      if (!change) return undefined;
      const timeMs = change.transaction.committedAtMs;
      if (!TIMED.has(change.kind)) return change;
      this.hasEnded = timeMs >= period.endMs && !session.awaitsExisting;
      if (this.hasEnded) return undefined;
      if (timeMs >= period.startMs) return change;
    }
  }

  #readRows(maker: RowMaker, shapeId: number, end: number, maxRows: number): Rows | undefined {
    const { session, reader } = this.#context;
    const made = new MadeRows(maker);
    const lastNumber = Math.min(end, session.next + MAX_CHANGES);
    const read = () => {
      while (made.count < maxRows && made.sizeBytes < CHUNK_BYTES) {
        const change = this.#peek(lastNumber);
        if (!change || change.shapeId !== shapeId || EVENTS[change.kind]) break;
        this.#takeChange(maker, change, made);
        if (this.obstacle) break;
      }
    };
    // One transaction for all that the ledger writes.
    if (session.ledger) reader.context.state.write(read);
    else read();
    return made.finish(this.#context.source.topic ?? this.#table);
  }

  #takeChange(maker: RowMaker, change: Change, made: MadeRows): void {
    const { session } = this.#context;
    const { ledger, next } = session;
    const { kind } = change;
    const hasBefore = kind === 'update' || kind === 'delete';
    const operation = this.#filtering(() => maker.operationOf(change));
    const wasIn = ledger && hasBefore && this.#filtering(() => maker.holds(change.before));
    if (this.obstacle) return;
    // The reading has yet to bring this row, and will no longer find it as it was.
    if (ledger && hasBefore && !ledger.remove(maker.identify(change.before), next)) {
      if (wasIn) made.addOldRow(change, next);
      else this.#filtered++;
    }
    if (kind === 'insert' || kind === 'update') ledger?.add(maker.identify(change.after), next);
    if (kind !== 'existing' || !ledger || ledger.meet(maker.identify(change.after), next)) {
      if (operation) made.addChange(change, operation, next);
      else this.#filtered++;
      const remaining =
        operation && maker.deferrableKey.length > 0 && this.#sharedKeys?.remaining(change, operation, maker);
      if (remaining) made.restate(remaining, change, next);
    }
    session.take();
  }

  /** The rows that were taken for identical ones. They are one chunk, since they have one place in the journal. */
  async #readLacking(maker: RowMaker, mark: Change): Promise<Rows | undefined> {
    const { session, reader, signal, source } = this.#context;
    const { ledger, next } = session;
    const held = ledger?.doubts();
    const made = new MadeRows(maker);
    if (ledger && held?.size) {
      const keep = (row: RowImage) => (this.#filtering(() => maker.holds(row)) ? made.keep(row) : undefined);
      const counting = recount({ reader, shapeId: mark.shapeId, next, held, keep });
      const lacking = await unlessAborted(signal, counting).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
      if (signal.aborted || this.obstacle || !session.isOpen) return undefined;
      if (!lacking) reader.reportUncounted();
      reader.context.state.write(() => {
        for (const [identity, { row, count }] of lacking || []) {
          ledger.add(identity, next, count);
          if (row) made.addCopies(row, count, mark, next);
          else this.#filtered += count;
        }
      });
    }
    session.take();
    return made.finish(source.topic ?? this.#table);
  }

  /** A filter function of a plugin may fail. Taking that for "no match" would lose the row. */
  #filtering<Answer>(ask: () => Answer): Answer | undefined {
    try {
      return ask();
    } catch (thrown) {
      const remedy = 'The job keeps its backlog and tries again. This is a fault in dbnotify; report it.';
      const error = explain(thrown, { code: 'INTERNAL', message: 'The filter failed', remedy });
      this.obstacle = error.with({ transient: true });
      return undefined;
    }
  }

  #doubtKeys(): void {
    const { reader, session, source, log } = this.#context;
    const cause = 'rows passed through the same DEFERRABLE key in one transaction';
    if (!source.includeExistingRecords) reader.miss(cause);
    else if (!session.precedesExisting) {
      log.info({ cause }, 'resync needed');
      reader.resync();
    }
  }

  #warnOfTruncate(): void {
    const warning = new NotifyError({
      code: 'CHANGES_TRUNCATE_IGNORED',
      message: `${this.#table} was truncated, and the job's target keeps its rows.`,
      remedy: 'If the target should be emptied too, set "on_truncate: apply".',
    });
    this.#context.log.warn(errorFields(warning), 'truncate ignored');
  }
}
