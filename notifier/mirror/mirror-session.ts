import { setImmediate as nextTurn } from 'node:timers/promises';
import { errorFields } from '../../base/log.js';
import { NotifyError } from '../../base/notify-error.js';
import { pause } from '../../base/waiting.js';
import type { InputContext, InputSession, InputSink, Remaining } from '../../plugin/input.js';
import { notCapturing } from '../readers/reader-errors.js';
import { MirrorCursor } from './mirror-cursor.js';
import type { MirrorReader } from './mirror-reader.js';
import type { MirrorSource } from './mirror-source.js';
import type { MirroredTable } from './mirrored-table.js';
import { reviewTables } from './review-tables.js';

const REVIEW_MS = 2000;
const POLL_MS = 20;
/** Without `follow`, how long a table that may yet come right is waited for, once no other is being read. */
const PATIENCE_MS = 15_000;
/** While other tables are being read, the ends of resyncs share a commit for this long. */
const SHARED_COMMIT_MS = 200;
/** Each step costs a flush of the journal, so after one with few rows the next waits for more. */
const FEW_ROWS = 1000;
const GATHER_MS = 10;
/** A target keeps a lock on each table that a transaction has made. */
const MAX_RESYNCS_IN_COMMIT = 50;

/** Hands a mirror's changes to the engine, which commits only where a transaction of the source ends. */
export class MirrorSession implements InputSession {
  readonly #reader: MirrorReader;
  readonly #source: MirrorSource;
  readonly #context: InputContext;
  readonly #cursor: MirrorCursor;
  readonly #closed = new AbortController();
  #logged = new Set<string>();
  #isPartial = false;
  #movedAtMs = performance.now();
  #committedAtMs = 0;
  /** Without `follow`: the journal's head once it held all that was committed at the start. */
  #end = Infinity;
  #failure: { readonly error: unknown } | undefined;

  constructor(reader: MirrorReader, source: MirrorSource, position: string | undefined, context: InputContext) {
    this.#reader = reader;
    this.#source = source;
    this.#context = context;
    this.#cursor = new MirrorCursor(reader, position, source, context.log);
  }

  async read(sink: InputSink): Promise<void> {
    const { signal, follow } = this.#context;
    const cursor = this.#cursor;
    const wake = () => cursor.wake();
    const fail = (error: unknown) => {
      this.#failure = { error };
      wake();
    };
    signal.addEventListener('abort', wake);
    this.#keepReviewing().catch(fail);
    // Not awaited: the end may lie beyond a full journal, which only reading frees.
    if (!follow) this.#findEnd().then(wake, fail);
    try {
      await cursor.begin(sink, this.#context);
      while (!signal.aborted && cursor.isOpen) {
        if (this.#failure) throw this.#failure.error;
        if (this.#hasEnded) {
          // The target may yet ask for a resync.
          await sink.flush();
          if (this.#hasEnded) return this.#finish();
        }
        const mayEnd = this.#isPartial && this.#reader.capture?.isInsideTransaction === false;
        if (mayEnd || cursor.next < this.#reader.journal.head) await this.#deliver(sink);
        else await this.#rest(sink);
      }
    } finally {
      signal.removeEventListener('abort', wake);
    }
  }

  remaining(): Remaining {
    const { journal, record, existingRows = { read: 0, estimated: 0 } } = this.#reader;
    return { messages: journal.head - record.cursor + existingRows.estimated - existingRows.read };
  }

  warnings(): NotifyError[] {
    const reader = this.#reader;
    return [...reader.problems, ...[...reader.tables.values()].flatMap(({ notices }) => notices)];
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#cursor.close();
  }

  async #deliver(sink: InputSink): Promise<void> {
    const cursor = this.#cursor;
    const { head } = this.#reader.journal;
    const { tables, ...counts } = await cursor.gather(this.#isPartial);
    const step = await cursor.step();
    const isPartial = cursor.unfinished !== undefined;
    if (step || isPartial !== this.#isPartial) {
      this.#isPartial = isPartial;
      await sink.deliver({
        content: { kind: 'mirror', tables },
        ...counts,
        moves: step?.moves ?? [],
        isPartial,
        committed: step?.committed,
      });
    }
    if (!isPartial && cursor.endedResyncs >= MAX_RESYNCS_IN_COMMIT) await this.#commit(sink);
    this.#movedAtMs = performance.now();
    const isTrickle = counts.recordCount < FEW_ROWS && cursor.next >= head;
    await (isTrickle ? pause(GATHER_MS, this.#closed.signal) : nextTurn());
  }

  /** All that the journal holds has been delivered. */
  async #rest(sink: InputSink): Promise<void> {
    const reader = this.#reader;
    const cursor = this.#cursor;
    const { journal, record } = reader;
    const { follow, job, log } = this.#context;
    const full = reader.context.whyFull(journal);
    if (!follow && reader.trouble) throw reader.trouble;
    if (this.#isPartial && full && journal.tailForSize(journal.sizeBytes / 2) >= record.cursor) {
      const warning = new NotifyError({
        code: 'MIRROR_TRANSACTION_SPLIT',
        message: 'A transaction of the source does not fit in the journal, so readers of the mirror see it in parts',
        remedy: 'Nothing is lost. To keep such a transaction whole, raise journal.maxBytes.',
      });
      log.warn({ job, ...errorFields(warning) }, 'transaction split');
      cursor.unfinished = undefined;
      await this.#deliver(sink);
    }
    const isAwaited = full || this.#isEndDue || (reader.isCrowded && reader.existingRows);
    if (isAwaited && cursor.hasUncommitted && !this.#isPartial) return this.#commit(sink);
    if (!follow && full && performance.now() - this.#movedAtMs > PATIENCE_MS) throw full;
    return cursor.idle();
  }

  get #isEndDue(): boolean {
    if (this.#cursor.endedResyncs === 0) return false;
    if (performance.now() - this.#committedAtMs > SHARED_COMMIT_MS) return true;
    return this.#reader.present.every(({ record, progress }) => !record.existing || progress?.isRead);
  }

  async #commit(sink: InputSink): Promise<void> {
    const { endedResyncs } = this.#cursor;
    this.#cursor.endedResyncs = 0;
    await sink.flush();
    this.#movedAtMs = this.#committedAtMs = performance.now();
    if (endedResyncs > 0) this.#reader.context.notifyProgress();
  }

  async #keepReviewing(): Promise<void> {
    const { signal } = this.#closed;
    for (this.#report(); !signal.aborted; this.#report()) {
      await pause(REVIEW_MS, signal);
      await reviewTables(this.#reader, this.#source, signal).catch((error: unknown) => {
        if (!(error instanceof NotifyError)) throw error;
      });
    }
  }

  #report(): void {
    const { job, log } = this.#context;
    const warnings = this.warnings();
    for (const warning of warnings) {
      if (!this.#logged.has(warning.message)) log.warn({ job, ...errorFields(warning) }, 'table needs attention');
    }
    this.#logged = new Set(warnings.map(({ message }) => message));
  }

  /** Why a run that does not follow waits no longer for a table. */
  #whyGivenUp(table: MirroredTable): NotifyError | undefined {
    const reader = this.#reader;
    const problem = reader.problemOf(table);
    if (problem && !problem.transient) return problem;
    if (performance.now() - this.#cursor.readAtMs < PATIENCE_MS) return undefined;
    const waitingFor = reader.capture?.tables.get(table.record.table)?.waitingFor;
    return problem ?? (waitingFor === undefined ? undefined : notCapturing(table, waitingFor));
  }

  async #findEnd(): Promise<void> {
    const reader = this.#reader;
    const { signal } = this.#closed;
    const isSetUp = (table: MirroredTable) =>
      reader.capture?.tables.get(table.record.table)?.watching || this.#whyGivenUp(table);
    while (!signal.aborted && !reader.present.every(isSetUp)) await pause(POLL_MS, signal);
    await reader.catchUp();
    this.#end = reader.journal.head;
  }

  get #hasEnded(): boolean {
    if (this.#cursor.next < this.#end || this.#isPartial) return false;
    return this.#reader.present.every((table) => {
      const { existing, isOwed } = table.record;
      return !(existing || isOwed) || table.isRestless || this.#whyGivenUp(table);
    });
  }

  /** A script must be able to tell a mirror that lacks a table from a whole one. */
  #finish(): void {
    const { problems, present } = this.#reader;
    const [first] = [...problems, ...present.flatMap((table) => this.#whyGivenUp(table) ?? [])];
    this.#logged.add(first?.message ?? '');
    this.#report();
    if (first) throw first.with({ transient: false });
  }
}
