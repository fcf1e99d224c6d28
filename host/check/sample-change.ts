import { didYouMean, listChoices } from '../../base/config/config-errors.js';
import { type JsonNode, membersOf } from '../../base/located-document.js';
import { LocatedJson } from '../../base/located-json.js';
import { matchName } from '../../base/match-name.js';
import { ErrorList, NotifyError } from '../../base/notify-error.js';
import { parseInstant, parseTimeOfDay } from '../../filters/index.js';
import { variableNamed } from '../../notifier/config/parse-topic.js';
import type { TableFileConfig } from '../../notifier/config/types.js';
import { BatchReader, type Change } from '../../notifier/journal/batch-reader.js';
import { BatchWriter } from '../../notifier/journal/batch-writer.js';
import { hiddenNames } from '../../notifier/routes/fit-hidden.js';
import { comparisonRules } from '../../notifier/values/comparison-rules.js';
import { storedMoney } from '../../notifier/values/money.js';
import type { DatabaseType } from '../../plugin/connector.js';
import type { RowValue } from '../../plugin/source.js';
import { type Column, type ColumnType, type ScalarKind, type TableShape, tableLabel } from '../../plugin/table.js';

export interface SampleRows {
  readonly before?: string | undefined;
  readonly after?: string | undefined;
}

type Values = ReadonlyMap<Column, RowValue>;

/** `text` is a string's value, and the JSON of anything else. Undefined means that it does not fit. */
type Convert = (text: string, type: JsonNode['type']) => string | undefined;

const INTEGER = /^-?(0|[1-9]\d*)$/;
const DECIMAL = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const NOT_FINITE = /^(NaN|-?Infinity)$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const INSTANT = /^(?:\d{4}|[+-]\d{6})-\d\d-\d\d(?:[T ](\d\d:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?)(Z|[+-]\d\d:\d\d)?)?$/;

const fitsIn = (bits: number, text: string) => INTEGER.test(text) && BigInt.asIntN(bits, BigInt(text)) === BigInt(text);
const string: Convert = (text, type) => (type === 'string' ? text : undefined);

const float: Convert = (text, type) => {
  if (type !== 'number') return NOT_FINITE.test(text) ? text : undefined;
  return Number.isFinite(Number(text)) ? String(Number(text)) : undefined;
};

const binary: Convert = (text, type) =>
  type === 'string' && text.length % 4 === 0 && BASE64.test(text)
    ? `\\x${Buffer.from(text, 'base64').toString('hex')}`
    : undefined;

/** A change that a person wrote as JSON. */
export class SampleChange {
  readonly #before: LocatedJson | undefined;
  readonly #after: LocatedJson | undefined;

  /** Throws unless each row is a JSON object. */
  constructor({ before, after }: SampleRows) {
    this.#before = before === undefined ? undefined : parseRow('--before', before);
    this.#after = after === undefined ? undefined : parseRow('--after', after);
  }

  /** A table with the fields that the rows give, and those that the file names outside its filters. It has no key. */
  guessShape({ ownerName, tableName, entries }: TableFileConfig, traits: DatabaseType['traits'] = {}): TableShape {
    const members = [this.#after, this.#before].flatMap((row) => (row ? membersOf(row.root) : []));
    const named = entries.flatMap((entry) => [
      ...entry.includedFields,
      ...hiddenNames(entry).map(({ name }) => name),
      ...(entry.whenChanged ?? []),
      ...(entry.payloadField === undefined ? [] : [entry.payloadField]),
      ...[...entry.topicTemplate.fields, ...(entry.headers ?? []).flatMap(({ parts }) => parts)].flatMap((part) =>
        typeof part === 'string' || variableNamed(part.name) ? [] : part.name,
      ),
    ]);
    const columns: Column[] = [];
    for (const name of [...members.map(({ key }) => key), ...named]) {
      if (matchName(name, columns, (column) => column.name).length > 0) continue;
      const nodes = matchName(name, members, ({ key }) => key).map(({ node }) => node);
      columns.push({ name, type: { kind: traits.isUntyped ? 'any' : guessKind(nodes) }, keyPosition: 0 });
    }
    const schema = traits.defaultSchema ? ownerName || traits.defaultSchema : '';
    return { schema, name: tableName ?? '', columns };
  }

  /** Whether the table has every field that the rows give. */
  isOf({ columns }: TableShape): boolean {
    const members = [this.#after, this.#before].flatMap((row) => (row ? membersOf(row.root) : []));
    return members.every(({ key }) => matchName(key, columns, ({ name }) => name).length > 0);
  }

  /** The change as the journal would hand it to a route. Throws all that does not fit the table. */
  encode(shape: TableShape, transactionId: string | undefined): Change {
    const errors: NotifyError[] = [];
    const before = this.#before && valuesOf(this.#before, shape, errors);
    const after = this.#after && valuesOf(this.#after, shape, errors);
    if (errors.length > 0) throw new ErrorList(errors);
    const writer = new BatchWriter(0);
    writer.begin({ position: 0n, committedAtMs: Date.now(), id: transactionId });
    writer.change(before && after ? 'update' : before ? 'delete' : 'insert', 0, 0);
    const write = (own: Values, other: Values | undefined) =>
      writer.row(shape.columns.map((column) => (own.has(column) ? own : other)?.get(column) ?? null));
    if (before) write(before, after);
    if (after) write(after, before);
    const reader = new BatchReader();
    reader.open(writer.finish().bytes);
    reader.next();
    return reader;
  }
}

function parseRow(option: string, text: string): LocatedJson {
  const json = LocatedJson.parse(option, Buffer.from(text));
  if (Array.isArray(json)) throw new ErrorList(json);
  if (json.root.type === 'object') return json;
  throw new NotifyError({
    code: 'TRY_INVALID_VALUE',
    message: 'A row must be an object in { }',
    remedy: `Write it as ${option} '{"id": 7}'.`,
    place: { file: option },
  });
}

function guessKind(nodes: readonly JsonNode[]): ScalarKind {
  const types = new Set(nodes.map(({ type }) => type).filter((type) => type !== 'null'));
  if (types.has('object') || types.has('array')) return 'json';
  if (types.size === 1 && types.has('boolean')) return 'boolean';
  const isDecimal = ({ value, length }: JsonNode) => !Number.isSafeInteger(value) || String(value).length !== length;
  const numbers = nodes.filter(({ type }) => type === 'number');
  return types.size === 1 && numbers.some(isDecimal) ? 'decimal' : 'any';
}

function valuesOf(json: LocatedJson, shape: TableShape, errors: NotifyError[]): Values {
  const values = new Map<Column, RowValue>();
  for (const { key, keyNode, node } of membersOf(json.root)) {
    const matches = matchName(key, shape.columns, ({ name }) => name);
    const [column] = matches;
    if (!column || matches.length > 1) {
      const names = shape.columns.map(({ name }) => name);
      const message = `${tableLabel(shape)} has no field ${JSON.stringify(key)} that can be captured`;
      const remedy = didYouMean(key, names).trim() || `Write ${listChoices(names)}.`;
      errors.push(new NotifyError({ code: 'FIELD_UNKNOWN', message, remedy, place: json.placeOf(keyNode) }));
      continue;
    }
    const refuse = (fault: string, remedy: string) => {
      const message = `The field ${JSON.stringify(column.name)} ${fault}`;
      errors.push(new NotifyError({ code: 'TRY_INVALID_VALUE', message, remedy, place: json.placeOf(node) }));
    };
    const value = storedValue(json, node, column);
    if (values.has(column)) refuse('is given twice', 'Keep one of the two.');
    else if (value === undefined) refuse('cannot hold this value', `Write ${expectedOf(column.type)}, or null.`);
    values.set(column, value ?? null);
  }
  return values;
}

// The reverse of `values/value-writer.ts`: from a value as a message shows it to the form that a source stores.

function instant(kind: 'date' | 'timestamp' | 'timestamptz'): Convert {
  return (text) => {
    if (/^-?infinity$/.test(text)) return text;
    const [matched, time, zone] = INSTANT.exec(text) ?? [];
    if (!matched || (kind === 'date' && time) || (kind === 'timestamp' && zone)) return undefined;
    const utc = parseInstant(time || kind === 'date' ? text : `${text}T00:00`)?.toString();
    return utc?.replace('T', ' ').replace('Z', kind === 'timestamptz' ? '+00' : '');
  };
}

const KINDS: Record<ScalarKind, readonly [expected: string, Convert]> = {
  smallint: [
    'a whole number of up to 32 bits',
    (text, type) => (type === 'number' && fitsIn(32, text) ? text : undefined),
  ],
  bigint: ['a whole number of up to 64 bits', (text) => (fitsIn(64, text) ? text : undefined)],
  decimal: ['a number such as 12.50', (text) => (DECIMAL.test(text) || NOT_FINITE.test(text) ? text : undefined)],
  float: ['a number', float],
  boolean: ['true or false', (text, type) => (type === 'boolean' ? text.charAt(0) : undefined)],
  text: ['a string in quotes', string],
  char: ['a string in quotes', string],
  date: ['a date such as "2026-03-01"', instant('date')],
  time: ['a time such as "12:30:00"', (text) => (parseTimeOfDay(text) ? text : undefined)],
  timestamp: ['a time without a zone, such as "2026-03-01T12:30:00"', instant('timestamp')],
  timestamptz: ['a time such as "2026-03-01T12:30:00Z"', instant('timestamptz')],
  binary: ['base64 such as "AQI="', binary],
  json: ['JSON', (text, type) => (type === 'string' ? JSON.stringify(text) : text)],
  any: ['a number or a string', string],
};

/** What a column takes, for a person. */
function expectedOf(type: ColumnType): string {
  return type.kind === 'array' ? `a list in [ ], each item ${expectedOf(type.element)}` : formOf(type)[0];
}

function formOf(type: Exclude<ColumnType, { kind: 'array' }>): readonly [expected: string, Convert] {
  if (type.kind === 'money') {
    return [`a number with at most ${type.scale} decimals`, (text) => storedMoney(text, type.scale)];
  }
  const { key, expected } = comparisonRules(type) ?? {};
  if (!key || !expected) return KINDS[type.kind === 'enum' ? 'text' : type.kind];
  return [expected, (text, jsonType) => (jsonType === 'string' && key(text) !== null ? text : undefined)];
}

/** Undefined if the value does not fit the column. */
function storedValue(json: LocatedJson, node: JsonNode, { type, prefersText }: Column): RowValue | undefined {
  if (node.type === 'null') return null;
  if (type.kind !== 'any' || (node.type !== 'number' && node.type !== 'boolean')) return storedText(json, node, type);
  const digits = node.type === 'boolean' ? String(Number(node.value)) : json.compact(node);
  if (prefersText) return digits;
  return fitsIn(64, digits) ? BigInt(digits) : Number(digits);
}

/** As the column would store it, on which a format with unscaled digits depends. It must not need rounding. */
function withScale(number: string, scale: number | undefined): string | undefined {
  if (scale === undefined) return number;
  const [whole = '', fraction = ''] = number.split('.');
  if (/[1-9]/.test(scale < 0 ? whole.slice(scale) + fraction : fraction.slice(scale))) return undefined;
  return scale > 0 ? `${whole}.${fraction.padEnd(scale, '0').slice(0, scale)}` : whole;
}

function storedText(json: LocatedJson, node: JsonNode, type: ColumnType): string | undefined {
  if (type.kind !== 'array') {
    const text = formOf(type)[1](node.type === 'string' ? node.value : json.compact(node), node.type);
    return type.kind === 'decimal' && text && DECIMAL.test(text) ? withScale(text, type.scale) : text;
  }
  if (node.type !== 'array') return undefined;
  const items = (node.children ?? []).map((item) => {
    if (item.type === 'null') return 'NULL';
    if (item.type === 'array' && !['json', 'array'].includes(type.element.kind)) return storedText(json, item, type);
    const text = storedText(json, item, type.element);
    const isPlain = text === undefined || !(/^(null)?$|[\s{}"\\]/i.test(text) || text.includes(type.delimiter));
    return isPlain ? text : `"${text.replace(/["\\]/g, '\\$&')}"`;
  });
  return items.includes(undefined) ? undefined : `{${items.join(type.delimiter)}}`;
}
