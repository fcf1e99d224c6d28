import { RowBuilder } from '../../../plugin/batch/row-builder.js';
import type { ChangeSink } from '../../../plugin/source.js';
import { writeJson } from './binary-json.js';
import { expand } from './column-readers.js';
import { FieldReader } from './field-reader.js';
import type { MappedTable } from './table-map.js';

interface EventForm {
  readonly operation: 'insert' | 'update' | 'delete';
  /** Version 2 has more fields before the rows. */
  readonly hasExtra: boolean;
  readonly isCompressed?: boolean;
  readonly isPartial?: boolean;
}

const threeFrom = (first: number, form: Omit<EventForm, 'operation'>) =>
  (['insert', 'update', 'delete'] as const).map((operation, index) => [first + index, { operation, ...form }] as const);

const FORMS = new Map<number, EventForm>([
  ...threeFrom(23, { hasExtra: false }),
  ...threeFrom(30, { hasExtra: true }),
  [39, { operation: 'update', hasExtra: true, isPartial: true }],
  ...threeFrom(166, { hasExtra: false, isCompressed: true }),
  ...threeFrom(169, { hasExtra: true, isCompressed: true }),
]);
const JSON_LENGTH_BYTES = 4;

const row = new RowBuilder(64 * 1024);
const isSet = (bits: Buffer, start: number, index: number) =>
  (((bits[start + (index >> 3)] as number) >> (index & 7)) & 1) === 1;

/** The size of a rows event's images, which is at least their number, however a server cuts or packs its events. */
export function imageBytes(eventType: number, body: Buffer): number {
  const form = FORMS.get(eventType);
  const fields = new FieldReader(body, form?.hasExtra ? 8 + body.readUInt16LE(8) : 8);
  const bitmapBytes = (fields.packed() + 7) >> 3;
  const images = body.subarray(fields.at + (form?.operation === 'update' ? 2 : 1) * bitmapBytes);
  return form?.isCompressed ? expand(images).length : images.length;
}

/**
 * Writes the changes of a rows event, and returns their number. If its images or the table's map lack a column it writes
 * nothing, and returns undefined. It throws the table's `problem`, and a RangeError if the event is damaged.
 */
export function writeRows(
  table: MappedTable,
  eventType: number,
  body: Buffer,
  sink: Pick<ChangeSink, 'change' | 'encodedRow'>,
  shapeId: number,
  firstOrdinal: number,
): number | undefined {
  const form = FORMS.get(eventType);
  if (!form) throw new RangeError(`an event of type ${eventType} has no rows`);
  if (table.problem) throw table.problem;
  if (!table.isFull) return undefined;
  const { operation } = form;
  const fields = new FieldReader(body, form.hasExtra ? 8 + body.readUInt16LE(8) : 8);
  const width = fields.packed();
  if (width !== table.columns.length) throw new RangeError('a rows event does not fit its table map');
  for (let images = operation === 'update' ? 2 : 1; images > 0; images--) {
    for (let index = 0; index < width; index++) if (!isSet(body, fields.at, index)) return undefined;
    fields.at += (width + 7) >> 3;
  }

  const source = form.isCompressed ? expand(body.subarray(fields.at)) : body;
  const starts = form.isPartial ? [] : undefined;
  let count = 0;
  for (let at = form.isCompressed ? 0 : fields.at; at < source.length; count++) {
    at = readImage(table, source, at, starts);
    sink.change(operation, shapeId, firstOrdinal + count);
    sink.encodedRow(row.bytes, 0, row.length);
    if (operation !== 'update') continue;
    at = starts ? readPartialImage(table, source, at, starts) : readImage(table, source, at);
    sink.encodedRow(row.bytes, 0, row.length);
  }
  row.clear();
  return count;
}

/** A bit for each column that is NULL, then the other values. `starts` is told where each is. */
function readImage({ columns, shape }: MappedTable, source: Buffer, start: number, starts?: number[]): number {
  let at = start + ((columns.length + 7) >> 3);
  row.clear();
  row.startRow(shape.columns.length);
  for (let index = 0; index < columns.length; index++) {
    const { read, isHidden } = columns[index] as MappedTable['columns'][number];
    const before = row.length;
    if (starts) starts[index] = at;
    if (isSet(source, start, index)) row.null();
    else at = read(source, at, row);
    if (isHidden) row.length = before;
  }
  if (at > source.length) throw new RangeError('an event ends inside a row');
  return at;
}

/** Options come first, and may be followed by a bit for each JSON column that has edits in place of a value. */
function readPartialImage(table: MappedTable, source: Buffer, start: number, oldStarts: readonly number[]): number {
  const fields = new FieldReader(source, start);
  if ((fields.packed() & 1) === 0) return readImage(table, source, fields.at);
  const edited = fields.bytes((table.columns.filter(({ isJson }) => isJson).length + 7) >> 3);
  const valueAt = (at: number) => new FieldReader(source, at + JSON_LENGTH_BYTES).bytes(source.readUInt32LE(at));
  let jsonCount = 0;
  const columns = table.columns.map((column, index) => {
    if (!column.isJson || !isSet(edited, 0, jsonCount++)) return column;
    const read = (_: Buffer, at: number) => {
      const edits = valueAt(at);
      writeJson(valueAt(oldStarts[index] as number), row, edits);
      return at + JSON_LENGTH_BYTES + edits.length;
    };
    return { ...column, read };
  });
  return readImage({ ...table, columns }, source, fields.at);
}
