import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { NotifyError, orError } from '../../base/notify-error.js';
import { EXTENSION_SCOPE } from '../../host/host-extension.js';
import { describeJobs, type JobCatalog } from '../../host/jobs/job-catalog.js';
import { openCatalog } from '../../host/jobs/job-folder.js';
import { JobMemory } from '../../host/jobs/job-memory.js';
import { type JobRequest, type ListedJob, namesMeant, planOf, resetInTime } from '../../host/jobs/job-requests.js';
import { needsMember } from '../../host/open-host.js';
import { STATE_FILE } from '../../host/state/layout.js';
import { openState } from '../../host/state/open-state.js';
import type { BoundPlan, JobFileContext } from '../../loaders/contract/plan.js';
import { sourcesAmong } from '../../plugin/connection.js';
import type { ResetPoint } from '../../plugin/input.js';
import { withPlugins } from '../built-ins.js';
import type { FolderOptions } from '../folder-options.js';
import { withJobsAt } from './jobs-at.js';
import { warningLog } from './warning-log.js';
import { withJournals } from './with-journals.js';

/** Does to the files and the state folder what a host would. Only a stop, or a reset that needs one, makes a state folder. */
export function answerWithoutHost(request: JobRequest, folders: FolderOptions): Promise<ListedJob[]> {
  return withPlugins(folders.config, async (loader) => {
    const hasState = existsSync(join(folders.state, STATE_FILE));
    const remembered = hasState ? withMemory(folders, (memory) => memory.files) : undefined;
    const { catalog, context } = await openCatalog(loader, remembered);
    if ((request.action === 'start' || request.action === 'stop') && isElected(catalog, context)) throw needsMember();
    const names = namesMeant(catalog, request.name);
    if (catalog.folderError && names.length === 0) throw catalog.folderError;
    if (request.action === 'reset')
      for (const name of names) await reset(planOf(catalog, name), request.point, folders);

    const mark = (memory: JobMemory) => {
      if (request.action === 'start' || request.action === 'stop') memory.setStopped(names, request.action === 'stop');
      return names.filter((name) => memory.isStopped(name));
    };
    const stopped = hasState || (request.action === 'stop' && names.length > 0) ? withMemory(folders, mark) : [];
    return describeJobs(catalog)
      .filter(({ name }) => request.name === undefined || names.includes(name))
      .map(({ isRunnable, ...job }) => {
        const state = stopped.includes(job.name) ? 'stopped' : 'enabled';
        return { ...job, state: isRunnable ? state : 'rejected' };
      });
  });
}

/** Resets the jobs of a path, except those of the config folder, which a host may be running. It gives the names of both. */
export function resetByPath(path: string, point: ResetPoint, folders: FolderOptions) {
  return withJobsAt(path, folders.config, async (plans, catalog, config) => {
    const installed = plans.map(({ name }) => name).filter((name) => catalog.namesInUse.has(name));
    const others = plans.filter(({ name }) => !installed.includes(name));
    for (const plan of others) await reset(plan, point, { ...folders, config });
    return { config, installed, others: others.map(({ name, place }) => ({ name, file: place.file })) };
  });
}

/** Whether a group's record has the marks of the jobs, and not the state folder. */
function isElected({ plans }: JobCatalog, context: JobFileContext): boolean {
  const config = orError(() => context.connections());
  if (config instanceof NotifyError) return false;
  return plans.length > 0 && 'failoverGroup' in config && sourcesAmong(config.databases).length > 0;
}

function withMemory<T>({ state }: FolderOptions, work: (memory: JobMemory) => T): T {
  const store = openState(resolve(state));
  try {
    return work(new JobMemory(store.memory(EXTENSION_SCOPE)));
  } finally {
    store.close();
  }
}

function reset(plan: BoundPlan, point: ResetPoint, folders: FolderOptions): Promise<void> {
  const context = { job: plan.name, log: warningLog(console.error), signal: new AbortController().signal };
  if (!plan.input.capturedTable) return resetInTime(plan, point, context);
  return withJournals(folders, context.log, ({ readers }) => resetInTime(plan, point, { ...context, readers }));
}
