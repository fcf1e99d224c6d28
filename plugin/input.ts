import type { Log } from '../base/log.js';
import type { NotifyError } from '../base/notify-error.js';
import type { Chunk } from './chunk.js';
import type { DatabaseConfig } from './connection.js';
import type { Settings, SettingsSchema } from './connector.js';
import type { Compression, FormatChoice } from './format.js';
import type { SettingsReader } from './settings-reader.js';
import type { FieldType } from './values.js';
import type { MirrorSettings, MirrorTable } from './write/mirror.js';

/** Neither method does I/O or loads a client library. Both report mistakes to `reader`, and may then give nothing. */
export interface InputPlugin<Parsed = unknown> {
  /** Its key under `source` in a YAML job. */
  readonly type: string;
  /** Its own keys there. The job adds `task`, and for messages and files `format`, `compression` and their like. */
  readonly settings: SettingsSchema;
  /**
   * A format decodes `messages`, and `files`, which are messages cut from files with gzip undone. `changes` are rows that
   * end with the fields `_operation` and `_change_id`. `tables` are `MirrorChanges`.
   */
  readonly gives: 'messages' | 'files' | 'rows' | 'changes' | 'tables';
  /** Whether a message has a key, which the job may decode too, and may have headers. */
  readonly hasKeys?: boolean;
  /** Turns the keys that are valid into the plain data that a plan holds. Without it, a plan holds them as they are. */
  parse?(written: Settings, reader: SettingsReader): Parsed | undefined;
  create(settings: Parsed, reader: SettingsReader, job: JobOutline): Input | undefined;
}

/** What an input and a target may know of the rest of their job. */
export interface JobOutline {
  formatOf(topic: string): FormatChoice | undefined;
  readonly compression: Compression | undefined;
  /** Whether `Messages.headers` is wanted. */
  readonly readsHeaders?: boolean | undefined;
  /** How long a batch stays open. */
  readonly intervalMs: number;
  /** Whether the target picks the fields that it wants, so that a value may come under several names. */
  readonly picksFields: boolean;
  /** Present if the job is a mirror. `isUntyped` is the target's trait. */
  readonly mirror?: (MirrorSettings & { readonly isUntyped: boolean }) | undefined;
  /** Which of its tables get a row for each record, so that a record that comes again is there twice. */
  readonly appendsTo: 'all' | 'some' | 'none';
  /** Present if the write mode is `merge`. */
  readonly mapped?: MappedOutline | undefined;
}

export interface MappedOutline {
  /** Whether some table keeps one row for each key. */
  readonly merges: boolean;
  /** As in `MappedSettings`. */
  readonly tracksRows: boolean;
  /** What the job says of the tables whose rows a resync would replace. Empty if there are none. */
  readonly shaping: string;
}

/** Records since the host started, counted when they are committed. */
export interface JobCounts {
  readonly read: number;
  readonly loaded: number;
  readonly filtered: number;
  readonly rejected: number;
}

/** What a job's input and target are given, whatever is asked of them. */
export interface JobContext {
  readonly job: string;
  readonly log: Log;
  /** Aborts when the work should end. Whatever is waiting must then return or throw soon. */
  readonly signal: AbortSignal;
  /** The host's journals, which only its own input of changes can read. */
  readonly readers?: object | undefined;
  /** In a failover group: a target should have its server end a transaction that is idle for longer. */
  readonly maxIdleMs?: number | undefined;
  /** The names of the jobs that the host has now. */
  readonly namesInUse?: (() => ReadonlySet<string>) | undefined;
  /** For the `check` and `explain` of a mirror's target: see `Input.mirrorTables`. */
  readonly mirrorTables?: (() => Promise<readonly MirrorTable[]>) | undefined;
}

export interface InputContext extends JobContext {
  /** Whether to go on past the present end of the input. */
  readonly follow: boolean;
  /** Whether the target fetches files itself, as Redshift does. */
  readonly takesManifests?: boolean;
  /** The types that the target has for a topic's fields, by their names in lower case. */
  readonly wantedTypes?: ((topic: string) => ReadonlyMap<string, FieldType> | undefined) | undefined;
  /** The committed position of each of these streams that has one. */
  positions(streams: readonly string[]): Promise<ReadonlyMap<string, string>>;
  /** As in `TargetSession`. */
  readonly maxPositionBytes?: number | undefined;
  /** As `TargetSession.forgetPositions`, if the target can. Call it only while all that was delivered is committed. */
  forgetPositions?(prefixes: readonly string[], beforeMs: number): Promise<void>;
}

/** The engine's side of a session. Once the session has failed or is dropped, `deliver` and `flush` reject. */
export interface InputSink {
  /** The most messages or rows that the next chunk may have, so that a batch ends on its count. At least 1. */
  readonly room: number;
  /** Takes the chunk at once, and resolves when there is room for another. Call it once at a time. */
  deliver(chunk: Chunk): Promise<void>;
  /** Closes the batch now, and resolves when all that was delivered is committed. */
  flush(): Promise<void>;
  /**
   * Loads any number of chunks in one transaction of their own. It is rolled back if it has more than `maxRejects`
   * bad records, and also if `chunks` throws, which is passed on. Either way the session goes on. `limitName` is
   * as the `name` of an `ErrorLimit`.
   */
  loadWhole(chunks: AsyncIterable<Chunk>, maxRejects: number, limitName?: string): Promise<WholeLoad>;
}

export type WholeLoad = { readonly counts: JobCounts } | { readonly refusal: NotifyError };

/** What is still to be committed, as far as the input can tell without I/O. */
export interface Remaining {
  readonly messages?: number | undefined;
  /** Of an input of files: how many, and their stored bytes, this run has found to load, and how many of those are left. */
  readonly files?: { readonly left: number; readonly total: number } | undefined;
  readonly bytes?: { readonly left: number; readonly total: number } | undefined;
}

export interface InputSession {
  /**
   * Delivers until the signal aborts, or, without `follow`, up to the end that the input had when the job began. The
   * engine then commits what it holds, so `committed` is still called after this has returned.
   */
  read(sink: InputSink): Promise<void>;
  remaining?(): Remaining;
  /** What is wrong with parts of the input while the rest loads, such as a damaged file. No I/O. */
  warnings?(): readonly NotifyError[];
  /**
   * For a queue that gives a message up after so many deliveries. It is called in place of `close` when the job will
   * retry, once the signal has aborted, and keeps what is not committed. If it gives nothing, `close` follows. No I/O.
   */
  suspend?(): SuspendedInput | undefined;
  /** Called unless it is suspended, also while `read` is under way. What was not committed must come again. */
  close(): Promise<void>;
}

/** What an input keeps while its job has no target. */
export interface SuspendedInput {
  /** In place of the next `open`. Any of what was kept may have been committed after all, which only `positions` tell. */
  resume(context: InputContext): Promise<InputSession>;
  /** Called if the job ends first, or `resume` throws. What was kept must come again. */
  close(): Promise<void>;
}

export type ResetPoint = 'earliest' | 'latest' | { readonly timestampMs: number };

/**
 * Where a job's records come from. Making one does no I/O and loads no client library. It never retries: a
 * `NotifyError` that is `transient` makes the engine close both ends and open them again, and any other stops the job.
 */
export interface Input {
  /** For a person, such as `Kafka topic orders`. No secret. */
  readonly label: string;
  /** The same for two jobs that read the same records. No secret. */
  readonly identity: string;
  /** Plain data that it took from outside the job file. A running job is restarted when it changes. */
  readonly settings?: unknown;
  /** Whether it gives a `Manifest` to a target that takes them. */
  readonly givesManifests?: boolean;
  /** The table whose changes it reads, from `readers`. The job then needs a state folder. */
  readonly capturedTable?: {
    readonly database: DatabaseConfig;
    readonly ownerName: string;
    readonly tableName?: string;
  };
  /** Starts keeping records for the job. It is called before each `open`, and before the target is reached. */
  attach?(context: JobContext): Promise<void>;
  open(context: InputContext): Promise<InputSession>;
  /** Connects, changes nothing, and throws what would stop the job. It returns warnings. */
  check?(context: JobContext): Promise<readonly NotifyError[]>;
  /** Of an input that gives `tables`: those that it would give now. It connects, and changes nothing. */
  readonly mirrorTables?: () => Promise<readonly MirrorTable[]>;
  /** Lines for `load --dry-run` on what would be read. It changes nothing. */
  preview?(context: JobContext): AsyncIterable<string>;
  /** Moves whatever the input itself remembers, and gives all the positions that the target should hold from now on. Without it, only `earliest` works. */
  reset?(point: ResetPoint, context: JobContext): Promise<ReadonlyMap<string, string>>;
}
