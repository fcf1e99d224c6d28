import type { NotifyError } from '../base/notify-error.js';
import type { Settings } from './connector.js';

/** What a source gives a failover group: its database's locks, and a table there for the group's record. */
export interface GroupSupport {
  /** Opens one connection that is never reopened, and changes nothing. It refuses a connection that a pooler shares. */
  open(settings: Settings, context: GroupContext): Promise<GroupSession>;
  /**
   * Whether a position that has moved without any change is worth a write. That write moves it too, so only a long way
   * may count. No I/O.
   */
  isFar(recorded: string, present: string): boolean;
  /**
   * A key of the source's memory has changed to `now`. Gives what it should hold for a leader that reads again from an
   * earlier position, at which it held `then`. It must keep what it takes to capture tables that were added since. No I/O.
   */
  rewind(key: string, then: string | undefined, now: string | undefined): string | undefined;
}

export interface GroupContext {
  /** The locks and the record belong to this group and this `databaseName` alone. */
  readonly group: string;
  readonly name: string;
  /** The server must end the connection, and so its locks, after this long without a call, and no sooner. */
  readonly timeoutMs: number;
  /** Destroys the connection. */
  readonly signal: AbortSignal;
  /** To be called when the connection breaks. */
  fail(error: unknown): void;
}

/** Calls take turns. None leaves a transaction open. */
export interface GroupSession {
  /** Does not wait. The host never asks for a lock that the session has. */
  tryLock(name: string): Promise<boolean>;
  unlock(name: string): Promise<void>;
  /** Throws unless this is still the same session, on a server that takes writes. */
  ping(): Promise<void>;
  /** The record's items, or just one. There are none before the table exists. */
  read(item?: string): Promise<Map<string, string>>;
  /** For `check`: what `prepare` would do, and what would stop it. Read-only. */
  plan(): Promise<{ readonly sql: string; readonly findings: readonly { readonly error: NotifyError }[] }>;
  /** Makes the table if need be, or throws with the SQL for a person to run. */
  prepare(): Promise<void>;
  /** Stores all of them or none. Keys and values are ASCII, and an item without a value is deleted. */
  write(items: ReadonlyMap<string, string | undefined>): Promise<void>;
  /** For `detach`: deletes the record, and the table if that leaves it empty. Resolves to SQL that is left for a person. */
  remove(): Promise<string>;
  /** The `ownerId` that the database has been claimed with, if any. Read-only. */
  owner?(): Promise<string | undefined>;
  /** Ends the connection on which a former leader reads changes, if a new reader would have to wait for that. */
  endReader?(): Promise<void>;
  close(): Promise<void>;
}
