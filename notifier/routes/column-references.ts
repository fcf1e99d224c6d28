import { NotifyError, type Place } from '../../base/notify-error.js';
import { columnId, type TableShape } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import { includedFieldsOf } from './fit-entry.js';
import { hiddenNames } from './fit-hidden.js';
import { metadataTargets } from './fit-metadata.js';
import { variableOf } from './fit-topic.js';
import { type KnownColumn, type Meaning, meantBy, namesIn } from './meaning.js';

/** A place where an entry names a column, or counts to one. */
export interface Reference {
  readonly written: string | number;
  readonly column: KnownColumn | undefined;
  place(): Place;
}

export function referencesOf(entry: EntryConfig, meaning: Meaning): Reference[] {
  const named = (written: string, path: (string | number)[], offset?: number): Reference => ({
    written,
    column: meantBy(written, meaning),
    place: () => entry.locate(path, offset),
  });
  return [
    ...[...namesIn(entry.filter)].map(([name, offset]) => named(name, ['recordFilter'], offset)),
    ...entry.includedFields.map((name, index) => named(name, ['includedFields', index])),
    ...entry.topicTemplate.fields.flatMap(({ name, offset }) =>
      variableOf(name, meaning) ? [] : named(name, ['topic'], offset),
    ),
    ...metadataTargets(entry, meaning).flatMap(({ step, column }, index) => {
      const place = () => entry.locate(['includeMetadata', index, 'propertyPath']);
      return step === undefined ? [] : { written: step, column, place };
    }),
    ...hiddenNames(entry).map(({ name, path }) => named(name, path)),
    ...(entry.whenChanged ?? []).map((name, index) => named(name, ['whenChanged', index])),
    ...(entry.payloadField === undefined ? [] : [named(entry.payloadField, ['payloadField'])]),
    ...(entry.headers ?? []).flatMap(({ name: header, parts }) =>
      parts.flatMap((part) =>
        typeof part === 'string' || variableOf(part.name, meaning)
          ? []
          : named(part.name, ['headers', header], part.offset),
      ),
    ),
  ];
}

/** A warning for each name or position whose column the table now has under another. */
export function renamesOf(entries: readonly EntryConfig[], meaning: Meaning, shape: TableShape): NotifyError[] {
  const warnings = new Map<string, NotifyError>();
  for (const entry of entries) {
    for (const { written, column, place } of referencesOf(entry, meaning)) {
      const isName = typeof written === 'string';
      const columns = isName ? shape.columns : includedFieldsOf(entry, shape, meaning, true);
      const index = columns.findIndex((other) => columnId(other) === column?.id);
      const now = isName ? columns[index]?.name : index;
      if (index < 0 || now === (isName ? column?.name : written)) continue;
      const [before, after] = [written, now].map((each) => (isName ? JSON.stringify(each) : `fields[${each}]`));
      const isTaken = !isName || shape.columns.some(({ name }) => name === column?.name);
      const message = `${before} means the field that is now ${after}`;
      const remedy = `Write ${after}${isTaken ? ` with the next edit, after which ${before} is another field` : ''}.`;
      if (!warnings.has(message))
        warnings.set(message, new NotifyError({ code: 'FIELD_RENAMED', message, remedy, place: place() }));
    }
  }
  return [...warnings.values()];
}
