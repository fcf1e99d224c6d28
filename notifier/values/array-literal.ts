import { BACKSLASH, type ByteWriter, QUOTE, writeAscii } from './byte-writer.js';
import { writeJsonString } from './json-string.js';

const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET, COMMA, EQUALS] = [0x7b, 0x7d, 0x5b, 0x5d, 0x2c, 0x3d];
const NULL_WORD = Buffer.from('NULL').readUInt32BE();
const MALFORMED = -1;

/**
 * Makes a writer that turns PostgreSQL's `{1,"a b",NULL,{…}}` into a JSON array, in one pass with no list of elements.
 * Bounds such as `[0:1]=` are dropped. Text that is no array literal is written as a string.
 */
export function arrayLiteralWriter(writeElement: ByteWriter, delimiterText: string): ByteWriter {
  const delimiter = delimiterText.charCodeAt(0);

  const writeQuoted: ByteWriter = (source, start, end, target, at) => {
    if (!source.subarray(start, end).includes(BACKSLASH)) return writeElement(source, start, end, target, at);
    const unescaped = Buffer.allocUnsafe(end - start);
    let length = 0;
    for (let i = start; i < end; i++) unescaped[length++] = source[source[i] === BACKSLASH ? ++i : i] as number;
    return writeElement(unescaped, 0, length, target, at);
  };

  const writeArray: ByteWriter = (source, start, end, target, at) => {
    let i = skipBounds(source, start, end);
    if (source[i] !== OPEN_BRACE) return MALFORMED;
    let depth = 0;
    while (i < end) {
      const first = source[i];
      if (first === OPEN_BRACE) {
        target[at++] = OPEN_BRACKET;
        depth++;
        if (source[++i] !== CLOSE_BRACE) continue;
      } else if (first === QUOTE) {
        const close = closingQuote(source, i, end);
        if (close >= end) return MALFORMED;
        at = writeQuoted(source, i + 1, close, target, at);
        i = close + 1;
      } else {
        const from = i;
        while (i < end && source[i] !== delimiter && source[i] !== CLOSE_BRACE) i++;
        if (i === from) return MALFORMED;
        const isNull = i - from === 4 && source.readUInt32BE(from) === NULL_WORD;
        at = isNull ? writeAscii('null', target, at) : writeElement(source, from, i, target, at);
      }
      while (i < end && source[i] === CLOSE_BRACE) {
        target[at++] = CLOSE_BRACKET;
        i++;
        if (--depth === 0) return i === end ? at : MALFORMED;
      }
      if (source[i++] !== delimiter) return MALFORMED;
      target[at++] = COMMA;
    }
    return MALFORMED;
  };

  return (source, start, end, target, at) => {
    const after = writeArray(source, start, end, target, at);
    return after === MALFORMED ? writeJsonString(source, start, end, target, at) : after;
  };
}

function skipBounds(source: Buffer, start: number, end: number): number {
  if (source[start] !== OPEN_BRACKET) return start;
  let i = start;
  while (i < end && source[i] !== EQUALS) i++;
  return i + 1;
}

function closingQuote(source: Buffer, open: number, end: number): number {
  let i = open + 1;
  while (i < end && source[i] !== QUOTE) i += source[i] === BACKSLASH ? 2 : 1;
  return i;
}
