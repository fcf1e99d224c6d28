// A job's target, mappings and expressions go by name, and take a name that no field has for NULL. So a column keeps
// the names that the job knows it by, and a migration that would leave one of them empty or wrong stops the job.
import { escapeRegExp } from '../../base/escape-reg-exp.js';
import { NotifyError } from '../../base/notify-error.js';
import { type Column, columnId, type TableShape } from '../../plugin/table.js';
import type { Field } from '../../plugin/values.js';
import type { Field as TableField } from '../messages/template.js';
import { includedFieldsOf } from '../routes/fit-entry.js';
import { isInDoubt, type Meaning, wasAddedAs } from '../routes/meaning.js';
import type { ChangesSource } from './changes-source.js';
import { fieldOf } from './field-of.js';

export interface Naming {
  readonly meaning: Meaning;
  /** The table as it is now. */
  readonly present: TableShape;
  /** Whether the target picks the fields that it wants, so that a column may come under all its names. */
  readonly isMapped: boolean;
}

/** A field of a job's rows, with the index of its column unless the change has none. */
export type NamedField = readonly [field: Field, column: number | undefined];

/** Throws if the job cannot go on. */
export function nameFields(source: ChangesSource, included: readonly TableField[], naming: Naming): NamedField[] {
  const { meaning, isMapped } = naming;
  const known = [...meaning.columns, ...meaning.former];
  const present = includedFieldsOf(source, naming.present, meaning, true);
  const isOthers = (name: string, column: Column) => known.some((it) => it.name === name && it.id !== columnId(column));
  const isPresent = (id: string) => naming.present.columns.some((column) => columnId(column) === id);
  const takesAll = source.includedFields.length === 0;
  const stop = (message: string) =>
    new NotifyError({
      code: 'FIELD_REPLACED',
      message,
      remedy: 'Bring the job and its target in line with the table, and save its file with any change.',
      place: source.locate(['tableName']),
    });

  for (const column of present) {
    // A job that takes every column as it is called has none to keep out.
    if (takesAll && isInDoubt(column) && !mentions(source, column.name)) continue;
    const meant = known.find(({ name, id }) => name === column.name && id !== columnId(column));
    if (meant && (isPresent(meant.id) || !wasAddedAs(column, meant.name)))
      throw stop(`Another field has taken the name ${JSON.stringify(meant.name)}`);
  }
  const isGone = ({ id, name }: { id: string; name: string }) =>
    takesAll && !isPresent(id) && ![...present, ...included].some((it) => it.name === name || columnId(it) === id);
  const missed = isMapped ? undefined : meaning.columns.find((it) => isGone(it) && mentions(source, it.name));
  if (missed) throw stop(`The job names the field ${JSON.stringify(missed.name)}, which is gone`);

  const namesOf = (column: Column): string[] => {
    const own = known.filter(({ id }) => id === columnId(column)).map(({ name }) => name);
    if (!isMapped && own.length > 0) return [own.find((name) => mentions(source, name)) ?? (own.at(-1) as string)];
    const others = [present.find((it) => columnId(it) === columnId(column))?.name ?? column.name, column.name];
    const names = [...own, ...others.filter((name) => !isOthers(name, column))];
    return names.length > 0 ? names.slice(0, isMapped ? undefined : 1) : [column.name];
  };
  const fields = new Map<string, NamedField>();
  const add = (field: Field, column?: number) => fields.has(field.name) || fields.set(field.name, [field, column]);
  // A column that is called by a name now has the first right to it.
  const byRight = included.flatMap((column) => namesOf(column).map((name) => ({ ...column, name, own: column })));
  for (const { own, ...column } of byRight) {
    const rival = byRight.some((it) => it.name === column.name && it.own !== own && !isOthers(it.name, it.own));
    if (!rival || !isOthers(column.name, own)) add(fieldOf(column), column.index);
  }
  if (!isMapped) return [...fields.values()];
  for (const column of present) {
    for (const name of namesOf(column)) add({ ...fieldOf({ ...column, name }), absent: 'not yet added' });
  }
  for (const { name } of known.filter(isGone)) add({ name, type: 'text', absent: 'dropped' });
  return [...fields.values()];
}

function mentions({ fileText }: ChangesSource, name: string): boolean {
  return new RegExp(`(?<![\\p{L}\\p{N}_])${escapeRegExp(name)}(?![\\p{L}\\p{N}_])`, 'iu').test(fileText);
}
