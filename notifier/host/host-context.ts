import type { Logger } from 'pino';
import type { ConfigContext } from '../config/parse-connections.js';
import type { Journals } from '../journal/journals.js';
import type { StateStore } from '../state/state-store.js';

/** What the parts of a running host share. */
export interface HostContext extends ConfigContext {
  readonly state: StateStore;
  readonly journals: Journals;
  readonly log: Logger;
  readonly takeOver: boolean;
}
