const CAPACITY = 16_384;

export interface Streamed {
  readonly xids: readonly number[];
  /** False if there were others, which have been forgotten or were streamed to an earlier session. */
  readonly isWhole: boolean;
  /** To ask next time for those that follow. */
  readonly count: number;
}

/** The ids of the latest transactions in the stream. No I/O. */
export class RecentTransactions {
  readonly #xids = new Uint32Array(CAPACITY);
  #count = 0;

  add(xid: number): void {
    this.#xids[this.#count++ % CAPACITY] = xid;
  }

  since(count: number | undefined): Streamed {
    const first = Math.max(count ?? 0, this.#count - CAPACITY);
    const xids = Array.from({ length: this.#count - first }, (_, at) => this.#xids[(first + at) % CAPACITY] ?? 0);
    return { xids, isWhole: first === count, count: this.#count };
  }
}

/** One of `xids` that a `pg_snapshot` does not see. The stream's ids have 32 bits and wrap around; its own have 64. */
export function findUnseen(snapshot: string, xids: readonly number[]): number | undefined {
  const [, end = 0, ...running] = (snapshot.match(/\d+/g) ?? []).map((xid) => Number(BigInt.asUintN(32, BigInt(xid))));
  const isRunning = new Set(running);
  return xids.find((xid) => ((xid - end) | 0) >= 0 || isRunning.has(xid));
}
