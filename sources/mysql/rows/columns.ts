// The log and the catalogue are each reduced to these definitions, and a shape is made only from them, so the two agree.

import { NotifyError } from '../../../base/notify-error.js';
import { type ColumnType, type TableName, type TableShape, tableLabel } from '../../../plugin/table.js';

export type Flavour = 'mysql' | 'mariadb';

/** Runs a statement with `?` for its values, and gives its rows as objects. */
export type Query = (sql: string, values?: string[]) => Promise<readonly unknown[]>;

const PLAIN_TYPES = {
  decimal: { kind: 'decimal' },
  float: { kind: 'float' },
  double: { kind: 'float' },
  year: { kind: 'smallint' },
  date: { kind: 'date' },
  // It runs from -838 to 838 hours, which no time of day holds.
  time: { kind: 'text', typeName: 'interval' },
  datetime: { kind: 'timestamp' },
  timestamp: { kind: 'timestamptz' },
  text: { kind: 'text' },
  set: { kind: 'text' },
  binary: { kind: 'binary' },
  geometry: { kind: 'binary' },
  json: { kind: 'json', isBinary: true },
  /** MariaDB's JSON, which is text with a check. */
  jsonText: { kind: 'json' },
  uuid: { kind: 'text', typeName: 'uuid' },
  inet4: { kind: 'text', typeName: 'inet' },
  inet6: { kind: 'text', typeName: 'inet' },
  vector: { kind: 'array', element: { kind: 'float' }, delimiter: ',' },
} as const satisfies Record<string, ColumnType>;

/** Types whose values are written alike. */
export type Family = keyof typeof PLAIN_TYPES | 'integer' | 'bit' | 'enum';

export interface ColumnDefinition {
  readonly name: string;
  readonly family: Family;
  readonly keyPosition: number;
  /** The bytes of an integer, or the bits of a BIT. */
  readonly size: number;
  readonly isUnsigned: boolean;
  readonly charset: string;
  readonly labels: readonly string[];
  /** The decimals of a DECIMAL, a DATETIME or a TIMESTAMP. */
  readonly decimals?: number | undefined;
  /** The decimals of a DOUBLE(M,D). */
  readonly scale?: number | undefined;
}

export function shapeOf({ schema, name }: TableName, columns: readonly ColumnDefinition[]): TableShape {
  return {
    schema,
    name,
    columns: columns.map((column) => ({ name: column.name, type: typeOf(column), keyPosition: column.keyPosition })),
  };
}

function typeOf({ family, size, isUnsigned, charset, labels, decimals = 0 }: ColumnDefinition): ColumnType {
  switch (family) {
    case 'integer':
      if (size === 8) return isUnsigned ? { kind: 'decimal', isInteger: true } : { kind: 'bigint' };
      return { kind: size === 4 && isUnsigned ? 'bigint' : 'smallint' };
    case 'decimal':
    case 'datetime':
    case 'timestamp':
      return { ...PLAIN_TYPES[family], scale: decimals };
    case 'bit':
      return size === 1 ? { kind: 'boolean' } : { kind: 'text', typeName: 'bit' };
    case 'enum':
      // The catalogue shows `?` for a character outside the BMP, so it cannot say what such labels are.
      if (charset === 'binary' || labels.some((label) => /[?\u{10000}-\u{10ffff}]/u.test(label)))
        return { kind: 'text' };
      // Any ENUM can hold the empty value, which sorts first.
      return { kind: 'enum', labels: labels.includes('') ? labels : ['', ...labels] };
    default:
      return PLAIN_TYPES[family];
  }
}

export const quoteName = (name: string) => `\`${name.replaceAll('`', '``')}\``;
export const quoteTable = ({ schema, name }: TableName) => `${quoteName(schema)}.${quoteName(name)}`;

export function unreadableColumn(table: TableName, column: string, cause: string, remedy: string): NotifyError {
  const message = `The column "${column}" of ${tableLabel(table)} cannot be read, because ${cause}`;
  return new NotifyError({ code: 'MYSQL_COLUMN_UNSUPPORTED', message, remedy });
}

export function oldTimeFormat(table: TableName, column: string): NotifyError {
  const cause = 'it has the time format of MariaDB 5.3, for which the log gives no size';
  const remedy = `With mysql56_temporal_format on, run: ALTER TABLE ${quoteTable(table)} FORCE`;
  return unreadableColumn(table, column, cause, remedy);
}
