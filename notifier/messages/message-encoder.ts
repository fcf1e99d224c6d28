/**
 * A template compiled into constant fragments with a slot after each. Building an object for each change and calling
 * `JSON.stringify` would be several times slower, would round 64-bit numbers, and would hold a large value three times.
 */

import { ValueTag } from '../../plugin/batch/format.js';
import type { ColumnType } from '../../plugin/table.js';
import type { Change, ChangeStamp } from '../journal/batch-reader.js';
import type { RowImage } from '../journal/row-image.js';
import { writeAscii } from '../values/byte-writer.js';
import { extraGrowth, type ValueStyle, writersFor } from '../values/debezium-values.js';
import { sameValue } from '../values/same-value.js';
import { closeBound, quickBound, storedLength } from '../values/size-bound.js';
import { rawWriters, type ValueWriters, writeValue } from '../values/value-writer.js';
import type { Address, MessageWriter } from './message-writer.js';
import { RecordEncoder } from './record-encoder.js';
import { stampBound, writeChangeId, writeMillis, writeTimestamp, writeTransactionId } from './stamp.js';
import { flattenTemplate, type Slot, type Template } from './template.js';

/** What slots are filled from. */
export type Subject = ChangeStamp & Pick<Change, 'before' | 'after'>;

const WORD_BYTES = 8;
/** Slots that `stampBound` does not count. An event's id stands for its time too. */
const SLOT_BYTES: Partial<Record<Slot['slot'], number>> = { millis: 24, ordinal: 16, eventId: 80 };
/** When the quick bound is larger, values are measured, so that a slab is not given up with much of it unused. */
const MEASURE_ABOVE_BYTES = 64 * 1024;

/** A fragment and its slot. Every step has every property, which keeps the loops over them monomorphic. */
interface Step {
  readonly textBytes: number;
  readonly slot: Slot['slot'] | 'end';
  readonly isBefore: boolean;
  readonly column: number;
  readonly type: ColumnType;
  readonly writers: ValueWriters;
  readonly growth: number;
  readonly record: RecordEncoder | undefined;
}

function compileStep(text: string, slot: Slot | undefined, style: ValueStyle): Step {
  const field = slot && 'field' in slot ? slot.field : undefined;
  return {
    textBytes: Buffer.byteLength(text),
    slot: slot?.slot ?? 'end',
    isBefore: slot !== undefined && 'image' in slot && slot.image === 'before',
    column: field?.index ?? 0,
    type: field?.type ?? { kind: 'any' },
    writers: !field ? [] : slot?.slot === 'raw' ? rawWriters(field.type) : writersFor(field.type, style),
    growth: field ? extraGrowth(field.type, style) : 0,
    record: slot?.slot === 'record' ? new RecordEncoder(slot.fields, style.numberFormat) : undefined,
  };
}

/**
 * Fragments are most of a message, and too short to repay a call to `copy`. They are padded to whole words and stored
 * as doubles, the widest store that JavaScript has. No word is a NaN, whose bits could change: in little-endian order
 * that takes a byte from 0xF0 up followed by 0x7F or 0xFF, which UTF-8 never has.
 */
function packWords(texts: readonly string[]): Float64Array {
  const padded = texts.map((text) => text + ' '.repeat(-Buffer.byteLength(text) & (WORD_BYTES - 1)));
  const bytes = Buffer.from(padded.join(''));
  return Float64Array.from({ length: bytes.length / WORD_BYTES }, (_, word) => bytes.readDoubleLE(word * WORD_BYTES));
}

export class MessageEncoder {
  readonly #steps: readonly Step[];
  readonly #rowSteps: readonly Step[];
  readonly #words: Float64Array;
  readonly #constantBound: number;

  constructor(template: Template, style: ValueStyle) {
    const { texts, slots } = flattenTemplate(template);
    this.#steps = texts.map((text, index) => compileStep(text, slots[index], style));
    this.#rowSteps = this.#steps.filter(({ slot }) => slot === 'value' || slot === 'raw' || slot === 'record');
    this.#words = packWords(texts);
    this.#constantBound = slots.reduce(
      (sum, { slot }) => sum + (SLOT_BYTES[slot] ?? 'false'.length),
      this.#words.byteLength,
    );
  }

  /** Emits one message. False, with nothing emitted, when it is too large to hold in memory. */
  encode(subject: Subject, address: Address, out: MessageWriter, isLast = false): boolean {
    const { before, after, transaction } = subject;
    let rowBound = this.#measure(before, after, false);
    if (rowBound > MEASURE_ABOVE_BYTES) rowBound = this.#measure(before, after, true);
    if (!out.reserve(this.#constantBound + stampBound(transaction) + rowBound)) return false;

    const { bytes, view } = out;
    const words = this.#words;
    let word = 0;
    let at = out.start;
    for (const step of this.#steps) {
      // The last word's padding lands where the slot is about to be written.
      const textEnd = at + step.textBytes;
      for (; at < textEnd; at += WORD_BYTES) view.setFloat64(at, words[word++] as number, true);
      at = textEnd;

      const row = step.isBefore ? before : after;
      switch (step.slot) {
        case 'value':
          if (row.tags[step.column] === ValueTag.null) at = writeAscii('null', bytes, at);
          else at = writeValue(step.writers, row, step.column, bytes, at);
          break;
        case 'changed':
          at = writeAscii(sameValue(before, after, step.column) ? 'false' : 'true', bytes, at);
          break;
        case 'timestamp':
          at = writeTimestamp(transaction, bytes, at);
          break;
        case 'transactionId':
          at = writeTransactionId(transaction, bytes, at);
          break;
        case 'changeId':
          at = writeChangeId(subject, bytes, at);
          break;
        case 'millis':
          at = writeMillis(transaction, bytes, at);
          break;
        case 'transactionNumber':
          at = writeAscii(transaction.id ?? 'null', bytes, at);
          break;
        case 'eventId':
          at = writeChangeId(subject, bytes, at) - 1;
          break;
        case 'ordinal':
          at = writeAscii(String(subject.ordinal), bytes, at);
          break;
        case 'isLast':
          at = writeAscii(isLast ? 'true' : 'false', bytes, at);
          break;
        case 'raw':
          if (row.tags[step.column] !== ValueTag.null) at = writeValue(step.writers, row, step.column, bytes, at);
          break;
        default:
          if (step.record) at = step.record.write(row, out, at);
      }
    }
    out.send(address, at);
    return true;
  }

  #measure(before: RowImage, after: RowImage, closely: boolean): number {
    let bound = 0;
    for (const step of this.#rowSteps) {
      const row = step.isBefore ? before : after;
      if (step.record) bound += step.record.measure(row, closely);
      else bound += closely ? closeBound(row, step.column, step.type) : quickBound(row, step.column);
      if (step.growth > 0) bound += step.growth * storedLength(row, step.column);
    }
    return bound;
  }
}
