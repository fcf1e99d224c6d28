import type { Place } from '../../base/notify-error.js';
import type { Messages } from '../../plugin/chunk.js';
import type { Member, Notation } from '../../plugin/format.js';
import type { ColumnTypes } from '../../plugin/target.js';
import type { Cell, Datum, Field, FieldType, OutputCell } from '../../plugin/values.js';

/** What is known of the record in hand. The engine reuses the object, so keep none of it. */
export interface RecordSource {
  readonly topic: string;
  readonly partition: number | undefined;
  readonly offset: number;
  readonly timestampMs: number;
  /** That of a message's text. */
  readonly notation?: Notation | undefined;
  /** The first row that the plan's `key` format finds in the message's key, if it has one. */
  readonly key: readonly Cell[] | undefined;
  /** The chunk that has its message, for its key's bytes and its headers, and which message of those it is. */
  readonly messages: Messages | undefined;
  readonly index: number;
  /** Of an update: see `Rows.befores`. */
  readonly before: readonly Cell[] | undefined;
}

/** A record as its format gave it. */
export type Decoded =
  { readonly document: Datum } | { readonly fields: readonly Field[]; readonly cells: readonly Cell[] };

export interface PassThrough {
  readonly table: number;
  /** One for each field that is kept, in the source's order. */
  readonly fields: readonly Field[];
  /** For each of the source's fields, whether it is kept. Absent for all. */
  readonly keeps?: readonly boolean[] | undefined;
}

export interface MemberWay extends PassThrough {
  /** One for each field. */
  readonly members: readonly Member[];
}

export interface OutputField extends Field {
  /** Whether the job's own expression rewrites its text, which is then no longer in the message's notation. */
  readonly isRespelt?: boolean;
}

export interface RowOutput {
  /** `cells` is read at once and may be reused. Pass the same `fields` array for as long as the fields stay the same. */
  row(table: number, fields: readonly Field[], cells: readonly OutputCell[]): void;
  /** Adds one to a count that is committed with the batch, such as an expectation's. */
  tally(name: string): void;
}

/**
 * Turns one record into rows. A record that gives none counts as filtered. If it throws `BadRecord`, the rows and tallies
 * that it gave are dropped and the record is rejected. Several threads may each have one, so it remembers nothing of a record.
 */
export interface Transform {
  /** `fields` is the same array for as long as the fields stay the same. */
  row(fields: readonly Field[], cells: readonly Cell[], source: RecordSource, output: RowOutput): void;
  /** Where rows with these fields go, if every one of them goes there unchanged. It saves taking them apart. */
  passThrough?(fields: readonly Field[], topic: string): PassThrough | undefined;
  /**
   * The same, if each JSON record gives one row of some of its members. `asked` is `TargetSession.members`.
   * It is called for each message, and a topic must get the same arrays each time.
   */
  pickMembers?(topic: string, asked: readonly Member[] | undefined): MemberWay | undefined;
  /** The types that a topic's fields end up as, unless its fields go to table 0 under their own names. */
  wantedTypes?(columns: ColumnTypes, topic: string): ReadonlyMap<string, FieldType>;
  /** Needed only with a format that gives documents. */
  document?(document: Datum, source: RecordSource, output: RowOutput): void;
  /** Present if it keeps some values out of the target. Says whether it does so to any of this record's. */
  hides?(record: Decoded): boolean;
  /** For a message without a value, such as a Kafka tombstone. */
  empty?(source: RecordSource, output: RowOutput): void;
}

/** How any thread makes the transform: `module` is a URL, whose `createTransform` takes `options`, which is plain data. */
export interface TransformModule {
  readonly module: string;
  readonly options: unknown;
  /** Where the warnings of the module's `checkTransform` point, if it has one. */
  readonly place?: Place;
}
