import { setTimeout as sleep } from 'node:timers/promises';

export const DEFAULT_TIMEOUT_MS = Number(process.env.DBNOTIFY_TEST_WAIT_MS ?? 60_000);

/**
 * Polls `condition` (which may be async) and returns its first truthy result. If it throws, so does this.
 * `what` completes "Timed out waiting for …"; a function is called only on failure, so it can describe the last state.
 */
export async function waitUntil(condition, what = String(condition), { timeoutMs = DEFAULT_TIMEOUT_MS } = {}) {
  // Made before the first await, so that the stack names the caller.
  const timeout = new Error();
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 1.5, 50)) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadline) {
      const description = typeof what === 'function' ? await what() : what;
      const error = new Error(`Timed out after ${timeoutMs / 1000} s waiting for ${description}`);
      error.stack = `Error: ${error.message}${timeout.stack.slice(timeout.stack.indexOf('\n'))}`;
      throw error;
    }
    await sleep(pauseMs);
  }
}
