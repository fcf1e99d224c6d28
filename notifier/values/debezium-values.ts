/**
 * Values as Debezium's connectors write them by default: times as numbers since 1970, and decimals as the base64 of their
 * unscaled digits. Its consumers have no schema to go by, so they depend on exactly these forms.
 */

import { daysFromDate, MICROS_PER_DAY } from '../../base/calendar.js';
import type { ColumnType, ScalarType } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import { arrayLiteralWriter } from './array-literal.js';
import { writeBase64String } from './binary.js';
import { type ByteWriter, isDigit, QUOTE, writeAscii } from './byte-writer.js';
import { writeDateTime } from './date-time.js';
import { writeJsonString } from './json-string.js';
import { moneyWriter } from './money.js';
import { byTag, jsonWriter, jsonWriters, type ValueWriters } from './value-writer.js';

export type ValueStyle = Pick<EntryConfig, 'numberFormat' | 'connector'>;

const [MINUS, POINT, ZERO, LETTER_Y] = [0x2d, 0x2e, 0x30, 0x79];
/** Up to here a number's digits fit in six bytes. */
const SHORT_NUMBER_BYTES = 14;
const MILLIS_SCALE = 3;
const INFINITE = { date: ['-2147472692', '-2147472691'], time: ['-9223372036832400000', '9223372036825200000'] };
const DURATION = /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?$/;
const CLOCK = /^(-?)(\d+):(\d\d):([\d.]+)(?:([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?)?$/;

const fromText =
  (convert: (text: string) => string): ByteWriter =>
  (source, start, end, target, at) =>
    writeAscii(convert(source.toString('latin1', start, end)), target, at);

const digits = Buffer.alloc(6);

/** Two's complement, in the fewest bytes. */
const writeUnscaled: ByteWriter = (source, start, end, target, at) => {
  if (end - start > SHORT_NUMBER_BYTES) {
    const value = BigInt(source.toString('latin1', start, end).replace('.', ''));
    const length = ((value < 0n ? ~value : value).toString(2).length >> 3) + 1;
    const hex = BigInt.asUintN(8 * length, value).toString(16);
    return writeBase64String(Buffer.from(hex.padStart(2 * length, '0'), 'hex'), 0, length, target, at);
  }
  let value = 0;
  for (let i = start; i < end; i++) if (isDigit(source[i])) value = value * 10 + (source[i] as number) - ZERO;
  if (source[start] === MINUS) value = -value;
  let length = 1;
  for (let limit = 128; value >= limit || value < -limit; limit *= 256) length++;
  digits.writeIntBE(value, 0, length);
  return writeBase64String(digits, 0, length, target, at);
};

function decimalWriter(scale: number | undefined, { numberFormat }: ValueStyle): ByteWriter {
  if (numberFormat === 'string') return writeJsonString;
  return (source, start, end, target, at) => {
    if (!isDigit(source[end - 1])) return writeAscii('null', target, at);
    // A negative scale's zeros are in the text.
    if (scale !== undefined)
      return writeUnscaled(source, start, Math.max(start + 1, end + Math.min(scale, 0)), target, at);
    const point = source.subarray(start, end).indexOf(POINT);
    while (point >= 0 && source[end - 1] === ZERO) end--;
    at = writeAscii(`{"scale":${point < 0 ? 0 : end - start - point - 1},"value":`, target, at);
    return writeAscii('}', target, writeUnscaled(source, start, end, target, at));
  };
}

function numberAt(source: Buffer, start: number, length: number): number {
  let value = 0;
  for (let i = start; i < start + length; i++) value = value * 10 + (source[i] as number) - ZERO;
  return value;
}

/** A date in days, or a timestamp in units of `unitMicros`. MySQL's zero date is stored as `-infinity`. */
function epochWriter(unitMicros: number, { connector }: ValueStyle): ByteWriter {
  const infinite = unitMicros === MICROS_PER_DAY ? INFINITE.date : INFINITE.time;
  return (source, start, end, target, at) => {
    if (source[end - 1] === LETTER_Y) {
      return writeAscii(
        connector === 'mysql' ? 'null' : (infinite[source[start] === MINUS ? 0 : 1] as string),
        target,
        at,
      );
    }
    const isBeforeChrist = !isDigit(source[end - 1]);
    if (isBeforeChrist) end -= ' BC'.length;
    let i = start + 4;
    while (i < end && source[i] !== MINUS) i++;
    const year = numberAt(source, start, i - start);
    const days = daysFromDate(isBeforeChrist ? 1 - year : year, numberAt(source, i + 1, 2), numberAt(source, i + 4, 2));
    if (days === null) return writeAscii('null', target, at);
    let micros = 0;
    if (end > i + 6) {
      micros =
        1e6 * (3600 * numberAt(source, i + 7, 2) + 60 * numberAt(source, i + 10, 2) + numberAt(source, i + 13, 2));
      const decimals = end - i - 16;
      if (decimals > 0) micros += numberAt(source, i + 16, decimals) * 10 ** (6 - decimals);
    }
    const [perDay, rest] = [MICROS_PER_DAY / unitMicros, Math.floor(micros / unitMicros)];
    const units = days * perDay + rest;
    const isExact = Math.abs(units) < Number.MAX_SAFE_INTEGER - perDay;
    return writeAscii(String(isExact ? units : BigInt(days) * BigInt(perDay) + BigInt(rest)), target, at);
  };
}

/** With at least `scale` decimals. */
function zonedWriter(scale: number, { connector }: ValueStyle): ByteWriter {
  return (source, start, end, target, at) => {
    if (source[end - 1] === LETTER_Y && connector === 'mysql') return writeAscii('null', target, at);
    let after = writeDateTime(source, start, end, target, at);
    if (source[end - 1] === LETTER_Y) return after;
    after -= 'Z"'.length;
    let point = after - 1;
    while (isDigit(target[point])) point--;
    if (target[point] !== POINT && scale > 0) {
      point = after++;
      target[point] = POINT;
    }
    while (after <= point + scale) target[after++] = ZERO;
    after = writeAscii('Z', target, after);
    target[after] = QUOTE;
    return after + 1;
  };
}

/** A time of day or an interval. A month counts as a twelfth of 365.25 days. */
function microsOf(text: string): number {
  const [, sign, ...clock] = CLOCK.exec(text) ?? [];
  const parts = sign === undefined ? (DURATION.exec(text)?.slice(1) ?? []) : [0, 0, 0, ...clock];
  const [years = 0, months = 0, days = 0, hours = 0, minutes = 0, seconds = 0] = parts.map((it) => Number(it ?? 0));
  const whole = (((12 * years + months) * (365.25 / 12) + days) * 24 + hours) * 60 + minutes;
  return (sign ? -1 : 1) * (whole * 60e6 + Math.round(seconds * 1e6));
}

function timeInUtc(text: string): string {
  const [, , , , , sign, hours, minutes = '00', seconds = '00'] = CLOCK.exec(text) ?? [];
  const micros = microsOf(text) - microsOf(`${sign === '-' ? sign : ''}${hours}:${minutes}:${seconds}`);
  const clock = new Date(Math.floor(micros / 1000)).toISOString().slice(11, 19);
  return `"${clock}${/\.\d+/.exec(text)?.[0] ?? ''}Z"`;
}

/** Little-endian bytes. Only from MySQL do they include the high zeros. */
function bitsOf(text: string, { connector }: ValueStyle): string {
  const hex = BigInt(`0b0${text}`).toString(16);
  const bitCount = connector === 'mysql' ? text.length : text.replace(/^0+/, '').length;
  return `"${Buffer.from(hex.padStart(2 * Math.ceil(bitCount / 8), '0'), 'hex')
    .reverse()
    .toString('base64')}"`;
}

function namedWriter({ typeName }: ScalarType, style: ValueStyle): ByteWriter {
  if (typeName === 'interval') return fromText((text) => (text.endsWith('y') ? 'null' : String(microsOf(text))));
  if (typeName === 'bit') return fromText((text) => (text.length === 1 ? String(text === '1') : bitsOf(text, style)));
  return typeName === 'varbit' ? fromText((text) => bitsOf(text, style)) : writeJsonString;
}

function debeziumWriter(type: ColumnType, style: ValueStyle): ByteWriter {
  const unitMicros = 'scale' in type && (type.scale ?? 6) <= MILLIS_SCALE ? 1000 : 1;
  switch (type.kind) {
    case 'array':
      return arrayLiteralWriter(debeziumWriter(type.element, style), type.delimiter);
    case 'money':
      return moneyWriter(type.scale, decimalWriter(type.scale, style));
    case 'decimal':
      return type.isInteger ? jsonWriter(type, 'number') : decimalWriter(type.scale, style);
    case 'date':
      return epochWriter(MICROS_PER_DAY, style);
    case 'timestamp':
      return epochWriter(unitMicros, style);
    case 'timestamptz':
      return zonedWriter(type.scale ?? 6, style);
    case 'time':
      return fromText(type.typeName ? timeInUtc : (text) => String(Math.floor(microsOf(text) / unitMicros)));
    case 'json':
      return writeJsonString;
    case 'text':
      return namedWriter(type, style);
    default:
      return jsonWriter(type, 'number');
  }
}

/** Writes values as JSON, in an entry's format. */
export function writersFor(type: ColumnType, style: ValueStyle): ValueWriters {
  if (style.connector === undefined || type.kind === 'any') return jsonWriters(type, style.numberFormat);
  const text = debeziumWriter(type, style);
  return byTag({ text, integer: text, float: text, bytes: writeBase64String });
}

/** What a value may need beyond the usual bounds, for each stored byte. A `1` in an array becomes 27 bytes. */
export function extraGrowth(type: ColumnType, { connector }: ValueStyle): number {
  if (connector === undefined) return 0;
  if (type.kind === 'array') return extraGrowth(type.element, { connector, numberFormat: 'number' });
  return ['decimal', 'money', 'timestamptz'].includes(type.kind) || ('typeName' in type && type.typeName) ? 16 : 0;
}
