// Reads the config folder again and again at little cost, by reading only the files whose `stat` has changed.
// Timestamps may be as coarse as two seconds, so two writes can leave the same `stat`: it is trusted only once it is
// older than that.

import type { Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import {
  CONNECTIONS_FILE,
  type ConfigSnapshot,
  type FileContent,
  readConfigFile,
  readConfigFolder,
  TABLES_FOLDER,
} from './read-config-folder.js';

const TIMESTAMP_GRAIN_MS = 2_500;
/** In a larger folder the files take turns, unless an event or the folder's own timestamp points at them. */
const STATS_PER_SCAN = 100;

interface Known {
  readonly stamp: string;
  readonly stampSinceMs: number;
  readonly content: FileContent;
  readonly trusted: boolean;
}

export class FolderScanner {
  readonly #configDir: string;
  #known = new Map<string, Known>();
  #hinted = new Set<string>();
  #folderStamp = '';
  #folderId: string | undefined;
  #scans = 0;

  constructor(configDir: string) {
    this.#configDir = configDir;
  }

  /** Changes when the folder of table files is replaced. Absent while there is none. */
  get folderId(): string | undefined {
    return this.#folderId;
  }

  hint(path: string): void {
    this.#hinted.add(basename(path));
  }

  async scan(): Promise<ConfigSnapshot> {
    const hinted = this.#hinted.add(CONNECTIONS_FILE);
    this.#hinted = new Set();
    const folder = await statOf(join(this.#configDir, TABLES_FOLDER));
    const folderChanged = stampOf(folder) !== this.#folderStamp;
    this.#folderStamp = stampOf(folder);
    this.#folderId = folder && `${folder.dev}:${folder.ino}:${folder.birthtimeMs}`;

    const turns = Math.ceil(this.#known.size / STATS_PER_SCAN) || 1;
    let turn = this.#scans++;
    const next = new Map<string, Known>();
    const snapshot = await readConfigFolder(this.#configDir, async (path) => {
      const known = this.#known.get(path);
      const due = turn++ % turns === 0 || folderChanged || hinted.has(basename(path));
      const current = known?.trusted && !due ? known : await refresh(path, known);
      if (current) next.set(path, current);
      return current?.content;
    });
    this.#known = next;
    return snapshot;
  }
}

async function refresh(path: string, known: Known | undefined): Promise<Known | undefined> {
  const stats = await statOf(path);
  const stamp = stampOf(stats);
  if (known?.trusted && known.stamp === stamp) return known;
  const nowMs = performance.now();
  const stampSinceMs = known?.stamp === stamp ? known.stampSinceMs : nowMs;
  const ageMs = Math.max(nowMs - stampSinceMs, stats ? Date.now() - stats.ctimeMs : 0);
  const content = await readConfigFile(path);
  return content && { stamp, stampSinceMs, content, trusted: Buffer.isBuffer(content) && ageMs > TIMESTAMP_GRAIN_MS };
}

function statOf(path: string): Promise<Stats | undefined> {
  return stat(path).catch(() => undefined);
}

function stampOf(stats: Stats | undefined): string {
  return stats ? `${stats.dev}:${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}` : '';
}
