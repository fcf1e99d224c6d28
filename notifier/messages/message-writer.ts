import { BufferPool } from '../../base/buffer-pool.js';
import type { MessageProperties, Qos } from '../../plugin/publisher.js';

export type Emit = (address: Address, bytes: Buffer, start: number, end: number) => void;

/** Where a message goes. Whoever is given one keeps its parts, and not the object, which may be reused. */
export interface Address extends MessageProperties {
  readonly topic: Buffer;
  readonly qos: Qos;
  readonly retain: boolean;
  readonly key?: Buffer | undefined;
  readonly deletesKey?: boolean;
  /** On an `error` message that the log has yet to hear of. */
  readonly fault?: { readonly code: string; readonly message: string; readonly remedy: string } | undefined;
}

const SLAB_BYTES = 256 * 1024;
const NO_SLAB = Buffer.alloc(0);

/**
 * Lays messages end to end in a slab, which saves an allocation for each. Bytes that were emitted stay as they are
 * until `reclaim` says that nobody needs them.
 */
export class MessageWriter {
  /** The next message is written here, from `start` on. `reserve` and `send` may replace all three. */
  bytes: Buffer = NO_SLAB;
  view: DataView = new DataView(NO_SLAB.buffer, 0, 0);
  start = 0;
  readonly #emit: Emit;
  readonly #pool = new BufferPool(SLAB_BYTES);
  /** Oldest first, each with the number of messages that had been emitted when it filled up. */
  readonly #fullSlabs: { readonly slab: Buffer; readonly emitted: number }[] = [];
  #emitted = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  /** Makes room for a message of at most `size` bytes. False when there is no such memory to be had. */
  reserve(size: number): boolean {
    if (this.start + size <= this.bytes.length) return true;
    try {
      const full = this.bytes;
      this.#use(this.#pool.take(size));
      if (full !== NO_SLAB) this.#fullSlabs.push({ slab: full, emitted: this.#emitted });
      return true;
    } catch {
      return false;
    }
  }

  /** Emits what was written from `start` up to `end`. */
  send(address: Address, end: number): void {
    const { bytes, start } = this;
    this.keep(end);
    this.#emit(address, bytes, start, end);
  }

  /** The same, for a caller that passes the message on by itself. */
  keep(end: number): void {
    this.start = end;
    this.#emitted++;
    // Small messages that followed a huge one into its slab would keep it alive.
    if (this.bytes.length > SLAB_BYTES) this.#use(NO_SLAB);
  }

  /** Reuses the bytes of all messages but the newest `needed`. */
  reclaim(needed: number): void {
    for (let full = this.#fullSlabs[0]; full && full.emitted <= this.#emitted - needed; full = this.#fullSlabs[0]) {
      this.#pool.give(full.slab);
      this.#fullSlabs.shift();
    }
  }

  #use(slab: Buffer): void {
    this.bytes = slab;
    this.view = new DataView(slab.buffer, slab.byteOffset, slab.length);
    this.start = 0;
  }
}
