import type { Log } from '../../base/log.js';
import { errorFields } from '../../base/log.js';
import { NotifyError } from '../../base/notify-error.js';
import { backoffMs, closeQuietly, longPause, pause, unlessAborted } from '../../base/waiting.js';
import type { JobContext, Remaining } from '../../plugin/input.js';
import type { ExpectationStatus, UpkeepSession } from '../../plugin/target.js';
import { addCounts, NO_RECORDS } from '../contract/job-counts.js';
import type { BoundPlan } from '../contract/plan.js';
import type { RunState } from './committer.js';
import { explainFailure } from './explain-failure.js';
import { JobSession } from './job-session.js';
import { KeyWatch } from './key-watch.js';
import { runSql } from './one-call-at-a-time.js';

const MAX_BACKOFF_MS = 5000;
/** A session that lasted this long was healthy, even if it had nothing to commit. */
const HEALTHY_MS = 60_000;
/** Someone is waiting for a run that does not follow, so it does not retry for ever. */
const GIVE_UP_MS = 60_000;
/** How long a stop waits for the teardown statement. */
const TEARDOWN_MS = 10_000;

export interface JobRunOptions {
  readonly log: Log;
  readonly readers?: JobContext['readers'];
  readonly maxIdleMs?: JobContext['maxIdleMs'];
  /** Whether to go on past the present end of the input. Only then does the schedule start the job again. */
  readonly follow: boolean;
  namesInUse(): ReadonlySet<string>;
}

/** A job from its start to its end. It owns the retries and the schedule. */
export class JobRun {
  /** Resolves once the job reads, or has failed for the first time, or has ended. */
  readonly started: Promise<void>;
  readonly finished: Promise<void>;
  state: 'starting' | 'running' | 'retrying' | 'paused' | 'failed' | 'stopped' | 'finished' = 'starting';
  error: NotifyError | undefined;
  /** Whether it has ever got as far as reading. */
  hasRead = false;
  counts = NO_RECORDS;
  expectations: readonly ExpectationStatus[] = [];
  lastCommitAtMs: number | undefined;
  readonly #plan: BoundPlan;
  readonly #options: JobRunOptions;
  readonly #stopping = new AbortController();
  #session: JobSession | undefined;
  #lastRemaining: Remaining = {};
  #markStarted = () => {};
  /** The failures since the job last made headway. */
  #trouble: { count: number; readonly sinceMs: number; logged?: string; hasOpened?: boolean } | undefined;

  constructor(plan: BoundPlan, options: JobRunOptions) {
    this.#plan = plan;
    this.#options = options;
    this.started = new Promise((resolve) => {
      this.#markStarted = resolve;
    });
    this.finished = this.#followSchedule().then(
      () => this.#end(undefined),
      (thrown: unknown) => this.#end(explainFailure(thrown).at(plan.place)),
    );
  }

  get remaining(): Remaining {
    return this.#session?.remaining ?? this.#lastRemaining;
  }

  get warnings(): readonly NotifyError[] {
    return this.#session?.warnings ?? [];
  }

  /** Commits what has been read, if that takes only a few seconds. */
  stop(): Promise<void> {
    this.#stopping.abort();
    return this.finished;
  }

  async #followSchedule(): Promise<void> {
    const { schedule } = this.#plan;
    const { signal } = this.#stopping;
    for (let restarts = 0; !signal.aborted; restarts++) {
      await this.#runOnce(schedule?.runMs);
      const mayRestart = this.#options.follow && restarts < (schedule?.maxRestarts ?? 0);
      if (schedule?.pauseMs === undefined || !mayRestart || signal.aborted) return;
      this.state = 'paused';
      this.#options.log.info({ job: this.#plan.name, pauseMs: schedule.pauseMs }, 'job paused');
      await longPause(schedule.pauseMs, signal);
    }
  }

  async #runOnce(runMs = Number.POSITIVE_INFINITY): Promise<void> {
    const over = new AbortController();
    const timed = AbortSignal.any([over.signal, this.#stopping.signal]);
    void longPause(runMs, timed).then(() => over.abort());
    const run = this.#newRun();
    try {
      await this.#attemptUntilOver(run, timed);
      if (over.signal.aborted && !this.#options.follow) this.#cutShort();
    } catch (error) {
      if (run.isPrepared) await this.#tearDown().catch(() => {});
      throw error;
    } finally {
      over.abort();
      run.keys?.report(true);
    }
    if (run.isPrepared) await this.#tearDown();
  }

  async #attemptUntilOver(run: RunState, signal: AbortSignal): Promise<void> {
    try {
      while (!signal.aborted && !(await this.#attempt(run, signal))) {
        await pause(backoffMs(this.#trouble?.count ?? 1, MAX_BACKOFF_MS), signal);
      }
    } finally {
      await closeQuietly(() => run.suspended?.close());
    }
  }

  /** The schedule ended a run that was to reach the end of its input. */
  #cutShort(): void {
    if (this.error) throw this.error;
    const warning = new NotifyError({
      code: 'JOB_TIME_UP',
      message: "The job's running time was over before it reached the end of its input",
      remedy: 'Nothing is lost. Run it again to go on, or give it more time.',
    });
    this.#options.log.warn({ job: this.#plan.name, ...errorFields(warning) }, 'job cut short');
  }

  /** Says whether the run is over. */
  async #attempt(run: RunState, signal: AbortSignal): Promise<boolean> {
    const startedAtMs = performance.now();
    this.#session = new JobSession(this.#plan, this.#contextWith(signal), run);
    try {
      await this.#session.run();
      return true;
    } catch (thrown) {
      const error = explainFailure(thrown).at(this.#plan.place);
      const now = performance.now();
      const wasHealthy = this.#options.follow && this.state === 'running' && now - startedAtMs > HEALTHY_MS;
      if (wasHealthy) this.#trouble = undefined;
      this.#trouble ??= { count: 0, sinceMs: now };
      this.#trouble.count++;
      const isPatient = this.#options.follow || (this.hasRead && now - this.#trouble.sinceMs < GIVE_UP_MS);
      if (!error.transient || !isPatient) throw error;
      if (this.#trouble.logged !== error.message) {
        const level = error.code === 'JOB_FENCED' ? 'warn' : 'error';
        this.#options.log[level]({ job: this.#plan.name, ...errorFields(error) }, 'job retrying');
      }
      this.#trouble.logged = error.message;
      [this.state, this.error] = ['retrying', error];
      this.#markStarted();
      return false;
    } finally {
      this.#lastRemaining = { ...this.#session.remaining, messages: undefined };
      this.#session = undefined;
    }
  }

  #newRun(): RunState {
    const { log, follow, namesInUse } = this.#options;
    const { name: job, input, target, mappedKeys } = this.#plan;
    const run: RunState = {
      follow,
      keys: mappedKeys?.length ? new KeyWatch(job, mappedKeys, log) : undefined,
      namesInUse,
      counts: NO_RECORDS,
      batchesInWindow: 0,
      isPrepared: false,
      onReading: (expectations) => {
        this.expectations = expectations;
        // A job that opens and then fails, time after time, says so once.
        if (!this.#trouble?.hasOpened) log.info({ job, input: input.label, target: target.label }, 'job started');
        if (this.#trouble) this.#trouble.hasOpened = true;
        [this.state, this.error, this.hasRead] = ['running', undefined, true];
        this.#markStarted();
      },
      onCommit: (added, expectations) => {
        this.expectations = expectations;
        run.counts = addCounts(run.counts, added);
        this.counts = addCounts(this.counts, added);
        this.lastCommitAtMs = Date.now();
        this.#trouble = undefined;
        if (added.rejected > 0) log.warn({ job, rejected: added.rejected }, 'records rejected');
        log.debug({ job, ...added }, 'batch committed');
      },
    };
    return run;
  }

  /** On a connection of its own, since the run's last may have been dropped in the middle of a batch. */
  async #tearDown(): Promise<void> {
    const { statements, target } = this.#plan;
    if (statements.teardown === undefined) return;
    const late = new AbortController();
    const countDown = () => setTimeout(() => late.abort(), TEARDOWN_MS).unref();
    const { signal } = this.#stopping;
    if (signal.aborted) countDown();
    signal.addEventListener('abort', countDown);
    const context = this.#contextWith(late.signal);
    const opening: Promise<Pick<UpkeepSession, 'runStatement' | 'close'>> =
      target.openForUpkeep?.(context) ?? target.open(context);
    try {
      const session = await unlessAborted(late.signal, opening);
      await unlessAborted(late.signal, runSql(session, statements.teardown, 'teardown_statement'));
    } catch (error) {
      if (!late.signal.aborted) throw error;
      this.#options.log.warn({ job: this.#plan.name }, 'teardown statement cut short by the stop');
    } finally {
      signal.removeEventListener('abort', countDown);
      await closeQuietly(async () => (await opening).close());
    }
  }

  #contextWith(signal: AbortSignal): JobContext {
    const { log, readers, namesInUse, maxIdleMs } = this.#options;
    return { job: this.#plan.name, log, readers, namesInUse, maxIdleMs, signal };
  }

  #end(error: NotifyError | undefined): void {
    const fields = { job: this.#plan.name, ...this.counts };
    this.error = error;
    this.state = error ? 'failed' : this.#stopping.signal.aborted ? 'stopped' : 'finished';
    if (error) this.#options.log.error({ ...fields, ...errorFields(error) }, 'job failed');
    else this.#options.log.info(fields, `job ${this.state}`);
    this.#markStarted();
  }
}
