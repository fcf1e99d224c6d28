/**
 * How to read a column's stored text, which is PostgreSQL's output under `DateStyle=ISO`, `TimeZone=UTC`,
 * `IntervalStyle=iso_8601`, `bytea_output=hex` and shortest floats, in UTF-8. `any` columns are typed by each value.
 * An interval may also be `-838:59:59.5`. A date that no calendar has, such as `2020-00-00`, is NULL to a filter.
 */
export type ScalarKind =
  | 'smallint' // at most 32 bits
  | 'bigint'
  | 'decimal'
  | 'float'
  | 'boolean'
  | 'text'
  | 'char' // blank-padded
  | 'date'
  | 'time' // with or without a zone
  | 'timestamp'
  | 'timestamptz'
  | 'binary'
  | 'json'
  | 'any';

/** Which of Unicode's lower-case mappings a locale has. `ascii` changes only A to Z. */
export type CaseFolding = 'ascii' | 'simple' | 'full' | 'simple turkic' | 'full turkic';

export interface ScalarType {
  readonly kind: ScalarKind;
  /** PostgreSQL's name for a type that does not compare as its kind does, such as `uuid` or `int4range`. */
  readonly typeName?: string;
  /** Of text that compares without regard to case. */
  readonly caseFolding?: CaseFolding;
  /** Of text whose collation calls different strings equal. */
  readonly isNondeterministic?: boolean;
  /** The digits after the point that a decimal, or the seconds of a time or timestamp, is declared with. */
  readonly scale?: number;
  /** Of a decimal that stands for an integer type which is too wide for `bigint`. */
  readonly isInteger?: true;
  /** Of JSON that the database stores parsed, as `jsonb`. */
  readonly isBinary?: true;
}

export type ColumnType =
  | ScalarType
  /** Stored as `-$1,234.50` in any currency. Those digits count its smallest unit, and `scale` of them are decimals. */
  | { readonly kind: 'money'; readonly scale: number }
  /** `labels` are in the type's order. */
  | { readonly kind: 'enum'; readonly labels: readonly string[] }
  | { readonly kind: 'array'; readonly element: ColumnType; readonly delimiter: string };

export interface Column {
  readonly name: string;
  /**
   * Tells the column from the others of its table through renames, where the name no longer does. Without it the id is
   * the name, so a column that is dropped and added again, or copied to a rebuilt table, stays the same column.
   */
  readonly id?: string;
  readonly type: ColumnType;
  /** Position in the primary key from 1, or 0. */
  readonly keyPosition: number;
  /** Of an `any` column: it stores numbers as text, so a topic need not tell its text from a number. */
  readonly prefersText?: boolean;
}

/** A table as its database spells it. A database without schemas leaves `schema` empty. */
export interface TableName {
  readonly schema: string;
  readonly name: string;
}

/** A table's columns at one time. Each change is read with the shape that it was written with. */
export interface TableShape extends TableName {
  readonly columns: readonly Column[];
  /** Two rows may share a primary key in the middle of a transaction. */
  readonly hasDeferrableKey?: boolean;
  /** It includes the rows of tables that inherit from it, among which its key does not hold. */
  readonly hasChildren?: boolean;
  /** Columns that exist but that the database does not send, each with the reason. */
  readonly unavailable?: readonly { readonly name: string; readonly reason: string }[];
}

export function columnId({ id, name }: Pick<Column, 'id' | 'name'>): string {
  return id ?? name;
}

/** The id of a column that has just come to a table: its name, unless a renamed column has that for its id. */
export function newColumnId(name: string, taken: ReadonlySet<string>): string {
  let id = name;
  for (let count = 2; taken.has(id); count++) id = `${name}#${count}`;
  return id;
}

/** A Map key for a table. */
export function tableKey({ schema, name }: TableName): string {
  return JSON.stringify([schema, name]);
}

/** A table's name for a person. */
export function tableLabel({ schema, name }: TableName): string {
  return schema ? `${schema}.${name}` : name;
}
