// A glob's table need not have the fields that the file hides. So a slip in such a name shows only across the tables.
import { didYouMean } from '../../base/config/config-errors.js';
import { NotifyError } from '../../base/notify-error.js';
import type { TableFileConfig } from '../../notifier/config/types.js';
import { hiddenNames } from '../../notifier/routes/fit-hidden.js';
import { mayMean } from './roster.js';

type Columns = readonly { readonly name: string }[];

export const hasField = (columns: Columns, name: string): boolean =>
  columns.some((column) => column.name.toLowerCase() === name.toLowerCase());

export function hiddenFields({ entries }: TableFileConfig) {
  return entries.flatMap((entry) => hiddenNames(entry).map(({ name, path }) => ({ name, path, entry })));
}

/** A warning for each hidden name that no table has, and an error for each table with a field that it may be meant for. */
export function findSlips<Table>(config: TableFileConfig, tables: ReadonlyMap<Table, Columns>) {
  const hidden = hiddenFields(config);
  const warnings: NotifyError[] = [];
  const refused = new Map<Table, NotifyError>();
  const all = [...tables];
  for (const { name, path, entry } of hidden) {
    if (all.length === 0 || all.some(([, columns]) => hasField(columns, name))) continue;
    const message = `"${path[0]}" names ${JSON.stringify(name)}, which none of the tables has`;
    const place = entry.locate(path);
    const remedy = 'Correct it or remove it, unless such a field is yet to come.';
    warnings.push(new NotifyError({ code: 'GLOB_EXCLUSION_UNUSED', message, remedy, place }));
    for (const [table, columns] of all) {
      const meant = columns.find((column) => mayMean(name, column) && !hasField(hidden, column.name));
      if (!meant) continue;
      const remedy = `${didYouMean(name, [meant.name])}Correct it or remove it.`;
      refused.set(table, new NotifyError({ code: 'FIELD_UNKNOWN', message, remedy, place }));
    }
  }
  return { warnings, refused };
}
