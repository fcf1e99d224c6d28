// INFORMATION_SCHEMA, since a SELECT is sure to leave the transaction open. SHOW and DESCRIBE are listed as DDL.

import { quoteTable } from '../../../clients/postgres/quote.js';
import type { ColumnValues, Driver, FieldType, TableName, TargetColumn, TargetTable } from '../../../plugin/index.js';
import { selectText } from '../database/sql-helpers.js';
import { DECIMAL } from './snowflake-dialect.js';

const TYPES: Readonly<Record<string, FieldType>> = {
  float: 'float',
  boolean: 'boolean',
  varchar: 'text',
  binary: 'binary',
  date: 'date',
  time: 'time',
  timestamp_ntz: 'timestamp',
  timestamp_ltz: 'timestamptz',
  timestamp_tz: 'timestamptz',
  variant: 'json',
  object: 'json',
  array: 'json',
};
const USUAL_TEXT_LENGTH = 2 ** 24;
const FIXED: ColumnValues = { type: 'decimal', sqlType: DECIMAL.replace('number', 'numeric'), isFixed: true };
/** The sibling of a decimal column, for the numbers that have too many digits for it. */
const DIGITS: ColumnValues = { type: 'text', takes: ['text', 'decimal'] };

const COLUMNS =
  'SELECT column_name, data_type, character_maximum_length, numeric_precision, numeric_scale, datetime_precision, ' +
  'column_default, is_identity FROM information_schema.columns WHERE table_schema = $1 AND table_name = $2 ' +
  'ORDER BY ordinal_position';

export const schemaName = (name: string): string => name.toUpperCase() || 'PUBLIC';

export async function findTable(driver: Driver, wanted: TableName): Promise<TargetTable | undefined> {
  const table = { schema: schemaName(wanted.schema), name: wanted.name.toUpperCase() };
  const columns = (await selectText(driver, COLUMNS, table.schema, table.name)).map(columnOf);
  if (columns.length === 0) return undefined;
  const columnFor: TargetTable['columnFor'] = (type, refusing) => {
    // The scale of a NUMBER never changes, so a field that starts with whole numbers has room for fractions at once.
    if (type !== 'decimal' && (type !== 'integer' || refusing)) return undefined;
    return refusing?.isFixed ? { sqlType: 'varchar', holds: DIGITS } : { sqlType: DECIMAL, holds: FIXED };
  };
  return { ...table, sql: quoteTable(table), columns, columnFor };
}

function columnOf([
  name = '',
  dataType = '',
  length,
  digits,
  scale,
  fraction,
  usual,
  identity,
]: string[]): TargetColumn {
  const type = dataType === 'TEXT' ? 'varchar' : dataType.toLowerCase();
  const column = { name, sqlType: type, castType: type, hasDefault: usual !== '' || identity === 'YES' };
  if (type === 'number') {
    const sqlType = `number(${digits},${scale})`;
    const isInteger = scale === '0' && Number(digits) > 18;
    const narrow: ColumnValues = { type: 'decimal', sqlType: `numeric(${digits},${scale})` };
    const holds = sqlType === DECIMAL ? FIXED : isInteger ? { type: 'integer' as const } : narrow;
    return { ...column, sqlType, castType: sqlType, holds };
  }
  if (type === 'varchar' && length && Number(length) < USUAL_TEXT_LENGTH) {
    const sqlType = `varchar(${length})`;
    return { ...column, sqlType, holds: { type: 'text', sqlType } };
  }
  if (type === 'varchar' && /_DECIMAL(_\d+)?$/.test(name)) return { ...column, holds: DIGITS };
  const sqlType = type.startsWith('time') && fraction && fraction !== '9' ? `${type}(${fraction})` : type;
  return { ...column, sqlType, holds: { type: TYPES[type] ?? 'text' } };
}

export async function defaultsOf(driver: Driver, { schema, name, columns }: TargetTable) {
  return (await selectText(driver, COLUMNS, schema, name)).flatMap(([own, , , , , , usual]) => {
    const column = columns.find((each) => each.name === own);
    return column && usual ? [[column.name, `cast(${usual} as ${column.castType})`] as const] : [];
  });
}

export async function hasSchema(driver: Driver, schema: string): Promise<boolean> {
  return (
    (await selectText(driver, 'SELECT 1 FROM information_schema.schemata WHERE schema_name = $1', schema)).length > 0
  );
}
