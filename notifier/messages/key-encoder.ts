import { createHash } from 'node:crypto';
import { ValueTag } from '../../plugin/batch/format.js';
import type { TableShape } from '../../plugin/table.js';
import type { Change } from '../journal/batch-reader.js';
import type { RowImage } from '../journal/row-image.js';
import { copyBytes, copyOf, writeAscii } from '../values/byte-writer.js';
import { extraGrowth, type ValueStyle, writersFor } from '../values/debezium-values.js';
import { sameValue } from '../values/same-value.js';
import { closeBound, quickBound, storedLength } from '../values/size-bound.js';
import { type ValueWriters, writeValue } from '../values/value-writer.js';
import type { Field } from './template.js';

const scratch = Buffer.allocUnsafeSlow(16 * 1024);

interface Step extends Field {
  readonly textBefore: Buffer;
  readonly writers: ValueWriters;
  readonly growth: number;
}

/**
 * Makes the key that a keyed broker orders a row's messages by. It ignores `numberFormat`, so that editing that option
 * does not send a row's later messages to another partition than its earlier ones.
 */
export class KeyEncoder {
  readonly #steps: readonly Step[];
  readonly #tableName: Buffer;
  readonly #isHashed: boolean;
  readonly #constantBytes: number;

  constructor(shape: TableShape, included: readonly Field[], entry: ValueStyle) {
    // Debezium's own key follows its setting for decimals.
    const style = entry.connector === undefined ? { numberFormat: 'number' as const } : entry;
    this.#steps = shape.columns
      .map((column, index) => ({ ...column, index }))
      .filter(({ keyPosition }) => keyPosition > 0)
      .sort((a, b) => a.keyPosition - b.keyPosition)
      .map((field, position) => ({
        ...field,
        textBefore: Buffer.from(`${position === 0 ? '{' : ','}${JSON.stringify(field.name)}:`),
        writers: writersFor(field.type, style),
        growth: extraGrowth(field.type, style),
      }));
    this.#tableName = Buffer.from(shape.name);
    this.#isHashed = this.#steps.some((step) => !included.some(({ index }) => index === step.index));
    this.#constantBytes = this.#steps.reduce((sum, { textBefore }) => sum + textBefore.length, '}'.length);
  }

  /** Bytes that never change. */
  encode(row: RowImage): Buffer {
    if (this.#steps.length === 0) return this.#tableName;
    const target = this.#roomFor(row);
    let at = 0;
    for (const { textBefore, index, writers } of this.#steps) {
      at = copyBytes(textBefore, 0, textBefore.length, target, at);
      at =
        row.tags[index] === ValueTag.null
          ? writeAscii('null', target, at)
          : writeValue(writers, row, index, target, at);
    }
    at = writeAscii('}', target, at);
    if (!this.#isHashed) return copyOf(target, at);
    return Buffer.from(createHash('sha256').update(target.subarray(0, at)).digest('hex'), 'latin1');
  }

  /** Whether an update gives its row another key. */
  isChangedBy({ before, after }: Change): boolean {
    for (const { index } of this.#steps) if (!sameValue(before, after, index)) return true;
    return false;
  }

  #roomFor(row: RowImage): Buffer {
    let base = this.#constantBytes;
    for (const { index, growth } of this.#steps) base += growth * storedLength(row, index);
    let bound = base;
    for (const { index } of this.#steps) bound += quickBound(row, index);
    if (bound <= scratch.length) return scratch;
    const size = this.#steps.reduce((sum, { index, type }) => sum + closeBound(row, index, type), base);
    return Buffer.allocUnsafeSlow(size);
  }
}
