import type { Database } from 'better-sqlite3';
import { matchName } from '../../base/match-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { compiles } from '../../clients/sqlite/sqlite-errors.js';
import { columnId, type ScalarKind, type TableShape } from '../../plugin/table.js';
import { withColumnIds } from './column-ids.js';
import type { Installation } from './installation.js';
import { digest, foldName, isOurs, MAX_WIDTH, quoteName } from './layout.js';
import { type Expression, parseIndex, portableDefault } from './schema-text.js';

export interface ColumnDefinition {
  readonly name: string;
  readonly id?: string;
  readonly keyPosition: number;
  readonly generated: boolean;
  readonly affinity: 'TEXT' | 'NUMERIC' | 'REAL' | undefined;
  /** Undefined if ADD COLUMN could not have made the column. Else what it would have put in each row, as SQL. */
  readonly addedValue: string | undefined;
  /** The expression that REPLACE stores in place of a NULL. */
  readonly nullReplacement: string | undefined;
}

export interface KeyTerm {
  /** A column's name, or an expression. */
  readonly value: string | Expression;
  readonly collation: string;
}

export interface UniqueKey {
  readonly terms: readonly KeyTerm[];
  readonly where?: Expression;
  /** Its row in `sqlite_master`, unless the key is a constraint. */
  readonly index?: { readonly name: string; readonly rowid: number };
}

export interface TableDefinition {
  readonly name: string;
  readonly columns: readonly ColumnDefinition[];
  readonly unavailable: readonly string[];
  /** Changes with what decides the values that were never written: types, defaults and generated columns. */
  readonly signature: string;
  /** The names by which an UPDATE can set the rowid. Empty for a WITHOUT ROWID table. */
  readonly rowidNames: readonly string[];
  /** What tells rows apart: the rowid, else the primary key. */
  readonly identity: UniqueKey;
  readonly otherKeys: readonly UniqueKey[];
}

interface ListedTable {
  name: string;
  type: string;
  wr: number;
}
interface ListedColumn {
  name: string;
  type: string;
  notnull: number;
  dflt_value: string | null;
  pk: number;
  hidden: number;
}
interface ListedIndex {
  name: string;
  origin: string;
}

const VIRTUAL_GENERATED = 2;

/** The first that matches. They start with SQLite's own rules for affinity. */
const DECLARED_KINDS: readonly (readonly [RegExp, ScalarKind])[] = [
  [/int/i, 'bigint'],
  [/char|clob|text/i, 'text'],
  [/blob/i, 'binary'],
  [/real|floa|doub/i, 'float'],
  [/^bool/i, 'bigint'],
  [/^(dec|num)/i, 'decimal'],
  [/date|time/i, 'timestamp'],
];

function unsupported(name: string, what: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'SQLITE_TABLE_UNSUPPORTED', message: `"${name}" ${what}`, remedy });
}

/** Reads the definitions of the application's tables. It is good until another program changes the schema. */
export class Catalog {
  readonly #db: Database;
  readonly #installation: Installation;
  readonly #tables: ListedTable[];
  readonly #byName: ReadonlyMap<string, ListedTable>;

  constructor(db: Database, installation: Installation) {
    this.#db = db;
    this.#installation = installation;
    this.#tables = (db.pragma('main.table_list') as ListedTable[]).filter(
      ({ name }) => !isOurs(name) && !foldName(name).startsWith('sqlite_'),
    );
    this.#byName = new Map(this.#tables.map((table) => [foldName(table.name), table]));
  }

  /** The ordinary tables. */
  get names(): string[] {
    return this.#tables.flatMap(({ name, type }) => (type === 'table' ? [name] : [])).sort();
  }

  get virtualNames(): string[] {
    return this.#tables.flatMap(({ name, type }) => (type === 'virtual' ? [name] : [])).sort();
  }

  /** The spelling of the table that a file asks for, or of the only table. */
  resolve(name: string | undefined): string | undefined {
    if (name !== undefined && this.#byName.get(foldName(name))?.name === name) return name;
    const found =
      name === undefined
        ? this.#tables.filter((table) => table.type === 'table')
        : matchName(name, this.#tables, (table) => table.name);
    if (found.length <= 1) return found[0]?.name;
    const names = found.map((table) => `"${table.name}"`).sort();
    throw new NotifyError({
      code: 'SQLITE_TABLE_AMBIGUOUS',
      message: `More than one table could be meant: ${names.slice(0, 20).join(', ')}${names.length > 20 ? ' and more' : ''}`,
      remedy: 'Name one exactly, in "tableName" or after a # in "dataFilePath", as in "till.db#sales".',
    });
  }

  /** Undefined if there is no such table. Throws if it cannot be captured. */
  define(name: string): TableDefinition | undefined {
    const table = this.#byName.get(foldName(name));
    if (!table) return undefined;
    if (table.type !== 'table') {
      const kind = { view: 'a view', virtual: 'a virtual table' }[table.type] ?? 'part of a virtual table';
      throw unsupported(name, `is ${kind}, whose changes cannot be captured`, 'Name an ordinary table.');
    }
    const listed = this.#db.pragma(`main.table_xinfo(${quoteName(name)})`) as ListedColumn[];
    if (listed.length > MAX_WIDTH) throw unsupported(name, `has over ${MAX_WIDTH} columns`, 'Split the table.');
    const unavailable = listed.filter(
      (column) =>
        column.hidden === VIRTUAL_GENERATED &&
        !compiles(this.#db, `SELECT ${quoteName(column.name)} FROM ${quoteName(name)}`),
    );
    const columns = listed.filter((column) => !unavailable.includes(column)).map(toColumn);
    const expressions = columns.some(({ generated }) => generated) && this.#installation.find('table', name)?.sql;
    const declared = JSON.stringify([expressions, listed.map((column) => [column.type, column.dflt_value])]);
    return {
      name,
      columns: withColumnIds(this.#installation, name, columns),
      signature: digest(declared).toString('hex', 0, 8),
      unavailable: unavailable.map((column) => column.name),
      ...this.#keys(table, listed),
    };
  }

  declaredKinds(name: string): Map<string, ScalarKind> {
    const listed = this.#db.pragma(`main.table_xinfo(${quoteName(name)})`) as ListedColumn[];
    const types = new Map(listed.map((column) => [column.name, column.type]));
    const kindOf = (type = '') => DECLARED_KINDS.find(([pattern]) => pattern.test(type))?.[1] ?? 'any';
    return new Map(this.define(name)?.columns.map((column) => [columnId(column), kindOf(types.get(column.name))]));
  }

  #keys(table: ListedTable, columns: ListedColumn[]): Pick<TableDefinition, 'rowidNames' | 'identity' | 'otherKeys'> {
    const names = columns.map((column) => column.name);
    const indexes = this.#db
      .prepare<[string], ListedIndex>('SELECT name, origin FROM pragma_index_list(?) WHERE "unique" ORDER BY name')
      .all(table.name);
    const primary = indexes.find((index) => index.origin === 'pk');
    const keysExcept = (skipped?: ListedIndex) =>
      indexes.filter((index) => index !== skipped).map((index) => this.#key(index, names));
    if (table.wr && primary) {
      return { rowidNames: [], identity: this.#key(primary, names), otherKeys: keysExcept(primary) };
    }
    const rowidNames = [
      ...columns.filter((column) => column.pk && !primary).map((column) => column.name),
      ...['rowid', '_rowid_', 'oid'].filter((alias) => !names.some((name) => foldName(name) === alias)),
    ];
    const [rowid] = rowidNames;
    if (rowid === undefined) {
      throw unsupported(table.name, 'hides its rowid behind columns named rowid, _rowid_ and oid', 'Rename one.');
    }
    return { rowidNames, identity: { terms: [{ value: rowid, collation: 'BINARY' }] }, otherKeys: keysExcept() };
  }

  #key(index: ListedIndex, columns: readonly string[]): UniqueKey {
    const stored = this.#installation.find('index', index.name);
    const parsed = stored && parseIndex(stored.sql, columns);
    const terms = this.#db
      .prepare<[string], { name: string | null; coll: string }>(
        'SELECT name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno',
      )
      .all(index.name)
      .map(({ name, coll }, at) => {
        const value = name ?? parsed?.terms[at];
        if (value === undefined) throw unsupported(index.name, 'is an index that cannot be read', 'Create it again.');
        return { value, collation: coll };
      });
    return { terms, where: parsed?.where, index: stored };
  }
}

function toColumn({ name, type, pk, hidden, notnull, dflt_value }: ListedColumn): ColumnDefinition {
  return {
    name,
    keyPosition: pk,
    generated: hidden >= VIRTUAL_GENERATED,
    affinity: affinityOf(type),
    addedValue: pk || (notnull && dflt_value === null) ? undefined : portableDefault(dflt_value ?? 'NULL'),
    nullReplacement: notnull && dflt_value !== null ? portableDefault(dflt_value) : undefined,
  };
}

function affinityOf(type: string): ColumnDefinition['affinity'] {
  if (/int/i.test(type)) return 'NUMERIC';
  if (/char|clob|text/i.test(type)) return 'TEXT';
  if (/blob|^any$|^$/i.test(type)) return undefined;
  return /real|floa|doub/i.test(type) ? 'REAL' : 'NUMERIC';
}

export function shapeOf({ name, columns, unavailable }: TableDefinition): TableShape {
  const reason = 'it is computed by a function that only the application has';
  return {
    schema: '',
    name,
    columns: columns.map((column) => ({
      name: column.name,
      ...(column.id !== undefined && { id: column.id }),
      type: { kind: 'any' },
      keyPosition: column.keyPosition,
      ...(column.affinity === 'TEXT' && { prefersText: true }),
    })),
    ...(unavailable.length > 0 && { unavailable: unavailable.map((column) => ({ name: column, reason })) }),
  };
}
