import type { Memory } from '../../../plugin/connector.js';
import type { TableName } from '../../../plugin/table.js';
import { type Gtids, MariadbGtids, MysqlGtids } from '../binlog/gtids.js';
import type { Transaction } from '../binlog/transactions.js';
import { isBefore, type Place, unknownFormat } from '../position.js';
import type { Server } from '../server.js';
import type { Effect } from './statements.js';
import { afterEffect, type TrackedTable, withCopiesAfter } from './tracked-table.js';

const FORMAT = 1;
const KEY = 'tables';

/** The stored tables of an earlier place, and those that were first watched since, each as it was then. */
export function rewindTables(key: string, then: string | undefined, now: string | undefined): string | undefined {
  if (key !== KEY || then === undefined || now === undefined) return then ?? now;
  const [earlier, later] = [then, now].map((json) => JSON.parse(json) as { tables: TrackedTable[] });
  const names = new Set(earlier?.tables.map(({ shape }) => shape.name));
  const added = later?.tables.filter(({ shape }) => !names.has(shape.name)) ?? [];
  return JSON.stringify({ ...earlier, tables: [...(earlier?.tables ?? []), ...added] });
}

/**
 * The described tables as they are at the stream's place, by folded name. The watched ones are stored, which is only
 * done when all that came before has been flushed: a replay would otherwise read older changes with newer column ids.
 */
export class TableTracker {
  readonly #server: Server;
  readonly #memory: Memory;
  readonly #tables: Map<string, TrackedTable>;
  readonly #gtidsBefore = new WeakMap<Place, Gtids>();
  /** The last transaction whose migration is stored. A replay must not swap two columns back. */
  #appliedId: string | undefined;

  constructor(server: Server, memory: Memory) {
    this.#server = server;
    this.#memory = memory;
    const { format = FORMAT, appliedId, tables = [] } = JSON.parse(memory.get(KEY) ?? '{}');
    if (format !== FORMAT) throw unknownFormat();
    this.#tables = new Map((tables as TrackedTable[]).map((table) => [server.fold(table.shape.name), table]));
    this.#appliedId = appliedId;
  }

  /** One that can be taken further through the log, and stores nothing. */
  copy(): TableTracker {
    const copy = new TableTracker(this.#server, new Map());
    for (const table of this.#tables.values()) copy.set(table);
    copy.#appliedId = this.#appliedId;
    return copy;
  }

  get watched(): TrackedTable[] {
    return [...this.#tables.values()].filter(({ isWatched }) => isWatched);
  }

  get(name: string): TrackedTable | undefined {
    return this.#tables.get(this.#server.fold(name));
  }

  /** The table, if what the transaction does to it is to be sent. */
  capturedAt({ schema, name }: TableName, transaction: Transaction): TrackedTable | undefined {
    const table = this.#server.fold(schema) === this.#server.database ? this.get(name) : undefined;
    return table?.isWatched && this.#follows(transaction, table) ? table : undefined;
  }

  set(table: TrackedTable): void {
    this.#tables.set(this.#server.fold(table.shape.name), table);
  }

  /** Those of `tables` that a transaction's statement changes, as they are after it. */
  changedBy(effects: readonly Effect[], transaction: Transaction): TrackedTable[] {
    if (transaction.id === this.#appliedId || effects.length === 0) return [];
    return [...this.#tables].flatMap(([name, table]) => {
      const ownName = { schema: this.#server.database, name };
      const after = effects.reduce(
        (before, effect) => withCopiesAfter(afterEffect(before, ownName, effect), ownName, effect),
        table,
      );
      return after !== table && this.#follows(transaction, table) ? after : [];
    });
  }

  /** Whether a statement changes the table itself, and not just a copy of it. */
  isMigratedBy(effects: readonly Effect[], name: string): boolean {
    const [table, ownName] = [this.get(name), { schema: this.#server.database, name: this.#server.fold(name) }];
    return effects.some((effect) => table && afterEffect(table, ownName, effect) !== table);
  }

  /** Offsets mean nothing in another log. GTIDs do, unless the log's history is another too. */
  forgetPlaces(isSameHistory: boolean): void {
    for (const table of this.#tables.values()) {
      const gtids = isSameHistory ? table.from?.gtids : undefined;
      this.set({ ...table, from: gtids ? { file: '', offset: 0, gtids } : undefined });
    }
    this.store(isSameHistory ? this.#appliedId : '');
  }

  store(appliedId = this.#appliedId): void {
    this.#appliedId = appliedId;
    const json = JSON.stringify({ format: FORMAT, appliedId, tables: this.watched });
    if (json !== this.#memory.get(KEY)) this.#memory.set(KEY, json);
  }

  /** Whether the transaction came after the table was first described. */
  #follows({ start, opening: { gtid } }: Transaction, { from }: TrackedTable): boolean {
    if (!from || from.file) return !from || !isBefore(start, from);
    const Kind = this.#server.flavour === 'mysql' ? MysqlGtids : MariadbGtids;
    const before = this.#gtidsBefore.get(from) ?? new Kind(from.gtids ?? '');
    this.#gtidsBefore.set(from, before);
    return !gtid || !before.has(gtid);
  }
}
