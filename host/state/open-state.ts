import { randomUUID } from 'node:crypto';
import {
  accessSync,
  appendFileSync,
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import Database from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import { damaged, openFailed } from '../../notifier/state/state-errors.js';
import { StateStore } from '../../notifier/state/state-store.js';
import {
  APPLICATION_ID,
  BROKER_FOLDER,
  LOCK_FILE,
  STATE_FILE,
  STATE_FORMAT,
  STATE_TABLES,
  UPGRADES,
} from './layout.js';

/** Locks the state folder and opens it, making it with `fill` if it is new. One that is refused is left as it was. */
export function openState(folder: string, fill?: (db: Database.Database) => void): StateStore {
  let lock: Database.Database | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    lock = takeLock(folder);
    const path = join(folder, STATE_FILE);
    if (existsSync(path))
      upgrade(
        path,
        readOnly(path, (db) => verify(folder, db)),
      );
    else if (existsSync(`${path}-wal`)) throw damaged(folder, `${STATE_FILE} is missing`);
    else create(path, fill);
    chmodSync(folder, 0o700);
    ignoreInGit(folder);
    return new StateStore(path, lock);
  } catch (error) {
    lock?.close();
    throw openFailed(folder, error);
  }
}

/** Reads a state folder that no host is using, and leaves it as it was. */
export function peekState<T>(folder: string, read: (db: Database.Database) => T): T {
  const path = join(folder, STATE_FILE);
  for (const file of [path, join(folder, LOCK_FILE)]) accessSync(file);
  const lock = takeLock(folder);
  try {
    return readOnly(path, read);
  } finally {
    lock.close();
  }
}

function readOnly<T>(path: string, read: (db: Database.Database) => T): T {
  const absent = [`${path}-wal`, `${path}-shm`].filter((file) => !existsSync(file));
  const db = new Database(path, { readonly: true });
  try {
    return read(db);
  } finally {
    db.close();
    // Even a read-only connection makes these.
    for (const file of absent) rmSync(file, { force: true });
  }
}

/** A lock held by the operating system, so that it ends with the process, however that ends. */
function takeLock(folder: string): Database.Database {
  const lock = new Database(join(folder, LOCK_FILE), { timeout: 500 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN EXCLUSIVE');
    return lock;
  } catch (error) {
    lock.close();
    if (!(error instanceof Database.SqliteError)) throw error;
    if (error.code === 'SQLITE_NOTADB') throw damaged(folder, `the file "${LOCK_FILE}" should be empty`);
    if (error.code !== 'SQLITE_BUSY') throw error;
    throw new NotifyError({
      code: 'STATE_IN_USE',
      message: 'Another dbnotify is already running on this state folder.',
      remedy: 'Stop it first, or give this one its own folder with --state.',
      place: { file: folder },
    });
  }
}

/** Built under another name, so that a file with the real name is either whole or damaged. */
function create(path: string, fill?: (db: Database.Database) => void): void {
  const draft = `${path}.new`;
  for (const leftover of [draft, `${draft}-journal`]) rmSync(leftover, { force: true });
  const db = new Database(draft);
  try {
    chmodSync(draft, 0o600);
    db.pragma('page_size = 8192');
    db.transaction(() => {
      db.pragma(`application_id = ${APPLICATION_ID}`);
      db.pragma(`user_version = ${STATE_FORMAT}`);
      db.exec(STATE_TABLES);
      db.prepare(`INSERT INTO memory VALUES ('host', 'id', ?)`).run(randomUUID());
      fill?.(db);
    })();
  } finally {
    db.close();
  }
  renameSync(draft, path);
}

function upgrade(path: string, format: number): void {
  if (format === STATE_FORMAT) return;
  const db = new Database(path);
  try {
    db.pragma('synchronous = FULL');
    db.transaction(() => {
      for (const statements of UPGRADES.slice(format - 1)) db.exec(statements);
      db.pragma(`user_version = ${STATE_FORMAT}`);
    })();
  } finally {
    db.close();
  }
}

/** Returns its format. */
function verify(folder: string, db: Database.Database): number {
  const refuse = (cause: string) => damaged(folder, `${STATE_FILE}: ${cause}`);
  db.pragma('cache_size = -1000');
  if (db.pragma('application_id', { simple: true }) !== APPLICATION_ID) throw refuse('it is not our file');
  const format = Number(db.pragma('user_version', { simple: true }));
  if (format < 1) throw refuse('it names no format');
  if (format > STATE_FORMAT) {
    throw new NotifyError({
      code: 'STATE_NEWER',
      message: `A newer dbnotify wrote this state folder: its format is ${format}, and this version reads up to ${STATE_FORMAT}.`,
      remedy: 'Run the newer version. The folder was not changed.',
      place: { file: folder },
    });
  }
  const finding = String(db.pragma('quick_check(1)', { simple: true }));
  // The check gives a failed read as one of its findings.
  if (/error code=266/.test(finding)) throw new Error('a page cannot be read from the disk');
  if (finding !== 'ok') throw refuse('its pages do not fit together');
  for (const batch of db.prepare<[], { crc: number; bytes: Buffer }>('SELECT crc, bytes FROM batches').iterate()) {
    if (crc32(batch.bytes) !== batch.crc) throw refuse('stored changes do not match their checksum');
  }
  return format;
}

const IGNORE_FILE = '.gitignore';

/** Keeps the journals' rows out of git. Our files are named one by one, since the folder may hold the user's too. */
function ignoreInGit(folder: string): void {
  const path = join(folder, IGNORE_FILE);
  try {
    const text = existsSync(path) ? readFileSync(path, 'utf8') : '';
    const isOurs = (entry: { name: string; isSocket(): boolean }) =>
      entry.isSocket() || entry.name.startsWith(STATE_FILE) || [LOCK_FILE, IGNORE_FILE].includes(entry.name);
    const isAllOurs = text === '' && readdirSync(folder, { withFileTypes: true }).every(isOurs);
    const names = [
      STATE_FILE,
      `${STATE_FILE}-*`,
      `${STATE_FILE}.new*`,
      `${BROKER_FOLDER}*/`,
      LOCK_FILE,
      ...(isAllOurs ? [IGNORE_FILE] : []),
    ];
    const missing = names.map((name) => `/${name}`).filter((line) => !text.split(/\r?\n/).includes(line));
    if (missing.length > 0) appendFileSync(path, `${text && '\n'}# The state of dbnotify\n${missing.join('\n')}\n`);
  } catch {
    // A file of the user's that we may not write is no reason to stop capture. The next start tries again.
  }
}
