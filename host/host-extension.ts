import type { Logger } from 'pino';
import type { ErrorDetails } from '../base/notify-error.js';
import type { BoundPlan } from '../loaders/contract/plan.js';
import type { ConnectionsConfig } from '../notifier/config/types.js';
import type { TableReaders } from '../notifier/readers/table-readers.js';
import type { Memory } from '../plugin/connector.js';
import type { Plugins } from '../plugin/plugin-definition.js';
import type { JobStatus } from './status/types.js';

/** The scope of an extension's memory in the state folder. */
export const EXTENSION_SCOPE = 'extension';

export interface HostServices {
  readonly configDir: string;
  readonly log: Logger;
  /** The extension's own part of the state folder. */
  readonly memory: Memory;
  readonly readers: TableReaders;
  /** The last good version of the connections file. */
  connections(): ConnectionsConfig;
  plugins(): Plugins;
}

/** A member of a failover group has no journals of its own. */
export type JobServices = Omit<HostServices, 'readers'> & Partial<HostServices>;

/** What runs inside a host without the notifier knowing how: the loader jobs. */
export interface HostExtension {
  /** The host is ready only after this. It never rejects. */
  readonly ready: Promise<void>;
  /** Served on the control socket beside the host's own. */
  readonly commands: Readonly<Record<string, (request: never) => unknown>>;
  /** Of the jobs whose files can run. */
  readonly plans?: readonly BoundPlan[];
  connectionsChanged(): void;
  status(): { readonly jobs: readonly JobStatus[]; readonly errors: readonly ErrorDetails[] };
  /** Called before capture stops and the state folder closes. */
  stop(): Promise<void>;
}
