import { setTimeout as delay } from 'node:timers/promises';

const FIRST_WAIT_MS = 50;

/** A timer that is set for longer fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** After this long without a word from a host, a server ends its connection, and so its lock. */
export const LOCK_TIMEOUT_MS = 20_000;

/** The pause before another try: doubling from 50 ms up to `maxMs`. `failures` counts from 1. */
export function backoffMs(failures: number, maxMs: number): number {
  return Math.min(maxMs, FIRST_WAIT_MS * 2 ** Math.min(failures - 1, 30));
}

/** Resolves after `ms`, or at once when `signal` aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return delay(ms, undefined, { signal }).catch(() => {});
}

/**
 * Makes one attempt after another until `signal` aborts, which also aborts the attempt's `over`. The pauses between them
 * grow, until an attempt resolves to true to say that it went well for a time.
 */
export async function keepTrying(
  signal: AbortSignal,
  maxPauseMs: number,
  attempt: (over: AbortController) => Promise<boolean>,
): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    const over = new AbortController();
    const stop = () => over.abort();
    signal.addEventListener('abort', stop);
    if (await attempt(over).finally(() => signal.removeEventListener('abort', stop))) failures = 1;
    await pause(backoffMs(failures, maxPauseMs), signal);
  }
}

/** As `pause`, for a time that may be beyond a timer, or infinite. */
export async function longPause(ms: number, signal: AbortSignal): Promise<void> {
  for (let left = ms; left > 0 && !signal.aborted; left -= MAX_TIMER_MS) {
    await pause(Math.min(left, MAX_TIMER_MS), signal);
  }
}

/** What `work` gives, or what `late` gives or throws once `ms` have passed. The work itself goes on. */
export async function within<T, Late>(ms: number, work: Promise<T>, late: () => Late): Promise<T | Late> {
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  try {
    return await Promise.race([work, deadline.then(late)]);
  } finally {
    clearTimeout(timer);
  }
}

/** What `work` gives, unless `signal` aborts first: then its reason is thrown. The work itself goes on. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Resolves with the reason when `signal` aborts. */
export function aborted(signal: AbortSignal): Promise<unknown> {
  if (signal.aborted) return Promise.resolve(signal.reason);
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(signal.reason), { once: true }));
}

const CLOSE_DEADLINE_MS = 2000;

/** For closing what is being dropped anyway: a failure is ignored, and a hang is not waited out. */
export async function closeQuietly(close: () => Promise<void> | undefined): Promise<void> {
  const closing = (async () => close())().catch(() => {});
  await within(CLOSE_DEADLINE_MS, closing, () => {});
}
