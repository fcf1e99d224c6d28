/**
 * Turns a field's declaration into plain JSON Schema (draft 7). The declaration itself would not do for an editor: it
 * describes a file after keys are respelt and variables put in, so it would mark good files as wrong. Here the declared
 * spelling is what an editor offers, and every other that the reader takes is matched by a pattern.
 */

import { escapeRegExp } from '../escape-reg-exp.js';
import { type FieldSchema, typesOf } from './schema.js';

export type JsonSchema = Readonly<Record<string, unknown>>;

export interface Position {
  /** Where the result will be in its document, as a `$ref`. */
  readonly pointer: string;
  /** Whether strings here may hold environment variables. */
  readonly variables: boolean;
  /** Whether the file is YAML, where text may look like a number or a flag, a number may be quoted, and a value may be empty. */
  readonly isYaml?: boolean;
}

export const WITH_VARIABLE = { type: 'string', pattern: String.raw`\$\{[A-Za-z_]\w*\}` };

const REMARKS = {
  $schema: { type: 'string', description: 'The schema that an editor checks this against.' },
  description: { description: 'A remark, which dbnotify ignores.' },
};
const SUBSCHEMAS = ['additionalProperties', 'items', 'contains', 'propertyNames', 'not', 'if', 'then', 'else'];
const SCHEMA_LISTS = ['allOf', 'anyOf', 'oneOf'];

/** A pattern for these words in any letter case. Patterns in a schema take no flags. */
export function anyCase(words: readonly string[]): string {
  const both = (letter: string) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`;
  return `^(${words.map((word) => escapeRegExp(word).replace(/[a-z]/gi, both)).join('|')})$`;
}

/** As `required`, for a key in any of these spellings. The first branch gives editors a plain message. */
export function hasKey(...spellings: [string, ...string[]]): JsonSchema {
  return {
    anyOf: [{ required: [spellings[0]] }, { not: { propertyNames: { not: { pattern: anyCase(spellings) } } } }],
  };
}

export function inside(position: Position, ...steps: readonly (string | number)[]): Position {
  const escaped = steps.map((step) => encodeURIComponent(String(step).replaceAll('~', '~0').replaceAll('/', '~1')));
  return { ...position, pointer: [position.pointer, ...escaped].join('/') };
}

export function editorSchema(field: FieldSchema, position: Position): JsonSchema {
  const { aliases, enumAliases = {}, maxBytes, isPath, isUrl, isSecret, isSql, isLiteral, ...standard } = field;
  const { description, default: fallback, ...strict } = standard;
  const rules = position.isYaml ? withYamlTypes(strict) : strict;
  const notes = { ...(description && { description }), ...(fallback !== undefined && { default: fallback }) };
  const nested = nestedIn(field, position);
  if (field.properties) return { ...notes, ...closedObject({ ...rules, ...nested }, position) };
  const own = { ...rules, ...(maxBytes !== undefined && { maxLength: maxBytes }) };
  if (Object.keys(nested).length > 0 || typesOf(field).some((type) => type === 'array' || type === 'object')) {
    return { ...notes, ...own, ...nested };
  }
  const words = [...(field.enum ?? []), ...Object.keys(enumAliases)].filter((word) => typeof word === 'string');
  const takesAnyText = field.type === 'string' && !field.enum && !field.pattern && Number(field.minLength ?? 0) <= 1;
  const others = [
    ...(words.length > 0 ? [{ type: 'string', pattern: anyCase(words) }] : []),
    ...(position.variables && !takesAnyText ? [WITH_VARIABLE] : []),
    ...(position.isYaml ? yamlSpellings(field) : []),
  ];
  return { ...notes, ...(others.length > 0 ? { anyOf: [own, ...others] } : own) };
}

function withYamlTypes(rules: FieldSchema): FieldSchema {
  const types = typesOf(rules);
  if (types.length === 0) return rules;
  return {
    ...rules,
    type: [...new Set([...types, ...(types.includes('string') ? ['number', 'boolean'] : []), 'null'])],
  };
}

function yamlSpellings({ type, enum: choices, enumAliases = {} }: FieldSchema): JsonSchema[] {
  const numbers = Object.keys(enumAliases).map(Number).filter(Number.isFinite);
  const empty = choices ? [{ enum: [null, ...new Set(numbers)] }] : [];
  if (type === 'boolean') return [{ type: 'string', pattern: anyCase(['true', 'yes', 'on', 'false', 'no', 'off']) }];
  return type === 'integer' ? [...empty, { type: 'string', pattern: String.raw`^[-+]?\d[\d_]*$` }] : empty;
}

function nestedIn(field: FieldSchema, position: Position): JsonSchema {
  const isSchema = (value: unknown): value is FieldSchema => typeof value === 'object' && value !== null;
  const convert = (value: unknown, at: Position): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => convert(item, inside(at, index)));
    return isSchema(value) ? editorSchema(value, at) : value;
  };
  const present = [...SUBSCHEMAS, ...SCHEMA_LISTS].filter((keyword) => keyword in field);
  return Object.fromEntries(present.map((keyword) => [keyword, convert(field[keyword], inside(position, keyword))]));
}

function closedObject(field: FieldSchema, position: Position): JsonSchema {
  const { properties = {}, required = [], dependencies = {}, allOf = [], ...rules } = field;
  const fields: [string, FieldSchema][] = Object.entries({ ...properties, ...REMARKS });
  const has = (key: string) => hasKey(key, ...(properties[key]?.aliases ?? []));
  const needs = Object.entries(dependencies as Record<string, unknown>).flatMap(([key, others]) =>
    Array.isArray(others) ? [{ anyOf: [{ allOf: others.map(has) }, { not: has(key) }] }] : [],
  );
  const conditions = [...(allOf as JsonSchema[]), ...required.map(has), ...needs];
  const at = (key: string) => inside(position, 'properties', key);
  const otherSpellings = (key: string, aliases: readonly string[] = []) =>
    `^(?!${escapeRegExp(key)}$)${anyCase([key, ...aliases]).slice(1)}`;
  return {
    ...rules,
    properties: Object.fromEntries(fields.map(([key, each]) => [key, editorSchema(each, at(key))])),
    patternProperties: Object.fromEntries(
      fields.map(([key, { aliases }]) => [otherSpellings(key, aliases), { $ref: at(key).pointer }]),
    ),
    additionalProperties: false,
    ...(conditions.length > 0 && { allOf: conditions }),
  };
}

/** The file that an editor checks a job format against. */
export function editorSchemaText(title: string, rules: JsonSchema): string {
  return `${JSON.stringify({ $schema: 'http://json-schema.org/draft-07/schema#', title, ...rules }, null, 2)}\n`;
}
