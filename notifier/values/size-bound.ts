/**
 * Upper bounds on what a value's writers touch, as JSON or in a record buffer. Room is made once for a whole message,
 * so that no writer checks for it and no half-written message is ever moved.
 */
import { ValueTag } from '../../plugin/batch/format.js';
import type { ColumnType } from '../../plugin/table.js';
import type { RowImage } from '../journal/row-image.js';
import { base64StringLength } from './binary.js';
import { jsonStringLength } from './json-string.js';

/** A control character becomes `\u0001`. */
const WORST_GROWTH = 6;
/** Covers `null`, `false`, quotes, base64 padding, a year's sign and a record buffer's length prefix. */
const VALUE_SLACK_BYTES = 16;
/** Covers an array element's quotes and its year's sign, `f` becoming `false`, or money's ten decimals. */
const ELEMENT_SLACK_BYTES = 9;

export function storedLength(row: RowImage, column: number): number {
  return (row.ends[column] as number) - (row.starts[column] as number);
}

/** Costs nothing, but is several times too large. */
export function quickBound(row: RowImage, column: number): number {
  return WORST_GROWTH * storedLength(row, column) + VALUE_SLACK_BYTES;
}

/** Reads the value once, so that one of 50 MB gets a buffer of about its size and not one of 300 MB. */
export function closeBound(row: RowImage, column: number, type: ColumnType): number {
  const start = row.starts[column] as number;
  const end = row.ends[column] as number;
  if (row.tags[column] === ValueTag.bytes) return base64StringLength(end - start) + VALUE_SLACK_BYTES;
  if (type.kind === 'binary') return base64StringLength((end - start) / 2) + VALUE_SLACK_BYTES;
  let bound = jsonStringLength(row.bytes, start, end) + VALUE_SLACK_BYTES;
  for (let level: ColumnType = type; level.kind === 'array'; level = level.element) {
    const delimiter = level.delimiter.charCodeAt(0);
    for (let i = start; i < end; i++) if (row.bytes[i] === delimiter) bound += ELEMENT_SLACK_BYTES;
  }
  return bound;
}
