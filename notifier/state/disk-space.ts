// The disk may be the one that the user's database is on, so journals leave a reserve of it free. Emptying a journal
// takes writes too. Once the disk is low, those are arranged to fit in the space that our files already have.

import { statfsSync, statSync } from 'node:fs';
import type Database from 'better-sqlite3';

const MAX_RESERVE_BYTES = 256 * 2 ** 20;
const MAX_LOG_BYTES = 16_384_000;
/** Unused pages in the state file that no backlog may take, for the messages in flight. */
const SPARE_BYTES = 2 * 2 ** 20;

/** How much of its disk the state file may take. */
export class DiskSpace {
  readonly reserveBytes: number;
  readonly #db: Database.Database;
  readonly #pageBytes: number;
  readonly #pages: Database.Statement<[], number>;
  readonly #unusedPages: Database.Statement<[], number>;

  constructor(db: Database.Database) {
    const { blocks, bsize } = statfsSync(db.name);
    this.reserveBytes = Math.min(MAX_RESERVE_BYTES, (blocks * bsize) / 4);
    this.#db = db;
    this.#pageBytes = Number(db.pragma('page_size', { simple: true }));
    this.#pages = db.prepare<[], number>('PRAGMA page_count').pluck();
    this.#unusedPages = db.prepare<[], number>('PRAGMA freelist_count').pluck();
    const logBytes = Math.min(MAX_LOG_BYTES, this.reserveBytes / 4 || Infinity);
    db.pragma(`wal_autocheckpoint = ${Math.ceil(logBytes / this.#pageBytes)}`);
  }

  get isLow(): boolean {
    return this.#freeBytes < this.reserveBytes;
  }

  /** Whether a backlog may grow. */
  get hasRoom(): boolean {
    return !this.isLow || this.#unusedBytes > 2 * SPARE_BYTES;
  }

  /** How much kept changes may grow, or must shrink. They stay a second reserve away, so the disk is never low for them. */
  get roomToKeepBytes(): number {
    return Math.max(0, this.#freeBytes - 2 * this.reserveBytes) + this.#unusedBytes - 8 * SPARE_BYTES;
  }

  /** On a low disk, sets the spare pages aside and has the write-ahead log start again from its top. */
  prepareForFull(): void {
    const freeBytes = this.#freeBytes;
    if (freeBytes >= this.reserveBytes) return;
    try {
      if (this.#unusedBytes < SPARE_BYTES / 2 && freeBytes > 3 * SPARE_BYTES) {
        this.#db.exec(`REPLACE INTO memory VALUES ('host', 'spare', zeroblob(${SPARE_BYTES}))`);
        this.#db.exec(`DELETE FROM memory WHERE scope = 'host' AND key = 'spare'`);
      }
      this.#db.pragma('wal_checkpoint(RESTART)');
    } catch {
      // The disk is full already, which the next write that matters will report.
    }
  }

  get #unusedBytes(): number {
    return (this.#unusedPages.get() ?? 0) * this.#pageBytes;
  }

  /** Without what the file will take when the log's new pages are copied to it. */
  get #freeBytes(): number {
    try {
      const { bavail, bsize } = statfsSync(this.#db.name);
      const owedBytes = (this.#pages.get() ?? 0) * this.#pageBytes - statSync(this.#db.name).size;
      return Math.max(0, bavail * bsize - Math.max(0, owedBytes));
    } catch {
      // The folder was moved or deleted under a host, whose open files still work.
      return Infinity;
    }
  }
}
