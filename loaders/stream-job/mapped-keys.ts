import type { Written } from '../../plugin/settings-reader.js';
import type { MappedSettings } from '../../plugin/write/merge.js';
import type { MappedKey } from '../contract/plan.js';
import { columnAt, keysAfter, sqlTokens } from '../targets/merge/sql-tokens.js';
import type { Source } from './read-source.js';

/** The keys of a record that the job's SQL reads: `total` by name, or `doc->'a'->>'b'` in a column of JSON. */
export function mappedKeys(
  { filter, tables }: MappedSettings,
  { declared, parts, hasOptionalFields }: Source,
): MappedKey[] {
  const own = parts.map(({ field }) => field.name.toLowerCase());
  const column = declared?.fields.slice(declared.keyCount).find(({ type }) => type === 'json');
  const isMetadata = declared?.hasMetadata && column === declared.fields.at(-1);
  if (declared ? !column || isMetadata : !hasOptionalFields) return [];

  function keysIn({ text, place }: Written): MappedKey[] {
    const tokens = sqlTokens(text);
    return tokens.flatMap((_, index): MappedKey[] => {
      const name = columnAt(tokens, index);
      if (name === undefined || own.includes(name.toLowerCase())) return [];
      // A word of SQL, as in `extract(year from …)`, can look like a name.
      if (!column) return [{ path: [name], place, ignoresCase: true, isGuess: tokens.length > 1 }];
      const path = keysAfter(tokens, index);
      const isRead = name.toLowerCase() === column.name.toLowerCase() && path.length > 0 && !path[0]?.startsWith('$');
      return isRead ? [{ path, place, column: column.name }] : [];
    });
  }
  const written = tables.flatMap(({ mapping, mode, filter }) => [
    filter,
    ...(mapping?.map(({ expression }) => expression) ?? []),
    ...(mapping || mode.kind === 'insert' ? [] : [...mode.matchColumns, ...(mode.updateColumns ?? [])]),
  ]);
  return [filter, ...written].flatMap((each) => (each ? keysIn(each) : []));
}
