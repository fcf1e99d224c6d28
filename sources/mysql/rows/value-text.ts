// The text of values, as `plugin/table.ts` asks for it. Changes and existing rows both go through here, so that they
// have the same bytes.

import { SocketAddress } from 'node:net';
import { shortestFloat, uuidOf } from '../../../base/value-text.js';
import type { RowBuilder } from '../../../plugin/batch/row-builder.js';
import { copyValue, type ValueWriter } from './charsets.js';
import type { ColumnDefinition } from './columns.js';

export const [MINUS, POINT, ZERO] = [0x2d, 0x2e, 0x30];
const [SPACE, PLUS, COLON, BACKSLASH, LETTER_X] = [0x20, 0x2b, 0x3a, 0x5c, 0x78];
const HEX_DIGITS = Buffer.from('0123456789abcdef');

/** Writes exactly `width` digits of a number below 2^31. */
export function putDigits(bytes: Buffer, to: number, value: number, width: number): number {
  for (let at = to + width - 1; at >= to; at--) {
    const rest = (value / 10) | 0;
    bytes[at] = ZERO + value - rest * 10;
    value = rest;
  }
  return to + width;
}

export function putUnsigned(bytes: Buffer, to: number, value: number): number {
  if (value >= 1e9) {
    const high = Math.floor(value / 1e9);
    return putDigits(bytes, putUnsigned(bytes, to, high), (value - high * 1e9) | 0, 9);
  }
  let width = 1;
  for (let limit = 10; value >= limit; limit *= 10) width++;
  return putDigits(bytes, to, value | 0, width);
}

/** A date as MySQL packs it. */
export const packDate = (year: number, month: number, day: number) => (year << 9) | (month << 5) | day;
/** A time as MySQL packs it. */
export const packClock = (hour: number, minute: number, second: number) => (hour << 12) | (minute << 6) | second;

function putDate(bytes: Buffer, to: number, date: number): number {
  putDigits(bytes, to, date >> 9, 4);
  bytes[to + 4] = bytes[to + 7] = MINUS;
  putDigits(bytes, to + 5, (date >> 5) & 15, 2);
  return putDigits(bytes, to + 8, date & 31, 2);
}

/** The fraction has no zeros at its end. */
export function putClock(bytes: Buffer, to: number, clock: number, micros: number): number {
  to = putDigits(bytes, to, clock >> 12, clock >> 12 > 99 ? 3 : 2);
  bytes[to] = bytes[to + 3] = COLON;
  putDigits(bytes, to + 1, (clock >> 6) & 63, 2);
  to = putDigits(bytes, to + 4, clock & 63, 2);
  if (micros === 0) return to;
  bytes[to] = POINT;
  to = putDigits(bytes, to + 1, micros, 6);
  while (bytes[to - 1] === ZERO) to--;
  return to;
}

/**
 * The zero date is `-infinity`: it sorts first, as in MySQL, is not NULL, and PostgreSQL takes it. Other days that no
 * calendar has stay as they are written. The year 0 is 1 BC.
 */
export function writeMoment(
  row: RowBuilder,
  family: 'date' | 'datetime' | 'timestamp',
  date: number,
  clock: number,
  micros: number,
): void {
  if (date === 0 && clock === 0 && micros === 0) {
    row.text('-infinity');
    return;
  }
  const isBeforeEra = date >> 9 === 0 && date >> 5 !== 0 && (date & 31) !== 0;
  const start = row.open(32);
  const { bytes } = row;
  let to = putDate(bytes, start, isBeforeEra ? date + packDate(1, 0, 0) : date);
  if (family !== 'date') {
    bytes[to] = SPACE;
    to = putClock(bytes, to + 1, clock, micros);
  }
  if (family === 'timestamp') {
    bytes[to] = PLUS;
    to = putDigits(bytes, to + 1, 0, 2);
  }
  row.close(isBeforeEra ? to + bytes.write(' BC', to) : to);
}

const numberText = (value: number) => (Object.is(value, -0) ? '-0' : String(value));

export function floatText({ family, scale }: ColumnDefinition, value: number): string {
  if (family === 'float') return numberText(shortestFloat(value));
  if (scale === undefined) return numberText(value);
  // A DOUBLE(8,2) stores 1.14 as 1 + 0.14, which is a bit off. A value from before the column had a scale is left alone.
  const shown = Number(value.toFixed(scale));
  return numberText(Math.abs(shown - value) <= Number.EPSILON * Math.max(1, Math.abs(value)) ? shown : value);
}

const writeHex: ValueWriter = (source, start, end, row) => {
  let to = row.open(2 + 2 * (end - start));
  const { bytes } = row;
  bytes[to++] = BACKSLASH;
  bytes[to++] = LETTER_X;
  for (let at = start; at < end; at++) {
    bytes[to++] = HEX_DIGITS[(source[at] as number) >> 4] as number;
    bytes[to++] = HEX_DIGITS[(source[at] as number) & 15] as number;
  }
  row.close(to);
};

const bitsWriter =
  (count: number): ValueWriter =>
  (source, _start, end, row) => {
    let to = row.open(count);
    for (let bit = count - 1; bit >= 0; bit--) {
      row.bytes[to++] = ZERO + (((source[end - 1 - (bit >> 3)] as number) >> (bit & 7)) & 1);
    }
    row.close(to);
  };

const writeVector: ValueWriter = (source, start, end, row) => {
  const elements = Array.from({ length: (end - start) >> 2 }, (_, index) => source.readFloatLE(start + 4 * index));
  row.text(`{${elements.map((element) => numberText(shortestFloat(element)))}}`);
};

const writeInet6: ValueWriter = (source, start, end, row) => {
  const address = source.toString('hex', start, end).replace(/.{4}(?!$)/g, '$&:');
  row.text(new SocketAddress({ address, family: 'ipv6' }).address);
};

/** MariaDB's check lets some malformed JSON through, can be turned off, and may be newer than the row. */
function jsonTextWriter(writeText: ValueWriter): ValueWriter {
  return (source, start, end, row) => {
    const [before, textStart] = [row.length, row.open(0)];
    writeText(source, start, end, row);
    const text = row.bytes.toString('utf8', textStart, row.length);
    try {
      JSON.parse(text);
    } catch {
      row.length = before;
      row.text(JSON.stringify(text));
    }
  };
}

/** For a value that is a string of bytes both in the log and in a result. `writeText` is for the column's character set. */
export function bytesWriter({ family, size }: ColumnDefinition, writeText = copyValue): ValueWriter {
  switch (family) {
    case 'binary':
    case 'geometry':
      return writeHex;
    case 'bit':
      return size === 1 ? (source, start, _end, row) => row.text(source[start] ? 't' : 'f') : bitsWriter(size);
    case 'vector':
      return writeVector;
    case 'uuid':
      return (source, start, end, row) => row.text(uuidOf(source.subarray(start, end)));
    case 'inet4':
      return (source, start, end, row) => row.text(source.subarray(start, end).join('.'));
    case 'inet6':
      return writeInet6;
    case 'jsonText':
      return jsonTextWriter(writeText);
    default:
      return writeText;
  }
}
