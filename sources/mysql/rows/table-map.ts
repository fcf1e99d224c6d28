import type { NotifyError } from '../../../base/notify-error.js';
import { RowBuilder } from '../../../plugin/batch/row-builder.js';
import type { TableName, TableShape } from '../../../plugin/table.js';
import type { Charsets, ValueWriter } from './charsets.js';
import { columnReader, type Storage } from './column-readers.js';
import {
  type ColumnDefinition,
  type Family,
  type Flavour,
  oldTimeFormat,
  shapeOf,
  unreadableColumn,
} from './columns.js';
import { FieldReader } from './field-reader.js';
import type { ColumnReader } from './packed-numbers.js';

export interface MappedTable extends TableName {
  /** Whether it was logged under `binlog_row_metadata=FULL`. */
  readonly isFull: boolean;
  /** Why its rows cannot be read, although it is full. */
  readonly problem?: NotifyError;
  /** It has no columns unless the map is full and has no problem. */
  readonly shape: TableShape;
  /** Every column in the log, with those that the server keeps to itself. */
  readonly columns: readonly { readonly read: ColumnReader; readonly isHidden: boolean; readonly isJson: boolean }[];
}

interface LoggedColumn extends Storage {
  readonly family: Family | 'old time' | 'unknown';
  readonly size?: number;
}

const Field = {
  signedness: 1,
  usualCharset: 2,
  charsets: 3,
  names: 4,
  setLabels: 5,
  enumLabels: 6,
  key: 8,
  keyWithPrefixes: 9,
  usualLabelCharset: 10,
  labelCharsets: 11,
} as const;

const INTEGER_BYTES: Readonly<Record<number, number>> = { 1: 1, 2: 2, 9: 3, 3: 4, 8: 8 };
const WITHOUT_METADATA: Readonly<Record<number, LoggedColumn['family']>> = {
  7: 'old time',
  10: 'date',
  11: 'old time',
  12: 'old time',
  13: 'year',
  14: 'date',
};
const TIMES: Readonly<Record<number, Family>> = { 17: 'timestamp', 18: 'datetime', 19: 'time' };
const BLOBS: Readonly<Record<number, Family>> = {
  140: 'text',
  242: 'vector',
  245: 'json',
  252: 'text',
  255: 'geometry',
};
const [FLOAT, DOUBLE, VARCHAR, BIT, COMPRESSED_BLOB, COMPRESSED_VARCHAR, DECIMAL, ENUM, SET, STRING] = [
  4, 5, 15, 16, 140, 141, 246, 247, 248, 254,
];
const NUMBERS: readonly string[] = ['integer', 'decimal', 'float', 'double', 'year'];
/** For a long unique key, for an index on an expression, and a generated key that the server is set not to show. */
const HIDDEN_NAME = /^(DB_ROW_HASH_\d+$|!hidden!|my_row_id$)/;

/** Enough to pass over the map of a table that is not watched. */
export function readTableName(body: Buffer, fields = new FieldReader(body, 8)): TableName {
  const text = () =>
    fields
      .bytes(fields.integer(1) + 1)
      .subarray(0, -1)
      .toString();
  return { schema: text(), name: text() };
}

/**
 * Compiles a table map, which is worth keeping for as long as the event has the same bytes. `declared` are the columns
 * that `describeTable` gave, at any time. They never decide how bytes are read, only how some are shown.
 */
export function readTableMap(
  body: Buffer,
  charsets: Charsets,
  flavour: Flavour,
  declared: readonly ColumnDefinition[] = [],
): MappedTable {
  const fields = new FieldReader(body, 8);
  const name = readTableName(body, fields);
  const types = fields.bytes();
  const metadata = new FieldReader(fields.bytes());
  fields.bytes((types.length + 7) >> 3);
  const optional = new Map(fields.all(() => [fields.integer(1), fields.bytes()]));
  const table = {
    ...name,
    isFull: optional.has(Field.names),
    shape: shapeOf(name, []),
    columns: [],
  };
  if (!table.isFull) return table;

  const list = <Item>(field: number, read: (fields: FieldReader) => Item) =>
    new FieldReader(optional.get(field) ?? Buffer.alloc(0)).all(read);
  /** Gives the collation of each column in turn. They are listed, or else the usual one comes before the exceptions. */
  const collations = (usualField: number, listField: number) => {
    const [usual = 0, ...pairs] = list(usualField, (it) => it.packed());
    const listed = list(listField, (it) => it.packed());
    for (let at = 0; at < pairs.length; at += 2) listed[pairs[at] as number] = pairs[at + 1] as number;
    let next = 0;
    return () => charsets.nameOf(listed[next++] ?? usual);
  };
  const labelLists = (field: number) => list(field, (it) => Array.from({ length: it.packed() }, () => it.bytes()));
  const nextCharset = collations(Field.usualCharset, Field.charsets);
  const nextLabelCharset = collations(Field.usualLabelCharset, Field.labelCharsets);
  const labels = { enum: labelLists(Field.enumLabels), set: labelLists(Field.setLabels) };
  const signs = list(Field.signedness, (it) => [...it.integer(1).toString(2).padStart(8, '0')]).flat();
  const key = [
    ...list(Field.key, (it) => it.packed()),
    ...list(Field.keyWithPrefixes, (it) => [it.packed(), it.packed()][0]),
  ];
  const declaredByName = new Map(declared.map((column) => [column.name, column]));

  const shown: ColumnDefinition[] = [];
  const columns: MappedTable['columns'][number][] = [];
  for (const [index, columnName] of list(Field.names, (it) => it.bytes().toString()).entries()) {
    const logged = loggedColumn(types[index] as number, metadata);
    const { family, size = 0 } = logged;
    if (family === 'old time') return { ...table, problem: oldTimeFormat(name, columnName) };
    const hasLabels = family === 'enum' || family === 'set';
    const hasCharset = family === 'text' || family === 'vector' || (family === 'geometry' && flavour === 'mariadb');
    const charset = hasLabels ? nextLabelCharset() : hasCharset ? nextCharset() : 'binary';
    const writeText = charset && charsets.writerOf(charset);
    if (family === 'unknown' || !writeText) {
      const cause = `its ${family === 'unknown' ? `type (${types[index]} in the log)` : 'character set'} is unknown`;
      return { ...table, problem: unreadableColumn(name, columnName, cause, 'Change it, or upgrade dbnotify.') };
    }
    const fromLog: ColumnDefinition = {
      name: columnName,
      family: family === 'text' && charset === 'binary' ? 'binary' : family,
      keyPosition: key.indexOf(index) + 1,
      size,
      decimals: logged.decimals,
      isUnsigned: NUMBERS.includes(family) && signs.shift() === '1',
      charset,
      labels: hasLabels ? (labels[family].shift() ?? []).map((label) => decode(label, writeText)) : [],
    };
    const column = refine(fromLog, logged, declaredByName.get(columnName));
    const isHidden = HIDDEN_NAME.test(columnName) && !declaredByName.has(columnName);
    if (!isHidden) shown.push(column);
    columns.push({ read: columnReader(column, logged, writeText), isHidden, isJson: family === 'json' });
  }
  return { ...table, shape: shapeOf(name, shown), columns };
}

function loggedColumn(type: number, metadata: FieldReader): LoggedColumn {
  const byte = () => metadata.integer(1);
  if (INTEGER_BYTES[type]) return { family: 'integer', size: INTEGER_BYTES[type] };
  if (TIMES[type]) return { family: TIMES[type], decimals: byte() };
  if (BLOBS[type]) return { family: BLOBS[type], width: byte(), isCompressed: type === COMPRESSED_BLOB };
  switch (type) {
    case FLOAT:
    case DOUBLE:
      return { family: type === FLOAT ? 'float' : 'double', width: byte() };
    case DECIMAL:
      return { family: 'decimal', precision: byte(), decimals: byte() };
    case BIT:
      return { family: 'bit', size: byte() + 8 * byte() };
    case VARCHAR:
    case COMPRESSED_VARCHAR:
      return { family: 'text', width: metadata.integer(2) > 255 ? 2 : 1, isCompressed: type === COMPRESSED_VARCHAR };
    case STRING: {
      const [realType, length] = [byte(), byte()];
      if (realType === ENUM || realType === SET) return { family: realType === ENUM ? 'enum' : 'set', width: length };
      // Two more bits of the length are kept, flipped, in the type.
      const paddedBytes = length | ((~realType & 0x30) << 4);
      return { family: 'text', width: paddedBytes > 255 ? 2 : 1, paddedBytes };
    }
    default:
      return { family: WITHOUT_METADATA[type] ?? 'unknown' };
  }
}

/** Takes from the catalogue what the log lacks, if the column is logged as one of that type would be. */
function refine(
  column: ColumnDefinition,
  { paddedBytes, width }: Storage,
  declared?: ColumnDefinition,
): ColumnDefinition {
  if (!declared) return column;
  const isBinary = column.family === 'binary';
  const fits: Partial<Record<Family, boolean>> = {
    uuid: isBinary && paddedBytes === 16,
    inet6: isBinary && paddedBytes === 16,
    inet4: isBinary && paddedBytes === 4,
    vector: isBinary && paddedBytes === undefined,
    jsonText: column.family === 'text' && width === 4,
    double: column.family === 'double',
  };
  return fits[declared.family] ? { ...column, family: declared.family, scale: declared.scale } : column;
}

const scratch = new RowBuilder(1024);

function decode(label: Buffer, writeText: ValueWriter): string {
  scratch.clear();
  const start = scratch.open(0);
  writeText(label, 0, label.length, scratch);
  return scratch.bytes.toString('utf8', start, scratch.length);
}
