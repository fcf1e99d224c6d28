/**
 * A value as a part of a topic. Two values of a column never give the same text, so nothing is repaired or dropped as
 * it is for JSON: a byte that a topic cannot hold is percent-encoded. What has no text of its own gets a word after a
 * `%`, which no escape can be mistaken for, since escapes have two hexadecimal digits there.
 */

import { characterLength } from '../../base/utf8.js';
import { ValueTag } from '../../plugin/batch/format.js';
import type { Column, ColumnType } from '../../plugin/table.js';
import type { RowImage } from '../journal/row-image.js';
import { writeBase64String } from './binary.js';
import { type ByteWriter, isDigit, writeAscii } from './byte-writer.js';
import { moneyScaleOf, moneyWriter } from './money.js';
import { byTag, jsonWriter, type ValueWriters, writeValue } from './value-writer.js';

const [DOLLAR, PERCENT, MINUS, LETTER_I, UNDERSCORE] = [0x24, 0x25, 0x2d, 0x49, 0x5f];
const HEX_DIGITS = Buffer.from('0123456789ABCDEF');
const IS_PLAIN = Uint8Array.from({ length: 0x100 }, (_, byte) =>
  Number(byte >= 0x20 && byte < 0x7f && !'%/+#'.includes(String.fromCharCode(byte))),
);
export const NUMBER = /^-?(\d+(\.\d+)?(e[+-]?\d+)?|Infinity)$/;
const REWRITTEN_KINDS: readonly ColumnType['kind'][] = ['date', 'timestamp', 'timestamptz', 'binary'];

/** At least as much as `writeTopicValue` touches for a value that is stored in `length` bytes. */
export function topicValueBound(length: number): number {
  return 4 * length + 64;
}

function writeEscape(byte: number, target: Buffer, at: number): number {
  target[at] = PERCENT;
  target[at + 1] = HEX_DIGITS[byte >> 4] as number;
  target[at + 2] = HEX_DIGITS[byte & 0xf] as number;
  return at + 3;
}

/** Whether a character of 2 to 4 bytes is a control character or a non-character, over which brokers disconnect. */
function isRefused(source: Buffer, at: number, length: number): boolean {
  let code = (source[at] as number) & (0x7f >> length);
  for (let i = 1; i < length; i++) code = (code << 6) | ((source[at + i] as number) & 0x3f);
  return code < 0xa0 || (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) === 0xfffe;
}

const writeEscaped: ByteWriter = (source, start, end, target, at) => {
  for (let i = start; i < end; ) {
    const byte = source[i] as number;
    if (IS_PLAIN[byte] === 1) {
      target[at++] = byte;
      i++;
      continue;
    }
    let length = characterLength(source, i, end);
    if (length < 0 || isRefused(source, i, length)) {
      at = writeEscape(byte, target, at);
      i++;
    } else {
      for (; length > 0; length--) target[at++] = source[i++] as number;
    }
  }
  return at;
};

const writeWithFirstEscaped: ByteWriter = (source, start, end, target, at) =>
  writeEscaped(source, start + 1, end, target, writeEscape(source[start] as number, target, at));

/** An empty value could leave the topic empty, or let the text after the field start a `$` or an `_events` topic. */
const writeText: ByteWriter = (source, start, end, target, at) => {
  if (start === end) return writeAscii('%empty', target, at);
  const first = source[start];
  return (first === DOLLAR || first === UNDERSCORE ? writeWithFirstEscaped : writeEscaped)(
    source,
    start,
    end,
    target,
    at,
  );
};

export function topicText(text: string): string {
  const source = Buffer.from(text);
  const target = Buffer.allocUnsafe(topicValueBound(source.length));
  return target.toString('utf8', 0, writeText(source, 0, source.length, target, 0));
}

const writeTextBesideNumbers: ByteWriter = (source, start, end, target, at) => {
  const first = source[start];
  const mayBeNumber = isDigit(first) || first === MINUS || first === LETTER_I;
  const isNumber = mayBeNumber && NUMBER.test(source.toString('latin1', start, end));
  return (isNumber ? writeWithFirstEscaped : writeText)(source, start, end, target, at);
};

const writeReal: ByteWriter = (source, start, end, target, at) => {
  at = writeEscaped(source, start, end, target, at);
  for (let i = source[start] === MINUS ? start + 1 : start; i < end; i++) if (!isDigit(source[i])) return at;
  return writeAscii('.0', target, at);
};

function marked(mark: string, write: ByteWriter): ByteWriter {
  return (source, start, end, target, at) => write(source, start, end, target, writeAscii(mark, target, at));
}

let staging = Buffer.alloc(0);

/** Writes the content of the string that `writeJson` makes, which must need no JSON escapes. */
function unquoted(writeJson: ByteWriter, write: ByteWriter): ByteWriter {
  return (source, start, end, target, at) => {
    if (staging.length < topicValueBound(end - start)) staging = Buffer.allocUnsafeSlow(topicValueBound(end - start));
    return write(staging, 1, writeJson(source, start, end, staging, 0) - 1, target, at);
  };
}

/** Arrays and JSON keep their stored text, because a message drops an array's bounds and a document's line breaks. */
function storedTextWriter(type: ColumnType): ByteWriter {
  const scale = moneyScaleOf(type);
  if (scale !== undefined) return moneyWriter(scale, writeText);
  if (type.kind === 'boolean') return jsonWriter(type, 'number');
  return REWRITTEN_KINDS.includes(type.kind) ? unquoted(jsonWriter(type, 'number'), writeText) : writeText;
}

/** In a column that mixes storage classes, the class that it is meant for is plain and the other gives way. */
export function topicWriters({ type, prefersText }: Column): ValueWriters {
  const bytes = marked('%blob:', unquoted(writeBase64String, writeEscaped));
  if (type.kind === 'any' && !prefersText) {
    return byTag({ text: writeTextBesideNumbers, integer: writeEscaped, float: writeReal, bytes });
  }
  const [integer, float] = [marked('%number:', writeEscaped), marked('%number:', writeReal)];
  return byTag({ text: storedTextWriter(type), integer, float, bytes });
}

export function writeTopicValue(
  writers: ValueWriters,
  row: RowImage,
  column: number,
  target: Buffer,
  at: number,
): number {
  if (row.tags[column] === ValueTag.null) return writeAscii('%null', target, at);
  return writeValue(writers, row, column, target, at);
}
