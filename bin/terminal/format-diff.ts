import { isUtf8 } from 'node:buffer';
import { type ParseError, parseTree } from 'jsonc-parser';
import { type JsonNode, membersOf } from '../../base/located-document.js';
import { decodeRecordBuffer } from '../../notifier/messages/decode-record-buffer.js';
import { clockTime, printable, type Style, type Tone } from './style.js';

const OPERATIONS = new Map<string, { readonly mark: string; readonly tone: Tone }>([
  ['insert', { mark: '+', tone: 'green' }],
  ['update', { mark: '~', tone: 'yellow' }],
  ['delete', { mark: '-', tone: 'red' }],
  ['truncate', { mark: '-', tone: 'red' }],
  ['error', { mark: '!', tone: 'red' }],
  ['row', { mark: '=', tone: 'green' }],
]);

/** A value is absent if the message does not show that row. */
interface ShownField {
  readonly name: string;
  readonly before?: string;
  readonly after?: string;
}

interface ShownMessage {
  readonly operation: string;
  readonly time: Date;
  readonly fields: readonly ShownField[];
  readonly error: { readonly code: string; readonly message: string };
  /** Top-level properties that not every message has, such as metadata, each as its name and JSON. */
  readonly extras: readonly (readonly [string, string])[];
}

type Members = ReadonlyMap<string, JsonNode>;
type TextOf = (node: JsonNode) => string;

/** A flat row may well have a column `operation`, but hardly one of these beside it. */
const ENVELOPE_KEYS = ['changeId', 'fields', 'before', 'after', 'recordBuffer'];
const STANDARD = new Set([
  ...['operation', 'transactionTimestamp', 'transactionID', 'error'],
  ...['serverName', 'databaseName', 'ownerName', 'tableName'],
  ...ENVELOPE_KEYS,
]);

const DEBEZIUM_KEYS = ['source', 'transaction', 'op', 'ts_ms', 'ts_us', 'ts_ns'];
const DEBEZIUM_OPERATIONS = new Map(
  Object.entries({ c: 'insert', r: 'insert', u: 'update', d: 'delete', t: 'truncate' }),
);

const members = (node: JsonNode | undefined): Members =>
  new Map(node ? membersOf(node).map((member) => [member.key, member.node]) : []);

const hexOf = (bytes: Buffer) => `0x${bytes.toString('hex')}`;

const stringOf = (node: JsonNode | undefined): string => (node?.type === 'string' ? node.value : '');

/** One line for a person, for any payload: what is neither a message of ours nor a flat row is shown as it is. */
export function formatDiff(topic: string, payload: Buffer, style: Style): string {
  const text = payload.toString();
  const message = readMessage(text);
  const kind = message && OPERATIONS.get(message.operation);
  const line = (time: Date, label: string, body: string) =>
    `${style('dim', clockTime(time))} ${label} ${style('cyan', printable(topic))}  ${body}`.trimEnd();
  if (text === '')
    return line(new Date(), '- clear ', 'an empty payload, which is a flat delete or removes a retained message');
  if (!message || !kind) return line(new Date(), '? other ', isUtf8(payload) ? printable(text) : hexOf(payload));
  const label = style(kind.tone, `${kind.mark} ${message.operation.padEnd(6)}`);
  const extras = message.extras.map(([name, json]) => style('dim', printable(`[${name}=${json}]`)));
  return line(message.time, label, [...bodyOf(message, kind.tone, style), ...extras].join(' '));
}

function bodyOf({ operation, fields, error }: ShownMessage, tone: Tone, style: Style): string[] {
  if (operation === 'truncate') return ['every row is gone'];
  if (operation === 'error') return [style(tone, printable(`${error.message} [${error.code}]`))];
  return fields.map((field) => formatField(field, tone, style));
}

function formatField({ name, before, after }: ShownField, tone: Tone, style: Style): string {
  const label = `${printable(name)}=`;
  if (before === undefined || after === undefined) return label + style(tone, printable(before ?? after ?? ''));
  if (before === after) return style('dim', label + printable(after));
  return `${label}${style('red', printable(before))} → ${style('green', printable(after))}`;
}

// Reads a message of any record format for display. Values stay the text that the message has, since `JSON.parse`
// would round a 64-bit key and make two different rows look the same.

/** Any other JSON object is taken for a flat row, which does not say what has happened to it. */
function readMessage(json: string): ShownMessage | undefined {
  const textOf: TextOf = ({ offset, length }) => json.slice(offset, offset + length);
  try {
    const mistakes: ParseError[] = [];
    const whole = members(parseTree(json, mistakes, { disallowComments: true }));
    const message = whole.has('specversion') && whole.has('data') ? members(whole.get('data')) : whole;
    const debezium = message.has('ts_ms') ? DEBEZIUM_OPERATIONS.get(stringOf(message.get('op'))) : undefined;
    const operation = debezium ?? stringOf(message.get('operation'));
    if (mistakes.length > 0 || whole.size === 0) return undefined;
    const error = members(message.get('error'));
    if (!OPERATIONS.has(operation) || !(error.has('code') || ENVELOPE_KEYS.some((key) => message.has(key)))) {
      const fields = [...whole].map(([name, node]) => ({ name, after: textOf(node) }));
      return { operation: 'row', time: new Date(), fields, error: { code: '', message: '' }, extras: [] };
    }
    return {
      operation,
      time: new Date(debezium ? Number(message.get('ts_ms')?.value) : stringOf(message.get('transactionTimestamp'))),
      fields: fieldsOf(message, operation, textOf),
      error: { code: stringOf(error.get('code')), message: stringOf(error.get('message')) },
      extras: [...message]
        .filter(([name]) => !STANDARD.has(name) && !(debezium && DEBEZIUM_KEYS.includes(name)))
        .map(([name, node]) => [name, textOf(node)]),
    };
  } catch {
    // A damaged record buffer, or nesting deeper than the stack.
    return undefined;
  }
}

function fieldsOf(message: Members, operation: string, textOf: TextOf): ShownField[] {
  const list = message.get('fields');
  if (list?.type === 'array') return fromList(list.children ?? [], operation, textOf);
  if (message.has('recordBuffer')) {
    const buffers = members(message.get('recordBuffer'));
    return pair(bufferRow(buffers.get('beforeValue')), bufferRow(buffers.get('afterValue')));
  }
  const row = (key: string) => new Map([...members(message.get(key))].map(([name, node]) => [name, textOf(node)]));
  return pair(row('before'), row('after'));
}

function fromList(items: readonly JsonNode[], operation: string, textOf: TextOf): ShownField[] {
  const fields = items.map(members);
  const column = (key: string, mayBeFiller: boolean) => {
    const nodes = fields.map((field) => field.get(key));
    // `fixedOutput` writes the row that an insert or a delete lacks as nulls.
    const isFiller = mayBeFiller && nodes.every((node) => !node || node.type === 'null');
    return isFiller ? [] : nodes.map((node) => node && textOf(node));
  };
  const before = column('beforeValue', operation === 'insert');
  const after = column('afterValue', operation === 'delete');
  return fields
    .map((field, index) => ({ name: stringOf(field.get('fieldName')), before: before[index], after: after[index] }))
    .filter((field) => field.before !== undefined || field.after !== undefined);
}

/** A buffer has neither names nor types, so fields are numbered, and values are text or else hexadecimal. */
function bufferRow(node: JsonNode | undefined): Map<string, string> {
  const show = (bytes: Buffer | null) => {
    if (bytes === null) return 'null';
    return isUtf8(bytes) ? JSON.stringify(bytes.toString()) : hexOf(bytes);
  };
  const values = node?.type === 'string' ? decodeRecordBuffer(node.value) : [];
  return new Map(values.map((bytes, index) => [`#${index + 1}`, show(bytes)]));
}

function pair(before: ReadonlyMap<string, string>, after: ReadonlyMap<string, string>): ShownField[] {
  const names = new Set([...after.keys(), ...before.keys()]);
  return [...names].map((name) => ({ name, before: before.get(name), after: after.get(name) }));
}
