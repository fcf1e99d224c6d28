// Checks one JSON value and finds its end, without building it. `JSON.parse` cannot say where a value ends, has no
// limit on nesting, quotes the input in its errors, and throws, which costs more than a hundred good records.

import { MAX_NESTING } from '../../records/limits.js';

const FAILED = -1;
const ESCAPE = /["\\/bfnrt]|u[\da-fA-F]{4}/y;

export const TOO_DEEP = `it is nested more than ${MAX_NESTING} deep`;
export const QUOTE = 34;
export const COMMA = 44;
const MINUS = 45;
const ZERO = 48;

export const isOpener = (code: number): boolean => code === 123 || code === 91;
export const isCloser = (code: number): boolean => code === 125 || code === 93;
export const isLineBreak = (code: number): boolean => code === 10 || code === 13;
export const isDigit = (code: number): boolean => code >= ZERO && code <= 57;

/** -1 past the end. Reading there with `charCodeAt` would slow the optimised code for good. */
export const codeAt = (text: string, at: number): number => (at < text.length ? text.charCodeAt(at) : -1);

export function skipSpace(text: string, from: number): number {
  let at = from;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code > 32 || (code !== 32 && code !== 10 && code !== 13 && code !== 9)) break;
  }
  return at;
}

export class JsonScanner {
  /** Whether the last value has a number that a double might not give back digit for digit. */
  mayLoseDigits = false;
  /** After a failure: what is wrong, with no text of the value. */
  problem = '';
  problemAt = 0;
  readonly #closers = new Uint8Array(MAX_NESTING);

  /** The offset after the value that begins at `start`, or -1. */
  scan(text: string, start: number, maxDepth = MAX_NESTING): number {
    const closers = this.#closers;
    let depth = 0;
    let at = start;
    this.mayLoseDigits = false;
    for (;;) {
      const code = codeAt(text, at);
      if (isOpener(code)) {
        if (depth === maxDepth) return this.#fail(at, TOO_DEEP);
        at = skipSpace(text, at + 1);
        if (codeAt(text, at) !== code + 2) {
          closers[depth++] = code + 2;
          if (code === 123) at = this.#key(text, at);
          if (at === FAILED) return FAILED;
          continue;
        }
        at++;
      } else {
        at = code === QUOTE ? this.#string(text, at) : this.#word(text, at, code);
        if (at === FAILED) return FAILED;
      }
      for (;;) {
        if (depth === 0) return at;
        at = skipSpace(text, at);
        const next = codeAt(text, at++);
        if (next === COMMA) break;
        if (next !== closers[--depth]) return this.#fail(at - 1, 'a comma or a closing bracket is expected');
      }
      at = skipSpace(text, at);
      if (closers[depth - 1] === 125) at = this.#key(text, at);
      if (at === FAILED) return FAILED;
    }
  }

  #key(text: string, start: number): number {
    if (codeAt(text, start) !== QUOTE) return this.#fail(start, 'a key in double quotes is expected');
    const end = this.#string(text, start);
    if (end === FAILED) return FAILED;
    const colon = skipSpace(text, end);
    return codeAt(text, colon) === 58 ? skipSpace(text, colon + 1) : this.#fail(colon, 'a colon is expected');
  }

  #string(text: string, start: number): number {
    for (let at = start + 1; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) return at + 1;
      if (code < 32) return this.#fail(at, 'a string holds a line break or another control character');
      if (code !== 92) continue;
      ESCAPE.lastIndex = ++at;
      if (!ESCAPE.test(text)) return this.#fail(at - 1, 'a backslash starts no known escape');
    }
    return this.#fail(text.length, 'a string is not closed');
  }

  #word(text: string, at: number, code: number): number {
    if (code === MINUS || isDigit(code)) return this.#number(text, at);
    const word = code === 116 ? 'true' : code === 102 ? 'false' : 'null';
    return text.startsWith(word, at) ? at + word.length : this.#fail(at, 'a value is expected');
  }

  #number(text: string, start: number): number {
    const first = text.charCodeAt(start) === MINUS ? start + 1 : start;
    const isSmall = codeAt(text, first) === ZERO;
    let at = isSmall ? first + 1 : this.#digits(text, first);
    if (at === FAILED) return FAILED;
    if (codeAt(text, at) === 46) {
      at = this.#digits(text, at + 1);
      if (at === FAILED) return FAILED;
      if (text.charCodeAt(at - 1) === ZERO || (isSmall && text.startsWith('0.000000', first)))
        this.mayLoseDigits = true;
    } else if (isSmall && first > start) this.mayLoseDigits = true;
    if (at - first > 15) this.mayLoseDigits = true;
    if ((codeAt(text, at) | 32) !== 101) return at;
    this.mayLoseDigits = true;
    const sign = codeAt(text, at + 1);
    return this.#digits(text, sign === MINUS || sign === 43 ? at + 2 : at + 1);
  }

  #digits(text: string, start: number): number {
    let at = start;
    while (isDigit(codeAt(text, at))) at++;
    return at > start ? at : this.#fail(at, 'a digit is expected');
  }

  #fail(at: number, problem: string): number {
    this.problem = problem;
    this.problemAt = at;
    return FAILED;
  }
}
