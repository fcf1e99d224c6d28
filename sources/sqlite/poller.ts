/**
 * Says when to look at a database file. A file event is only a hint: it comes when the writer writes its log, and the
 * commit shows a little later, through shared memory, with no event at all. So an event starts a run of looks at
 * growing intervals, which ends in the slow poll that also serves file systems without events.
 */

import { type FSWatcher, watch } from 'node:fs';
import { basename, dirname } from 'node:path';

const IDLE_MS = 250;
const BACKOFF = 1.3;

export class Poller {
  readonly #look: () => void;
  readonly #watcher: FSWatcher | undefined;
  #timer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;
  #delayMs = 1;
  #isStopped = false;

  constructor(path: string, look: () => void) {
    this.#look = look;
    const names = new Set(['', '-wal', '-journal'].map((suffix) => basename(path) + suffix));
    try {
      // The folder is watched, since on some systems watching a file opens it.
      this.#watcher = watch(dirname(path), (_event, name) => {
        if (name === null || names.has(name)) this.now();
      });
      this.#watcher.on('error', () => this.#watcher?.close());
    } catch {
      this.#watcher = undefined;
    }
    this.now();
  }

  get hasEvents(): boolean {
    return this.#watcher !== undefined;
  }

  /** Looks as soon as other work has had its turn. */
  now(): void {
    this.#delayMs = 1;
    if (!this.#isStopped) this.#immediate ??= setImmediate(this.#fire);
  }

  /** Makes the next wait no longer than this. Call it during a look. */
  within(delayMs: number): void {
    this.#delayMs = Math.min(this.#delayMs, delayMs);
  }

  stop(): void {
    this.#isStopped = true;
    this.#watcher?.close();
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
  }

  readonly #fire = (): void => {
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
    this.#immediate = undefined;
    this.#look();
    if (this.#isStopped || this.#immediate) return;
    this.#timer = setTimeout(this.#fire, Math.floor(this.#delayMs));
    this.#delayMs = Math.min(IDLE_MS, this.#delayMs * BACKOFF);
  };
}
