import { matchName } from '../../base/match-name.js';
import { nearestName } from '../../base/nearest-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { FilterError } from '../../filters/index.js';
import { columnId, type TableShape, tableLabel } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import type { Field } from '../messages/template.js';
import { variableOf } from './fit-topic.js';
import { follow, type Meaning, meantBy, wasAddedAs } from './meaning.js';
import { View } from './view.js';

type Unavailable = NonNullable<TableShape['unavailable']>[number];

/** The columns that an entry's messages show, in table order. With `partial`, those that cannot be had are left out. */
export function includedFieldsOf(
  entry: Pick<EntryConfig, 'includedFields' | 'locate'>,
  shape: TableShape,
  meaning: Meaning,
  partial = false,
): Field[] {
  const fields = fieldsOf(shape);
  if (entry.includedFields.length === 0) return fields;
  const included = new Set<Field>();
  for (const [position, name] of entry.includedFields.entries()) {
    const field = findField('includedFields', name, fields, shape, meaning);
    if (!(field instanceof NotifyError)) included.add(field);
    else if (!partial) throw field.at(entry.locate(['includedFields', position]));
  }
  return fields.filter((field) => included.has(field));
}

/** The columns that an entry's topic names, in its order. */
export function topicFieldsOf(
  entry: EntryConfig,
  shape: TableShape,
  meaning: Meaning,
  included: readonly Field[],
): Field[] {
  return entry.topicTemplate.fields.flatMap(({ name, offset }) => {
    if (variableOf(name, meaning)) return [];
    const field = findField('topic', name, fieldsOf(shape), shape, meaning);
    if (field instanceof NotifyError) throw field.at(entry.locate(['topic'], offset));
    if (included.some(({ index }) => index === field.index)) return field;
    throw new NotifyError({
      code: 'TOPIC_FIELD_EXCLUDED',
      message: `The topic would show the field ${JSON.stringify(field.name)}, which "includedFields" leaves out`,
      remedy: 'Add it to "includedFields", or take it out of the topic.',
      place: entry.locate(['topic'], offset),
    });
  });
}

/** The entry's view of the table. A mistake in its filter is placed in its file. */
export function viewOf(entry: Pick<EntryConfig, 'filter' | 'locate'>, shape: TableShape, meaning: Meaning): View {
  try {
    return new View(entry.filter, shape, meaning);
  } catch (error) {
    if (!(error instanceof FilterError)) throw error;
    const { kind, offset, message, remedy, excerpt } = error;
    const where = { place: entry.locate(['recordFilter'], offset), excerpt };
    if (kind !== 'unknown-field') throw new NotifyError({ code: 'FILTER_INVALID', message, remedy, ...where });
    const name = fieldNameAt(entry.filter?.source ?? '', offset);
    const [column] = matchName(name, shape.unavailable ?? [], (unavailable) => unavailable.name);
    if (column) throw unavailableField(column, shape).with({ ...where });
    throw new NotifyError({ code: 'FIELD_UNKNOWN', message, remedy, ...where });
  }
}

function fieldNameAt(source: string, offset: number): string {
  const [, quoted, bare = ''] = /^(?:`((?:[^`]|``)*)`|([\p{ID_Continue}$]*))/u.exec(source.slice(offset)) ?? [];
  return quoted?.replaceAll('``', '`') ?? bare;
}

function fieldsOf(shape: TableShape): Field[] {
  return shape.columns.map((column, index) => ({ ...column, index }));
}

/** The field that the setting `key` names, or the reason why there is none. */
function findField(
  key: string,
  name: string,
  fields: readonly Field[],
  shape: TableShape,
  meaning: Meaning,
): Field | NotifyError {
  const followed = follow(name, meaning, fields);
  if (followed) return followed;
  const matches = matchName(name, [...fields, ...(shape.unavailable ?? [])], (column) => column.name);
  const [match] = matches;
  if (matches.length > 1) {
    return new NotifyError({
      code: 'FIELD_AMBIGUOUS',
      message: `Several fields of ${tableLabel(shape)} differ from ${JSON.stringify(name)} only in case`,
      remedy: `Write one of them exactly: ${matches.map((column) => JSON.stringify(column.name)).join(', ')}.`,
    });
  }
  if (match && 'reason' in match) return unavailableField(match, shape);
  if (match) {
    const isNew = wasAddedAs(match, match.name) && !meaning.columns.some(({ id }) => id === columnId(match));
    if (isNew || !meantBy(name, meaning)) return match;
    return new NotifyError({
      code: 'FIELD_REPLACED',
      message: `"${key}" names ${JSON.stringify(name)}, which is gone, and another field has taken its name`,
      remedy: 'If that field may be published, save the file with any change.',
    });
  }
  const names = shape.columns.map((column) => column.name);
  const nearest = nearestName(name, names);
  return new NotifyError({
    code: 'FIELD_UNKNOWN',
    message: `"${key}" names ${JSON.stringify(name)}, but ${tableLabel(shape)} has no such field`,
    remedy:
      nearest === undefined ? 'Remove it, or name a field of the table.' : `Did you mean ${JSON.stringify(nearest)}?`,
  });
}

function unavailableField({ name, reason }: Unavailable, shape: TableShape): NotifyError {
  return new NotifyError({
    code: 'FIELD_UNAVAILABLE',
    message: `The field ${JSON.stringify(name)} of ${tableLabel(shape)} cannot be captured: ${reason}`,
    remedy: 'Leave it out of "includedFields", "recordFilter" and "topic".',
  });
}
