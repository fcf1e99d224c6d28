// The message rules written the slow, direct way: build an object, then print it.
import { isDeepStrictEqual } from 'node:util';
import { EPOCH, ORIGIN } from './fixtures.js';

class RawJson {
  constructor(text) {
    this.text = text;
  }
}

function print(value) {
  if (value instanceof RawJson) return value.text;
  if (Array.isArray(value)) return `[${value.map(print)}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${print(member)}`)}}`;
}

function recordBuffer(values) {
  const parts = [Buffer.alloc(2)];
  parts[0].writeUInt16BE(values.length);
  for (const { plain } of values) {
    const [length, bytes] = [Buffer.alloc(4), Buffer.from(plain ?? '')];
    length.writeInt32BE(plain === null ? -1 : bytes.length);
    parts.push(length, bytes);
  }
  return Buffer.concat(parts).toString('base64');
}

/** The text of a change's message, or undefined. Rows hold the values of `random-values.js`; `inView` tests one. */
export function plainMessage(entry, shape, { before, after, commit, ordinal }, inView) {
  const [wasIn, isIn] = [before, after].map((row) => row && inView(row));
  const operation = wasIn && isIn ? 'update' : isIn ? 'insert' : wasIn ? 'delete' : undefined;
  if (!entry.triggers.includes(operation)) return undefined;

  const shownBefore = wasIn || entry.revealBeforeValueOnFilteredInsert ? before : undefined;
  const shownAfter = isIn || entry.revealAfterValueOnFilteredDelete ? after : undefined;
  const columns = shape.columns
    .map((column, index) => ({ ...column, index }))
    .filter(({ name }) => entry.includedFields.length === 0 || entry.includedFields.includes(name));
  const changed = ({ index }) =>
    !shownBefore || !shownAfter || !isDeepStrictEqual(shownBefore[index].stored, shownAfter[index].stored);
  if (operation === 'update' && entry.skipUnchanged && !columns.some(changed)) return undefined;

  const absent = entry.fixedOutput ? null : undefined;
  const hex = (value, digits) => value.toString(16).padStart(digits, '0');
  const message = {
    operation,
    transactionTimestamp: new Date(commit.committedAtMs).toISOString(),
    transactionID: commit.id ?? absent,
    ...ORIGIN,
    changeId: hex(EPOCH, 12) + hex(commit.position, 16) + hex(ordinal, 10),
    error: absent,
  };
  const value = (row, { index }) => (row ? new RawJson(row[index].json) : absent);
  const tag = (rule, column, tagValue) =>
    ({ forEachField: tagValue, forPrimaryKeyFields: column.keyPosition ? tagValue : absent })[rule];

  if (entry.recordFormat === 'fields') {
    message.fields = columns.map((column) => ({
      fieldName: column.name,
      beforeValue: value(shownBefore, column),
      afterValue: value(shownAfter, column),
      pk: tag(entry.includePrimaryKey, column, column.keyPosition),
      changed: tag(entry.tagChanges, column, changed(column)),
    }));
  } else if (entry.recordFormat === 'row') {
    const object = (row) => (row ? Object.fromEntries(columns.map((c) => [c.name, value(row, c)])) : absent);
    Object.assign(message, { before: object(shownBefore), after: object(shownAfter) });
  } else {
    const buffer = (row) => (row ? recordBuffer(columns.map(({ index }) => row[index])) : absent);
    message.recordBuffer = { beforeValue: buffer(shownBefore), afterValue: buffer(shownAfter) };
  }
  for (const { propertyPath, json } of entry.includeMetadata) message[propertyPath] = new RawJson(json);
  return print(message);
}
