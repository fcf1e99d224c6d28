import type { NotifyError } from '../../base/notify-error.js';
import type { Capture } from '../capture/capture.js';
import type { GapLog } from '../capture/gap-log.js';
import type { Journal } from '../journal/journal.js';
import type { StateStore } from '../state/state-store.js';

/** What a reader needs of its host. */
export interface ReaderContext {
  readonly state: StateStore;
  readonly gaps: GapLog;
  captureOf(journal: Journal): Capture | undefined;
  /** The size at which a journal is full. */
  maxBytes(): number;
  /** Why the journal takes no more, if it does not. */
  whyFull(journal: Journal): NotifyError | undefined;
  /** See `Snapshots.inTurn`. */
  inTurn(journal: Journal, read: () => Promise<unknown>): Promise<void>;
  /** A reader has begun to read, wants a snapshot, or has committed the end of one. */
  notifyProgress(): void;
  /** Resolves once the captures follow the readers' databases and tables. */
  reconcile(): Promise<void>;
}
