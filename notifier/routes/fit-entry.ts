import { matchName } from '../../base/match-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { FilterError, nearestName } from '../../filters/index.js';
import type { EntryConfig } from '../config/types.js';
import { type TableShape, tableLabel } from '../contract/table.js';
import type { Field } from '../messages/template.js';
import { View } from './view.js';

type Unavailable = NonNullable<TableShape['unavailable']>[number];

/** The columns that an entry's messages show, in table order. */
export function includedFieldsOf(entry: EntryConfig, shape: TableShape): Field[] {
  const fields = shape.columns.map((column, index) => ({ ...column, index }));
  if (entry.includedFields.length === 0) return fields;
  const known = [...fields, ...(shape.unavailable ?? [])];
  const included = new Set<Field>();
  for (const [position, name] of entry.includedFields.entries()) {
    const matches = matchName(name, known, (column) => column.name);
    const [match] = matches;
    if (match && matches.length === 1 && 'index' in match) included.add(match);
    else throw refusal(name, matches, shape).at(entry.locate(['includedFields', position]));
  }
  return fields.filter((field) => included.has(field));
}

/** The entry's view of the table. A mistake in its filter is placed in its file. */
export function viewOf(entry: EntryConfig, shape: TableShape): View {
  try {
    return new View(entry.filter, shape);
  } catch (error) {
    if (!(error instanceof FilterError)) throw error;
    const { kind, offset, message, remedy, excerpt } = error;
    const where = { place: entry.locate(['recordFilter'], offset), excerpt };
    if (kind !== 'unknown-field') throw new NotifyError({ code: 'FILTER_INVALID', message, remedy, ...where });
    const name = fieldNameAt(entry.filter?.source ?? '', offset);
    const [column] = matchName(name, shape.unavailable ?? [], (unavailable) => unavailable.name);
    if (column) throw new NotifyError({ ...unavailableField(column, shape).toJSON(), ...where });
    throw new NotifyError({ code: 'FIELD_UNKNOWN', message, remedy, ...where });
  }
}

function fieldNameAt(source: string, offset: number): string {
  const [, quoted, bare = ''] = /^(?:`((?:[^`]|``)*)`|([\p{ID_Continue}$]*))/u.exec(source.slice(offset)) ?? [];
  return quoted?.replaceAll('``', '`') ?? bare;
}

function refusal(name: string, matches: readonly (Field | Unavailable)[], shape: TableShape): NotifyError {
  const [match] = matches;
  if (matches.length > 1) {
    return new NotifyError({
      code: 'FIELD_AMBIGUOUS',
      message: `Several fields of ${tableLabel(shape)} differ from ${JSON.stringify(name)} only in case`,
      remedy: `Write one of them exactly: ${matches.map((column) => JSON.stringify(column.name)).join(', ')}.`,
    });
  }
  if (match && 'reason' in match) return unavailableField(match, shape);
  const names = shape.columns.map((column) => column.name);
  const nearest = nearestName(name, names);
  return new NotifyError({
    code: 'FIELD_UNKNOWN',
    message: `"includedFields" names ${JSON.stringify(name)}, but ${tableLabel(shape)} has no such field`,
    remedy:
      nearest === undefined ? 'Remove it, or name a field of the table.' : `Did you mean ${JSON.stringify(nearest)}?`,
  });
}

function unavailableField({ name, reason }: Unavailable, shape: TableShape): NotifyError {
  return new NotifyError({
    code: 'FIELD_UNAVAILABLE',
    message: `The field ${JSON.stringify(name)} of ${tableLabel(shape)} cannot be captured: ${reason}`,
    remedy: 'Leave it out of "includedFields" and "recordFilter".',
  });
}
