import type { StateStore } from '../../notifier/state/state-store.js';

const KEY = 'newcomers';
const GRACE_MS = 15 * 60_000;

/**
 * During a rolling update, a leader's config may lack an entry or a job that the former leader had just taken up. Those
 * keep their backlog for a time, and send nothing. One that this host has had itself, or that is older, was removed.
 */
export class Newcomers {
  readonly #state: StateStore;
  /** When the group took each up. */
  readonly #sinceMs: Map<string, number>;
  readonly #known = new Set<string>();
  readonly #had = new Set<string>();

  constructor(state: StateStore) {
    this.#state = state;
    this.#sinceMs = new Map(JSON.parse(state.memory('host').get(KEY) ?? '[]'));
    const select = state.db.prepare<[], string>(
      `SELECT 'route ' || id FROM routes UNION SELECT 'job ' || name FROM readers`,
    );
    for (const key of select.pluck().all()) this.#known.add(key);
  }

  /** This host's config has these. */
  have(keys: readonly string[]): void {
    const added = keys.filter((key) => !this.#known.has(key) && !this.#had.has(key));
    for (const key of keys) this.#had.add(key);
    if (added.length === 0) return;
    for (const key of added) this.#sinceMs.set(key, Date.now());
    const recent = [...this.#sinceMs].filter(([, sinceMs]) => Date.now() - sinceMs < GRACE_MS);
    this.#state.memory('host').set(KEY, JSON.stringify(recent));
  }

  /** The names of the jobs that are spared. */
  get jobs(): string[] {
    return [...this.#sinceMs.keys()].flatMap((key) =>
      key.startsWith('job ') && this.isSpared(key) ? key.slice(4) : [],
    );
  }

  isSpared(key: string): boolean {
    return !this.#had.has(key) && Date.now() - (this.#sinceMs.get(key) ?? 0) < GRACE_MS;
  }
}
