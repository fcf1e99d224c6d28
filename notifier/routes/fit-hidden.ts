// Hiding fails closed. A name hides the column that it meant, and every other that has or had that name, so no rename,
// swap or later edit of the file uncovers one. `suspects.ts` deals with a rebuild, which can rename one unseen.
import { didYouMean } from '../../base/config/config-errors.js';
import { matchName } from '../../base/match-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { type Column, columnId, type TableShape, tableLabel } from '../../plugin/table.js';
import type { EntryConfig, MaskConfig } from '../config/types.js';
import { type Meaning, meantBy, wasAddedAs } from './meaning.js';

type Named = Pick<Column, 'id' | 'name'>;

export function hides(name: string, column: Named, meaning: Meaning): boolean {
  const meant = meantBy(name, meaning);
  // Only where columns differ in nothing but case does the name's own case count.
  const hasTwin = matchName(name.toUpperCase(), meaning.columns, (it) => it.name.toUpperCase()).length > 1;
  const fold = (text: string) => (hasTwin && meant ? text : text.toLowerCase());
  const id = columnId(column);
  if (id === meant?.id || fold(column.name) === fold(name) || wasAddedAs({ name: fold(id) }, fold(name))) return true;
  return meaning.displaced?.some((it) => it.id === id && fold(it.name) === fold(name)) ?? false;
}

export function isExcluded(
  entry: Pick<EntryConfig, 'excludedFields' | 'replay'>,
  column: Named,
  meaning: Meaning,
): boolean {
  // A file cannot name a column that is gone, so nothing says whether it was hidden.
  if (entry.replay && !entry.replay.columnIds.has(columnId(column))) return true;
  return entry.excludedFields?.some((name) => hides(name, column, meaning)) ?? false;
}

/** Of several that cover a column, a constant shows the least. */
export function maskOf({ maskedFields = [] }: EntryConfig, column: Named, meaning: Meaning): MaskConfig | undefined {
  const masks = maskedFields.filter(({ fieldName }) => hides(fieldName, column, meaning));
  return masks.find(({ constant }) => constant !== undefined) ?? masks[0];
}

/** Each name that the entry hides, with its path in the entry. */
export function hiddenNames({ excludedFields = [], maskedFields = [] }: EntryConfig) {
  return [
    ...excludedFields.map((name, index) => ({ name, path: ['excludedFields', index] })),
    ...maskedFields.map(({ fieldName: name }, index) => ({ name, path: ['maskedFields', index, 'fieldName'] })),
  ];
}

/** Throws for a name that hid nothing when the file was applied, since a misspelt one would publish its column. */
export function checkHiddenNames(entry: EntryConfig, shape: TableShape, meaning: Meaning): void {
  const columns = [...meaning.columns, ...shape.columns, ...(shape.unavailable ?? [])];
  for (const { name, path } of entry.isOfGlob ? [] : hiddenNames(entry)) {
    if (columns.some((column) => hides(name, column, meaning))) continue;
    const names = columns.map((column) => column.name);
    throw new NotifyError({
      code: 'FIELD_UNKNOWN',
      message: `"${path[0]}" names ${JSON.stringify(name)}, but ${tableLabel(shape)} has no such field`,
      remedy: `${didYouMean(name, names)}Write the name that the field has now, or remove it if the field is gone.`,
      place: entry.locate(path),
    });
  }
}

/** Throws if a key would give a hidden value away, by a hash that anyone can compute, or be the same for all rows. */
export function checkHiddenKey(entry: EntryConfig, shape: TableShape, meaning: Meaning): void {
  for (const column of shape.columns.filter(({ keyPosition }) => keyPosition > 0)) {
    const isLeftOut = isExcluded(entry, column, meaning);
    if (!isLeftOut && maskOf(entry, column, meaning)?.constant === undefined) continue;
    throw new NotifyError({
      code: 'KEY_FIELD_HIDDEN',
      message: `The field ${JSON.stringify(column.name)} is hidden, but "${entry.broker}" needs the primary key to keep rows apart`,
      remedy: 'List it in "maskedFields" without a constant, which sends a keyed hash in its place.',
      place: entry.locate([isLeftOut ? 'excludedFields' : 'maskedFields']),
    });
  }
}
