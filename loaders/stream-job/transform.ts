import { BadRecord } from '../../plugin/bad-record.js';
import type { Cell, Field } from '../../plugin/values.js';
import { BEFORE_FIELD } from '../../plugin/write/merge.js';
import type { RecordSource, Transform } from '../contract/transform.js';
import { readerOf } from '../records/typed-text.js';
import { forNames, type NamedOptions } from './named-fields.js';
import { type Paths, withoutUnusedNul } from './picked-paths.js';
import { forPlainTable, type PlainOptions } from './plain-fields.js';

/** A row is the key's columns, then the value's, then the metadata column. */
export interface MessageOptions {
  readonly kind: 'messages';
  readonly fields: readonly Field[];
  readonly keyCount: number;
  readonly hasMetadata: boolean;
  /** The indexes of the fields whose text must be read as their type here, since the target would take any. */
  readonly checked: readonly number[];
  /** For each field, if it is JSON of which the job reads only some members. */
  readonly picked?: readonly (Paths | undefined)[];
}

export interface ChangeOptions {
  readonly kind: 'changes';
  /** Only a merge needs the old row, to delete it when the key has changed. */
  readonly sendsOldRows: boolean;
}

export type TransformOptions = MessageOptions | ChangeOptions | NamedOptions | PlainOptions;

export function createTransform(options: TransformOptions): Transform {
  if (options.kind === 'named') return forNames(options);
  if (options.kind === 'plain') return forPlainTable(options);
  return options.kind === 'messages' ? forMessages(options) : forChanges(options);
}

function forMessages({ fields, keyCount, hasMetadata, checked, picked = [] }: MessageOptions): Transform {
  const checks = checked.flatMap((index) => {
    const field = fields[index];
    const read = field && readerOf(field);
    return read ? { index, read, fault: typeFault(field) } : [];
  });
  const pruned = picked.flatMap((paths, index) => (paths ? { index, paths } : []));
  const isValueAlone = keyCount === 0 && !hasMetadata && checks.length === 0;
  const pickMembers: Transform['pickMembers'] = (_topic, members) => members && { table: 0, fields: members, members };
  if (isValueAlone && pruned.length === 0) {
    return {
      row: (_fields, cells, _source, output) => output.row(0, fields, cells),
      passThrough: () => ({ table: 0, fields }),
      pickMembers,
    };
  }
  const row = new Array<Cell>(fields.length).fill(null);
  const valueEnd = fields.length - (hasMetadata ? 1 : 0);
  const joined = (value: readonly Cell[] | undefined, source: RecordSource) => {
    for (let index = 0; index < keyCount; index++) row[index] = source.key?.[index] ?? null;
    for (let index = keyCount; index < valueEnd; index++) row[index] = value?.[index - keyCount] ?? null;
    if (hasMetadata) row[valueEnd] = metadataOf(source);
    for (const { index, paths } of pruned) {
      const json = row[index];
      if (typeof json === 'string') row[index] = withoutUnusedNul(json, paths);
    }
    for (const { index, read, fault } of checks) {
      const text = row[index];
      const cell = typeof text === 'string' ? read(text) : text;
      if (cell === undefined) throw fault;
      row[index] = cell;
    }
    return row;
  };
  return {
    row: (_fields, cells, source, output) => output.row(0, fields, joined(cells, source)),
    empty(source, output) {
      if (keyCount > 0) output.row(0, fields, joined(undefined, source));
    },
    ...(isValueAlone && { pickMembers }),
  };
}

function typeFault({ name, type, sqlType = type }: Field): BadRecord {
  const form = /^(date|time)/.test(type) ? ', written as in ISO 8601' : '';
  return new BadRecord(`The value of "${name}" does not fit its type, ${sqlType}${form}`);
}

function metadataOf({ topic, partition, offset, timestampMs }: RecordSource): string {
  return JSON.stringify({ topic, partition: partition ?? null, offset, timestamp: timestampMs });
}

function forChanges({ sendsOldRows }: ChangeOptions): Transform {
  let given: readonly Field[] = [];
  let extended: readonly Field[] = [BEFORE_FIELD];
  const row: Cell[] = [];
  const marked = (cells: readonly Cell[], isOld: boolean) => {
    for (let index = 0; index < given.length; index++) row[index] = cells[index] ?? null;
    row[given.length] = isOld;
    return row;
  };
  return {
    row(fields, cells, { before }, output) {
      if (fields !== given) {
        given = fields;
        extended = [...fields, BEFORE_FIELD];
        row.length = 0;
      }
      if (sendsOldRows && before) output.row(0, extended, marked(before, true));
      if (before !== cells) output.row(0, extended, marked(cells, false));
    },
  };
}
