import { ValueTag } from '../../plugin/batch/format.js';

/** Where each column of one row lies in a batch. It decodes nothing, and is reused for the next row. */
export class RowImage {
  bytes: Buffer = Buffer.alloc(0);
  /** Of `bytes`. */
  view: DataView = new DataView(new ArrayBuffer(0));
  /** A `ValueTag` for each column, never `unchanged`. */
  tags = new Uint8Array(32);
  starts = new Uint32Array(32);
  ends = new Uint32Array(32);

  makeRoom(columnCount: number): void {
    if (columnCount <= this.tags.length) return;
    this.tags = new Uint8Array(columnCount);
    this.starts = new Uint32Array(columnCount);
    this.ends = new Uint32Array(columnCount);
  }

  /** Indexes the row at `offset` and returns its end. Unchanged values point into `older`. */
  load(bytes: Buffer, view: DataView, offset: number, older: RowImage): number {
    const count = view.getUint16(offset);
    this.makeRoom(count);
    this.bytes = bytes;
    this.view = view;
    const { tags, starts, ends } = this;
    let at = offset + 2;
    for (let column = 0; column < count; column++) {
      const tag = view.getUint8(at++);
      if (tag === ValueTag.unchanged) {
        tags[column] = older.tags[column] as number;
        starts[column] = older.starts[column] as number;
        ends[column] = older.ends[column] as number;
        continue;
      }
      const start = tag === ValueTag.null ? at : at + 4;
      if (tag !== ValueTag.null) at = start + view.getUint32(at);
      tags[column] = tag;
      starts[column] = start;
      ends[column] = at;
    }
    return at;
  }
}
