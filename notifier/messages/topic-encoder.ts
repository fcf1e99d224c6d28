import { MAX_TOPIC_BYTES } from '../config/parse-topic.js';
import type { Change } from '../journal/batch-reader.js';
import type { RowImage } from '../journal/row-image.js';
import { copyBytes, copyOf } from '../values/byte-writer.js';
import { sameValue } from '../values/same-value.js';
import { topicValueBound, topicWriters, writeTopicValue } from '../values/topic-text.js';
import type { ValueWriters } from '../values/value-writer.js';
import type { Field } from './template.js';

/** A longer value cannot fit: the one that shrinks most is hexadecimal, which becomes base64. */
const MAX_STORED_BYTES = 2 * MAX_TOPIC_BYTES;

/** Room for a topic at the limit, then one more value and the text after it. */
const scratch = Buffer.allocUnsafeSlow(2 * MAX_TOPIC_BYTES + topicValueBound(MAX_STORED_BYTES));

interface Step {
  readonly column: number;
  readonly writers: ValueWriters;
  readonly textAfter: Buffer;
}

/** Makes a row's topic from the text before each field, and the text after the last. */
export class TopicEncoder {
  readonly #firstText: Buffer;
  readonly #steps: readonly Step[];

  constructor([firstText = '', ...texts]: readonly string[], fields: readonly Field[]) {
    this.#firstText = Buffer.from(firstText);
    this.#steps = fields.map((field, position) => ({
      column: field.index,
      writers: topicWriters(field),
      textAfter: Buffer.from(texts[position] ?? ''),
    }));
  }

  /** Bytes that never change, or undefined for a topic that is too long. A literal topic is always the same Buffer. */
  encode(row: RowImage): Buffer | undefined {
    const firstText = this.#firstText;
    if (this.#steps.length === 0) return firstText;
    let at = copyBytes(firstText, 0, firstText.length, scratch, 0);
    for (const { column, writers, textAfter } of this.#steps) {
      if ((row.ends[column] as number) - (row.starts[column] as number) > MAX_STORED_BYTES) return undefined;
      at = writeTopicValue(writers, row, column, scratch, at);
      at = copyBytes(textAfter, 0, textAfter.length, scratch, at);
      if (at > MAX_TOPIC_BYTES) return undefined;
    }
    return copyOf(scratch, at);
  }

  /** Whether an update gives its row another topic. */
  isChangedBy({ before, after }: Change): boolean {
    for (const { column } of this.#steps) {
      if (before.tags[column] !== after.tags[column] || !sameValue(before, after, column)) return true;
    }
    return false;
  }
}
