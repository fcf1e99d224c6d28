import type { ErrorDetails } from '../../base/notify-error.js';
import type { GapStatus } from '../../notifier/capture/gap-status.js';
import type { JobCounts } from '../../plugin/input.js';
import type { Subscriber } from '../../plugin/publisher.js';
import type { ExpectationStatus } from '../../plugin/target.js';

export interface JobStatus extends JobCounts {
  readonly name: string;
  readonly file: string;
  /**
   * One that is `retrying` goes on by itself, and so does one that its schedule has `paused`. One that has `failed`,
   * is `stopped` or has `finished` needs an edit or `jobs start`. A `rejected` file has no version that could run.
   * In a failover group, one that another host runs is on `standby`.
   */
  readonly state:
    | 'starting'
    | 'running'
    | 'retrying'
    | 'paused'
    | 'failed'
    | 'stopped'
    | 'finished'
    | 'rejected'
    | 'standby';
  /** What the job's file says of it. */
  readonly comment?: string | undefined;
  readonly input?: string | undefined;
  readonly target?: string | undefined;
  /** Of the run, and of the file's present contents. */
  readonly errors: readonly ErrorDetails[];
  readonly warnings: readonly ErrorDetails[];
  /** Records read, over the last few seconds. */
  readonly perSecond: number;
  /** Messages or changes that are not yet committed, if the input can tell. */
  readonly backlog?: number | undefined;
  /** The age of the oldest of those, for a job that reads the journal. */
  readonly lagSeconds?: number | undefined;
  /** Of a job that reads the journal: present until the table's rows have all been loaded. */
  readonly existingRows?: { readonly read: number; readonly estimated?: number | undefined } | undefined;
  /** Of an input of files: how many have been found and are not yet loaded to their end. */
  readonly filesLeft?: number | undefined;
  readonly expectations?: readonly ExpectationStatus[] | undefined;
  readonly lastCommitAt?: string | undefined;
}

/** What `dbnotify status --json` and `/api/status` give. It holds no row value and no secret. Times are ISO 8601. */
export interface HostStatus {
  readonly serverName: string;
  readonly failoverGroup?: string | undefined;
  readonly startedAt: string;
  readonly now: string;
  /** Every file found at start is capturing, waiting or rejected, and the host is not stopping. */
  readonly ready: boolean;
  /** Changes flow from every database to every broker, and no job is retrying or has failed. A file that is still being set up counts against it. A rejected or waiting file does not. */
  readonly healthy: boolean;
  /** Of the host as a whole: its state folder, its config folder and its connections file. */
  readonly errors: readonly ErrorDetails[];
  readonly files: readonly FileStatus[];
  readonly databases: readonly DatabaseStatus[];
  readonly brokers: readonly BrokerStatus[];
  readonly jobs: readonly JobStatus[];
  /** The latest twenty, newest first, also from before a restart. */
  readonly gaps: readonly GapStatus[];
}

export interface Flow {
  /** Messages that the broker has taken since the host started. */
  readonly delivered: number;
  /** Of those, over the last few seconds. */
  readonly perSecond: number;
  /** Changes in the journal that it has yet to get past, whether or not they concern it. */
  readonly backlog: number;
  /** The age of the oldest of those, or 0. */
  readonly lagSeconds: number;
}

export interface FileStatus {
  readonly name: string;
  readonly state: 'checking' | 'applied' | 'waiting' | 'rejected';
  readonly waitingFor?: string | undefined;
  readonly errors: readonly ErrorDetails[];
  /** These three describe what is running, which for a rejected file is its last good version, if it has one. */
  readonly database?: string | undefined;
  readonly table?: string | undefined;
  /** These two are for a glob, each of whose tables is listed as a file named `file/table`: how many are running. */
  readonly tables?: number;
  readonly warnings?: readonly ErrorDetails[];
  /** Of such a table, which stays until its backlog is delivered. */
  readonly dropped?: true;
  readonly entries: readonly EntryStatus[];
}

export interface EntryStatus extends Flow {
  /** Unique in this state folder, and the same after a restart. */
  readonly id: number;
  readonly name?: string | undefined;
  readonly topic: string;
  readonly broker: string;
  readonly qos: number;
  /** The filter itself is not given, since its constants may be row values. */
  readonly filtered: boolean;
  /** One that is `retrying` goes on by itself once the cause is gone. One that is `stopped` needs an edit or a skip. */
  readonly state: 'running' | 'retrying' | 'stopped';
  readonly error?: ErrorDetails | undefined;
  /** Of a live view that the status page can read: the filter to subscribe to, and the text around its topic's fields. */
  readonly liveView?:
    | { readonly filter: string; readonly texts: readonly string[]; readonly isFlat?: true }
    | undefined;
  /** Present until they have all been delivered. */
  readonly existingRows?: { readonly read: number; readonly estimated?: number | undefined } | undefined;
}

/** What a database must keep for a failover group, and a new leader would read again. */
export interface HeldBack {
  readonly changes: number;
  /** How long ago the oldest of them was captured. */
  readonly seconds: number;
  /** Those that have yet to finish it, each as `broker NAME` or `job NAME`. */
  readonly by: readonly string[];
}

export interface DatabaseStatus {
  readonly name: string;
  readonly type: string;
  /** `paused` means that its journal is full, `idle` that no file has needed it yet, and `standby` that another host leads it. */
  readonly state: 'connecting' | 'idle' | 'capturing' | 'paused' | 'failing' | 'standby';
  /** These three are for a failover group. Only the leader knows what is held back. */
  readonly leader?: string | undefined;
  readonly isLeader?: boolean;
  readonly heldBack?: HeldBack;
  readonly error?: ErrorDetails | undefined;
  /** What is wrong with single tables, and risks such as a log without a bound. */
  readonly warnings: readonly ErrorDetails[];
  /** Changes stored since the host started. */
  readonly captured: number;
  readonly perSecond: number;
  readonly journalBytes: number;
  readonly journalMaxBytes: number;
  /** With `journal.keepHours`: the size of the delivered changes, and the earliest start of a replay. */
  readonly kept?: { readonly bytes: number; readonly since: string } | undefined;
  /** How much log the database keeps for us, if it can tell. */
  readonly heldLogBytes?: number | undefined;
  /** How many changes it keeps for us in a table, if it can tell. */
  readonly heldChanges?: number | undefined;
  /** How long, at least, until it purges log that capture has yet to read, if it ever does. */
  readonly logExpiresInSeconds?: number | undefined;
}

export interface BrokerStatus extends Flow {
  readonly name: string;
  /** Absent for one that entries still name but that has left the connections file. */
  readonly type?: string | undefined;
  readonly state: 'connecting' | 'connected' | 'failing';
  readonly error?: ErrorDetails | undefined;
  readonly warnings: readonly ErrorDetails[];
  /** Of the embedded broker. */
  readonly subscribers?: readonly Subscriber[] | undefined;
  readonly inFlight: number;
}
