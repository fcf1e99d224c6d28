/**
 * Gives a change whose masked columns hold their masks, as text. Payloads, topics, keys, headers and tags are all made
 * from that, so none of them needs to know of masks, and none can show what was there.
 */

import { createHmac, type KeyObject } from 'node:crypto';
import { ValueTag } from '../../plugin/batch/format.js';
import type { MaskConfig } from '../config/types.js';
import type { Change } from '../journal/batch-reader.js';
import { RowImage } from '../journal/row-image.js';
import { SPACE } from '../values/byte-writer.js';
import { NUMBER } from '../values/topic-text.js';
import { rawWriters, type ValueWriters, valueBytes } from '../values/value-writer.js';
import type { Field } from './template.js';

const HASH_BYTES = 64;
const scratch = Buffer.allocUnsafeSlow(64 * 1024);

/** Shared by all maskers, so that no more than one large row is kept alive. */
const masked: { -readonly [Part in keyof Change]: Change[Part] } = {
  kind: 'insert',
  shapeId: 0,
  transaction: { changeIdPrefix: '', committedAtMs: 0, id: undefined },
  ordinal: 0,
  before: new RowImage(),
  after: new RowImage(),
};

interface Step {
  readonly field: Field;
  readonly writers: ValueWriters;
  readonly mask: Buffer | KeyObject;
}

export class RowMasker {
  readonly #steps: readonly Step[];
  readonly #columnCount: number;
  readonly #maskBytes: number;

  constructor(masks: ReadonlyMap<Field, MaskConfig>, columnCount: number) {
    this.#steps = [...masks].map(([field, mask]) => ({
      field,
      writers: rawWriters(field.type),
      mask: mask.constant === undefined ? mask.key : Buffer.from(mask.constant),
    }));
    this.#columnCount = columnCount;
    this.#maskBytes = this.#steps.reduce(
      (sum, { mask }) => sum + (Buffer.isBuffer(mask) ? mask.length : HASH_BYTES),
      0,
    );
  }

  /** Of a change that has a row. The result is valid until any masker's next call. */
  mask(change: Change): Change {
    const { kind, before, after } = change;
    const hasBefore = kind === 'update' || kind === 'delete';
    const first = hasBefore ? before : after;
    const start = first.starts[0] as number;
    let end = first.ends[this.#columnCount - 1] as number;
    for (let column = 0; kind === 'update' && column < this.#columnCount; column++) {
      end = Math.max(end, after.ends[column] as number);
    }
    const size = end - start + 2 * this.#maskBytes;
    const bytes = size <= scratch.length ? scratch : Buffer.allocUnsafeSlow(size);
    let at = first.bytes.copy(bytes, 0, start, end);
    if (hasBefore) at = this.#maskRow(before, start, masked.before, bytes, at);
    if (kind !== 'delete') this.#maskRow(after, start, masked.after, bytes, at);
    masked.kind = kind;
    masked.transaction = change.transaction;
    masked.ordinal = change.ordinal;
    return masked;
  }

  #maskRow(row: RowImage, shift: number, copy: RowImage, bytes: Buffer, at: number): number {
    copy.makeRoom(this.#columnCount);
    copy.bytes = bytes;
    for (let column = 0; column < this.#columnCount; column++) {
      copy.tags[column] = row.tags[column] as number;
      copy.starts[column] = (row.starts[column] as number) - shift;
      copy.ends[column] = (row.ends[column] as number) - shift;
    }
    for (const { field, writers, mask } of this.#steps) {
      if (row.tags[field.index] === ValueTag.null) continue;
      copy.tags[field.index] = ValueTag.text;
      copy.starts[field.index] = at;
      at += Buffer.isBuffer(mask) ? mask.copy(bytes, at) : bytes.write(hash(mask, writers, row, field), at, 'latin1');
      copy.ends[field.index] = at;
    }
    return at;
  }
}

function hash(key: KeyObject, writers: ValueWriters, row: RowImage, { index, type, prefersText }: Field): string {
  const value = valueBytes(writers, row, index, type);
  let { length } = value;
  while (type.kind === 'char' && value[length - 1] === SPACE) length--;
  const hmac = createHmac('sha256', key);
  // Such a column can have both 7 and '7' as keys.
  const isMixed = type.kind === 'any' && !prefersText && row.tags[index] === ValueTag.text;
  if (isMixed && NUMBER.test(value.toString('latin1'))) hmac.update('\0');
  return hmac.update(value.subarray(0, length)).digest('hex');
}
