import { NotifyError } from '../../base/notify-error.js';
import type { ListedTable } from '../../plugin/source.js';

/** A database is asked this often, and less so the more tables it has. */
const LIST_EVERY_MS = 2000;
const LIST_EVERY_MS_PER_TABLE = 2;

/** Keeps a database's latest list of its tables. It asks only when told to, and says when that is due. */
export class TableListing {
  latest: { readonly tables: readonly ListedTable[] | NotifyError; readonly askedAtMs: number } | undefined;
  readonly #list: () => Promise<readonly ListedTable[]>;
  readonly #changed: () => void;
  #state: 'due' | 'asking' | 'fresh' = 'due';
  #timer: NodeJS.Timeout | undefined;

  constructor(list: () => Promise<readonly ListedTable[]>, changed: () => void) {
    this.#list = list;
    this.#changed = changed;
  }

  /** Asks, unless a question is open, or the last was put lately and since `sinceMs`. */
  refresh(sinceMs: number): Promise<void> | undefined {
    const isFresh = this.#state === 'fresh' && (this.latest?.askedAtMs ?? 0) >= sinceMs;
    if (isFresh || this.#state === 'asking') return undefined;
    clearTimeout(this.#timer);
    const askedAtMs = performance.now();
    const expire = () => {
      this.#state = 'due';
      this.#changed();
    };
    const note = (tables: readonly ListedTable[] | NotifyError) => {
      this.latest = { tables, askedAtMs };
      this.#state = 'fresh';
      const count = tables instanceof NotifyError ? 0 : tables.length;
      this.#timer = setTimeout(expire, LIST_EVERY_MS + LIST_EVERY_MS_PER_TABLE * count).unref();
      this.#changed();
    };
    this.#state = 'asking';
    return this.#list().then(note, note);
  }
}
