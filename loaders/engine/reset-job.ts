import { NotifyError } from '../../base/notify-error.js';
import { closeQuietly } from '../../base/waiting.js';
import type { JobContext, ResetPoint } from '../../plugin/input.js';
import type { BoundPlan } from '../contract/plan.js';
import { explainFailure } from './explain-failure.js';
import { forTarget, JOB_STREAM, jobDigest } from './job-record.js';
import { targetCannot } from './one-call-at-a-time.js';
import { RESET_STREAM, withRejects } from './retry-rejects.js';

/** Moves a job's position, and leaves its rows alone. A host that is running it elsewhere is fenced at its next commit. */
export async function resetJob(plan: BoundPlan, point: ResetPoint, context: JobContext): Promise<void> {
  try {
    if (!plan.target.openForUpkeep) throw targetCannot('be reset');
    if (!plan.input.reset && point !== 'earliest') {
      const message = "This job's input has no position to move to";
      throw new NotifyError({ code: 'JOB_RESET_FAILED', message, remedy: 'Use --earliest.' });
    }
    const target = await plan.target.openForUpkeep(forTarget(plan, context));
    try {
      const positions = (await plan.input.reset?.(point, context)) ?? [];
      const progress = new Map([...positions, [JOB_STREAM, jobDigest(plan)]]);
      if (point !== 'latest') {
        // A job that may not read its rejects can still be reset, and cannot retry them.
        const lastId = await withRejects(plan, context, async (store) => store.lastId?.()).catch(() => undefined);
        if (lastId) progress.set(RESET_STREAM, lastId);
      }
      // What an earlier reset had read again stays loaded, wherever this one goes.
      await target.replaceProgress(progress, [RESET_STREAM]);
    } finally {
      await closeQuietly(() => target.close());
    }
  } catch (thrown) {
    throw explainFailure(thrown).at(plan.place);
  }
}
