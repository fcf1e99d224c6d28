import { groupBy } from '../../../base/group-by.js';
import { NotifyError } from '../../../base/notify-error.js';
import { type TableName, type TableShape, tableLabel } from '../../../plugin/table.js';
import {
  type ColumnDefinition,
  type Family,
  oldTimeFormat,
  type Query,
  quoteName,
  quoteTable,
  shapeOf,
  unreadableColumn,
} from './columns.js';

export interface DeclaredColumn extends ColumnDefinition {
  /** The type and collation, as the catalogue spells them. */
  readonly declaration: string;
  /** In the key. */
  readonly isDescending: boolean;
}

export interface DescribedTable {
  /** Equal to that of a table map which was given `columns`. */
  readonly shape: TableShape;
  /** Plain data. */
  readonly columns: readonly DeclaredColumn[];
  readonly estimatedRows: number;
  readonly estimatedBytes: number;
}

type TableRow = TableName & { type: string; rowCount: unknown; bytes: unknown };
type ColumnRow = { Field: string; Type: string | Buffer; Collation: string | null; Key: string };
type IndexRow = { Key_name: string; Column_name: string; Non_unique: unknown; Collation: string | null };

const INTEGER_BYTES: Readonly<Record<string, number>> = { tinyint: 1, smallint: 2, mediumint: 3, int: 4, bigint: 8 };
const FAMILIES: readonly (readonly [RegExp, Family])[] = [
  [/^(tiny|small|medium|big)?int$/, 'integer'],
  [/^(var)?char$|text$/, 'text'],
  [/^(var)?binary$|blob$/, 'binary'],
  [/^geom|(point|linestring|polygon)$/, 'geometry'],
];
const OWN_FAMILIES = [
  ...(['decimal', 'float', 'double', 'bit', 'year', 'date', 'time', 'datetime', 'timestamp'] as const),
  ...(['enum', 'set', 'json', 'uuid', 'inet4', 'inet6', 'vector'] as const),
];
const ESCAPES: Readonly<Record<string, string>> = { "''": "'", '\\0': '\0', '\\n': '\n', '\\r': '\r', '\\\\': '\\' };

const TABLE = `
  SELECT TABLE_SCHEMA AS \`schema\`, TABLE_NAME AS name, TABLE_TYPE AS type, TABLE_ROWS AS rowCount, DATA_LENGTH AS bytes
  FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?`;

/** Gives nothing if the user sees no table of exactly this name. Throws if its rows cannot be read. */
export async function describeTable(query: Query, name: TableName): Promise<DescribedTable | undefined> {
  const tables = (await query(TABLE, [name.schema, name.name])) as TableRow[];
  const table = tables.find((it) => it.schema === name.schema && it.name === name.name);
  if (!table) return undefined;
  if (table.type !== 'BASE TABLE') throw notPlain(table);
  const listed = (await query(`SHOW FULL COLUMNS FROM ${quoteTable(name)}`)) as ColumnRow[];
  const key = keyOf(listed, (await query(`SHOW INDEX FROM ${quoteTable(name)}`)) as IndexRow[]);
  const mayHaveJson = listed.some(({ Type }) => String(Type).startsWith('longtext'));
  const [created] = mayHaveJson ? await query(`SHOW CREATE TABLE ${quoteTable(name)}`) : [];
  const definition = (created as Record<string, string> | undefined)?.['Create Table'] ?? '';
  const columns = listed.map((column) => declaredColumn(name, column, key, definition));
  const [estimatedRows, estimatedBytes] = [Number(table.rowCount), Number(table.bytes)];
  return { shape: shapeOf(name, columns), columns, estimatedRows, estimatedBytes };
}

function notPlain(table: TableRow): NotifyError {
  const isVersioned = table.type === 'SYSTEM VERSIONED';
  const kind = isVersioned
    ? 'system-versioned, so the log mixes its rows with their history'
    : `a ${table.type.toLowerCase()}`;
  return new NotifyError({
    code: 'MYSQL_TABLE_UNSUPPORTED',
    message: `${tableLabel(table)} is ${kind}`,
    remedy: isVersioned ? 'Capture a table without system versioning.' : 'Name a table.',
  });
}

/** Without a primary key the server takes the first unique key that has no NULLs for one, in the log too. */
function keyOf(columns: readonly ColumnRow[], parts: readonly IndexRow[]): readonly IndexRow[] {
  const names = columns.filter(({ Key }) => Key === 'PRI').map(({ Field }) => Field);
  const unique = parts.filter(({ Non_unique }) => Number(Non_unique) === 0);
  const indexes = groupBy(unique, ({ Key_name }) => Key_name).map(([, index]) => index);
  return indexes.find((it) => it.length === names.length && it.every((part) => names.includes(part.Column_name))) ?? [];
}

function declaredColumn(
  table: TableName,
  row: ColumnRow,
  key: readonly IndexRow[],
  definition: string,
): DeclaredColumn {
  const { Field: name, Collation: collation } = row;
  const type = String(row.Type);
  const [, word = '', length, scale] = /^(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(type) ?? [];
  const family = OWN_FAMILIES.find((it) => it === word) ?? FAMILIES.find(([pattern]) => pattern.test(word))?.[1];
  if (!family || type === 'year(2)')
    throw unreadableColumn(table, name, `its type is ${type}`, 'Give it another type.');
  if (type.endsWith('/* mariadb-5.3 */')) throw oldTimeFormat(table, name);
  const spellings = [quoteName(name), `"${name}"`, name];
  const isJson = word === 'longtext' && spellings.some((it) => definition.includes(`CHECK (json_valid(${it}))`));
  const keyPosition = key.findIndex(({ Column_name }) => Column_name === name) + 1;
  return {
    name,
    family: isJson ? 'jsonText' : family,
    keyPosition,
    size: INTEGER_BYTES[word] ?? Number(length ?? 0),
    decimals: Number((family === 'decimal' ? scale : length) ?? 0),
    isUnsigned: family === 'integer' && type.includes(' unsigned'),
    charset: collation?.split('_')[0] ?? 'binary',
    labels: Array.from(type.matchAll(/'((?:[^']|'')*)'/g), ([, label = '']) =>
      label.replace(/''|\\./g, (escaped) => ESCAPES[escaped] ?? escaped),
    ),
    scale: family === 'double' && scale ? Number(scale) : undefined,
    declaration: `${type} ${collation}`,
    isDescending: key[keyPosition - 1]?.Collation === 'D',
  };
}
