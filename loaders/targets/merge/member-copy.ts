// A mapping that only picks members of a JSON column has the database parse each record, stage it and search it once for
// each column. Given the members' text, COPY does the same in a fraction of the time.

import type { Member } from '../../../plugin/format.js';
import type { Driver } from '../../../plugin/sql/driver.js';
import type { MappedSettings } from '../../../plugin/write/merge.js';
import { describeCopy, dialectFor } from '../database/sql-helpers.js';
import { findNamed, type ResolvedTable } from './resolve-table.js';
import { sourceColumns } from './source-columns.js';
import { sqlTokens } from './sql-tokens.js';
import type { RowPath } from './table-load.js';

const PICK = String.raw`(?<column>\S+) - > > '(?<key>[^'\\]*)'`;
/** Those whose cast from text is the type's own input. A cast to `char(n)` also cuts, where COPY refuses. */
const TYPE =
  '(?<type>text|varchar|(small|big)?int|int[248]|integer|real|float[48]|double precision|bool(ean)?|uuid|date|' +
  String.raw`timestamp(tz| with(out)? time zone)?|(numeric|decimal)( \( \d+( , \d+)? \))?|` +
  String.raw`(varchar|char|character( varying)?) \( (?<length>\d+) \))`;
const FORMS = [PICK, String.raw`\( ${PICK} \)( :: ${TYPE})?`, String.raw`cast \( ${PICK} as ${TYPE} \)`].map(
  (form) => new RegExp(`^${form}$`, 'i'),
);

export interface MemberCopy extends RowPath {
  /** The fields of the rows that it takes. */
  readonly members: readonly Member[];
}

/** Call it once the database has approved the mapping. */
export async function memberCopy(
  { fields = [], filter }: MappedSettings,
  [table, second]: readonly ResolvedTable[],
  connection: Driver,
): Promise<MemberCopy | undefined> {
  const dialect = dialectFor(connection, 'merge');
  if (!dialect.picksJsonText || fields.length !== 1 || fields[0]?.type !== 'json' || filter || second) return undefined;
  if (!table?.mapping || table.settings.filter || table.settings.mode.kind !== 'insert' || table.target.needsInsert) {
    return undefined;
  }
  const members: Member[] = [];
  for (const { text } of table.mapping.values()) {
    const spaced = sqlTokens(text)
      .map((token) => token.text)
      .join(' ');
    const {
      column = '',
      key,
      type = 'text',
      length,
    } = FORMS.find((form) => form.test(spaced))?.exec(spaced)?.groups ?? {};
    if (key === undefined || !findNamed(column, fields, ({ name }) => name)) return undefined;
    members.push({ name: key, type: 'text', sqlType: type, ...(length && { maxBytes: Number(length) }) });
  }
  const sources = await sourceColumns(members, connection, undefined);
  const columns = [...table.mapping.keys()];
  if (!columns.every((column, index) => sources[index] && dialect.copiesAlike?.(sources[index], column)))
    return undefined;
  const names = columns.map(({ name }) => name);
  return {
    members,
    statements: [describeCopy(connection.dialect, table.target.sql, names)],
    write: (rows) => connection.copy(table.target.sql, names, rows).then(() => 0),
  };
}
