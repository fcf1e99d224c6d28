import { rmSync, statSync } from 'node:fs';
import Sqlite, { type Database } from 'better-sqlite3';
import { isBusy } from '../../clients/sqlite/sqlite-errors.js';

/**
 * An empty file beside the database, under a lock of the operating system, which ends with the process. A lock on the
 * database itself would be in the application's way.
 */
export class LockFile {
  readonly path: string;
  #held: { readonly db: Database; readonly inode: number | undefined } | undefined;

  constructor(path: string) {
    this.path = path;
  }

  /** Returns false if another holds it. A file that cannot be made or opened is no reason to stop capture. */
  take(): boolean {
    try {
      this.#take();
      return true;
    } catch (error) {
      return !isBusy(error);
    }
  }

  /** A lock on a file that has been removed since counts for nothing. Some file systems keep no inode numbers. */
  #take(): void {
    for (let tries = 0; tries < 3 && !this.#isInPlace(); tries++) {
      this.release();
      const db = new Sqlite(this.path, { timeout: 0 });
      const inode = this.#inode();
      try {
        db.pragma('journal_mode = MEMORY');
        db.exec('BEGIN EXCLUSIVE');
      } catch (error) {
        db.close();
        throw error;
      }
      this.#held = { db, inode };
    }
  }

  release(): void {
    try {
      if (this.#isInPlace()) rmSync(this.path);
    } catch {
      // The next host uses the file that is left.
    }
    this.#held?.db.close();
    this.#held = undefined;
  }

  #isInPlace(): boolean {
    return this.#held?.inode !== undefined && this.#held.inode === this.#inode();
  }

  #inode(): number | undefined {
    return statSync(this.path, { throwIfNoEntry: false })?.ino;
  }
}
