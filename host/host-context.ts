import type { Logger } from 'pino';
import type { GapLog } from '../notifier/capture/gap-log.js';
import type { ConfigContext } from '../notifier/config/types.js';
import type { Journals } from '../notifier/journal/journals.js';
import type { StateStore } from '../notifier/state/state-store.js';
import type { Newcomers } from './group/newcomers.js';

/** What the parts of a running host share. */
export interface HostContext extends ConfigContext {
  readonly state: StateStore;
  readonly journals: Journals;
  readonly log: Logger;
  readonly gaps: GapLog;
  readonly takeOver: boolean;
  readonly publishes: boolean;
  /** Whether it is there for jobs too, so that it may have no table files and no folder for them. */
  readonly runsJobs: boolean;
  /** Present if it runs one database for a member of a failover group, which gives it the config and the commands. */
  readonly leadership?: Leadership;
}

export type MemberContext = Omit<HostContext, 'journals' | 'gaps'>;

export interface Leadership {
  readonly database: string;
  readonly newcomers: Newcomers;
  /** Resolves once the next leader would know what the state folder says now, or the lead is lost. */
  record(): Promise<void>;
  /** With capture stopped, waits a moment for the brokers and jobs to finish what is in the journal. */
  drain(): Promise<void>;
}
