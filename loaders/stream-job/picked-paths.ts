// PostgreSQL reads no member of a JSON value that has a NUL anywhere in it. So such a record is cut down to the members
// that the job's SQL picks, and is then refused only for a NUL that a column would get.

import { type Datum, type DatumObject, isObject } from '../../plugin/values.js';
import type { MappedTable } from '../../plugin/write/merge.js';
import { parseJson } from '../formats/json/parse-exactly.js';
import { datumToJson, setMember } from '../records/datum-json.js';
import { keysAfter, sqlTokens } from '../targets/merge/sql-tokens.js';

export type Paths = readonly (readonly string[])[];

/** The keys after each use of a JSON column, as in `j->'a'->>'b'`. Nothing if some use takes all of it. */
export function pickedPaths(column: string, tables: readonly MappedTable[], filter = ''): Paths | undefined {
  if (tables.some(({ mapping }) => !mapping?.length)) return undefined;
  const sql = tables.flatMap(({ mode, mapping = [], filter }) => [
    filter,
    ...mapping.map(({ expression }) => expression),
    ...(mode.kind === 'insert' ? [] : [mode.updateCondition, mode.deleteCondition, ...mode.orderColumns]),
  ]);
  const paths = [filter, ...sql.map((each) => each?.text ?? '')].map(sqlTokens).flatMap((tokens) =>
    tokens.flatMap(({ name }, index) => {
      if (name?.toLowerCase() !== column.toLowerCase()) return [];
      const path = keysAfter(tokens, index);
      const unsure = path.findIndex((key) => /[\\$]/.test(key));
      return [unsure < 0 ? path : path.slice(0, unsure)];
    }),
  );
  return paths.some((path) => path.length === 0) ? undefined : paths;
}

export function withoutUnusedNul(json: string, paths: Paths): string {
  const datum = json.includes('\\u0000') ? parseJson(json) : undefined;
  return datum === undefined ? json : datumToJson(picked(datum, paths));
}

function picked(datum: Datum, paths: Paths): Datum {
  if (!isObject(datum) || paths.some((path) => path.length === 0)) return datum;
  const kept: DatumObject = {};
  for (const [key, value] of Object.entries(datum)) {
    const inner = paths.flatMap(([first, ...rest]) => (first === key ? [rest] : []));
    if (inner.length > 0) setMember(kept, key, picked(value, inner));
  }
  return kept;
}
