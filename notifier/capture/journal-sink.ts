import type { ChangeSink, Commit, Gap, RowOperation, RowValue } from '../../plugin/source.js';
import type { TableShape } from '../../plugin/table.js';
import { EPOCH_DIGITS, POSITION_DIGITS } from '../journal/batch-reader.js';
import { BatchWriter } from '../journal/batch-writer.js';
import type { Journal } from '../journal/journal.js';

/** No change has an ordinal from here on. */
const GAP_ORDINALS = 2 ** 39;

export interface SinkListener {
  /** Something was stored. Returns whether there is room for more. */
  stored(): boolean;
  /** Resolves when there is room again. */
  room(): Promise<void>;
  gap(gap: Gap): void;
}

/** Writes one session's changes to the journal. Once the session is over it stores nothing more. */
export class JournalSink implements ChangeSink {
  readonly #journal: Journal;
  readonly #listener: SinkListener;
  readonly #session: AbortController;
  readonly #writer: BatchWriter;
  readonly #hostGaps: { readonly gap: Gap; readonly stored: () => void }[] = [];
  #isInBatch = false;
  #hasFlushed = false;
  #gapAtMs = 0;

  constructor(journal: Journal, listener: SinkListener, session: AbortController) {
    this.#journal = journal;
    this.#listener = listener;
    this.#session = session;
    this.#writer = new BatchWriter(journal.epoch);
  }

  get isShared(): boolean {
    return this.#journal.isShared;
  }

  get pendingBytes(): number {
    return this.#writer.length;
  }

  shape(table: TableShape): number {
    return this.#guard(() => this.#journal.shapes.idOf(table));
  }

  begin(commit: Commit): void {
    this.#writer.begin(commit);
  }

  change(operation: RowOperation, shapeId: number, ordinal: number): void {
    this.#isInBatch = true;
    this.#writer.change(operation, shapeId, ordinal);
  }

  row(values: readonly RowValue[]): void {
    this.#writer.row(values);
  }

  encodedRow(bytes: Buffer, start: number, end: number): void {
    this.#writer.append(bytes, start, end);
  }

  flush(position: string): boolean {
    const batch = this.#writer.take();
    if (this.#session.signal.aborted) return false;
    if (batch.count > 0 || position !== this.#journal.position)
      this.#guard(() => this.#journal.append(batch, position));
    this.#isInBatch = false;
    this.#hasFlushed = true;
    this.#storeHostGaps();
    return this.#listener.stored();
  }

  ready(): Promise<void> {
    return this.#listener.room();
  }

  gap(gap: Gap, position: string): void {
    const json = Buffer.from(JSON.stringify(gap));
    const keepsEpoch = this.isShared && (gap.table !== undefined || this.#hasFlushed);
    this.#guard(() => (keepsEpoch ? this.#gapInEpoch(json, position) : this.#gapBetweenEpochs(json, position)));
    this.#isInBatch = false;
    this.#hasFlushed = true;
    this.#listener.gap(gap);
    this.#listener.stored();
  }

  /** The gap has an epoch to itself, so that its id sorts between what came before and whatever follows. */
  #gapBetweenEpochs(json: Buffer, position: string): void {
    const writer = this.#writer;
    const { commit } = writer;
    writer.epoch = Math.max(writer.epoch + 1, Date.now());
    writer.begin({ position: 0n, committedAtMs: Date.now() });
    writer.change('gap', 0, 0);
    writer.append(json, 0, json.length);
    writer.epoch++;
    writer.begin(commit);
    this.#journal.append(writer.take(), position, writer.epoch);
  }

  /**
   * The next leader would meet the gap at another place and time, so it must leave later ids alone. It sorts at the end
   * of the last transaction, and the clock keeps it from passing for a repeat of another gap there.
   */
  #gapInEpoch(json: Buffer, position: string): void {
    const journal = this.#journal;
    journal.append(this.#writer.take(), position);
    this.#gapAtMs = Math.max(this.#gapAtMs + 1, Date.now());
    const writer = new BatchWriter(journal.epoch, json.length + 1024);
    writer.begin({
      position: BigInt(`0x${journal.lastChangeId.slice(EPOCH_DIGITS, EPOCH_DIGITS + POSITION_DIGITS)}`),
      committedAtMs: Date.now(),
    });
    writer.change('gap', 0, GAP_ORDINALS + (this.#gapAtMs % GAP_ORDINALS));
    writer.append(json, 0, json.length);
    const batch = writer.finish();
    journal.insert(batch, () => {});
    journal.onCapture?.(batch.bytes);
  }

  /** A gap that the source does not know of. It waits for an open batch, whose position only the source can give. */
  hostGap(gap: Gap, stored: () => void): void {
    this.#hostGaps.push({ gap, stored });
    if (!this.#isInBatch) this.#storeHostGaps();
  }

  #storeHostGaps(): void {
    const { position } = this.#journal;
    if (position === undefined || this.#hostGaps.length === 0) return;
    for (const { gap, stored } of this.#hostGaps.splice(0)) {
      this.gap(gap, position);
      stored();
    }
  }

  fail(error: unknown): void {
    this.#session.abort(error);
  }

  /** Ends the session on a failed write even if the source swallows the error, since a later batch would leave a hole. */
  #guard<T>(write: () => T): T {
    this.#session.signal.throwIfAborted();
    try {
      return write();
    } catch (error) {
      this.fail(error);
      throw error;
    }
  }
}
