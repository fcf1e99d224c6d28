import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { NotifyError } from '../../base/notify-error.js';
import { closeQuietly, unlessAborted } from '../../base/waiting.js';
import type { InputContext, InputSession, InputSink, JobContext, Remaining } from '../../plugin/input.js';
import type { BoundPlan } from '../contract/plan.js';
import type { RunState } from './committer.js';
import { Committer } from './committer.js';
import { Converter } from './converter.js';
import { ConverterPool } from './converter-pool.js';
import { forTarget, openClaimed } from './job-record.js';
import { oneCallAtATime, runSql } from './one-call-at-a-time.js';

/** How long a job that is told to stop may go on committing what it has read. */
const DRAIN_MS = 5000;

/**
 * One connection to each end of a job. Nothing is mended in place: on any failure both are dropped, and the next
 * session starts from what the target has stored. That also settles a commit whose answer was lost. Only an input
 * that is suspended outlasts its session, so that a retry costs its messages no delivery.
 */
export class JobSession {
  readonly #plan: BoundPlan;
  readonly #context: JobContext;
  readonly #run: RunState;
  /** Ends reading, and then the whole session. */
  readonly #reading = new AbortController();
  readonly #alive = new AbortController();
  readonly #toClose: { close(): Promise<void> }[] = [];
  #input: InputSession | undefined;
  #committer: Committer | undefined;

  constructor(plan: BoundPlan, context: JobContext, run: RunState) {
    this.#plan = plan;
    this.#context = context;
    this.#run = run;
    setMaxListeners(0, this.#reading.signal, this.#alive.signal);
  }

  get remaining(): Remaining {
    return this.#input?.remaining?.() ?? {};
  }

  get warnings(): readonly NotifyError[] {
    const waiting = this.#committer?.waiting;
    return [...(this.#input?.warnings?.() ?? []), ...(waiting ? [waiting] : [])];
  }

  /** Resolves when the input has ended or the context's signal has aborted, and all that was read is committed. */
  async run(): Promise<void> {
    const { signal } = this.#context;
    let deadline: NodeJS.Timeout | undefined;
    let willRetry = false;
    const stop = () => {
      this.#reading.abort();
      deadline = setTimeout(() => this.#alive.abort(), this.#input ? DRAIN_MS : 0);
    };
    signal.addEventListener('abort', stop);
    try {
      await unlessAborted(this.#alive.signal, this.#work());
    } catch (error) {
      willRetry = !signal.aborted && error instanceof NotifyError && error.transient;
      if (!signal.aborted || (error instanceof NotifyError && !error.transient)) throw error;
    } finally {
      signal.removeEventListener('abort', stop);
      clearTimeout(deadline);
      this.#reading.abort();
      this.#alive.abort();
      const suspended = willRetry ? this.#input?.suspend?.() : undefined;
      if (suspended) this.#run.suspended = suspended;
      const parts = this.#toClose.filter((part) => !suspended || part !== this.#input);
      await Promise.all(parts.map((part) => closeQuietly(() => part.close())));
    }
  }

  async #work(): Promise<void> {
    const { input, format, modules, transform, rawTable, target: destination, statements } = this.#plan;
    const run = this.#run;
    const lasting = { ...this.#context, signal: this.#alive.signal };
    await input.attach?.(lasting);
    const setup = { format, modules, transform, rawTable, isTagged: destination.wantsTags ?? false };
    const converter = await Converter.create(setup);
    const threads = this.#plan.workers || availableParallelism();
    const done = () => {
      run.isPrepared = true;
    };
    const connect = async () => {
      const prepare = run.isPrepared || !statements.prepare ? undefined : { sql: statements.prepare, done };
      const session = this.#own(await destination.open(forTarget(this.#plan, lasting), prepare));
      if (prepare && !run.isPrepared) await runSql(session, prepare.sql, 'prepare_statement');
      done();
      return session;
    };
    const open = async () => oneCallAtATime(await connect(), connect);
    const target = await openClaimed(this.#plan, open, () => run.namesInUse());
    const { columnTypes, members } = target;
    converter.writeFor(columnTypes, members);
    const pool = this.#own(new ConverterPool(converter, { ...setup, columnTypes, members }, threads));
    const committer = this.#own(new Committer(this.#plan, run, { target, pool, threads, signal: lasting.signal }));
    this.#committer = committer;
    await committer.runWindowIfDue();
    this.#input = this.#own(
      await this.#openInput({
        ...this.#context,
        signal: this.#reading.signal,
        follow: run.follow,
        takesManifests: target.loadManifest !== undefined,
        wantedTypes: (topic) => converter.wantedTypes(topic),
        positions: (streams) => target.positions(streams),
        maxPositionBytes: target.maxPositionBytes,
        forgetPositions: async (prefixes, beforeMs) => target.forgetPositions?.(prefixes, beforeMs),
      }),
    );
    run.onReading(target.expectations?.() ?? []);
    await Promise.race([committer.commitAll(), this.#read(this.#input, committer)]);
    const waiting = this.#reading.signal.aborted ? undefined : await target.writeWaiting?.(true);
    if (waiting) throw waiting;
  }

  async #openInput(context: InputContext): Promise<InputSession> {
    const { suspended } = this.#run;
    if (!suspended) return this.#plan.input.open(context);
    this.#run.suspended = undefined;
    try {
      return await suspended.resume(context);
    } catch (error) {
      await closeQuietly(() => suspended.close());
      throw error;
    }
  }

  async #read(input: InputSession, sink: InputSink): Promise<void> {
    try {
      await input.read(sink);
    } catch (error) {
      // What came before a lasting fault in the input is good. After a lost connection it cannot be acknowledged.
      if (error instanceof NotifyError && !error.transient) await sink.flush();
      if (error instanceof NotifyError || !this.#reading.signal.aborted) throw error;
    }
    await sink.flush();
  }

  /** Closes it when the session ends, or at once if it opened too late. */
  #own<Part extends { close(): Promise<void> }>(part: Part): Part {
    if (this.#alive.signal.aborted) void closeQuietly(() => part.close());
    this.#alive.signal.throwIfAborted();
    this.#toClose.push(part);
    return part;
  }
}
