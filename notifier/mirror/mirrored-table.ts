import { crc32 } from 'node:zlib';
import { NotifyError } from '../../base/notify-error.js';
import { columnId, type TableName, type TableShape, tableLabel } from '../../plugin/table.js';
import type { SnapshotProgress } from '../snapshots/snapshot.js';
import { type ColumnMemory, type FittedTable, fitTable, type Kinds, OPEN } from './fit-table.js';
import { LineWriter, type Misfit } from './line-writer.js';
import type { MirrorSource, TableRule } from './mirror-source.js';

const FIRST_RETRY_MS = 2000;
const MAX_RETRY_MS = 3_600_000;
/** After this many passes over a table without a key, it is reported, and further ones are spaced out. */
const PROMPT_PASSES = 4;
const MAX_TOUCHED = 1_000_000;

export interface TableRecord extends ColumnMemory {
  readonly table: TableName;
  /** Differs when an edit could change which rows and fields it takes, or where they go. */
  digest?: string;
  /** Present while it is owed existing rows. `start` is the snapshot's first record, and `first` the next of the table. */
  existing?: { readonly snapshot: number; readonly id: string; start?: number; first?: number } | undefined;
  /** Whether it needs a resync that has not been asked for yet. */
  isOwed?: boolean;
  isGone?: boolean;
}

export interface Fit extends FittedTable {
  readonly writer: LineWriter;
}

/**
 * One table of a mirror. No I/O.
 *
 * Without a key, nothing tells whether a chunk of existing rows already reflects a change. So a pass over such a table
 * settles only the values that no change touched meanwhile, and passes follow until each value has had a quiet one.
 */
export class MirroredTable {
  readonly record: TableRecord;
  rule: TableRule | undefined;
  isDirty = false;
  /** Why its changes are passed over, until a resync has gone through. */
  error: NotifyError | undefined;
  /** Why its existing rows could not be read at the last try. */
  readFailure: NotifyError | undefined;
  progress: SnapshotProgress | undefined;
  unavailable: TableShape['unavailable'];
  retryAtMs = 0;
  /** Hashes of the rows that have changed during this pass, and during every pass so far. Absent if any may have. */
  #touched: Set<number> | undefined;
  #unsettled: Set<number> | undefined;
  #passes = 0;
  #failures = 0;
  #startedAtMs = 0;
  readonly #fits = new Map<TableShape, Fit>();

  constructor(record: TableRecord) {
    this.record = record;
  }

  get label(): string {
    return tableLabel(this.record.table);
  }

  get isWhole(): boolean {
    return !this.record.existing && !this.record.isOwed;
  }

  get isRestless(): boolean {
    return this.#passes >= PROMPT_PASSES;
  }

  /** The resync that a record of the journal belongs to. */
  resyncAt(number: number): string | undefined {
    const { existing } = this.record;
    return existing?.start !== undefined && number >= existing.start ? existing.id : undefined;
  }

  update(changes: Partial<TableRecord>): void {
    Object.assign(this.record, changes);
    this.isDirty = true;
    this.#fits.clear();
  }

  /** Throws if its rule does not fit the shape. */
  fit(shape: TableShape, target: MirrorSource['target']): Fit {
    const known = this.#fits.get(shape);
    if (known) return known;
    this.isDirty = true;
    const fitted = fitTable(shape, this.rule as TableRule, this.record, target);
    const fit = { ...fitted, writer: new LineWriter(fitted.columns, target) };
    this.#fits.set(shape, fit);
    this.unavailable = shape.unavailable?.filter(({ name }) => !this.rule?.excluded.includes(name));
    return fit;
  }

  declare(declared: Kinds): void {
    const [before, now] = [new Map(this.record.declared), new Map(declared)];
    this.update({ declared, widened: this.record.widened?.filter(([id]) => before.get(id) === now.get(id)) });
  }

  widen(misfits: readonly Misfit[]): void {
    const [declared, widened] = [new Map(this.record.declared), new Map(this.record.widened)];
    for (const { column, kind } of misfits) {
      const id = columnId(column);
      const isNumeric = [kind, column.kind].every((each) => each === 'bigint' || each === 'float');
      const isOpen = !widened.has(id) && (OPEN.has(declared.get(id)) || declared.get(id) === 'binary');
      if (kind) widened.set(id, isNumeric ? 'decimal' : isOpen ? kind : 'any');
      else this.update({ hasNullKey: true });
    }
    this.update({ widened: [...widened] });
  }

  /** What earlier passes have settled no longer holds. */
  unsettle(): void {
    this.#unsettled = undefined;
    this.#passes = 0;
  }

  stop(error: NotifyError): void {
    this.error = error.with({ transient: false });
    this.retryAtMs = performance.now() + Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** this.#failures++);
    this.unsettle();
    this.update({ existing: undefined, isOwed: true });
  }

  /** Its resync is committed. */
  release(): void {
    this.error = undefined;
    this.#failures = 0;
    this.update({ existing: undefined });
  }

  startPass(): void {
    this.#touched = new Set();
    this.#startedAtMs = performance.now();
  }

  touch(line: Buffer): void {
    const hash = crc32(line) >>> 2;
    if (this.#unsettled?.has(hash) === false) return;
    if ((this.#touched?.add(hash).size ?? 0) > MAX_TOUCHED) this.#touched = undefined;
  }

  endPass(isKeyed: boolean): void {
    this.#unsettled = this.#touched ?? this.#unsettled;
    this.#touched = undefined;
    if (isKeyed || this.#unsettled?.size === 0) {
      this.unsettle();
      return;
    }
    const nowMs = performance.now();
    const pauseMs = (nowMs - this.#startedAtMs) * 2 ** (++this.#passes - PROMPT_PASSES);
    this.retryAtMs = this.isRestless ? nowMs + Math.min(MAX_RETRY_MS, pauseMs) : 0;
    this.update({ isOwed: true });
  }

  /** What is worth knowing of it, though nothing has failed. */
  get notices(): NotifyError[] {
    const { label, record, unavailable = [] } = this;
    if (record.isGone) {
      const message = `${label} was dropped or renamed at the source, and its mirror is kept as it was`;
      const remedy = 'Drop the mirrored table if it is not needed. This notice ends with the next edit of the job.';
      return [new NotifyError({ code: 'MIRROR_TABLE_GONE', message, remedy })];
    }
    const notices = unavailable.map(({ name, reason }) => {
      const message = `The field ${JSON.stringify(name)} of ${label} is not mirrored: ${reason}`;
      return new NotifyError({ code: 'FIELD_UNAVAILABLE', message, remedy: 'Put it in "excludedFields".' });
    });
    if (!this.isRestless) return notices;
    const message = `${label} has no key, and some rows changed each time that it was read, so their number may be wrong`;
    const remedy = 'It is read again, less and less often, until that is settled. A primary key settles it at once.';
    return [...notices, new NotifyError({ code: 'MIRROR_UNSETTLED', message, remedy })];
  }
}
