/**
 * Copies rows of the change table to the sink, one batch for each read transaction. Rows are fetched one at a time, so
 * a batch ends at its size in bytes, however large the values are. Only as many value columns are selected as the
 * rows need, so that one wide table does not slow the reading of the others.
 */

import type { ChangeSink, Gap, RowOperation, RowValue } from '../../plugin/source.js';
import type { DatabaseFile } from './database-file.js';
import { Gaps, gapFor } from './gaps.js';
import { CHANGES, MIN_WIDTH, Op, toUnixMs, valueColumns } from './layout.js';
import { hasDropped, type LoggedShape, LoggedShapes } from './logged-shapes.js';
import type { Position } from './position.js';
import { RowEncoder } from './row-encoder.js';
import type { TriggerManager } from './trigger-manager.js';

const BATCH_BYTES = 256 * 1024;
const BATCH_ROWS = 4096;

/** `kind` is the shape id and the op in one float, which is cheaper to fetch than two bigints. */
type StoredRow = [seq: bigint, at: number, kind: number, ...values: RowValue[]];
const OPS = 8;
const FIRST_VALUE = 3;

export interface ReadResult {
  /** Whether another read may find more. */
  readonly more: boolean;
  /** Follows the changes that were read. */
  readonly gap?: Gap;
}

export class ChangeReader {
  /** Undefined until the first read of a file that this state folder has never read. */
  position: Position | undefined;
  readonly #file: DatabaseFile;
  readonly #sink: ChangeSink;
  readonly #triggers: TriggerManager;
  readonly #shapes: LoggedShapes;
  readonly #queries = new Map<number, string>();
  readonly #encoder = new RowEncoder((row, index) => this.#storedText(row[0], index - FIRST_VALUE + 1));
  #width = MIN_WIDTH;
  #isUtf8: boolean | undefined;

  constructor(file: DatabaseFile, sink: ChangeSink, triggers: TriggerManager, position: Position | undefined) {
    this.#triggers = triggers;
    this.#shapes = new LoggedShapes(file, sink);
    this.#file = file;
    this.#sink = sink;
    this.position = position;
  }

  /** Call it in a transaction, when the change table is not empty. */
  read(): ReadResult {
    this.position ??= { seq: (this.#file.value<bigint>(`SELECT min(seq) FROM ${CHANGES}`) ?? 0n) - 1n, at: undefined };
    const { seq, at } = this.position;
    if (at === undefined || this.isInPlace()) return this.#copy(this.position);
    this.position = this.#findPlace(seq, at);
    return { more: true, gap: Gaps.changesLost };
  }

  /** Whether the last row read is still there, which shows that the file has the history that we know. */
  isInPlace(): boolean {
    const { position } = this;
    return position?.at !== undefined && this.#timeOf(position.seq) === position.at;
  }

  #timeOf(seq: bigint): number | undefined {
    return this.#file.value(`SELECT at FROM ${CHANGES} WHERE seq = ?`, seq);
  }

  /** After a restore the table holds changes that were sent long ago, so reading goes on from the first newer one. */
  #findPlace(seq: bigint, at: number): Position {
    const newer = `SELECT seq FROM ${CHANGES} WHERE at > ? OR at = ? AND seq > ? ORDER BY seq LIMIT 1`;
    const next = this.#file.value<bigint>(newer, at, at, seq);
    if (next !== undefined) return { seq: next - 1n, at: undefined };
    const last = this.#file.value<bigint>(`SELECT max(seq) FROM ${CHANGES}`) ?? 0n;
    return { seq: last, at: this.#timeOf(last) };
  }

  #copy(from: Position): ReadResult {
    const sink = this.#sink;
    const selected = this.#width;
    let { seq, at } = from;
    let expected = seq + 1n;
    let widest = MIN_WIDTH;
    let count = 0;
    let before: StoredRow | undefined;
    let result: ReadResult = { more: false };

    for (const row of this.#rowsAfter(seq)) {
      const op = row[2] % OPS;
      if (row[0] !== expected++ || (before !== undefined && op !== Op.after)) {
        seq = row[0] - 1n;
        at = undefined;
        result = { more: true, gap: Gaps.changesLost };
        break;
      }
      const isImage = op !== Op.marker && op !== Op.gap;
      const shape = isImage ? this.#shapes.get((row[2] - op) / OPS) : undefined;
      if (shape && shape.width > widest) widest = shape.width;
      if (widest > selected) {
        result = { more: true };
        break;
      }
      if (op === Op.before) {
        before = row;
        continue;
      }
      seq = row[0];
      at = row[1];
      if (op === Op.gap || (isImage && !shape)) {
        result = { more: true, gap: op === Op.gap ? gapFor(row[FIRST_VALUE], row[FIRST_VALUE + 1]) : Gaps.changesLost };
        break;
      }
      // The second half of an update comes alone only straight after a gap.
      if (shape && (op !== Op.after || before) && !this.#triggers.isWithheld(shape.table, at, row, FIRST_VALUE)) {
        sink.begin({ position: seq, committedAtMs: toUnixMs(at) });
        if (before) this.#send(shape, 'update', [before, row]);
        else this.#send(shape, op === Op.insert ? 'insert' : 'delete', [row]);
      }
      before = undefined;
      if (++count >= BATCH_ROWS || sink.pendingBytes >= BATCH_BYTES) {
        result = { more: true };
        break;
      }
    }
    if (count > 0 || widest > selected) this.#width = widest;
    if (seq !== from.seq || at !== from.at) this.position = { seq, at };
    return result;
  }

  #rowsAfter(seq: bigint): IterableIterator<StoredRow> {
    let sql = this.#queries.get(this.#width);
    if (sql === undefined) {
      const values = valueColumns(this.#width).join(', ');
      sql = `SELECT seq, at, ifnull(shape, 0) * ${OPS}.0 + op, ${values} FROM ${CHANGES} WHERE seq > ? ORDER BY seq`;
      this.#queries.set(this.#width, sql);
    }
    return this.#file.statement<StoredRow>(sql).raw().safeIntegers().iterate(seq);
  }

  #send(shape: LoggedShape, operation: RowOperation, rows: readonly StoredRow[]): void {
    const sink = this.#sink;
    const { readded, shadows } = this.#triggers;
    for (const row of rows) readded.noteRow(shape.id, row, FIRST_VALUE);
    if (!shadows.has(shape.id) && !rows.some(hasDropped)) {
      sink.change(operation, shape.sinkId, 0);
      for (const row of rows) this.#encoder.write(sink, row, FIRST_VALUE, shape.width);
      return;
    }
    const { places, sinkId } = this.#shapes.narrow(shape, rows, FIRST_VALUE, shadows.get(shape.id) ?? []);
    readded.noteDropped(shape.id);
    sink.change(operation, sinkId, 0);
    for (const row of rows) this.#encoder.write(sink, row, FIRST_VALUE, places.length, places);
  }

  #storedText(seq: unknown, column: number): Buffer | undefined {
    this.#isUtf8 ??= this.#file.value('SELECT encoding FROM pragma_encoding') === 'UTF-8';
    if (!this.#isUtf8) return undefined;
    return this.#file.value(`SELECT CAST(v${column} AS BLOB) FROM ${CHANGES} WHERE seq = ?`, seq);
  }
}
