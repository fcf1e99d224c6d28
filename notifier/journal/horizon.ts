import { NotifyError } from '../../base/notify-error.js';
import { type TableName, tableKey } from '../../plugin/table.js';
import type { StateStore } from '../state/state-store.js';

/**
 * The time from which a journal has every change. Its oldest change cannot tell that: the database may have been quiet
 * before it, and a table may have been captured only later.
 */
export class Horizon {
  sinceMs: number;
  readonly #state: StateStore;
  readonly #scope: string;
  /** When the capture of each table began. */
  #tables: Record<string, number> | undefined;

  constructor(state: StateStore, source: number, unknownMs: () => number) {
    this.#state = state;
    this.#scope = `journal ${source}`;
    const memory = state.memory(this.#scope);
    this.sinceMs = Number((state.lead ? undefined : memory.get('since')) ?? unknownMs());
    this.#tables = JSON.parse(memory.get('tables') ?? 'null') ?? undefined;
  }

  sinceMsOf(table: TableName): number {
    return Math.max(this.sinceMs, this.#tables?.[tableKey(table)] ?? 0);
  }

  /** Call it in the transaction that drops a change of this time. */
  pass(timeMs: number): void {
    this.sinceMs = Math.max(this.sinceMs, Math.floor(timeMs) + 1);
    // The next leader would inherit it, but not the changes.
    if (this.#state.lead) return;
    this.#state.db.prepare(`REPLACE INTO memory VALUES (?, 'since', ?)`).run(this.#scope, String(this.sinceMs));
  }

  /** These are captured now. An older state folder that `hasChanges` does not say since when. */
  setTables(tables: readonly TableName[], hasChanges: boolean): void {
    const known = this.#tables;
    const newMs = !known && hasChanges ? 0 : Date.now();
    const next = Object.fromEntries(tables.map(tableKey).map((key) => [key, known?.[key] ?? newMs]));
    if (!known) this.#state.write(() => this.pass(this.sinceMs - 1));
    this.#state.memory(this.#scope).set('tables', JSON.stringify(next));
    this.#tables = next;
  }

  /** The refusal of a start at `what`, when changes are whole only from `sinceMs`. */
  notKept(what: string, sinceMs: number): NotifyError {
    const since = new Date(sinceMs).toISOString();
    const limit = this.#state.lead
      ? "In a failover group it reaches no further than the start of the present leader's turn."
      : 'To keep more from now on, raise journal.keepHours, or journal.maxBytes if that is what limits it.';
    return new NotifyError({
      code: 'CHANGES_NOT_KEPT',
      message: `The journal does not have ${what}. It has every change since ${since}.`,
      remedy: `Give that time or a later one. ${limit}`,
    });
  }
}
