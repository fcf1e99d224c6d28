import { ValueTag } from '../../../notifier/batch/format.js';
import { splitRow } from './pgoutput-parser.js';

/** A copy of a measured row in which bytes that are not UTF-8 have become U+FFFD. */
export function toUtf8Row(bytes: Buffer, start: number): Buffer {
  const values = splitRow(bytes, start).flatMap((value) => {
    if (typeof value === 'number') return [Buffer.of(value)];
    const text = Buffer.from(value.toString());
    const header = Buffer.of(ValueTag.text, 0, 0, 0, 0);
    header.writeUInt32BE(text.length, 1);
    return [header, text];
  });
  return Buffer.concat([bytes.subarray(start, start + 2), ...values]);
}
