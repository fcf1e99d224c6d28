import { ValueTag } from '../../plugin/batch/format.js';
import type { ColumnType, ScalarKind } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import type { RowImage } from '../journal/row-image.js';
import { arrayLiteralWriter } from './array-literal.js';
import { writeBase64String, writeHexAsBase64String, writeHexAsBytes } from './binary.js';
import { type ByteWriter, copyBytes, isDigit, SPACE, writeAscii } from './byte-writer.js';
import { writeDateTime } from './date-time.js';
import { writeJsonString } from './json-string.js';
import { moneyWriter } from './money.js';
import { closeBound } from './size-bound.js';
import { writeUtf8 } from './utf8.js';

type NumberFormat = EntryConfig['numberFormat'];

/** A column's writers, indexed by `ValueTag`, so that a value's type costs one look-up, in an `any` column too. */
export type ValueWriters = readonly ByteWriter[];

const LETTER_T = 0x74;

/** Stored numbers are valid JSON as they are, except for `NaN` and the infinities, which end in a letter. */
const writeNumber: ByteWriter = (source, start, end, target, at) =>
  end > start && isDigit(source[end - 1])
    ? copyBytes(source, start, end, target, at)
    : writeJsonString(source, start, end, target, at);

const writeBoolean: ByteWriter = (source, start, _end, target, at) =>
  writeAscii(source[start] === LETTER_T ? 'true' : 'false', target, at);

/** In valid JSON a raw control character can only be white space. As a space it keeps the message on one line. */
const writeEmbeddedJson: ByteWriter = (source, start, end, target, at) => {
  const after = writeUtf8(source, start, end, target, at);
  for (let i = at; i < after; i++) if ((target[i] as number) < SPACE) target[i] = SPACE;
  return after;
};

const SCALAR_WRITERS: Record<ScalarKind | 'enum', ByteWriter> = {
  smallint: writeNumber,
  bigint: writeNumber,
  decimal: writeNumber,
  float: writeNumber,
  boolean: writeBoolean,
  text: writeJsonString,
  enum: writeJsonString,
  char: writeJsonString,
  date: writeDateTime,
  time: writeJsonString,
  timestamp: writeDateTime,
  timestamptz: writeDateTime,
  binary: writeHexAsBase64String,
  json: writeEmbeddedJson,
  any: writeJsonString,
};

/** Writes a column's stored text as JSON. */
export function jsonWriter(type: ColumnType, numberFormat: NumberFormat): ByteWriter {
  if (type.kind === 'array') return arrayLiteralWriter(jsonWriter(type.element, numberFormat), type.delimiter);
  if (type.kind === 'money') return moneyWriter(type.scale, jsonWriter({ kind: 'decimal' }, numberFormat));
  const isWide = type.kind === 'bigint' || type.kind === 'decimal';
  return isWide && numberFormat === 'string' ? writeJsonString : SCALAR_WRITERS[type.kind];
}

function plainWriter(type: ColumnType, numberFormat: NumberFormat): ByteWriter {
  if (type.kind === 'binary') return writeHexAsBytes;
  if (type.kind === 'money') return moneyWriter(type.scale, writeUtf8);
  const write = jsonWriter(type, numberFormat);
  if (write === writeJsonString || write === writeNumber) return writeUtf8;
  if (write !== writeDateTime) return write;
  return (source, start, end, target, at) => {
    const after = write(source, start, end, target, at);
    return copyBytes(target, at + 1, after - 1, target, at);
  };
}

/** The low three bits tell the value tags apart once `null` is dealt with, which keeps the table short. */
const TAG_MASK = 7;

export function byTag(writers: Record<'text' | 'integer' | 'float' | 'bytes', ByteWriter>): ValueWriters {
  const table = Array.from({ length: TAG_MASK + 1 }, () => writers.text);
  for (const tag of ['integer', 'float', 'bytes'] as const) table[ValueTag[tag] & TAG_MASK] = writers[tag];
  return table;
}

/** Writes values as JSON. */
export function jsonWriters(type: ColumnType, numberFormat: NumberFormat): ValueWriters {
  const integer = jsonWriter({ kind: 'bigint' }, numberFormat);
  return byTag({ text: jsonWriter(type, numberFormat), integer, float: writeNumber, bytes: writeBase64String });
}

/** Writes values for a record buffer: as in JSON but unquoted, and binary values as their bytes. */
export function plainWriters(type: ColumnType, numberFormat: NumberFormat): ValueWriters {
  return byTag({ text: plainWriter(type, numberFormat), integer: copyBytes, float: copyBytes, bytes: copyBytes });
}

/** The same, but text and JSON exactly as they are stored. */
export function rawWriters(type: ColumnType): ValueWriters {
  const text = ['text', 'json', 'any'].includes(type.kind) ? copyBytes : plainWriter(type, 'number');
  return byTag({ text, integer: copyBytes, float: copyBytes, bytes: copyBytes });
}

/** What `writeValue` would write. It may be a view of the row. */
export function valueBytes(writers: ValueWriters, row: RowImage, column: number, type: ColumnType): Buffer {
  const isCopy = writers[(row.tags[column] as number) & TAG_MASK] === copyBytes;
  if (isCopy) return row.bytes.subarray(row.starts[column], row.ends[column]);
  const target = Buffer.allocUnsafe(closeBound(row, column, type));
  return target.subarray(0, writeValue(writers, row, column, target, 0));
}

/** Writes one value that is not NULL. */
export function writeValue(writers: ValueWriters, row: RowImage, column: number, target: Buffer, at: number): number {
  const write = writers[(row.tags[column] as number) & TAG_MASK] as ByteWriter;
  return write(row.bytes, row.starts[column] as number, row.ends[column] as number, target, at);
}
