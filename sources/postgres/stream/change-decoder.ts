import type { ChangeSink, Commit, Gap } from '../../../plugin/source.js';
import { type TableName, tableKey } from '../../../plugin/table.js';
import {
  MessageTag,
  malformed,
  parseBegin,
  parseCommit,
  parseRelation,
  parseTruncate,
  parseType,
  type Relation,
  RowBounds,
  rebuildRow,
  relationOidOf,
  type TypeName,
  YEAR_2000_MS,
} from './pgoutput-parser.js';
import { RecentTransactions } from './recent-transactions.js';
import type { StreamCursor } from './stream-cursor.js';
import { type Lookup, type ResolvedRelation, type StoredTarget, StreamedTable } from './streamed-table.js';
import { WeakPartitions } from './weak-partitions.js';

const TRUNCATES_KEPT = 16;

export interface DecoderOptions {
  readonly sink: ChangeSink;
  readonly cursor: StreamCursor;
  /** Whether the database may hold text that is not valid in any encoding. */
  readonly repairText: boolean;
  /** Called for each change that cannot be delivered, before the cursor passes it. */
  readonly missed: (gap: Gap) => void;
  /** Called for a truncate of only a part of a table, which no change can express. */
  readonly altered: (table: TableName) => void;
}

interface KnownTable {
  readonly relation: Relation;
  resolved?: StreamedTable | undefined;
}

/** Turns pgoutput messages into calls on the sink. No I/O. */
export class ChangeDecoder {
  readonly typeNames = new Map<number, TypeName>();
  readonly weakPartitions = new WeakPartitions();
  readonly transactions = new RecentTransactions();
  readonly #options: DecoderOptions;
  readonly #tables = new Map<number, KnownTable>();
  /** By table, the latest transactions that truncated it whole. */
  readonly #truncates = new Map<number, number[]>();
  readonly #bounds = new RowBounds();
  #justDescribed: Relation | undefined;
  #commit: Commit | undefined;
  #begun = false;

  constructor(options: DecoderOptions) {
    this.#options = options;
  }

  /** Takes a message, or else returns a lookup to `resolve` before the same message is given again. */
  decode(bytes: Buffer): Lookup | undefined {
    switch (bytes[0]) {
      case MessageTag.insert:
        return this.#rowChange('insert', bytes);
      case MessageTag.update:
        return this.#rowChange('update', bytes);
      case MessageTag.delete:
        return this.#rowChange('delete', bytes);
      case MessageTag.truncate:
        return this.#truncate(bytes);
      default:
        this.#control(bytes);
        return undefined;
    }
  }

  get isInTransaction(): boolean {
    return this.#commit !== undefined;
  }

  resolve(lookup: Lookup, resolved: ResolvedRelation): void {
    this.#table(lookup.relation.oid).resolved = new StreamedTable(lookup, resolved, this.#options.sink);
  }

  /** Has each table looked up anew at its next change. */
  forgetTables(): void {
    for (const table of this.#tables.values()) table.resolved = undefined;
  }

  /** Whether that transaction was seen to truncate the table with all its parts. */
  hasTruncated(oid: number, xid: number): boolean {
    return this.#truncates.get(oid)?.includes(xid) ?? false;
  }

  /** Makes the next change state its transaction again, as it must after a gap. */
  restateCommit(): void {
    this.#begun = false;
  }

  #control(bytes: Buffer): void {
    const { cursor } = this.#options;
    switch (bytes[0]) {
      case MessageTag.begin: {
        if (this.#commit) throw malformed('a transaction inside another');
        const begin = parseBegin(bytes);
        cursor.begin(begin);
        this.transactions.add(begin.xid);
        const committedAtMs = Number(begin.committedAtUs / 1000n) + YEAR_2000_MS;
        this.#commit = { position: begin.commitLsn, committedAtMs, id: String(begin.xid) };
        this.#begun = false;
        break;
      }
      case MessageTag.commit:
        this.#openCommit();
        cursor.commit(parseCommit(bytes));
        this.#commit = undefined;
        break;
      case MessageTag.relation: {
        const relation = parseRelation(bytes);
        this.#tables.set(relation.oid, { relation });
        this.#justDescribed = relation;
        break;
      }
      case MessageTag.type: {
        const type = parseType(bytes);
        this.typeNames.set(type.oid, type);
        break;
      }
      // Neither is a change, so neither takes an ordinal.
      case MessageTag.origin:
      case MessageTag.logical:
        break;
      default:
        throw malformed('a message of an unknown kind');
    }
  }

  #rowChange(operation: 'insert' | 'update' | 'delete', bytes: Buffer): Lookup | undefined {
    const { cursor, missed } = this.#options;
    const { relation, resolved } = this.#table(relationOidOf(bytes));
    const partition = this.#justDescribed === relation ? undefined : this.#justDescribed;
    if (partition) this.weakPartitions.note(relation, partition);
    if (!cursor.isRepeat()) {
      if (!resolved) return { relation, partition, xid: this.#xid };
      const bounds = this.#bounds;
      bounds.measure(bytes, relation.columns.length);
      const labels = resolved.enums?.findUnknown(bytes, bounds.oldStart, bounds.newStart);
      if (labels) return { relation, labels, xid: this.#xid };
      for (const gap of resolved.gaps) missed(gap);
      const isDoubtful =
        bounds.complete &&
        operation !== 'insert' &&
        this.weakPartitions.mayBeKeyOnly(relation, this.#openCommit().position, bytes, bounds.oldStart);
      const isWhole = bounds.complete && !isDoubtful;
      for (const target of resolved.targets) {
        if (isWhole) this.#store(operation, target, bytes);
        else missed(target.incomplete);
      }
    }
    this.#justDescribed = undefined;
    cursor.pass();
    return undefined;
  }

  #store(operation: 'insert' | 'update' | 'delete', { shapeId, columns }: StoredTarget, bytes: Buffer): void {
    const bounds = this.#bounds;
    this.#change(operation, shapeId);
    if (operation !== 'insert') this.#row(bytes, bounds.oldStart, bounds.oldEnd, columns);
    if (operation !== 'delete') this.#row(bytes, bounds.newStart, bounds.newEnd, columns);
  }

  #truncate(bytes: Buffer): Lookup | undefined {
    const { cursor, missed, altered } = this.#options;
    const oids = parseTruncate(bytes);
    const tables = oids.map((oid) => this.#table(oid));
    const unresolved = !cursor.areRepeats(oids.length) && tables.find((table) => !table.resolved);
    if (unresolved) return { relation: unresolved.relation, xid: this.#xid };
    this.#justDescribed = undefined;
    const names = new Set(tables.map(({ relation }) => tableKey(relation)));
    for (const { relation, resolved } of tables) {
      if (resolved && !cursor.isRepeat()) {
        for (const gap of resolved.gaps) missed(gap);
        for (const { shape } of resolved.targets) if (!names.has(tableKey(shape))) altered(shape);
        if (resolved.children.every((oid) => oids.includes(oid))) {
          this.#change('truncate', resolved.own.shapeId);
          const earlier = this.#truncates.get(relation.oid) ?? [];
          this.#truncates.set(relation.oid, [this.#xid, ...earlier].slice(0, TRUNCATES_KEPT));
        } else {
          altered(relation);
        }
      }
      cursor.pass();
    }
    return undefined;
  }

  #change(operation: 'insert' | 'update' | 'delete' | 'truncate', shapeId: number): void {
    const { sink, cursor } = this.#options;
    const commit = this.#openCommit();
    if (!this.#begun) sink.begin(commit);
    this.#begun = true;
    sink.change(operation, shapeId, cursor.ordinal);
  }

  #row(bytes: Buffer, start: number, end: number, columns: readonly number[] | undefined): void {
    const { sink, repairText } = this.#options;
    if (repairText || columns) {
      const row = rebuildRow(bytes, start, columns);
      sink.encodedRow(row, 0, row.length);
    } else {
      sink.encodedRow(bytes, start, end);
    }
  }

  #table(oid: number): KnownTable {
    const table = this.#tables.get(oid);
    if (!table) throw malformed('a change to a table that it has not described');
    return table;
  }

  get #xid(): number {
    return Number(this.#openCommit().id);
  }

  #openCommit(): Commit {
    if (!this.#commit) throw malformed('a change or a commit outside a transaction');
    return this.#commit;
  }
}
