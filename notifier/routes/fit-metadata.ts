import { columnId } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import { hasRowObjects } from '../messages/message-template.js';
import { type PathStep, parsePropertyPath } from '../messages/parse-property-path.js';
import type { FittedMetadata } from '../messages/property-path.js';
import type { Field } from '../messages/template.js';
import { isExcluded } from './fit-hidden.js';
import { type KnownColumn, type Meaning, meantBy, wasAddedAs } from './meaning.js';

/** An item of `includeMetadata`, with the column that its path leads into, if any. */
export interface MetadataTarget {
  readonly steps: readonly PathStep[];
  readonly column?: KnownColumn | undefined;
  /** The column's name or position, as the path has it. */
  readonly step?: PathStep;
  /** Whether it takes the place of the column's value. */
  readonly overwrites?: boolean;
}

/** The columns that the entry's messages had when it was applied, which is what `fields[…]` counts. */
function shownColumns(entry: EntryConfig, meaning: Meaning): readonly KnownColumn[] {
  const ids = new Set(entry.includedFields.map((name) => meantBy(name, meaning)?.id));
  return meaning.columns.filter(
    (column) => (ids.size === 0 || ids.has(column.id)) && !isExcluded(entry, column, meaning),
  );
}

export function metadataTargets(entry: EntryConfig, meaning: Meaning): MetadataTarget[] {
  return entry.includeMetadata.map(({ propertyPath }) => {
    const steps = parsePropertyPath(propertyPath);
    const [key, step, part = 'afterValue'] = steps;
    if (entry.recordFormat === 'fields' && key === 'fields' && typeof step === 'number') {
      const overwrites = part === 'afterValue' || part === 'beforeValue';
      return { steps, step, column: shownColumns(entry, meaning)[step], overwrites };
    }
    const isInRow = hasRowObjects(entry) && (key === 'before' || key === 'after');
    const written = entry.recordFormat === 'flat' ? key : isInRow ? step : undefined;
    if (typeof written !== 'string') return { steps };
    const column = [...meaning.columns, ...meaning.former].find(({ name }) => name === written);
    return { steps, step: written, column, overwrites: true };
  });
}

/** The fields that an item applies to: its own column, and for an overwrite each other that has or had its name. */
function coveredBy({ step, column, overwrites }: MetadataTarget, fields: readonly Field[]): Field[] {
  const name = typeof step === 'string' ? step : column?.name;
  const hasName = (field: Field) => name !== undefined && (field.name === name || wasAddedAs(field, name));
  return fields.filter((field) => columnId(field) === column?.id || (overwrites && hasName(field)));
}

export function overwrittenFields(targets: readonly MetadataTarget[], fields: readonly Field[]): Set<Field> {
  return new Set(targets.flatMap((target) => (target.overwrites ? coveredBy(target, fields) : [])));
}

/** The entry's metadata, with each path leading to where its column is among `fields`. */
export function fitMetadata(entry: EntryConfig, meaning: Meaning, fields: readonly Field[]): FittedMetadata[] {
  const targets = metadataTargets(entry, meaning);
  return entry.includeMetadata.map((item, index) => {
    const target = targets[index] as MetadataTarget;
    const { steps, step, column } = target;
    const via = (...others: PathStep[]) => ({
      ...item,
      paths: others.map((other) => steps.with(entry.recordFormat === 'flat' ? 0 : 1, other)),
    });
    if (step === undefined) return item;
    const covered = coveredBy(target, fields);
    if (typeof step === 'string') return covered.length > 0 ? via(...covered.map(({ name }) => name)) : item;
    if (column) return via(...covered.map((field) => fields.indexOf(field)));
    // What was appended stays after the last field.
    return via(step - shownColumns(entry, meaning).length + fields.length);
  });
}
