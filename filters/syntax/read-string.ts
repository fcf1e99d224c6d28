import type { Literal } from '../expression.js';
import { FilterError, quote } from '../filter-error.js';
import { countCharacters } from '../values/characters.js';

const ESCAPE = /\\(?:x([\da-fA-F]{1,2})|([0-3][0-7]{2}|[0-7]{1,2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|.)/gsu;
const SIMPLE_ESCAPES = new Map(
  Object.entries({
    '\\a': '\x07',
    '\\b': '\b',
    '\\f': '\f',
    '\\n': '\n',
    '\\r': '\r',
    '\\t': '\t',
    '\\v': '\v',
    '\\\\': '\\',
    "\\'": "'",
    '\\"': '"',
    '\\?': '?',
    // These two are left for `match` to read.
    '\\.': '\\.',
    '\\*': '\\*',
  }),
);

/** Reads the string that stands with its quotes at `offset`. A `\x` or octal escape is a character, or a byte. */
export function readString(source: string, offset: number, quoted: string): Literal {
  const body = quoted.slice(1, -1);
  const pieces: (string | number)[] = [];
  let from = 0;
  for (const match of body.matchAll(ESCAPE)) {
    const piece = decodeEscape(match);
    if (piece === undefined) {
      throw new FilterError('syntax', source, offset + 1 + match.index, {
        message: `${quote(match[0])} is not a valid escape`,
        remedy: 'Write \\\\ for a backslash, or \\u and four hex digits for any character.',
      });
    }
    pieces.push(body.slice(from, match.index), piece);
    from = match.index + match[0].length;
  }
  pieces.push(body.slice(from));

  const value = pieces.map((piece) => (typeof piece === 'number' ? String.fromCharCode(piece) : piece)).join('');
  if (/\p{Cs}/u.test(value)) {
    throw new FilterError('syntax', source, offset, {
      message: 'This string holds half of a surrogate pair',
      remedy: 'Write the character itself, or both of its \\u escapes.',
    });
  }
  const bytes = pieces.some((piece) => typeof piece === 'number')
    ? Buffer.concat(pieces.map((piece) => (typeof piece === 'number' ? Buffer.of(piece) : Buffer.from(piece))))
    : undefined;
  return { kind: 'literal', value, bytes, isCharacter: quoted[0] === "'" && countCharacters(value) === 1 };
}

function decodeEscape([whole, hex, octal, short, long]: RegExpExecArray): string | number | undefined {
  if (hex) return Number.parseInt(hex, 16);
  if (octal) return Number.parseInt(octal, 8);
  const digits = short ?? long;
  if (!digits) return SIMPLE_ESCAPES.get(whole);
  const code = Number.parseInt(digits, 16);
  return code <= 0x10ffff ? String.fromCodePoint(code) : undefined;
}
