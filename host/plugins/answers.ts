// What is wrong with something that a plugin handed over, or undefined. No fault quotes a value.

import { CITEXT_KEYS } from '../../notifier/values/comparison-keys.js';
import { ValueTag } from '../../plugin/batch/format.js';
import type { ScalarKind } from '../../plugin/table.js';

const SHARED_KINDS = [
  'text',
  'decimal',
  'float',
  'boolean',
  'date',
  'time',
  'timestamp',
  'timestamptz',
  'json',
] as const;
const KINDS: readonly ScalarKind[] = [...SHARED_KINDS, 'binary', 'any', 'smallint', 'bigint', 'char'];
const TAGS = new Set<number | undefined>(Object.values(ValueTag));

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function hasStrings(value: unknown, ...keys: string[]): value is Record<string, unknown> {
  return isRecord(value) && keys.every((key) => typeof value[key] === 'string');
}

type Test = (value: unknown) => boolean;

export function misfit(value: unknown, tests: Readonly<Record<string, Test>>): string | undefined {
  if (!isRecord(value)) return 'is not an object';
  const key = Object.keys(tests).find((each) => !tests[each]?.(value[each]));
  return key && `needs a valid "${key}"`;
}

export const isText: Test = (value) => typeof value === 'string';
export const isFlag: Test = (value) => typeof value === 'boolean';
export const isAmount: Test = (value) => Number.isFinite(value) && Number(value) >= 0;
export const oneOf = (values: readonly unknown[]) => (value: unknown) => values.includes(value);
export const optional = (test: Test) => (value: unknown) => value === undefined || test(value);
export const listOf = (test: Test) => (value: unknown) => Array.isArray(value) && value.every(test);
export const having = (tests: Record<string, Test>) => (value: unknown) => !misfit(value, tests);
export const must = (test: Test, what: string) => (value: unknown) => (test(value) ? undefined : `is not ${what}`);

export const isFields = listOf(having({ name: isText, type: oneOf([...SHARED_KINDS, 'binary', 'any', 'integer']) }));
export const isValue: Test = (value) =>
  value === null || /^(string|number|bigint)$/.test(typeof value) || value instanceof Uint8Array;
export const isCells = listOf((cell) => isValue(cell) || isFlag(cell));
export const positionsFault = must((map) => map instanceof Map && [...map].flat().every(isText), 'a Map of strings');

export function lackOfMethods(value: unknown, needed: string[], others: string[] = []): string | undefined {
  if (!isRecord(value)) return 'is not an object';
  const wanted = [...needed, ...others.filter((key) => value[key] !== undefined)];
  const missing = wanted.find((key) => typeof value[key] !== 'function');
  return missing && `needs a function for "${missing}"`;
}

export function publisherFault(publisher: unknown): string | undefined {
  return lackOfMethods(publisher, ['connect', 'close'], ['inspect', 'accept']);
}

export function publisherInspectionFault(inspection: unknown): string | undefined {
  if (!isRecord(inspection) || inspection instanceof Promise) return 'is not a plain object';
  const client = { clientId: isText, user: (user: unknown) => isText(user ?? ''), topics: listOf(isText) };
  const isSubscriber = having({ ...client, connected: isFlag, persistent: isFlag, backlog: Number.isFinite });
  return misfit(inspection, { warnings: optional(Array.isArray), subscribers: optional(listOf(isSubscriber)) });
}

export function connectionFault(connection: unknown): string | undefined {
  const lack = lackOfMethods(connection, ['fits', 'send', 'close'], ['release', 'readRetained']);
  if (lack) return lack;
  const { limits, resumed } = connection as Record<string, unknown>;
  if (typeof resumed !== 'boolean') return 'needs true or false for "resumed"';
  if (!isRecord(limits)) return 'needs "limits"';
  for (const key of ['maxInFlight', 'maxInFlightAtQos2']) {
    const count = limits[key] as number;
    if (!Number.isInteger(count) || count < 1 || count > 65_535) return `needs 1 to 65,535 for "limits.${key}"`;
  }
  if (!optional(isAmount)(limits.answerDeadlineMs)) return 'needs a number for "limits.answerDeadlineMs"';
  if (![0, 1, 2].includes(limits.maxQos as number)) return 'needs 0, 1 or 2 for "limits.maxQos"';
  return typeof limits.retain === 'boolean' ? undefined : 'needs true or false for "limits.retain"';
}

export function sessionFault(session: unknown): string | undefined {
  const others = ['readRows', 'inspect', 'listTables', 'plan', 'detach'];
  return lackOfMethods(session, ['describe', 'start', 'watch', 'unwatch', 'confirm', 'close'], others);
}

export function shapeFault(shape: unknown): string | undefined {
  const columns = listOf(having({ name: isText, type: isType, keyPosition: Number.isInteger }));
  const unavailable = optional(listOf(having({ name: isText, reason: isText })));
  return misfit(shape, { schema: isText, name: isText, columns, unavailable });
}

function isType(type: unknown): boolean {
  if (!hasStrings(type, 'kind')) return false;
  if (type.kind === 'array') return typeof type.delimiter === 'string' && isType(type.element);
  if (type.kind === 'enum') return listOf(isText)(type.labels);
  if (type.kind === 'money') return /^(\d|10)$/.test(String(type.scale)) && typeof type.scale === 'number';
  const isFolding = type.caseFolding === undefined || Object.hasOwn(CITEXT_KEYS, String(type.caseFolding));
  return isFolding && oneOf(KINDS)(type.kind);
}

export function chunkFault(chunk: unknown): string | undefined {
  if (!isRecord(chunk) || !Buffer.isBuffer(chunk.rows)) return 'needs a Buffer for "rows"';
  if (chunk.next !== undefined && typeof chunk.next !== 'string') return 'needs a string for "next"';
  const fault = shapeFault(chunk.shape);
  if (fault) return `has a "shape" that ${fault}`;
  const { length } = (chunk.shape as { columns: unknown[] }).columns;
  let at = 0;
  while (at < chunk.rows.length) at = rowEnd(chunk.rows, at, length, false);
  return at === chunk.rows.length ? undefined : 'has "rows" that do not fit its "shape"';
}

/** Where the row at `start` ends, or NaN if it is not a row of `columns` values. */
export function rowEnd(bytes: Buffer, start: number, columns: number, mayBeUnchanged: boolean): number {
  if (!(start + 2 <= bytes.length) || bytes.readUInt16BE(start) !== columns) return Number.NaN;
  let at = start + 2;
  for (let column = 0; column < columns; column++) {
    const tag = bytes[at++];
    if (tag === ValueTag.null || (tag === ValueTag.unchanged && mayBeUnchanged)) continue;
    if (!TAGS.has(tag) || tag === ValueTag.unchanged || at + 4 > bytes.length) return Number.NaN;
    at += 4 + bytes.readUInt32BE(at);
  }
  return at <= bytes.length ? at : Number.NaN;
}

/** Of an input or a target, as `create` gives it. */
export function endFault(end: unknown): string | undefined {
  return (
    lackOfMethods(end, ['open']) ?? misfit(end, { label: isText, identity: isText, commitBytes: optional(isAmount) })
  );
}

export const isFault = having({ reason: isText, detail: optional(isText) });
