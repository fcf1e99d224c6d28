import { setImmediate as nextTurn } from 'node:timers/promises';
import type { InputContext, InputSession, InputSink, Remaining } from '../../plugin/input.js';
import { END_GRACE_MS, untilTime } from '../../plugin/job-clock.js';
import { ReaderSession } from '../readers/reader-session.js';
import type { TableReader } from '../readers/table-reader.js';
import { type ContentContext, ContentReader } from './content-reader.js';

/** Without `follow`, how long a journal may stay full of what others need before the job gives up. */
const MAX_FULL_WAIT_MS = 3000;

/** Hands a reader's changes to the engine. */
export class ChangesSession implements InputSession {
  readonly #reader: TableReader;
  readonly #context: InputContext;
  readonly #session: ReaderSession;
  readonly #content: ContentReader;
  readonly #endMs: number;
  readonly #closed = new AbortController();
  /** The journal's head once it held all that was committed at the end time or, without `follow`, at the start. */
  #end = Infinity;
  #endFailure: { readonly error: unknown } | undefined;
  #movedAtMs = performance.now();

  constructor(
    job: Pick<ContentContext, 'source' | 'sweeps' | 'merges' | 'isMapped' | 'reader' | 'period'>,
    position: string | undefined,
    context: InputContext,
  ) {
    this.#reader = job.reader;
    this.#context = context;
    this.#endMs = job.period.endMs;
    this.#session = new ReaderSession(job.reader, position);
    this.#content = new ContentReader({ ...job, session: this.#session, log: context.log, signal: context.signal });
  }

  async read(sink: InputSink): Promise<void> {
    const { signal, follow } = this.#context;
    const session = this.#session;
    const wake = () => session.wake();
    signal.addEventListener('abort', wake);
    // Not awaited: the end may lie beyond a full journal, which only reading frees.
    if (!follow || this.#endMs < Infinity) void this.#findEnd().then(wake);
    try {
      await session.begin(sink, this.#context);
      while (!signal.aborted && session.isOpen) {
        const end = session.awaitsExisting ? Infinity : this.#end;
        if (session.next >= end || this.#content.hasEnded) return this.#warnIfOver();
        if (session.isUntidy) await session.tidy(sink, this.#context);
        else if (session.next < this.#reader.journal.head) await this.#deliver(sink, end);
        else await this.#rest(sink);
      }
    } finally {
      signal.removeEventListener('abort', wake);
    }
  }

  remaining(): Remaining {
    const { journal, record } = this.#reader;
    return { messages: journal.head - record.cursor };
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#session.close();
  }

  #warnIfOver(): void {
    const { job, log } = this.#context;
    if (!this.#content.hasEnded && Date.now() < this.#endMs) return;
    log.warn({ job }, 'the job is past its end time, and the journal keeps later changes for it until it is removed');
  }

  async #findEnd(): Promise<void> {
    const { signal } = this.#closed;
    if (this.#context.follow) await untilTime(this.#endMs + END_GRACE_MS, signal);
    if (signal.aborted) return;
    try {
      await this.#reader.catchUp();
      this.#end = this.#reader.journal.head;
    } catch (error) {
      this.#endFailure = { error };
    }
  }

  async #deliver(sink: InputSink, end: number): Promise<void> {
    const content = await this.#content.read(Math.min(end, this.#reader.journal.head), sink.room);
    const step = await this.#session.step();
    if (step) await sink.deliver({ content, filtered: this.#content.takeFiltered(), ...step });
    if (this.#content.obstacle) await this.#stop(sink, this.#content.obstacle);
    this.#movedAtMs = performance.now();
    await nextTurn();
  }

  /** All that the journal holds has been delivered. */
  async #rest(sink: InputSink): Promise<void> {
    const reader = this.#reader;
    const session = this.#session;
    const { follow } = this.#context;
    const full = reader.context.whyFull(reader.journal);
    if (session.failure) return this.#stop(sink, follow ? session.failure.with({ transient: true }) : session.failure);
    if (this.#endFailure) return this.#stop(sink, this.#endFailure.error);
    if (!follow && reader.trouble) return this.#stop(sink, reader.trouble);
    // Nothing more comes until the journal has room, so the batch is not left to its interval.
    if (session.hasUncommitted && (full || (session.awaitsExisting && reader.isCrowded))) {
      await sink.flush();
      this.#movedAtMs = performance.now();
      return nextTurn();
    }
    if (!follow && full && performance.now() - this.#movedAtMs > MAX_FULL_WAIT_MS) throw full;
    return session.idle();
  }

  /** Commits what came before, so that the job stops exactly at the cause. */
  async #stop(sink: InputSink, cause: unknown): Promise<never> {
    await sink.flush();
    throw cause;
  }
}
