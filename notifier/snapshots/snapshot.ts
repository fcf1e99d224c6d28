import type { NotifyError } from '../../base/notify-error.js';
import { CHANGE_HEADER_BYTES, SNAPSHOT_POSITION } from '../../plugin/batch/format.js';
import type { TableName } from '../../plugin/table.js';
import type { Capture } from '../capture/capture.js';
import { BatchWriter } from '../journal/batch-writer.js';
import type { Journal } from '../journal/journal.js';
import type { StateStore } from '../state/state-store.js';
import { correctRows, forEachRow } from './correct-rows.js';
import { hasUniqueKey } from './row-ledger.js';

/** When more than this arrives during one read, capture is far behind, and the chunk is read again later. */
const MAX_OVERLAP_BYTES = 32 * 2 ** 20;

export interface SnapshotProgress {
  readonly rows: number;
  readonly estimatedRows?: number | undefined;
  /** Where the source goes on. */
  readonly next?: string | undefined;
  /** The journal's head after the last chunk, and after the one before. */
  readonly head: number;
  readonly earlierHead: number;
  /** Whether every row is in the journal. */
  readonly isRead: boolean;
  /** Whether the source has started the table again on the way. */
  readonly hasRepeats?: boolean | undefined;
}

/**
 * One reading of a table's existing rows. They go into the journal a chunk at a time, between the changes, each chunk
 * in one transaction with where the next starts. So they share the changes' order and guarantees, and no database
 * transaction waits for a broker.
 */
export class Snapshot {
  readonly id: number;
  readonly table: TableName;
  /** Absent until it has begun. */
  progress: SnapshotProgress | undefined;
  readonly #state: StateStore;
  readonly #journal: Journal;

  constructor(id: number, table: TableName, journal: Journal, state: StateStore) {
    this.id = id;
    this.table = table;
    this.#journal = journal;
    this.#state = state;
    const json = state.db.prepare<[number], string>('SELECT json FROM snapshots WHERE id = ?').pluck().get(id);
    this.progress = json === undefined ? undefined : (JSON.parse(json) as SnapshotProgress);
  }

  /** Stores the next chunk, unless it turns out that it must be read again. */
  async advance(capture: Capture, { isJob, ledger, needsShape }: SnapshotConsumer): Promise<void> {
    const journal = this.#journal;
    const progress = this.progress ?? this.#begin();
    const overlap: Buffer[] = [];
    let overlapBytes = 0;
    journal.onCapture = (bytes) => {
      overlapBytes += bytes.length;
      if (overlapBytes <= MAX_OVERLAP_BYTES) overlap.push(bytes);
    };
    const chunk = await capture.readRows(this.table, progress.next).finally(() => {
      journal.onCapture = undefined;
    });
    const shapeId = journal.shapes.idOf(chunk.shape);
    const hasLedger = ledger !== undefined;
    const rows =
      overlapBytes <= MAX_OVERLAP_BYTES && correctRows(chunk.rows, shapeId, overlap, journal.shapes, hasLedger);
    if (!rows) return;

    const ends: number[] = [];
    forEachRow(rows, (_, end) => ends.push(end));
    const writer = this.#writer(
      rows.length + ends.length * CHANGE_HEADER_BYTES,
      isJob ? journal.lastChangeId : undefined,
    );
    const count = progress.rows + ends.length;
    if (hasLedger && chunk.isRestart) writer.change('snapshotStart', shapeId, progress.rows);
    writer.existingRows(rows, ends, shapeId, progress.rows);
    const { next, estimatedRows = progress.estimatedRows } = chunk;
    if (next === undefined && hasLedger && !hasUniqueKey(chunk.shape)) writer.change('snapshotEnd', shapeId, count);
    if (next === undefined) writer.change('snapshotEnd', needsShape ? shapeId : 0, count);
    const hasRepeats = progress.hasRepeats || chunk.isRestart || undefined;
    this.#store(writer, { rows: count, estimatedRows, next, isRead: next === undefined, hasRepeats });
  }

  #begin(): SnapshotProgress {
    const writer = this.#writer(0);
    writer.change('snapshotStart', 0, 0);
    return this.#store(writer, { rows: 0, isRead: false });
  }

  #writer(rowBytes: number, lastChangeId?: string): BatchWriter {
    // A former leader may have given this snapshot's id, and the same numbers, to other rows.
    const term = this.#state.lead?.term;
    const id = lastChangeId && term ? lastChangeId + term.toString(16).padStart(12, '0') : lastChangeId;
    const writer = new BatchWriter(this.#journal.epoch + (term ?? 0), rowBytes + 1024);
    writer.begin({ position: SNAPSHOT_POSITION + BigInt(this.id), committedAtMs: Date.now(), id });
    return writer;
  }

  #store(writer: BatchWriter, reached: Omit<SnapshotProgress, 'head' | 'earlierHead'>): SnapshotProgress {
    const batch = writer.finish();
    const progress = { ...reached, head: this.#journal.head + batch.count, earlierHead: this.progress?.head ?? 0 };
    const replace = this.#state.db.prepare('REPLACE INTO snapshots VALUES (?, ?)');
    this.#journal.insert(batch, () => replace.run(this.id, JSON.stringify(progress)));
    this.progress = progress;
    return progress;
  }
}

/** Those who wait for one snapshot, and set its pace. */
export interface SnapshotConsumer {
  readonly snapshot: number;
  readonly journal: Journal;
  readonly table: TableName;
  readonly logFields: Readonly<Record<string, unknown>>;
  /** A job's rows must sort among the changes, so each chunk names the last change before it. */
  readonly isJob?: boolean;
  /** The id of its `RowLedger`, if it takes each row once. */
  readonly ledger?: number | undefined;
  /** Whether the end is to carry the table's shape, which an empty table gives in no other way. */
  readonly needsShape?: boolean;
  /** Whether it takes rows at all just now. */
  isListening(): boolean;
  /** Whether it has got to `change`, so that another chunk may be stored. */
  hasReached(change: number): boolean;
  /** Whether everything before `change` has arrived for good. */
  hasFinished(change: number): boolean;
  /** Another chunk is about to be read. */
  reading?(): void;
  advanced?(progress: SnapshotProgress | undefined): void;
  failed?(error: NotifyError): void;
  /** Stores that it waits for this snapshot no longer. */
  release(): void;
}

/** The first of `count` new ids. */
export function nextSnapshotId(state: StateStore, count = 1): number {
  const memory = state.memory('host');
  const id = Number(memory.get('lastSnapshotId') ?? 0) + 1;
  memory.set('lastSnapshotId', String(id + count - 1));
  return id;
}
