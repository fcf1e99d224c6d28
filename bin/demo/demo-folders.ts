import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { explain, NotifyError } from '../../base/notify-error.js';
import type { FolderOptions } from '../folder-options.js';

/** Empty folders for the demo. Those that the user names are kept, and the others end with the process. */
export function demoFolders(named: Partial<FolderOptions>): FolderOptions {
  try {
    for (const folder of [named.config, named.state]) if (folder !== undefined) refuseIfUsed(resolve(folder));
    const temporary = mkdtempSync(join(tmpdir(), 'dbnotify-demo-'));
    process.once('exit', () => rmSync(temporary, { recursive: true, force: true, maxRetries: 3 }));
    const config = resolve(named.config ?? join(temporary, 'config'));
    mkdirSync(config, { recursive: true });
    return { config, state: resolve(named.state ?? join(temporary, 'state')) };
  } catch (error) {
    throw explain(error, {
      code: 'DEMO_FOLDER_UNUSABLE',
      message: 'The demo cannot make its folders',
      remedy: 'Point --config, --state and TMPDIR at folders that this user may write to.',
    });
  }
}

function refuseIfUsed(folder: string): void {
  if (!existsSync(folder) || readdirSync(folder).length === 0) return;
  throw new NotifyError({
    code: 'DEMO_FOLDER_NOT_EMPTY',
    message: 'The demo writes only to a new or empty folder, and this one has files in it',
    remedy: 'Name another folder, or leave the option out. To run a config folder that exists, use "dbnotify run".',
    place: { file: folder },
  });
}
