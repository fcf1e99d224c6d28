import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { errorFields } from '../base/log.js';
import { NotifyError } from '../base/notify-error.js';
import {
  type FolderFiles,
  isMissing,
  isTableFileName,
  JOBS_FOLDER,
  nothingToDo,
  readConfigFolder,
} from '../host/config/read-config-folder.js';
import type { Host } from '../host/host.js';
import type { HttpAddress } from '../host/http/http-address.js';
import { readJobFolder } from '../host/jobs/job-folder.js';
import { isJobFileName } from '../host/jobs/job-formats.js';
import { superviseJobs } from '../host/jobs/job-supervisor.js';
import { type HostOptions, openHostOr } from '../host/open-host.js';
import { STATE_FILE } from '../host/state/layout.js';
import { openState } from '../host/state/open-state.js';

export interface ServedHost extends Pick<Host, 'ready' | 'status' | 'stop'> {
  readonly url: string | undefined;
}

export interface ServedHostOptions extends HostOptions {
  /** Jobs that name another cluster are left out. */
  readonly cluster?: string | undefined;
}

/** Starts a host with its jobs, and its status page if there is an address. The port is taken first, so its failure changes nothing. */
export async function openServedHost(
  { cluster, ...options }: ServedHostOptions,
  address: HttpAddress | undefined,
): Promise<ServedHost> {
  const { StatusServer } = address ? await import('../host/http/status-server.js') : {};
  const server =
    address &&
    (await StatusServer?.listen(address, process.env.DBNOTIFY_HTTP_TOKEN, options.log).catch((error: unknown) => {
      throw (hasCode(error, 'HTTP_PORT_TAKEN') && stateInUse(resolve(options.stateDir))) || error;
    }));
  try {
    const host = await openHostOr(
      { ...options, extend: (services) => superviseJobs(services, cluster) },
      async (...parts) => new (await import('../host/group/member.js')).Member(...parts, cluster),
    );
    const configDir = resolve(options.configDir);
    if (await hasNoWork(configDir)) options.log.warn(errorFields(nothingToDo(configDir)), 'nothing to do');
    server?.show(host);
    const stop = () => host.stop().finally(() => server?.close());
    return { ready: host.ready, url: server?.url, status: () => host.status(), stop };
  } catch (error) {
    await server?.close();
    throw error;
  }
}

async function hasNoWork(configDir: string): Promise<boolean> {
  const unread = async () => Buffer.alloc(0);
  const [{ tables }, jobs] = await Promise.all([
    readConfigFolder(configDir, unread),
    readJobFolder(join(configDir, JOBS_FOLDER), unread),
  ]);
  const isEmpty = (files: FolderFiles, counts: (name: string) => boolean) =>
    files instanceof NotifyError ? isMissing(files) : ![...files.keys()].some(counts);
  return isEmpty(tables, isTableFileName) && isEmpty(jobs, isJobFileName);
}

const hasCode = (error: unknown, code: string): error is NotifyError =>
  error instanceof NotifyError && error.code === code;

/** When a host on the same state folder has the port, advice to choose another port would not help. */
function stateInUse(folder: string): NotifyError | undefined {
  try {
    if (existsSync(join(folder, STATE_FILE))) openState(folder).close();
    return undefined;
  } catch (error) {
    return hasCode(error, 'STATE_IN_USE') ? error : undefined;
  }
}
