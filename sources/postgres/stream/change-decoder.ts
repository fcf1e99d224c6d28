import type { ChangeSink, Commit, Gap } from '../../../notifier/contract/source.js';
import type { TableName, TableShape } from '../../../notifier/contract/table.js';
import { oldRowMissing, writtenUnderOtherName } from '../gaps.js';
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
  relationOidOf,
  type TypeName,
} from './pgoutput-parser.js';
import { RecentTransactions } from './recent-transactions.js';
import type { StreamCursor } from './stream-cursor.js';
import { toUtf8Row } from './to-utf8-row.js';
import { WeakPartitions } from './weak-partitions.js';

const YEAR_2000_MS = Date.UTC(2000, 0, 1);

export interface ResolvedRelation {
  readonly shape: TableShape;
  /** The watched name that the table has now, if it had another when these changes were made. */
  readonly watchedAs?: TableName;
}

export interface DecoderOptions {
  readonly sink: ChangeSink;
  readonly cursor: StreamCursor;
  /** Whether the database may hold text that is not valid in any encoding. */
  readonly repairText: boolean;
  /** Called for each change that cannot be delivered, before the cursor passes it. */
  readonly missed: (gap: Gap) => void;
}

interface KnownTable {
  readonly relation: Relation;
  resolved?: { readonly shapeId: number; readonly incomplete: Gap; readonly misnamed: Gap | undefined };
}

/** Turns pgoutput messages into calls on the sink. No I/O. */
export class ChangeDecoder {
  readonly typeNames = new Map<number, TypeName>();
  readonly weakPartitions = new WeakPartitions();
  readonly transactions = new RecentTransactions();
  readonly #options: DecoderOptions;
  readonly #tables = new Map<number, KnownTable>();
  readonly #bounds = new RowBounds();
  #justDescribed: Relation | undefined;
  #commit: Commit | undefined;
  #begun = false;

  constructor(options: DecoderOptions) {
    this.#options = options;
  }

  /** Takes a message, or else returns a relation to `resolve` before the same message is given again. */
  decode(bytes: Buffer): Relation | undefined {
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

  resolve(relation: Relation, { shape, watchedAs }: ResolvedRelation): void {
    const resolved = {
      shapeId: this.#options.sink.shape(shape),
      incomplete: oldRowMissing(shape),
      misnamed: watchedAs && writtenUnderOtherName(watchedAs, shape),
    };
    this.#tables.set(relation.oid, { relation, resolved });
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

  #rowChange(operation: 'insert' | 'update' | 'delete', bytes: Buffer): Relation | undefined {
    const { cursor, missed } = this.#options;
    const { relation, resolved } = this.#table(relationOidOf(bytes));
    if (!resolved) return relation;
    if (this.#justDescribed && this.#justDescribed !== relation)
      this.weakPartitions.note(relation, this.#justDescribed);
    this.#justDescribed = undefined;
    if (!cursor.isRepeat()) {
      const bounds = this.#bounds;
      bounds.measure(bytes, relation.columns.length);
      if (resolved.misnamed) missed(resolved.misnamed);
      const isDoubtful =
        bounds.complete &&
        operation !== 'insert' &&
        this.weakPartitions.mayBeKeyOnly(relation, this.#openCommit().position, bytes, bounds.oldStart);
      if (!bounds.complete || isDoubtful) {
        missed(resolved.incomplete);
      } else {
        this.#change(operation, resolved.shapeId);
        if (operation !== 'insert') this.#row(bytes, bounds.oldStart, bounds.oldEnd);
        if (operation !== 'delete') this.#row(bytes, bounds.newStart, bounds.newEnd);
      }
    }
    cursor.pass();
    return undefined;
  }

  #truncate(bytes: Buffer): Relation | undefined {
    const { cursor, missed } = this.#options;
    const tables = parseTruncate(bytes).map((oid) => this.#table(oid));
    const unresolved = tables.find((table) => !table.resolved);
    if (unresolved) return unresolved.relation;
    this.#justDescribed = undefined;
    for (const { resolved } of tables) {
      if (resolved && !cursor.isRepeat()) {
        if (resolved.misnamed) missed(resolved.misnamed);
        this.#change('truncate', resolved.shapeId);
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

  #row(bytes: Buffer, start: number, end: number): void {
    const { sink, repairText } = this.#options;
    if (repairText) {
      const row = toUtf8Row(bytes, start);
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

  #openCommit(): Commit {
    if (!this.#commit) throw malformed('a change or a commit outside a transaction');
    return this.#commit;
  }
}
