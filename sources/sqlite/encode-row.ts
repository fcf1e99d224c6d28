import { ValueTag } from '../../notifier/batch/format.js';
import type { RowValue } from '../../notifier/contract/source.js';

/** Lays out a row whose text is not valid UTF-8, which a JavaScript string cannot hold. `textBytes` gives a column's. */
export function encodeRow(values: readonly RowValue[], textBytes: (column: number) => Uint8Array): Buffer {
  const count = Buffer.alloc(2);
  count.writeUInt16BE(values.length);
  const parts = values.flatMap((value, column) => {
    if (value === null) return [Buffer.of(ValueTag.null)];
    if (typeof value === 'string') return tagged(ValueTag.text, textBytes(column));
    if (typeof value === 'bigint') return tagged(ValueTag.integer, Buffer.from(String(value)));
    if (typeof value === 'object') return tagged(ValueTag.bytes, value);
    return tagged(ValueTag.float, Buffer.from(Object.is(value, -0) ? '-0' : String(value)));
  });
  return Buffer.concat([count, ...parts]);
}

function tagged(tag: number, bytes: Uint8Array): Uint8Array[] {
  const header = Buffer.alloc(5, tag);
  header.writeUInt32BE(bytes.length, 1);
  return [header, bytes];
}
