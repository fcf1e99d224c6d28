import type { NotifyError } from '../../../base/notify-error.js';
import type { TableEvent } from '../../../plugin/chunk.js';
import type { CopiedTable, CopyReader } from '../../../plugin/copy.js';
import type { Member } from '../../../plugin/format.js';
import type { JobContext } from '../../../plugin/input.js';
import type { RowSet } from '../../../plugin/row-set.js';
import type { Driver, TableCreation } from '../../../plugin/sql/driver.js';
import type { TableName } from '../../../plugin/table.js';
import type { ColumnTypes, ExpectationStatus, Tallies } from '../../../plugin/target.js';
import type { Field } from '../../../plugin/values.js';
import type { MirrorTable, TableChanges } from '../../../plugin/write/mirror.js';

/** Puts rows into a job's tables, on one connection. Transactions, progress and rejects are not its business. */
export interface TableWriter {
  /** Whether it can go on after a rollback, since it remembers nothing that a transaction did. */
  readonly canRollBack?: boolean;
  /** As `TargetSession.columnTypes`. */
  readonly columnTypes?: ColumnTypes;
  /** As `TargetSession.members`. */
  readonly members?: readonly Member[] | undefined;
  /** Called before each transaction begins, for DDL whose locks must not last as long as the transaction. */
  beforeBegin?(): Promise<void>;
  /** Called in the transaction before rows with these fields are written, and outside any savepoint. It may make tables. */
  prepare?(rows: RowSet): Promise<void>;
  /**
   * Gives the number of records that its filters kept out of every table. It runs under a savepoint. When it throws a
   * `DataFault`, all that it did is undone, and it is called again with parts of the set, in order, split between
   * records. `whole` is the set that they are parts of.
   */
  write(rows: RowSet, whole: RowSet): Promise<number>;
  /** Absent if the tables are only added to, so that a truncate or a resync of the source removes nothing. */
  apply?(event: TableEvent): Promise<void>;
  /** For `TargetSession.writeWaiting`. `inTransaction` runs its work in a transaction of its own, and commits that. */
  writeWaiting?(
    isLast: boolean,
    inTransaction: (work: () => Promise<void>) => Promise<void>,
  ): Promise<NotifyError | undefined>;
  /** As `TargetSession.mirror`. It is called in the transaction, and outside any savepoint. */
  mirror?(changes: readonly TableChanges[]): Promise<void>;
  /** In the transaction: the table that `Driver.manifests` is to load. */
  manifestTable?(): Promise<string>;
  /** Called in the transaction, after all its rows. */
  beforeCommit?(tallies: Tallies): Promise<void>;
  afterCommit?(): void;
  /** As `TargetSession.setAside`. */
  setAside?(): number;
  /** As `TargetSession.expectations`. */
  expectations?(): readonly ExpectationStatus[];
}

export interface WriterContext extends JobContext {
  readonly connection: Driver;
  /** The quoted and qualified name of a table of ours. */
  ownTable(name: string): string;
  hasOwnTable(name: string): Promise<boolean>;
  /** In a transaction: makes a table of ours, unless it exists. */
  createOwnTable(table: TableCreation): Promise<void>;
  /** For an `open` that needs our tables. Otherwise they are made after it. */
  installOwnTables(): Promise<void>;
}

/** A table of ours that only some jobs need. */
export interface ExtraTable {
  readonly name: string;
  readonly privileges: readonly string[];
  /** What follows its name in CREATE TABLE. */
  definition(driver: Driver): string;
}

/** In `TablesPlan.explain`, it stands before the SQL of `TableWriter.beforeCommit`. */
export const BEFORE_COMMIT = '-- before the commit';

/** A write mode, with the tables that it writes. Making one does no I/O. */
export interface TablesPlan {
  readonly tables: readonly TableName[];
  /** Plain data. A running job is restarted when it changes. */
  readonly settings: unknown;
  readonly extraTables?: readonly ExtraTable[];
  /** As `Target.copies`. A reader closes the connection. */
  readonly copies?: readonly (Omit<CopiedTable, 'open'> & {
    open(fields: readonly Field[], context: WriterContext): Promise<CopyReader>;
  })[];
  /** As `Target.openMirrored`. */
  readonly openMirrored?: (table: MirrorTable, context: WriterContext) => Promise<CopyReader>;
  /** Called in the transaction of a reset, to drop what would keep the job from loading the same records again. */
  forget?(context: WriterContext): Promise<void>;
  /** Called outside any transaction. It throws if the tables do not fit. */
  open(context: WriterContext): Promise<TableWriter>;
  /** As `Target.check`. It is called in a transaction that is rolled back. */
  check(context: WriterContext): Promise<readonly NotifyError[]>;
  /** As `Target.explain`, and called as `check` is. */
  explain(context: WriterContext): Promise<readonly string[]>;
}
