import { CHANGE_HEADER_BYTES, COMMIT_HEADER_BYTES, type RecordKind, RecordTag } from '../../plugin/batch/format.js';
import type { Gap } from '../../plugin/source.js';
import { RowImage } from './row-image.js';

/** The parts of a `changeIdPrefix`. */
export const EPOCH_DIGITS = 12;
export const POSITION_DIGITS = 16;

/** A commit as it is stored. Changes of one transaction in one batch share the object. */
export interface Transaction {
  /** The epoch and commit position in hex. A `changeId` is this, then the ordinal in ten hex digits. */
  readonly changeIdPrefix: string;
  readonly committedAtMs: number;
  readonly id: string | undefined;
}

/** What says when a change happened. */
export interface ChangeStamp {
  readonly transaction: Transaction;
  readonly ordinal: number;
}

/** One record of a batch, valid until the reader moves on. */
export interface Change extends ChangeStamp {
  readonly kind: RecordKind;
  readonly shapeId: number;
  /** Of an update or a delete. */
  readonly before: RowImage;
  /** Of an insert, an update or an existing row. */
  readonly after: RowImage;
}

const KINDS: (Change['kind'] | undefined)[] = [];
for (const [kind, tag] of Object.entries(RecordTag)) if (kind !== 'commit') KINDS[tag] = kind as RecordKind;

/** Steps through a batch without allocating for each change. Rows are indexed only when they are asked for. */
export class BatchReader implements Change {
  kind: Change['kind'] = 'gap';
  shapeId = 0;
  ordinal = 0;
  readonly #before = new RowImage();
  readonly #after = new RowImage();
  #bytes: Buffer = Buffer.alloc(0);
  #view: DataView = new DataView(new ArrayBuffer(0));
  #commitStart = 0;
  #transaction: Transaction | undefined;
  #bodyStart = 0;
  #end = 0;
  #indexed = false;

  open(bytes: Buffer): void {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#end = 0;
  }

  /** Moves to the next change or gap. False at the end of the batch. */
  next(): boolean {
    const view = this.#view;
    let at = this.#end;
    if (at >= this.#bytes.length) return false;
    if (view.getUint8(at) === RecordTag.commit) {
      this.#commitStart = at;
      this.#transaction = undefined;
      at += COMMIT_HEADER_BYTES + view.getUint8(at + COMMIT_HEADER_BYTES - 1);
    }
    const kind = KINDS[view.getUint8(at)];
    if (!kind) throw new RangeError(`a journal batch has an unknown record at byte ${at}`);
    this.kind = kind;
    this.shapeId = view.getUint32(at + 5);
    this.ordinal = view.getUint8(at + 9) * 2 ** 32 + view.getUint32(at + 10);
    this.#bodyStart = at + CHANGE_HEADER_BYTES;
    this.#end = this.#bodyStart + view.getUint32(at + 1);
    this.#indexed = false;
    return true;
  }

  get transaction(): Transaction {
    this.#transaction ??= this.#readCommit();
    return this.#transaction;
  }

  get before(): RowImage {
    if (!this.#indexed) this.#indexRows();
    return this.#before;
  }

  get after(): RowImage {
    if (!this.#indexed) this.#indexRows();
    return this.#after;
  }

  get isOfSnapshot(): boolean {
    return this.kind === 'snapshotStart' || this.kind === 'existing' || this.kind === 'snapshotEnd';
  }

  /** The id of the snapshot that a snapshot's record belongs to. */
  get snapshot(): number {
    return this.#view.getUint32(this.#commitStart + 11);
  }

  readGap(): Gap {
    return JSON.parse(this.#bytes.toString('utf8', this.#bodyStart, this.#end)) as Gap;
  }

  #indexRows(): void {
    const { kind } = this;
    let at = this.#bodyStart;
    if (kind === 'update' || kind === 'delete') at = this.#before.load(this.#bytes, this.#view, at, this.#before);
    if (kind === 'update' || kind === 'insert' || kind === 'existing')
      this.#after.load(this.#bytes, this.#view, at, this.#before);
    this.#indexed = true;
  }

  #readCommit(): Transaction {
    const at = this.#commitStart;
    const idStart = at + COMMIT_HEADER_BYTES;
    const idLength = this.#view.getUint8(idStart - 1);
    return {
      changeIdPrefix: this.#bytes.toString('hex', at + 1, at + 15),
      committedAtMs: this.#view.getFloat64(at + 15),
      id: idLength ? this.#bytes.toString('latin1', idStart, idStart + idLength) : undefined,
    };
  }
}
