import { splitRow } from '../../dist/sources/postgres/stream/pgoutput-parser.js';

/** A `ChangeSink` that keeps what was flushed. While `isFull` is set, it asks for a pause from the first change on. */
export class RecordingSink {
  changes = [];
  gaps = [];
  shapes = [];
  positions = [];
  isFull = false;
  failure;
  #pending = [];
  #commit;
  #onReady;

  get pendingBytes() {
    return this.#pending.length;
  }

  shape(shape) {
    return this.shapes.push(shape) - 1;
  }

  begin(commit) {
    this.#commit = commit;
  }

  change(operation, shapeId, ordinal) {
    this.#pending.push({ operation, shape: this.shapes[shapeId], commit: this.#commit, ordinal, rows: [] });
  }

  encodedRow(bytes, start, end) {
    const values = splitRow(bytes.subarray(0, end), start);
    this.#pending.at(-1).bytes = Buffer.from(bytes.subarray(start, end));
    this.#pending.at(-1).rows.push(values.map((value) => (typeof value === 'number' ? null : value.toString())));
  }

  flush(position) {
    this.changes.push(...this.#pending.splice(0));
    this.positions.push({ position, changeCount: this.changes.length });
    return !this.isFull || this.changes.length === 0;
  }

  ready() {
    return new Promise((resolve) => {
      this.#onReady = resolve;
    });
  }

  makeRoom() {
    this.isFull = false;
    this.#onReady?.();
  }

  gap(gap, position) {
    this.flush(position);
    this.gaps.push(gap);
  }

  fail(error) {
    this.failure = error;
  }
}
