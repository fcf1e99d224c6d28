import { crc32 } from 'node:zlib';
import { NotifyError } from '../../base/notify-error.js';
import { changeIdOf } from '../messages/stamp.js';
import type { StateStore } from '../state/state-store.js';
import { BatchReader } from './batch-reader.js';
import type { EncodedBatch } from './batch-writer.js';
import { ShapeCatalog } from './shape-catalog.js';

/** How much of the newest changes stays in memory for readers that have nearly caught up. */
const RECENT_BYTES = 4 * 2 ** 20;
const RECENT_BATCHES = 512;

export interface StoredBatch extends EncodedBatch {
  /** The number of its first change. */
  readonly first: number;
}

export interface SourceRow {
  readonly id: number;
  readonly identity: string;
  readonly name: string;
  readonly epoch: number;
  readonly head: number;
  readonly position: string | null;
}

/**
 * One database's changes, numbered from 0, from `tail` up to `head`. A batch and the source's position after it are
 * stored in one transaction, so after any crash the source goes on exactly where the journal ends.
 */
export class Journal {
  readonly id: number;
  readonly shapes: ShapeCatalog;
  identity: string;
  name: string;
  epoch: number;
  position: string | undefined;
  head: number;
  tail: number;
  sizeBytes: number;
  /** Changes that the source has stored since the host started. */
  captured = 0;
  /** No change of the source's has this number or a higher one. */
  capturedHead: number;
  /** Given each batch that the source stores. */
  onCapture: ((bytes: Buffer) => void) | undefined;
  /** Where passing readers are. The journal is kept for them only while it has room to spare. */
  readonly holds = new Set<{ readonly position: number }>();
  /** Whether it ends with only part of a transaction, which its capture knows. */
  endsInsideTransaction = (): boolean => true;
  /** The head at which a route last waited for the rest of a transaction. Until that comes, nothing can be trimmed. */
  awaitedHead = -1;
  /** The head at which that rest could not come, since the disk was low. */
  starvedHead = -1;
  readonly #state: StateStore;
  readonly #sql: ReturnType<typeof prepare>;
  #recent: StoredBatch[] = [];
  #recentBytes = 0;

  constructor(state: StateStore, row: SourceRow) {
    this.#state = state;
    this.#sql = prepare(state, row.id);
    this.id = row.id;
    this.identity = row.identity;
    this.name = row.name;
    this.epoch = row.epoch;
    this.position = row.position ?? undefined;
    this.head = row.head;
    this.capturedHead = row.head;
    this.tail = this.#sql.firstFrom.get(0) ?? row.head;
    this.shapes = new ShapeCatalog(state, row.id, this.tail === row.head);
    this.sizeBytes = this.#sql.bytesBelow.get(row.head) ?? 0;
  }

  /** A batch that begins a new epoch is on disk before anyone can read it, so that no `changeId` is given twice. */
  append(batch: EncodedBatch, position: string, epoch = this.epoch): void {
    const store = () => this.#store(batch, position, epoch);
    if (epoch === this.epoch) this.#state.write(store);
    else this.#state.writeDurably(store);
    this.epoch = epoch;
    this.position = position;
    this.#extend(batch);
    this.captured += batch.count;
    if (batch.count > 0) this.capturedHead = this.head;
    this.onCapture?.(batch.bytes);
  }

  /** Adds a batch of the host's own, which leaves the source's position alone, in one transaction with `alongside`. */
  insert(batch: EncodedBatch, alongside: () => void): void {
    this.#state.write(() => {
      this.#keepLastChangeId();
      this.#store(batch, this.position, this.epoch);
      alongside();
    });
    this.#extend(batch);
  }

  /** The id of the newest change or gap. If there was none, one that sorts before those to come. */
  get lastChangeId(): string {
    return this.#idAtHead() ?? this.#sql.lastChange.get() ?? this.epoch.toString(16).padStart(12, '0') + '0'.repeat(26);
  }

  /** Call it before the journal stops ending in that change. */
  #keepLastChangeId(): void {
    const id = this.#idAtHead();
    if (id) this.#sql.keepLastChange.run(id);
  }

  #idAtHead(): string | undefined {
    if (this.tail === this.head) return undefined;
    const last = new BatchReader();
    last.open(this.read(this.head - 1).bytes);
    while (last.next());
    return last.isOfSnapshot ? undefined : changeIdOf(last);
  }

  #store({ bytes, count }: EncodedBatch, position: string | undefined, epoch: number): void {
    if (count > 0) this.#sql.insert.run(this.head, count, crc32(bytes), bytes);
    this.#sql.advance.run(epoch, this.head + count, position ?? null);
  }

  #extend({ bytes, count }: EncodedBatch): void {
    if (count === 0) return;
    this.#recent.push({ first: this.head, count, bytes });
    this.#recentBytes += bytes.length;
    while (this.#recent.length > RECENT_BATCHES || (this.#recent.length > 1 && this.#recentBytes > RECENT_BYTES)) {
      this.#recentBytes -= this.#recent.shift()?.bytes.length ?? 0;
    }
    this.head += count;
    this.sizeBytes += bytes.length;
  }

  /** The batch that holds `change`, which lies between `tail` and `head`. */
  read(change: number): StoredBatch {
    const recent = this.#recent.findLast((batch) => batch.first <= change);
    if (recent) return recent;
    const row = this.#sql.batchAt.get(change);
    if (row && change < row.first + row.count && crc32(row.bytes) === row.crc) return row;
    throw new NotifyError({
      code: 'STATE_DAMAGED',
      message: `The journal of "${this.name}" is damaged at change ${change}.`,
      remedy: 'Restore the state folder, or move it away and run with --take-over, which reports a gap.',
    });
  }

  /** Drops the batches that lie wholly before `change`. */
  trim(change: number): void {
    if (change <= this.tail) return;
    const tail = change >= this.head ? this.head : (this.#sql.firstAt.get(change) ?? this.tail);
    if (tail === this.tail) return;
    const freedBytes = this.#sql.bytesBelow.get(tail) ?? 0;
    this.#state.write(() => {
      if (tail === this.head) this.#keepLastChangeId();
      this.#sql.removeBelow.run(tail);
    });
    this.tail = tail;
    this.sizeBytes -= freedBytes;
    this.#recent = this.#recent.filter((batch) => batch.first >= tail);
    this.#recentBytes = this.#recent.reduce((sum, batch) => sum + batch.bytes.length, 0);
  }

  /** The oldest change that can stay if the journal is to hold no more than `bytes`. */
  tailForSize(bytes: number): number {
    let size = this.sizeBytes;
    for (const batch of this.#sql.sizes.iterate()) {
      if (size <= bytes) return batch.first;
      size -= batch.size;
    }
    return this.head;
  }

  rename(identity: string, name: string): void {
    if (identity === this.identity && name === this.name) return;
    this.#state.write(() => this.#sql.rename.run(identity, name));
    this.identity = identity;
    this.name = name;
  }
}

function prepare({ db }: StateStore, source: number) {
  const base = `(${source} << 44)`;
  const id = `${base} + CAST(? AS INTEGER)`;
  const ours = `FROM batches WHERE id >= ${base}`;
  const first = `id - ${base} AS first`;
  const number = (sql: string) => db.prepare<[number], number | null>(sql).pluck();
  return {
    insert: db.prepare(`INSERT INTO batches VALUES (${id}, ?, ?, ?)`),
    advance: db.prepare(`UPDATE sources SET epoch = ?, head = ?, position = ? WHERE id = ${source}`),
    lastChange: db.prepare<[], string | null>(`SELECT last_change FROM sources WHERE id = ${source}`).pluck(),
    keepLastChange: db.prepare(`UPDATE sources SET last_change = ? WHERE id = ${source}`),
    rename: db.prepare(`UPDATE sources SET identity = ?, name = ? WHERE id = ${source}`),
    removeBelow: db.prepare(`DELETE ${ours} AND id < ${id}`),
    batchAt: db.prepare<[number], StoredBatch & { crc: number }>(
      `SELECT ${first}, count, crc, bytes ${ours} AND id <= ${id} ORDER BY id DESC LIMIT 1`,
    ),
    sizes: db.prepare<[], { first: number; size: number }>(
      `SELECT ${first}, length(bytes) AS size ${ours} AND id < ${base} + (1 << 44) ORDER BY id`,
    ),
    firstAt: number(`SELECT ${first} ${ours} AND id <= ${id} ORDER BY id DESC LIMIT 1`),
    firstFrom: number(
      `SELECT ${first} FROM batches WHERE id >= ${id} AND id < ${base} + (1 << 44) ORDER BY id LIMIT 1`,
    ),
    bytesBelow: number(`SELECT sum(length(bytes)) ${ours} AND id < ${id}`),
  };
}
