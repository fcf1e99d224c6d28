/**
 * Deletes rows of the change table that the host has confirmed. Each commit of ours can fail an application's
 * read-then-write transaction with SQLITE_BUSY_SNAPSHOT, whatever its busy timeout. So a trim waits for the file to be
 * quiet, unless so much has piled up that the file's growth is the greater harm.
 */

import type { DatabaseFile } from './database-file.js';
import { CHANGES, Op } from './layout.js';

const QUIET_MS = 2000;
const MIN_INTERVAL_MS = 10_000;
const MAX_ROWS = 100_000n;
const MAX_BYTES = 32 * 1024 * 1024;
/** How long one transaction may hold the write lock, and the pause in which the application gets it. */
const SLICE_MS = 10;
const PAUSE_MS = 10;
const FIRST_STEP_ROWS = 16;
const MAX_STEP_ROWS = 4096;

export class Trimmer {
  readonly #file: DatabaseFile;
  #safeSeq: bigint | undefined;
  #trimmedSeq: bigint | undefined;
  #bytesRead = 0;
  #writtenAtMs: number;
  #notBeforeMs = 0;
  #isUnfinished = false;

  constructor(file: DatabaseFile, nowMs: number) {
    this.#file = file;
    this.#writtenAtMs = nowMs;
  }

  confirm(seq: bigint): void {
    this.#safeSeq = seq;
  }

  /** After a gap the numbers may stand for other rows, which have not been read. */
  forget(): void {
    this.#safeSeq = undefined;
    this.#trimmedSeq = undefined;
    this.#isUnfinished = false;
  }

  noteRead(bytes: number): void {
    this.#bytesRead += bytes;
  }

  noteWrite(nowMs: number): void {
    this.#writtenAtMs = nowMs;
  }

  get isUnfinished(): boolean {
    return this.#isUnfinished;
  }

  isDue(nowMs: number): boolean {
    if (this.#safeSeq === undefined) return false;
    if (this.#isUnfinished) return nowMs >= this.#notBeforeMs;
    this.#trimmedSeq ??= this.#firstSeq();
    const rows = this.#safeSeq - this.#trimmedSeq;
    if (rows <= 0n) return false;
    if (rows >= MAX_ROWS || this.#bytesRead >= MAX_BYTES) return true;
    return nowMs - this.#writtenAtMs >= QUIET_MS && nowMs >= this.#notBeforeMs;
  }

  /** Does one slice of the work, in a transaction of its own. `mayTrim` is asked once the write lock is held. */
  trim(mayTrim: () => boolean): void {
    const safe = this.#safeSeq;
    if (safe === undefined) return;
    const file = this.#file;
    const reached = file.write(() => {
      if (!mayTrim()) return undefined;
      const deadlineMs = performance.now() + SLICE_MS;
      let seq = this.#firstSeq();
      for (let step = FIRST_STEP_ROWS; seq < safe && performance.now() < deadlineMs; ) {
        seq += BigInt(Math.min(Number(safe - seq), step));
        file.statement(`DELETE FROM ${CHANGES} WHERE seq < ?`).run(seq);
        if (step < MAX_STEP_ROWS) step *= 2;
      }
      // The confirmed row stays, to be compared with the position, but its values need not.
      const blank = `REPLACE INTO ${CHANGES} (seq, at, op) SELECT seq, at, ${Op.marker} FROM ${CHANGES} WHERE seq = ?`;
      if (seq === safe) file.statement(blank).run(safe);
      return seq;
    });
    if (reached === undefined) return;
    this.#trimmedSeq = reached;
    this.#bytesRead = 0;
    this.#isUnfinished = reached < safe;
    this.#notBeforeMs = performance.now() + (this.#isUnfinished ? PAUSE_MS : MIN_INTERVAL_MS);
    if (!this.#isUnfinished && performance.now() - this.#writtenAtMs >= QUIET_MS) file.emptyLog();
  }

  #firstSeq(): bigint {
    return this.#file.value<bigint | null>(`SELECT min(seq) FROM ${CHANGES}`) ?? 0n;
  }
}
