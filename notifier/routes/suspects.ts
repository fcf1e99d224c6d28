// A rebuild can copy a column to a new name unseen. So where a column that an entry covers up is gone, any that the file
// has not seen may hold its values, and the entry stops until the file decides about that one.
import { NotifyError } from '../../base/notify-error.js';
import { columnId, type TableShape } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import type { Field } from '../messages/template.js';
import { includedFieldsOf } from './fit-entry.js';
import { hiddenNames, hides, isExcluded, maskOf } from './fit-hidden.js';
import { metadataTargets, overwrittenFields } from './fit-metadata.js';
import { type Meaning, meaningOf } from './meaning.js';

/** Those of `fields` that may hold such values, and the reason why the entry stops for them. */
export function findSuspects(entry: EntryConfig, shape: TableShape, meaning: Meaning, fields: readonly Field[]) {
  const present = new Set(shape.columns.map(columnId));
  const gone = meaning.columns.filter(({ id }) => !present.has(id));
  const targets = metadataTargets(entry, meaning);
  const hidden = hiddenNames(entry).find(({ name }) => gone.some((column) => hides(name, column, meaning)));
  const index = targets.findIndex(
    ({ column, overwrites }) => overwrites && column && gone.includes(column) && !isExcluded(entry, column, meaning),
  );
  if (!hidden && index < 0) return undefined;
  const overwritten = overwrittenFields(hidden ? [] : targets, fields);
  const isSettled = (field: Field) =>
    meaning.columns.some(({ id }) => id === columnId(field)) ||
    entry.reviewedFields?.some((name) => name.toLowerCase() === field.name.toLowerCase()) ||
    maskOf(entry, field, meaning) ||
    overwritten.has(field);
  const suspects = fields.filter((field) => !isSettled(field));
  if (!suspects[0]) return undefined;
  const path = hidden?.path ?? ['includeMetadata', index, 'propertyPath'];
  const [name, suspect] = [hidden?.name ?? targets[index]?.column?.name, suspects[0].name].map((it) =>
    JSON.stringify(it),
  );
  const [does, remedy] = hidden ? ['hides', 'Hide'] : ['overwrites', 'Overwrite'];
  const hasMoved = hidden && shape.columns.some((column) => hides(hidden.name, column, meaning));
  const keepsName = entry.isOfGlob === true || !hidden || hasMoved;
  const error = new NotifyError({
    code: 'FIELD_REPLACED',
    message: `"${path[0]}" ${does} ${name}, which ${hasMoved ? 'has moved' : 'is gone'}, and the field ${suspect} may hold its values`,
    remedy: `${remedy} ${suspect} ${keepsName ? 'too' : 'in its place'} or, if it may be published, ${keepsName ? 'list it in "reviewedFields"' : `remove ${name}`}.`,
    place: entry.locate(path),
  });
  return { fields: suspects, error };
}

/**
 * The meaning for changes of `shape`. An edit settles only the columns that the table had then. So one that came and went
 * unseen is still a suspect for a hidden column that was gone before the edit.
 */
export function meaningForChanges(entry: EntryConfig, meaning: Meaning, shape: TableShape, present?: TableShape) {
  const known = new Set([...meaning.columns, ...(present?.columns ?? [])].map(columnId));
  if (shape.columns.every((column) => known.has(columnId(column)))) return meaning;
  const gone = meaning.former.filter(
    (column) => !known.has(column.id) && hiddenNames(entry).some(({ name }) => hides(name, column, meaning)),
  );
  return { ...meaning, columns: [...meaning.columns, ...gone.map((column) => ({ ...column, keyPosition: 0 }))] };
}

/** Whether an edited entry would show a suspect of its file's `earlier` meaning without having named it. */
export function leavesSuspect(entry: EntryConfig, shape: TableShape, earlier: Meaning): boolean {
  if (entry.includedFields.length > 0) return false;
  const { fields = [] } = findSuspects(entry, shape, earlier, includedFieldsOf(entry, shape, earlier)) ?? {};
  return overwrittenFields(metadataTargets(entry, meaningOf(shape, earlier)), fields).size < fields.length;
}
