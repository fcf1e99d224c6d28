// Cuts a file that is one JSON array. Its brackets and commas become spaces, so a block is plain values on their own
// lines. Were each block an array, one bad item would take the items after it along.

import { crc32 } from 'node:zlib';
import { CHUNK_BYTES } from '../../../plugin/chunk.js';
import { takeChunkBuffer } from '../../../plugin/chunk-buffers.js';
import { COMMA } from '../json/json-scanner.js';
import { type Cutter, damagedFile, type TextPosition } from './block.js';
import { CLOSE_ARRAY, isSpace, JsonWalk, OPEN_ARRAY, skipSpace } from './record-ends.js';

/** False for JSON Lines whose records are arrays. */
export function isOneArray(head: Buffer): boolean {
  let at = skipSpace(head, 0);
  if (head[at++] !== OPEN_ARRAY) return false;
  const walk = new JsonWalk(true);
  do at = walk.next(head, at);
  while (at >= 0 && head[at - 1] === COMMA);
  return at < 0 || skipSpace(head, at) === head.length;
}

/** Where records are arrays, this is one of them and not a list of them. */
export function beginsFlatArray(head: Buffer): boolean {
  const at = skipSpace(head, 0);
  const first = head[skipSpace(head, at + 1)];
  return head[at] === OPEN_ARRAY && first !== OPEN_ARRAY && first !== CLOSE_ARRAY;
}

const LINE_ENDS = ['', '\n', '\r\n'];
/** What follows the last item of an array, as programs write it. */
const ENDINGS = LINE_ENDS.flatMap((before) => LINE_ENDS.map((after) => `${before}]${after}`));
export const MAX_ENDING_BYTES = Math.max(...ENDINGS.map(({ length }) => length));

/**
 * An array that is written again with more items has a comma where it used to close. This gives the length of `window`,
 * which begins at `from`, through that comma, or 0 if closing the array there does not give the text that was loaded.
 */
export function findGrowth(window: Buffer, from: TextPosition, loaded: TextPosition): number {
  for (const ending of ENDINGS) {
    const end = loaded.endBytes - ending.length - from.endBytes;
    if (end < 0 || window[end] !== COMMA) continue;
    if (crc32(ending, crc32(window.subarray(0, end), from.checksum)) === loaded.checksum) return end + 1;
  }
  return 0;
}

export class ArrayCutter implements Cutter {
  readonly headerBytes = 0;
  readonly addedLines = 0;
  /** Whether the decoder takes arrays apart, so that an item that is one needs another around it. */
  readonly #shieldsArrays: boolean;
  /** The start and the end of each item of the last cut. */
  #items: number[] = [];
  #isOpen = false;
  #hasStrayText = false;
  #isCutOff = false;

  constructor(shieldsArrays: boolean) {
    this.#shieldsArrays = shieldsArrays;
  }

  get recordCount(): number {
    return this.#items.length / 2;
  }

  cut(window: Buffer, _isEnd: boolean, maxRecords: number): number {
    const walk = new JsonWalk(true);
    this.#items = [];
    for (let end = 0; ; ) {
      let start = skipSpace(window, end);
      if (!this.#isOpen) {
        if (start === window.length) return start;
        if (window[start++] !== OPEN_ARRAY) {
          this.#hasStrayText = true;
          return end;
        }
      }
      const next = walk.next(window, start);
      if (next < 0 || (next > CHUNK_BYTES && end > 0)) {
        this.#isCutOff = next < 0 && end === 0;
        return end;
      }
      this.#items.push(skipSpace(window, start), next - 1);
      this.#isOpen = window[next - 1] === COMMA;
      this.#isCutOff = false;
      end = next;
      if (this.recordCount >= maxRecords) return end;
    }
  }

  wrap(text: Buffer): Buffer {
    const items = this.#items;
    const bytes = takeChunkBuffer(text.length + (this.#shieldsArrays ? items.length : 0));
    let length = 0;
    let at = 0;
    for (let index = 0; at < text.length; index += 2) {
      const start = items[index] ?? text.length;
      for (; at < start; at++) bytes[length++] = isSpace(text[at]) ? (text[at] as number) : 32;
      at = items[index + 1] ?? text.length;
      const isShielded = this.#shieldsArrays && text[start] === OPEN_ARRAY;
      if (isShielded) bytes[length++] = OPEN_ARRAY;
      length += text.copy(bytes, length, start, at);
      if (isShielded) bytes[length++] = CLOSE_ARRAY;
    }
    return bytes.subarray(0, length);
  }

  skipper(): (piece: Buffer) => number {
    if (this.#hasStrayText) throw damagedFile('other text follows its JSON array');
    const walk = new JsonWalk(true);
    return (piece) => {
      const start = this.#isOpen ? 0 : piece.indexOf(OPEN_ARRAY) + 1;
      const end = walk.next(piece, start);
      this.#isOpen = end < 0 || piece[end - 1] === COMMA;
      this.#isCutOff = false;
      return end;
    };
  }

  resumeAfter(last: number): boolean {
    this.#isOpen = last === COMMA;
    return true;
  }

  finish(line: number): void {
    if (this.#hasStrayText) throw damagedFile(`other text follows the JSON array that ends on line ${line}`);
    if (!this.#isOpen && !this.#isCutOff) return;
    throw damagedFile(`its JSON array is cut short, or has an item after line ${line} whose brackets do not match`);
  }
}
