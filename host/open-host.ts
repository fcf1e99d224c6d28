import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { Problem } from '../base/log.js';
import { NotifyError } from '../base/notify-error.js';
import { backoffMs, pause } from '../base/waiting.js';
import { GapLog } from '../notifier/capture/gap-log.js';
import { Journals } from '../notifier/journal/journals.js';
import { isWriteFailure } from '../notifier/state/state-errors.js';
import type { StateStore } from '../notifier/state/state-store.js';
import { ConnectionsFile } from './config/connections-file.js';
import { type ConfigSnapshot, JOBS_FOLDER, readConfigFolder } from './config/read-config-folder.js';
import { Host } from './host.js';
import type { HostContext, MemberContext } from './host-context.js';
import type { HostExtension, HostServices } from './host-extension.js';
import { PluginLoader, type PluginOptions } from './plugins/plugin-loader.js';
import { JOINED_KEY } from './state/layout.js';
import { openState } from './state/open-state.js';

const MAX_WAIT_MS = 2000;

export interface HostOptions extends Pick<PluginOptions, 'builtIns' | 'plugins' | 'inApplication'> {
  readonly configDir: string;
  readonly stateDir: string;
  readonly takeOver: boolean;
  readonly log: Logger;
  /** When false, no broker is connected or started. Changes are still captured and kept for them. */
  readonly publishes?: boolean | undefined;
  /** With it, a full disk is waited out until it aborts, and then its reason is thrown. */
  readonly signal?: AbortSignal | undefined;
  readonly extend?: ((services: HostServices) => HostExtension) | undefined;
}

/** Starts a host. Throws, having changed nothing, if the connections file or the state folder cannot be used. */
export function openHost(options: HostOptions): Promise<Host> {
  return openHostOr<never>(options, undefined);
}

type Join<Member> = (context: MemberContext, connections: ConnectionsFile, snapshot: ConfigSnapshot) => Promise<Member>;

/** As `openHost`, but a config that names a failover group is given to `joinGroup`. */
export async function openHostOr<Member>(
  options: HostOptions,
  joinGroup: Join<Member> | undefined,
): Promise<Host | Member> {
  const { log, takeOver, publishes = true } = options;
  const configDir = resolve(options.configDir);
  const { env } = process;
  const runsJobs = !publishes || existsSync(join(configDir, JOBS_FOLDER));
  const snapshot = await readConfigFolder(configDir);
  const plugins = new PluginLoader({ ...options, configDir, env });
  let state: StateStore | undefined;
  try {
    const connections = await ConnectionsFile.read(snapshot.connections, plugins, log, runsJobs);
    const isMember = connections.config.failoverGroup !== undefined;
    if (isMember && !joinGroup) throw needsMember();
    state = await openStateWhenRoom(options);
    const joined = state.memory('host').get(JOINED_KEY);
    if (joined !== undefined && !isMember) throw hasJoined(joined, state.folder);
    const context: HostContext = {
      configDir,
      env,
      get sources() {
        return plugins.sources;
      },
      get publishers() {
        return plugins.publishers;
      },
      state,
      journals: new Journals(state),
      gaps: new GapLog(state, log),
      log,
      takeOver,
      publishes,
      runsJobs,
    };
    if (isMember && joinGroup) return await joinGroup(context, connections, snapshot);
    return new Host(context, connections, snapshot, options.extend);
  } catch (error) {
    state?.close();
    await plugins.close();
    throw error;
  }
}

async function openStateWhenRoom({ stateDir, log, signal }: HostOptions): Promise<StateStore> {
  const problem = new Problem(log, 'waiting for disk space');
  for (let failures = 1; ; failures++) {
    try {
      return openState(resolve(stateDir));
    } catch (error) {
      if (!signal || !isWriteFailure(error)) throw error;
      problem.report(error);
      await pause(backoffMs(failures, MAX_WAIT_MS), signal);
      signal.throwIfAborted();
    }
  }
}

export function needsMember(): NotifyError {
  return new NotifyError({
    code: 'GROUP_NEEDS_HOST',
    message: "In a failover group, only a database's leader runs the jobs and knows their state",
    remedy:
      'Put the job in loaders/ on every host, start them with "dbnotify run", and give "dbnotify jobs" commands on the leader.',
  });
}

function hasJoined(group: string, file: string): NotifyError {
  return new NotifyError({
    code: 'GROUP_STATE_FOLDER',
    message: `This state folder has left its databases to the failover group "${group}", and does not know where capture stands`,
    remedy: 'Put "failoverGroup" back, or follow "Back to a single host" in docs/failover.md.',
    place: { file },
  });
}
