// Rows go from the journal's bytes to COPY text in one pass, with no string or array for a cell.

import { isUtf8 } from 'node:buffer';
import { ValueTag } from '../../plugin/batch/format.js';
import { copyLine } from '../../plugin/copy-text.js';
import type { ScalarKind } from '../../plugin/table.js';
import type { Cell } from '../../plugin/values.js';
import type { RowImage } from '../journal/row-image.js';
import { moneyAsNumbers, moneyScaleOf } from '../values/money.js';
import type { FittedColumn } from './fit-table.js';
import type { MirrorSource } from './mirror-source.js';

const [TAB, NEWLINE, BACKSLASH, LETTER_N, LETTER_S] = [9, 10, 92, 78, 115];
/** By a byte that must be escaped, what follows its backslash. */
const ESCAPES = Uint8Array.from({ length: 256 }, (_, byte) =>
  '0tnr\\'.charCodeAt('\0\t\n\r\\'.indexOf(String.fromCharCode(byte))),
);
const TEXT = [{ name: '', type: 'text' }] as const;
const ANY = [{ name: '', type: 'any' }] as const;
/** A double holds any integer with this many digits. */
const SAFE_DIGITS = 15;

const HIGH_BITS = 0x80808080 | 0;

/** Whether one of four bytes is below 14 or a backslash. A subtraction sets the high bit of a byte that is too small. */
function mayNeedEscape(word: number): boolean {
  const other = word ^ 0x5c5c5c5c;
  return ((((word - 0x0e0e0e0e) & ~word) | ((other - 0x01010101) & ~other)) & HIGH_BITS) !== 0;
}

const viewOf = (bytes: Buffer) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** A value as a column of text keeps it among values of other types. No two values have one text. */
function anyAsText(value: Exclude<Cell, null | boolean>): string {
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`;
  if (typeof value === 'number') return String(value).replace(/^-?\d+$/, '$&.0');
  if (typeof value === 'bigint') return String(value);
  return /^(-?(\d+(\.\d+)?(e[+-]\d+)?|Infinity)$|\\x|")|\0/.test(value) ? JSON.stringify(value) : value;
}

/** Text that is not UTF-8 counts as bytes. */
function valueAt({ bytes, tags, starts, ends }: RowImage, index: number): Exclude<Cell, null | boolean> {
  const value = bytes.subarray(starts[index], ends[index]);
  if (tags[index] === ValueTag.integer) return BigInt(value.toString());
  if (tags[index] === ValueTag.float) return Number(value.toString());
  return tags[index] === ValueTag.text && isUtf8(value) ? value.toString() : value;
}

function kindOf(value: Cell): ScalarKind {
  if (typeof value === 'string') return value.includes('\0') ? 'any' : 'text';
  return typeof value === 'bigint' ? 'bigint' : typeof value === 'number' ? 'float' : 'binary';
}

function takes(kind: string, tag: number, size: number): boolean {
  if (tag === ValueTag.text) return kind === 'text';
  if (tag === ValueTag.bytes) return kind === 'binary';
  if (kind === 'decimal') return true;
  return kind === 'float'
    ? tag === ValueTag.float || size <= SAFE_DIGITS
    : kind === 'bigint' && tag === ValueTag.integer;
}

export class Lines {
  bytes: Buffer;
  view: DataView;
  length = 0;
  readonly operations: number[] = [];

  constructor(likelyBytes: number) {
    this.bytes = Buffer.allocUnsafe(likelyBytes);
    this.view = viewOf(this.bytes);
  }

  /** Makes room for `sizeBytes` after `at`. */
  reserve(at: number, sizeBytes: number): Buffer {
    if (at + sizeBytes <= this.bytes.length) return this.bytes;
    const larger = Buffer.allocUnsafe(2 * at + sizeBytes);
    this.bytes.copy(larger, 0, 0, at);
    this.bytes = larger;
    this.view = viewOf(larger);
    return larger;
  }

  /** Writes a line of one cell as a cell among others, and returns its end. */
  addCell(at: number, line: string): number {
    const end = at + this.reserve(at, Buffer.byteLength(line)).write(line, at);
    this.bytes[end - 1] = TAB;
    return end;
  }
}

/** A value that its column in the target cannot hold. Without a `kind`, it is a NULL in the key. */
export interface Misfit {
  readonly column: FittedColumn;
  readonly kind?: ScalarKind;
}

export class LineWriter {
  readonly #columns;
  readonly #keyIndexes: readonly number[];
  readonly #isTagged: boolean;
  readonly #sourceCell: string | undefined;

  constructor(columns: readonly FittedColumn[], { isUntyped, source }: MirrorSource['target']) {
    this.#columns = columns.map((column) => {
      const { index, kind, isKey, type } = column;
      return { column, index, kind, isKey, isAny: type.kind === 'any', moneyScale: moneyScaleOf(type) };
    });
    this.#keyIndexes = columns.flatMap(({ isKey, index }) => (isKey ? index : []));
    this.#isTagged = isUntyped;
    this.#sourceCell = source && copyLine(TEXT, [source.value], false);
  }

  keepsKey(before: RowImage, after: RowImage): boolean {
    for (const index of this.#keyIndexes) {
      let [from, to] = [before.starts[index] as number, after.starts[index] as number];
      const end = before.ends[index] as number;
      if (before.tags[index] !== after.tags[index] || end - from !== (after.ends[index] as number) - to) return false;
      while (from < end) if (before.bytes[from++] !== after.bytes[to++]) return false;
    }
    return this.#keyIndexes.length > 0;
  }

  /** Adds the row, or else gives the values that do not fit. */
  write(row: RowImage, operation: number, lines: Lines): Misfit[] | undefined {
    const { bytes, tags, starts, ends } = row;
    const isTagged = this.#isTagged;
    let misfits: Misfit[] | undefined;
    let at = lines.length;
    for (const { column, index, kind, isKey, isAny, moneyScale } of this.#columns) {
      const tag = tags[index] as number;
      const start = starts[index] as number;
      const end = ends[index] as number;
      const output = lines.reserve(at, 2 * (end - start) + 3);
      if (tag === ValueTag.null) {
        if (isKey) misfits = [...(misfits ?? []), { column }];
        output[at++] = BACKSLASH;
        output[at++] = LETTER_N;
        output[at++] = TAB;
        continue;
      }
      const fits = isTagged || (isAny ? takes(kind, tag, end - start) : kind !== 'any');
      if (fits && tag !== ValueTag.bytes && moneyScale === undefined) {
        let to = at;
        // The journal's tags for numbers are the letters that a `RowSet` has for them.
        if (isTagged && isAny) output[to++] = tag === ValueTag.text ? LETTER_S : tag;
        let [seen, hasNul] = [0, false];
        let from = start;
        for (const { view } = lines; from + 4 <= end; from += 4, to += 4) {
          const word = row.view.getInt32(from, true);
          if (mayNeedEscape(word)) break;
          seen |= word;
          view.setInt32(to, word, true);
        }
        for (; from < end; from++) {
          const byte = bytes[from] as number;
          const letter = ESCAPES[byte] as number;
          seen |= byte;
          if (letter !== 0) {
            output[to++] = BACKSLASH;
            hasNul ||= byte === 0;
          }
          output[to++] = letter || byte;
        }
        if ((isTagged || !hasNul) && (!isAny || (seen & HIGH_BITS) === 0 || isUtf8(bytes.subarray(start, end)))) {
          output[to] = TAB;
          at = to + 1;
          continue;
        }
      }
      let value = valueAt(row, index);
      if (moneyScale !== undefined) value = moneyAsNumbers(String(value), moneyScale);
      else if (!isTagged && kind === 'any') value = anyAsText(value);
      else if (!isTagged && kindOf(value) !== kind) misfits = [...(misfits ?? []), { column, kind: kindOf(value) }];
      if (!misfits) at = lines.addCell(at, copyLine(isAny ? ANY : TEXT, [value], isTagged));
    }
    if (misfits) return misfits;
    if (this.#sourceCell) at = lines.addCell(at, this.#sourceCell);
    lines.bytes[at - 1] = NEWLINE;
    lines.length = at;
    lines.operations.push(operation);
    return undefined;
  }
}
