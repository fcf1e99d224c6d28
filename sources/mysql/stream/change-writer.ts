import { NotifyError } from '../../../base/notify-error.js';
import type { ChangeSink } from '../../../plugin/source.js';
import { type TableName, type TableShape, tableKey } from '../../../plugin/table.js';
import { EventType, HEADER_BYTES, malformed, ROW_OPERATIONS, tableIdOf, typeOf } from '../binlog/events.js';
import type { Transaction } from '../binlog/transactions.js';
import { gapOf } from '../gaps.js';
import type { Charsets } from '../rows/charsets.js';
import { imageBytes, writeRows } from '../rows/row-events.js';
import { type MappedTable, readTableMap, readTableName } from '../rows/table-map.js';
import type { Server } from '../server.js';
import { type Catalog, unloggedTypes } from '../tables/catalog.js';
import type { Effect } from '../tables/statements.js';
import type { TableTracker } from '../tables/table-tracker.js';
import { namesOf, outlineOf, type TrackedTable, withIds, withTrackedIds } from '../tables/tracked-table.js';
import type { CascadeWatch } from './cascade-watch.js';
import type { StreamCursor } from './stream-cursor.js';

const MAX_MAPS = 10_000;

export interface WriterParts {
  readonly server: Server;
  readonly catalog: Catalog;
  readonly charsets: Charsets;
  readonly tracker: TableTracker;
  readonly cascades: CascadeWatch;
  readonly cursor: StreamCursor;
}

interface TableMap {
  readonly body: Buffer;
  readonly name: TableName;
  readonly key: string;
  /** The transaction that last had it. */
  transaction?: Transaction;
  mapped?: MappedTable;
  /** What its rows are written as, for as long as the table is `tracked`. */
  target?: { readonly tracked: TrackedTable; readonly shapeId: number } | undefined;
}

/** Turns the events of committed transactions into changes and gaps. */
export class ChangeWriter {
  /** By table, the commit position of its last change. */
  readonly lastCommits = new Map<string, number>();
  /** Why a table's last rows could not be read. */
  readonly problems = new Map<string, NotifyError>();
  readonly #parts: WriterParts;
  readonly #maps = new Map<number, TableMap>();
  /** By table, how many of the transaction's next changes an earlier session has stored. */
  #repeats: Map<string, number> | undefined;
  /**
   * For a shared sink. Rows of other tables cannot be counted without being read, so each run of one table's rows is
   * numbered from the size of all rows before it in the transaction, whether or not those are watched.
   */
  #run: { readonly key: string; ordinal: number } | undefined;
  #imageBytes = 0;

  constructor(parts: WriterParts) {
    this.#parts = parts;
  }

  begin(transaction: Transaction): void {
    const { cursor } = this.#parts;
    cursor.sink.begin(cursor.begin(transaction));
    this.#repeats = cursor.counts.size > 0 ? new Map(cursor.counts) : undefined;
    this.#run = undefined;
    this.#imageBytes = 0;
    if (this.#maps.size > MAX_MAPS) this.#maps.clear();
  }

  /** Gives a promise only if it has to ask the server. */
  write(event: Buffer, transaction: Transaction): Promise<void> | undefined {
    const type = typeOf(event);
    if (ROW_OPERATIONS.has(type)) this.#rows(event, transaction);
    else if (type === EventType.tableMap) return this.#map(event, transaction);
    else if (type === EventType.incident) this.#parts.cursor.owed.add('incident');
    else if (type === EventType.loadQuery) this.#parts.cursor.owed.add('statement');
    else return this.#statement(event, transaction);
    return undefined;
  }

  #map(event: Buffer, transaction: Transaction): Promise<void> | undefined {
    const { server, tracker } = this.#parts;
    let map = this.#maps.get(tableIdOf(event));
    if (map?.body.compare(event, HEADER_BYTES) !== 0) {
      const body = Buffer.from(event.subarray(HEADER_BYTES));
      const name = readTableName(body);
      map = { body, name, key: tableKey(server.folded(name)) };
      this.#maps.set(tableIdOf(event), map);
    }
    // A table that is watched or let go in the middle of a transaction has all its rows sent, or none.
    if (map.transaction === transaction) return undefined;
    map.transaction = transaction;
    const tracked = tracker.capturedAt(map.name, transaction);
    if (tracked === map.target?.tracked) return undefined;
    map.target = undefined;
    return tracked && this.#compile(map, tracked.shape.name);
  }

  async #compile(map: TableMap, name: string): Promise<void> {
    const { server, charsets, tracker, cursor } = this.#parts;
    const present = (await this.#present(name))?.columns ?? [];
    const known = tracker.get(name) as TrackedTable;
    const declared = known.isOutdated ? [...known.declared, ...present] : [...present, ...known.declared];
    const mapped = readTableMap(map.body, charsets, server.flavour, declared);
    if (mapped.problem) this.problems.set(name, mapped.problem);
    else this.problems.delete(name);
    const isReadable = mapped.isFull && !mapped.problem;
    const latest = [...new Map(declared.map((column) => [column.name, column])).values()];
    const kept = latest.filter((column) => mapped.shape.columns.some((it) => it.name === column.name));
    const tracked = isReadable ? this.#adopt(known, mapped.shape, unloggedTypes(kept)) : known;
    map.mapped = mapped;
    map.target = { tracked, shapeId: isReadable ? cursor.sink.shape(tracked.shape) : 0 };
  }

  /** Takes a shape that the table has at the stream's place. */
  #adopt(known: TrackedTable, seen: TableShape, declared: TrackedTable['declared']): TrackedTable {
    const { tracker, cursor } = this.#parts;
    const shape = withTrackedIds(seen, known);
    if (!known.isOutdated && !known.isGone && JSON.stringify(shape) === JSON.stringify(known.shape)) return known;
    if (known.isGone || (!known.isOutdated && outlineOf(shape) !== outlineOf(known.shape))) {
      cursor.gap(gapOf('altered', shape.name));
    }
    const tracked = { shape, declared, from: known.from, isWatched: known.isWatched, copies: known.copies };
    cursor.flush();
    tracker.set(tracked);
    tracker.store();
    return tracked;
  }

  #rows(event: Buffer, transaction: Transaction): void {
    const { server, charsets, tracker, cascades, cursor } = this.#parts;
    const map = this.#maps.get(tableIdOf(event));
    if (!map) {
      // A statement may end with rows of no table, only to say that it has ended.
      if (event.readUIntLE(HEADER_BYTES, 3) === 0xffffff) return;
      throw malformed('rows of a table that it has not described');
    }
    if (cursor.sink.isShared) {
      if (this.#run?.key !== map.key) this.#run = { key: map.key, ordinal: this.#imageBytes };
      this.#imageBytes += imageBytes(typeOf(event), event.subarray(HEADER_BYTES));
    }
    if (map.target && map.mapped) {
      const { mapped } = map;
      const { tracked, shapeId } = map.target;
      const body = event.subarray(HEADER_BYTES);
      const isWhole =
        !mapped.problem &&
        this.#count(tracked.shape.name, (sink, first) => writeRows(mapped, typeOf(event), body, sink, shapeId, first));
      if (!isWhole) cursor.owed.add('incomplete', tracked.shape.name);
    }
    if (!cascades.isParent(map.key)) return;
    map.mapped ??= readTableMap(map.body, charsets, server.flavour);
    for (const name of cascades.childrenChanged(map.key, map.mapped, event)) {
      if (tracker.capturedAt({ schema: server.database, name }, transaction)) cursor.owed.add('cascade', name);
    }
  }

  /** Has `write` add a table's changes, without those that are stored already. False if it could not. */
  #count(name: string, write: (sink: RowSink, firstOrdinal: number) => number | undefined): boolean {
    const { cursor } = this.#parts;
    const repeats = this.#repeats?.get(name) ?? 0;
    const first = this.#run?.ordinal ?? cursor.ordinal - repeats;
    const count = write(repeats > 0 ? fromOrdinal(cursor.sink, first + repeats) : cursor.sink, first);
    if (count === undefined) return false;
    if (this.#run) this.#run.ordinal += count;
    this.#repeats?.set(name, Math.max(0, repeats - count));
    const added = Math.max(0, count - repeats);
    cursor.ordinal += added;
    cursor.counts.set(name, (cursor.counts.get(name) ?? 0) + added);
    this.lastCommits.set(name, cursor.count + 1);
    return true;
  }

  async #statement(event: Buffer, transaction: Transaction): Promise<void> {
    const { server, catalog, charsets, tracker, cascades, cursor } = this.#parts;
    const effects = catalog.effectsOf(event, charsets);
    for (const { kind, table } of effects) {
      const truncated = kind === 'truncate' && tracker.capturedAt(table, transaction);
      if (truncated) await this.#truncate(truncated.shape.name);
      if (kind === 'write') cursor.owed.add('statement');
    }
    const concerned = effects.flatMap((effect) => cascades.concernedBy(effect).map((name) => ({ name, effect })));
    if (concerned.length > 0) await cascades.load([...new Set(concerned.map(({ name }) => name))]);

    // From here on nothing waits, so that no one sees the tables changed in part.
    const changed = tracker.changedBy(effects, transaction);
    const told = changed.filter(
      ({ isWatched, isGone, shape }) =>
        isWatched && tracker.isMigratedBy(effects, shape.name) && !(isGone && tracker.get(shape.name)?.isGone),
    );
    for (const { shape, isGone } of told) cursor.gap(gapOf(isGone ? 'gone' : 'altered', shape.name));
    for (const { name, effect } of concerned) {
      const isTold = told.some(({ shape }) => shape.name === name);
      if (!isTold && hidesCascades(effect) && tracker.capturedAt({ schema: server.database, name }, transaction)) {
        cursor.owed.add('cascade', name);
      }
    }
    if (changed.length === 0) return;
    cursor.flush();
    for (const table of changed) tracker.set(table);
    tracker.store(transaction.id);
  }

  async #truncate(name: string): Promise<void> {
    const { tracker, cursor } = this.#parts;
    const present = tracker.get(name)?.isOutdated ? await this.#present(name) : undefined;
    const { shape } = tracker.get(name) as TrackedTable;
    const sorted = (it: TableShape) => String(JSON.parse(namesOf(it)).sort());
    const isPresent = present && sorted(present.shape) === sorted(shape);
    const shapeId = cursor.sink.shape(isPresent ? withIds(present.shape, shape) : shape);
    this.#count(name, (sink, ordinal) => {
      sink.change('truncate', shapeId, ordinal);
      return 1;
    });
  }

  /** A table that can no longer be described still has its backlog. */
  #present(name: string) {
    return this.#parts.catalog.present(name).catch((error: unknown) => {
      if (!(error instanceof NotifyError) || error.transient) throw error;
      return undefined;
    });
  }
}

/** In a backlog, the changes before such a migration were judged by keys and names that they did not have. */
const hidesCascades = ({ kind }: Effect) => kind === 'dropConstraint' || kind === 'rename';

type RowSink = Pick<ChangeSink, 'change' | 'encodedRow'>;

function fromOrdinal(sink: RowSink, first: number): RowSink {
  let isNew = false;
  return {
    change(operation, shapeId, ordinal) {
      isNew = ordinal >= first;
      if (isNew) sink.change(operation, shapeId, ordinal);
    },
    encodedRow(bytes, start, end) {
      if (isNew) sink.encodedRow(bytes, start, end);
    },
  };
}
