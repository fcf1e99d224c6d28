import type { Log } from '../base/log.js';
import type { NotifyError } from '../base/notify-error.js';
import type { DatabaseType, Memory, Settings } from './connector.js';
import type { GroupSupport } from './group.js';
import type { Lead } from './lead.js';
import type { ScalarKind, TableName, TableShape } from './table.js';

export interface SourcePlugin extends DatabaseType {
  /** What the settings point at, such as a file's real path. Entries with one identity are one source. No secrets. */
  identify?(settings: Settings): string;
  /** Whether a flushed position has only part of a transaction before it. A mirror does not commit there. No I/O. */
  isInsideTransaction?(position: string): boolean;
  /**
   * For `detach`: what is set up at `address`, or nothing if that is no address of this type. `known` has the memory of
   * each database of this type that the state folder knows.
   */
  findSetups?(address: string, ownerId: string, known: readonly Memory[]): Promise<readonly FoundSetup[] | undefined>;
  /** Without it, the type is refused in a failover group. */
  readonly groups?: GroupSupport | undefined;
  /** Connects, and changes nothing. After any failure the host closes the session, backs off and opens another. */
  open(settings: Settings, context: SourceContext): Promise<SourceSession>;
}

export interface FoundSetup {
  readonly name: string;
  readonly settings: Settings;
  /** The one of `known` that it belongs to. */
  readonly memory?: Memory | undefined;
}

export interface SourceContext {
  /** The `databaseName`. */
  readonly name: string;
  /** Names the state folder. A source that sets anything up records it there, and refuses a database that has another. */
  readonly ownerId: string;
  /** Whether to claim a database that has another owner, and report the gap. */
  readonly takeOver: boolean;
  /** Present in a failover group. A source then changes the database only while it is held. */
  readonly lead?: Lead | undefined;
  readonly memory: Memory;
  readonly log: Log;
  /** Aborted when the host is done with this session. Every pending call then ends promptly. */
  readonly signal: AbortSignal;
}

/** A table as a file names it. Names match exactly, else by a unique match without regard to case. */
export interface TableRequest {
  /** Empty for the database's default. A database without schemas ignores it. */
  readonly schema: string;
  /** Absent when the database must have just one table. */
  readonly name?: string;
}

/**
 * The host calls `start` once, and only when some file wants a table of this database. It then calls `watch` for every
 * wanted table, new or not, and `unwatch` for each that is no longer wanted. `describe` may come at any time, and calls
 * for different tables may overlap.
 *
 * An error from `describe`, `watch` or `unwatch` concerns that table alone: if it is `transient` the table's files wait
 * and the call is repeated, otherwise they are rejected. A failure of the whole session goes to `sink.fail`.
 */
export interface SourceSession {
  /** The table's present shape, or `undefined` if it does not exist yet. Throws if it cannot be captured. Read-only. */
  describe(request: TableRequest): Promise<TableShape | undefined>;
  /**
   * Keeps copies of one state folder apart, by a lock that lasts as long as the session. Resolves to who else holds it,
   * for a person, or to nothing. It is called before `start`, and every few seconds from then on.
   */
  lockOwner?(lock: OwnerLock): Promise<string | undefined>;
  /**
   * Claims the database, sets up what all tables need, and from then on writes to `sink` each change that follows
   * `position`, once, in commit order. `position` is the last one flushed, if any. Resolves once capture is running.
   */
  start(sink: ChangeSink, position: string | undefined): Promise<void>;
  /**
   * Resolves once every later commit to the table is sure to be captured. `waiting` is told what holds that up.
   * From then on the session keeps capture whole through schema changes, or reports a gap.
   */
  watch(table: TableName, waiting: (reason: string) => void): Promise<void>;
  unwatch(table: TableName): Promise<void>;
  /**
   * Reads the next megabyte or so of a watched table's rows, from the start or from an earlier chunk's `next`, which
   * may be from another session. It holds no transaction open between calls, and ignores row security or throws.
   *
   * The rows must reflect every change flushed before the call, and it resolves only once every change that they
   * reflect has been flushed. The host corrects them by the changes flushed in between. A row that does not change
   * must be in some chunk. Without this method, `includeExistingRecords` is refused.
   */
  readRows?(table: TableName, from: string | undefined): Promise<RowChunk>;
  /**
   * Hands all of a watched table's rows to `take` as they are at one moment, so that identical ones can be counted. It
   * is placed among the changes as `readRows` is. It gives up and resolves to nothing before it could harm the database.
   */
  readAtOnce?(table: TableName, take: (chunk: RowChunk) => void): Promise<ReadMoment | undefined>;
  /** Everything flushed up to `position` is on disk, so the database may forget it. */
  confirm(position: string): void;
  /** For `status`, at most every few seconds, and for `check`. Read-only, and it may come before `start`. */
  inspect?(): Promise<Inspection>;
  /**
   * For a mirror: by column id, what a table's `any` columns are declared to hold. Each is `bigint`, `float`, `decimal`,
   * `text`, `binary`, `timestamp` for any date or time, or `any`. Read-only.
   */
  declaredKinds?(table: TableName): Promise<ReadonlyMap<string, ScalarKind>>;
  /**
   * For `init`, and for mirrors and globs, which ask every few seconds: the tables that could be captured. Read-only.
   * Globs pass `isDetailed`. A source may then give ids, and add the tables of whose refusal a user should hear.
   */
  listTables?(isDetailed?: boolean): Promise<readonly ListedTable[]>;
  /** For `check`: what `start` and then `watch` of these tables would do, and all that would stop them. Read-only. */
  plan?(tables: readonly TableName[]): Promise<SetupPlan>;
  /**
   * For `detach`, on a session that was not started: removes all that was set up in the database, and puts back what
   * was changed. Without `takeOver` it refuses a database that has another owner. It reports each step, and none
   * before capture has ended for good. Resolves to the SQL that is left for a person to run, or nothing.
   */
  detach?(report: (step: string) => void): Promise<string>;
  /** Passes on the last confirmation if it can, and disconnects. Never throws or hangs. */
  close(): Promise<void>;
}

export interface OwnerLock {
  /** The lock's name, in 15 hex digits. Every copy of the state folder has the same. */
  readonly owner: string;
  /** The same for this copy alone. An earlier session that had it is dead, so its lock may be broken. */
  readonly copy: string;
  /** Otherwise it only looks. */
  readonly mayTake: boolean;
}

export interface ListedTable extends TableName {
  /** Stays with the table when it is renamed. */
  readonly id?: string | undefined;
  /** The tables that it inherits from, whose changes include its own. */
  readonly parents?: readonly { readonly id: string; readonly hasSameColumns: boolean }[] | undefined;
}

export interface Inspection {
  /** How much of its log the database keeps for us. */
  readonly heldLogBytes?: number | undefined;
  /** How many changes it keeps for us in a table. */
  readonly heldChanges?: number | undefined;
  /** How long, at least, until a database that keeps nothing for us purges log that capture has yet to read. */
  readonly logExpiresInSeconds?: number | undefined;
  /** What could harm the database or cause gaps, such as that nothing bounds what it keeps while capture is paused. */
  readonly risk?: NotifyError | undefined;
  /** What else a person should know, such as that a failover would be a gap. */
  readonly warnings?: readonly NotifyError[] | undefined;
  /** The watched tables that are no longer captured, or not whole, each with the reason. */
  readonly problems?: readonly { readonly table: TableName; readonly error: NotifyError }[] | undefined;
}

export interface SetupPlan {
  /** A script that a person could run, or nothing if all is in place. */
  readonly sql: string;
  /** Each with the table that it concerns, if it concerns one. */
  readonly findings: readonly { readonly error: NotifyError; readonly table?: TableName }[];
}

export interface RowChunk {
  /** Equal to the shape that a change to the table would have now. */
  readonly shape: TableShape;
  /** Rows laid end to end as `plugin/batch/format.ts` says, with the bytes that a change would have. */
  readonly rows: Buffer;
  /** Where the next chunk starts. Absent after the last. It is stored, and never logged. */
  readonly next?: string;
  /** Whether `from` no longer held, so that these are the table's first rows again. */
  readonly isRestart?: boolean;
  /** Roughly how many rows the table has, if that is cheap to know. Only the first chunk needs it. */
  readonly estimatedRows?: number;
}

export interface ReadMoment {
  /** Whether the rows that were read show what this commit did. */
  reflects(commit: { readonly position: bigint; readonly id: string | undefined }): boolean;
}

export interface Commit {
  /** Grows with commit order, until a gap. At most 64 bits. */
  readonly position: bigint;
  readonly committedAtMs: number;
  /** Digits. */
  readonly id?: string;
}

export type RowOperation = 'insert' | 'update' | 'delete' | 'truncate';

/** A value in an `any` column keeps its type (a `number` is a float). Other columns take their text, or null. */
export type RowValue = null | string | bigint | number | Uint8Array;

/** Something that subscribers have missed, or may have. */
export interface Gap {
  readonly code: string;
  readonly message: string;
  readonly remedy: string;
  /** No row values. */
  readonly data?: Readonly<Record<string, string | number>>;
  /** Absent when it concerns every table. */
  readonly table?: TableName;
}

/**
 * Takes changes, a batch at a time: `begin`, then for each change `change` and its rows (an insert's new row, a
 * delete's old one, an update's old and new, none for a truncate), and in the end `flush`. A transaction may span
 * batches. Everything is copied before a call returns. If a call throws, the session is over.
 */
export interface ChangeSink {
  /**
   * True in a failover group. A change's position and ordinal must then not depend on which tables are watched, and
   * commit positions may start again only after a gap of all tables that comes before the session's first flush.
   */
  readonly isShared?: boolean;
  /** Stores a shape and gives its id. Equal shapes have one id. */
  shape(table: TableShape): number;
  begin(commit: Commit): void;
  /** `ordinal` counts from 0 in its transaction, and is the same on every replay. */
  change(operation: RowOperation, shapeId: number, ordinal: number): void;
  row(values: readonly RowValue[]): void;
  /** A row already laid out as `plugin/batch/format.ts` says. */
  encodedRow(bytes: Buffer, start: number, end: number): void;
  /** The size of the batch so far. Flush by the time it passes a few hundred kilobytes. */
  readonly pendingBytes: number;
  /**
   * Stores the batch, which may be empty, together with the position after it, and hands it to the publishers.
   * After `false`, read no more from the database until `ready` resolves.
   */
  flush(position: string): boolean;
  ready(): Promise<void>;
  /**
   * Flushes, and then tells subscribers. It is on disk, with `position`, when this returns. Commit positions may start
   * again from anywhere after it.
   */
  gap(gap: Gap, position: string): void;
  /** Ends the session. Changes that were not flushed are dropped, and are expected again from the next one. */
  fail(error: unknown): void;
}
