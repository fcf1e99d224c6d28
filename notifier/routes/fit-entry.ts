import { matchName } from '../../base/match-name.js';
import { nearestName } from '../../base/nearest-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { FilterError } from '../../filters/index.js';
import { columnId, type TableShape, tableLabel } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import { type FittedHeader, OPERATION } from '../messages/header-encoder.js';
import type { Origin } from '../messages/message-template.js';
import type { Field } from '../messages/template.js';
import { isExcluded, maskOf } from './fit-hidden.js';
import { constantOf, variableOf } from './fit-topic.js';
import { follow, isInDoubt, type Meaning, meantBy, wasAddedAs } from './meaning.js';
import { View } from './view.js';

type Unavailable = NonNullable<TableShape['unavailable']>[number];

/** The columns that an entry's messages show, in table order. With `partial`, those that cannot be had are left out. */
export function includedFieldsOf(
  entry: Pick<EntryConfig, 'includedFields' | 'excludedFields' | 'locate'>,
  shape: TableShape,
  meaning: Meaning,
  partial = false,
): Field[] {
  const fields = fieldsOf(shape);
  const allowed = fields.filter((field) => !isExcluded(entry, field, meaning));
  if (entry.includedFields.length === 0) return allowed;
  const included = new Set<Field>();
  for (const [position, name] of entry.includedFields.entries()) {
    const field = findField('includedFields', name, fields, shape, meaning);
    if (!(field instanceof NotifyError)) included.add(field);
    else if (!partial) throw field.at(entry.locate(['includedFields', position]));
  }
  return allowed.filter((field) => included.has(field));
}

/** A table's shape, and the fields of it that an entry's messages show. */
interface Shown {
  readonly shape: TableShape;
  readonly meaning: Meaning;
  readonly fields: readonly Field[];
}

/** The field that a topic, a header or `payloadField` names. Only one that the entry shows anyway will do. */
export function shownField(
  entry: EntryConfig,
  path: readonly [key: string, ...string[]],
  { name, offset }: { readonly name: string; readonly offset?: number },
  { shape, meaning, fields }: Shown,
): Field {
  const place = entry.locate(path, offset);
  const field = findField(path[0], name, fieldsOf(shape), shape, meaning);
  if (field instanceof NotifyError) throw field.at(place);
  const shown = fields.find(({ index }) => index === field.index);
  const isTopic = path[0] === 'topic';
  const [quoted, user] = [JSON.stringify(field.name), isTopic ? 'the topic' : `"${path[0]}"`];
  const refuse = (message: string, remedy: string) =>
    new NotifyError({ code: 'TOPIC_FIELD_EXCLUDED', message, remedy: `${remedy}, or take it out of ${user}.`, place });
  if (shown && isTopic && maskOf(entry, field, meaning)?.constant !== undefined) {
    throw refuse(
      `The field ${quoted} is masked by a constant, so different rows would get the same topic`,
      'Remove its "constant", which gives a hash',
    );
  }
  if (shown) return shown;
  const isHidden = isExcluded(entry, field, meaning);
  const message = `${isTopic ? 'The topic' : user} would show the field ${quoted}, which "${isHidden ? 'ex' : 'in'}cludedFields" leaves out`;
  throw refuse(message, isHidden ? 'Move it to "maskedFields"' : 'Add it to "includedFields"');
}

/** The columns that an entry's topic names, in its order. */
export function topicFieldsOf(
  entry: EntryConfig,
  shape: TableShape,
  meaning: Meaning,
  fields: readonly Field[],
): Field[] {
  return entry.topicTemplate.fields.flatMap((field) =>
    variableOf(field.name, meaning) ? [] : shownField(entry, ['topic'], field, { shape, meaning, fields }),
  );
}

/** Without `shown`, only the headers that need no row. */
export function headersOf(
  entry: EntryConfig,
  origin: Origin,
  meaning: Meaning | undefined,
  shown?: Shown,
): FittedHeader[] {
  return (entry.headers ?? []).flatMap(({ name, parts: written }) => {
    const parts = written.flatMap((part): FittedHeader['parts'] => {
      if (typeof part === 'string') return [part];
      const variable = variableOf(part.name, meaning);
      if (variable) return [constantOf(variable, origin) ?? OPERATION];
      return shown ? [shownField(entry, ['headers', name], part, shown)] : [];
    });
    return parts.length === written.length ? { name, parts } : [];
  });
}

/** The columns of `whenChanged`. With `partial` and one that cannot be had, none: any update may then be one to send. */
export function watchedFieldsOf(
  entry: EntryConfig,
  shape: TableShape,
  meaning: Meaning,
  partial: boolean,
): Field[] | undefined {
  const fields: Field[] = [];
  for (const [position, name] of entry.whenChanged?.entries() ?? []) {
    const field = findField('whenChanged', name, fieldsOf(shape), shape, meaning);
    if (!(field instanceof NotifyError)) fields.push(field);
    else if (partial) return undefined;
    else throw field.at(entry.locate(['whenChanged', position]));
  }
  return entry.whenChanged && fields;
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

export function fieldsOf(shape: TableShape): Field[] {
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
    const cause = isInDoubt(match)
      ? 'which a migration has put in the place of another field, so it may hold the values of that one'
      : 'which is gone, and another field has taken its name';
    return new NotifyError({
      code: 'FIELD_REPLACED',
      message: `"${key}" names ${JSON.stringify(name)}, ${cause}`,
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
