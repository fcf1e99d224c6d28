import { constants } from 'node:fs';
import { lstat, open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, NotifyError } from '../../base/notify-error.js';
import { fileTooLarge, MAX_FILE_BYTES } from './config-file.js';

export const CONNECTIONS_FILE = 'dbnotifyconnections.json';
export const TABLES_FOLDER = 'dbnotify';

/** A file's bytes, or the reason why they cannot be had. */
export type FileContent = Buffer | NotifyError;

export interface ConfigSnapshot {
  readonly connections: FileContent;
  /** By base name, sorted. An error when the folder is missing or unreadable, which is not the same as empty. */
  readonly tables: ReadonlyMap<string, FileContent> | NotifyError;
}

/** Reads one file. `undefined` means that there is none of that name. */
export type ReadFile = (path: string) => Promise<FileContent | undefined>;

const FILES_AT_ONCE = 16;

export async function readConfigFolder(configDir: string, read: ReadFile = readConfigFile): Promise<ConfigSnapshot> {
  const path = join(configDir, CONNECTIONS_FILE);
  const connections = (await read(path)) ?? missing(path, 'Create it, or name the folder that has it with --config.');
  return { connections, tables: await readTables(join(configDir, TABLES_FOLDER), read) };
}

/** Editors' backups end in something else, and their lock files start with "." or "~$". */
export function isTableFileName(name: string): boolean {
  return /\.json$/i.test(name) && !/^(\.|~\$)/.test(name);
}

async function readTables(folder: string, read: ReadFile): Promise<ConfigSnapshot['tables']> {
  let names: string[];
  try {
    names = (await readdir(folder)).filter(isTableFileName).sort();
  } catch (error) {
    return isAbsent(error)
      ? missing(folder, 'Create this folder, and put table files in it.')
      : unreadable(folder, error);
  }
  const tables = new Map<string, FileContent>();
  for (let start = 0; start < names.length; start += FILES_AT_ONCE) {
    const group = names.slice(start, start + FILES_AT_ONCE);
    for (const [name, content] of await Promise.all(
      group.map(async (name) => [name, await read(join(folder, name))] as const),
    )) {
      if (content) tables.set(name, content);
    }
  }
  return tables;
}

export async function readConfigFile(path: string): Promise<FileContent | undefined> {
  try {
    // Opening a pipe would wait for a writer. The flag covers a file that becomes one after the check.
    const stats = await stat(path);
    if (!stats.isFile()) return unreadable(path, 'it is not a regular file');
    if (stats.size > MAX_FILE_BYTES) return fileTooLarge(path);
    const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const bytes = await handle.readFile();
      return bytes.length > MAX_FILE_BYTES ? fileTooLarge(path) : bytes;
    } finally {
      await handle.close();
    }
  } catch (error) {
    if (!isAbsent(error)) return unreadable(path, error);
    const link = await lstat(path).catch(() => undefined);
    return link?.isSymbolicLink() ? unreadable(path, 'it is a link to a file that does not exist') : undefined;
  }
}

function isAbsent(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === 'ENOENT';
}

function missing(file: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'CONFIG_NOT_FOUND', message: 'This path does not exist', remedy, place: { file } });
}

function unreadable(file: string, cause: unknown): NotifyError {
  return new NotifyError({
    code: 'CONFIG_UNREADABLE',
    message: `This path cannot be read: ${messageOf(cause).replace(/^E[A-Z]+: ([^,]+),.*/s, '$1')}`,
    remedy: 'Check what is there, and that the user who runs dbnotify may read it.',
    place: { file },
  });
}
