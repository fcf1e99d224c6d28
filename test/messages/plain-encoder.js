// The message rules written the slow, direct way: build an object, then print it.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { EPOCH, ORIGIN } from './fixtures.js';
import { plainTopic } from './plain-topic.js';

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

const differ = (a, b) => !isDeepStrictEqual(a.stored, b.stored);

function plainKey(shape, columns, row) {
  const key = shape.columns.filter(({ keyPosition }) => keyPosition).sort((a, b) => a.keyPosition - b.keyPosition);
  if (key.length === 0) return shape.name;
  const json = `{${key.map((column) => `${JSON.stringify(column.name)}:${row[shape.columns.indexOf(column)].json}`)}}`;
  const isShown = key.every(({ name }) => columns.some((column) => column.name === name));
  return isShown ? json : createHash('sha256').update(json).digest('hex');
}

/** A change's messages, as `{ topic, retain, key, text }`. Rows hold the values of `random-values.js`; `inView` tests one. */
export function plainMessages(entry, shape, change, inView) {
  const { before, after } = change;
  const all = shape.columns.map((column, index) => ({ ...column, index }));
  const columns = all.filter(({ name }) => entry.includedFields.length === 0 || entry.includedFields.includes(name));
  const key = all.filter(({ keyPosition }) => keyPosition);
  const isLive = entry.retain && key.length > 0 && key.every(({ name }) => entry.topic.includes(`{${name}}`));
  const topicOf = (row) => plainTopic(entry.topic, shape, row);

  const [wasIn, isIn] = [before, after].map((row) => row && inView(row));
  const changes = (some) => some.some(({ index }) => differ(before[index], after[index]));
  const stays = wasIn && isIn && topicOf(before) === topicOf(after) && !(entry.keyed && changes(key));
  if (stays && entry.skipUnchanged && !changes(columns)) return [];
  const operations = stays ? ['update'] : [wasIn && 'delete', isIn && 'insert'];

  return operations
    .filter((operation) => entry.triggers.includes(operation))
    .flatMap((operation) => {
      const row = operation === 'delete' ? before : after;
      const address = { topic: topicOf(row), key: entry.keyed ? plainKey(shape, columns, row) : undefined };
      const message = { ...address, retain: entry.retain, text: plainText(entry, columns, operation, change) };
      if (!isLive || operation !== 'delete') return [message];
      return [
        { ...message, retain: false },
        { ...message, text: '' },
      ];
    });
}

function plainText(entry, columns, operation, { kind, before, after, commit, ordinal }) {
  const shownBefore = operation !== 'insert' || entry.revealBeforeValueOnFilteredInsert ? before : undefined;
  const shownAfter = operation !== 'delete' || entry.revealAfterValueOnFilteredDelete ? after : undefined;
  const changed = ({ index }) => !shownBefore || !shownAfter || differ(shownBefore[index], shownAfter[index]);
  const absent = entry.fixedOutput ? null : undefined;
  const hex = (value, digits) => value.toString(16).padStart(digits, '0');
  const message = {
    operation,
    transactionTimestamp: new Date(commit.committedAtMs).toISOString(),
    transactionID: commit.id ?? absent,
    ...ORIGIN,
    changeId: hex(EPOCH, 12) + hex(commit.position, 16) + hex(ordinal, 10),
    existing: kind === 'existing' || (entry.fixedOutput && entry.includeExistingRecords ? false : undefined),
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
