import { closeSync, fdatasync, fdatasyncSync, fsyncSync, openSync, readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import Database from 'better-sqlite3';
import type { Memory } from '../../plugin/connector.js';
import type { Lead } from '../../plugin/lead.js';
import { DiskSpace } from './disk-space.js';
import { isWriteFailure, writeFailed } from './state-errors.js';

const syncFile = promisify(fdatasync);

/**
 * The state folder's database. What `write` stores survives the death of this process; only after `sync` does it
 * survive a power cut. SQLite's own full syncing would put a disk flush between each change and its message, so we
 * flush its write-ahead log ourselves, from the thread pool.
 */
export class StateStore {
  readonly db: Database.Database;
  /** Names this folder in the databases that it owns. */
  readonly id: string;
  /** Whether the machine went down under the last host, so that its last writes may be missing. */
  readonly lostPower: boolean;
  /** Counts failed writes. Whoever stores only what has changed must store everything after one. */
  failures = 0;
  /** Present in a failover group, where this folder is a cache of one database's record. */
  lead: Lead | undefined;
  readonly folder: string;
  readonly disk: DiskSpace;
  readonly #lock: Database.Database;
  readonly #logFd: number;
  readonly #transaction: (work: () => void) => void;

  constructor(path: string, lock: Database.Database) {
    this.folder = dirname(path);
    this.#lock = lock;
    this.db = new Database(path);
    let logFd: number | undefined;
    try {
      this.db.pragma('locking_mode = EXCLUSIVE');
      this.db.pragma('journal_mode = WAL');
      this.db.pragma('synchronous = NORMAL');
      this.db.pragma('cache_size = -4000');
      this.db.pragma(`journal_size_limit = ${32 * 2 ** 20}`);
      this.disk = new DiskSpace(this.db);
      this.#transaction = this.db.transaction((work: () => void) => work());

      const host = this.memory('host');
      this.id = host.get('id') ?? '';
      this.#logFd = logFd = openSync(`${path}-wal`, 'r+');
      const boot = bootId();
      this.lostPower = (host.get('runningSinceBoot') ?? boot) !== boot;
      host.set('runningSinceBoot', boot);
      syncFolder(this.folder);
    } catch (error) {
      if (logFd !== undefined) closeSync(logFd);
      this.db.close();
      throw error;
    }
  }

  /** Runs `work` as one transaction, or as part of the one that is open. */
  write(work: () => void): void {
    try {
      if (this.db.inTransaction) work();
      else this.#transaction(work);
    } catch (error) {
      this.failures++;
      throw error instanceof Database.SqliteError ? writeFailed(this.folder, error) : error;
    }
  }

  /** For rare writes that nothing may outrun. */
  writeDurably(work: () => void): void {
    this.write(work);
    try {
      fdatasyncSync(this.#logFd);
    } catch (error) {
      throw writeFailed(this.folder, error);
    }
  }

  /** Resolves once everything written before the call is on disk. */
  async sync(): Promise<void> {
    await syncFile(this.#logFd).catch((error) => {
      throw writeFailed(this.folder, error);
    });
  }

  memory(scope: string): Memory {
    const select = this.db.prepare<[string, string], string>('SELECT value FROM memory WHERE scope = ? AND key = ?');
    const replace = this.db.prepare('REPLACE INTO memory VALUES (?, ?, ?)');
    const remove = this.db.prepare('DELETE FROM memory WHERE scope = ? AND key = ?');
    const get = (key: string) => select.pluck().get(scope, key);
    return {
      get,
      set: (key, value) => {
        if (get(key) === value) return;
        this.writeDurably(() => (value === undefined ? remove.run(scope, key) : replace.run(scope, key, value)));
      },
    };
  }

  close(): void {
    try {
      this.memory('host').set('runningSinceBoot', undefined);
    } catch (error) {
      // If the mark stays, a start after a reboot takes this for a power cut, which costs only repeats.
      if (!isWriteFailure(error)) throw error;
    } finally {
      closeSync(this.#logFd);
      this.db.close();
      this.#lock.close();
    }
  }
}

function bootId(): string {
  try {
    return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  } catch {
    // Elsewhere, the time of the boot to ten minutes. A false alarm costs only repeats.
    return String(Math.round((Date.now() / 1000 - uptime()) / 600));
  }
}

function syncFolder(folder: string): void {
  if (process.platform === 'win32') return;
  const fd = openSync(folder, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}
