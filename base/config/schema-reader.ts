// Turns JSON or YAML as people write it into the one spelling that a schema declares, and then validates that. It works on the
// syntax tree, because a parsed object has already lost a repeated key and the place of every value.

import { resolve } from 'node:path';
import { type JsonMember, type JsonNode, type JsonPath, membersOf } from '../located-document.js';
import { nearestName } from '../nearest-name.js';
import type { NotifyError } from '../notify-error.js';
import { invalidValue, repeatedKey, unknownKey, unsetVariable } from './config-errors.js';
import type { ConfigFile } from './config-file.js';
import { type Expansion, expandVariables } from './expand-variables.js';
import type { Properties } from './job-fields.js';
import { type FieldSchema, type Infer, typesOf } from './schema.js';
import { validateSchema } from './validate-schema.js';

export interface ReaderOptions {
  readonly configDir: string;
  /** Without it, variables are left as they are written. */
  readonly env?: NodeJS.ProcessEnv;
}

const ANY: FieldSchema = {};
const REMARKS = new Set(['$schema', 'description']);
const DOLLAR_QUOTE = /(\$(?:[A-Za-z_]\w*)?\$)/;
const spellings = new WeakMap<Properties, Map<string, string>>();

export class SchemaReader {
  readonly #file: ConfigFile;
  readonly #options: ReaderOptions;
  /** Paths that have an error already, so that one mistake is not reported twice. */
  readonly #explained = new Set<string>();
  readonly #unexpanded: JsonPath[] = [];

  constructor(file: ConfigFile, options: ReaderOptions) {
    this.#file = file;
    this.#options = options;
  }

  /**
   * Reads the object at `path` and reports its mistakes to the file. The keys that are valid are returned even so, which
   * lets the caller find further mistakes in the same pass. A list without `items` comes back unread, as its nodes.
   */
  read<Schema extends FieldSchema>(path: JsonPath, schema: Schema): Infer<Schema> {
    const { object, faults } = this.#validated(path, schema);
    for (const fault of faults) delete object[String(fault[path.length])];
    return object as Infer<Schema>;
  }

  /**
   * Reads the whole file. Unlike `read`, it leaves out only the very value at fault, however deep, or the list of which
   * that is an item.
   */
  readAll<Schema extends FieldSchema>(schema: Schema): Infer<Schema> {
    const { object, faults } = this.#validated([], schema);
    for (const fault of [...faults, ...this.#unexpanded]) leaveOut(object, fault);
    return object as Infer<Schema>;
  }

  /** Whether the object has this key, or a misspelling of it that has been reported. */
  mentions(path: JsonPath): boolean {
    return this.#explained.has(path.join('/')) || this.#file.nodeAt(path) !== undefined;
  }

  get #isYaml(): boolean {
    return this.#file.json.syntax === 'yaml';
  }

  #validated(path: JsonPath, schema: FieldSchema): { object: Record<string, unknown>; faults: JsonPath[] } {
    const node = this.#file.nodeAt(path);
    const value = node && this.#value(node, schema, path);
    const faults: JsonPath[] = [];
    for (const violation of validateSchema(schema, value, path, this.#file.json.syntax)) {
      faults.push(violation.path);
      const id = violation.path.join('/');
      if (!this.#explained.has(id)) this.#file.reportAt(violation.path, violation.error);
      this.#explained.add(id);
    }
    return { object: node?.type === 'object' ? (value as Record<string, unknown>) : {}, faults };
  }

  #value(node: JsonNode, schema: FieldSchema, path: JsonPath): unknown {
    if (node.type === 'null' && this.#isYaml) {
      if (schema.isLiteral) return this.#file.json.sourceOf(node);
      if (schema.type === 'object') return withDefaults({}, schema.properties ?? {});
    }
    switch (node.type) {
      case 'object':
        return schema.properties ? this.#object(node, schema.properties, path) : this.#map(node, schema, path);
      case 'array':
        if (schema.type === 'array' && !schema.items) return node.children;
        return node.children?.map((item, index) => this.#value(item, schema.items ?? ANY, [...path, index]));
      case 'string':
        return this.#string(node, schema, path);
      default:
        return node.value;
    }
  }

  #object(node: JsonNode, properties: Properties, path: JsonPath): Record<string, unknown> {
    const known = spellingsOf(properties);
    const seen = new Map<string, JsonMember>();
    const object: Record<string, unknown> = {};
    for (const member of membersOf(node)) {
      const folded = member.key.toLowerCase();
      const key = known.get(folded);
      if (key === undefined) {
        if (REMARKS.has(folded)) this.#isFirst(folded, member, seen);
        else this.#refuseKey(member, properties, path);
      } else if (this.#isFirst(key, member, seen)) {
        if (folded !== key.toLowerCase()) this.#file.noteAlias([...path, key], member.key);
        const value = this.#value(member.node, properties[key] ?? ANY, [...path, key]);
        if (value !== null || !this.#isYaml) object[key] = value;
      }
    }
    return withDefaults(object, properties);
  }

  #map(node: JsonNode, { additionalProperties }: FieldSchema, path: JsonPath): Record<string, unknown> {
    const schema = typeof additionalProperties === 'object' ? additionalProperties : ANY;
    const seen = new Map<string, JsonMember>();
    const members = membersOf(node).filter((member) => this.#isFirst(member.key, member, seen));
    return Object.fromEntries(members.map(({ key, node }) => [key, this.#value(node, schema, [...path, key])]));
  }

  #isFirst(key: string, member: JsonMember, seen: Map<string, JsonMember>): boolean {
    const { json } = this.#file;
    const earlier = seen.get(key);
    if (earlier) {
      const error = repeatedKey(member.key, earlier.key, json.placeOf(earlier.keyNode).line);
      this.#file.report(json.placeOf(member.keyNode), error);
    } else seen.set(key, member);
    return !earlier;
  }

  #refuseKey({ key, keyNode }: JsonMember, properties: Properties, path: JsonPath): void {
    const keys = Object.keys(properties);
    const aliases = Object.values(properties).flatMap((field) => field.aliases ?? []);
    const nearest = nearestName(key, [...keys, ...aliases, ...REMARKS]);
    if (nearest && !this.#file.nodeAt([...path, nearest])) this.#explained.add([...path, nearest].join('/'));
    this.#file.report(this.#file.json.placeOf(keyNode), unknownKey(key, nearest, keys));
  }

  #string(node: JsonNode, schema: FieldSchema, path: JsonPath): unknown {
    const { env, configDir } = this.#options;
    let text: string = node.value;
    if (env && text.includes('${')) {
      const expansion = schema.isSql ? expandInSql(text, env) : expandVariables(text, env, schema.isUrl === true);
      for (const { name, index } of expansion.unset) {
        this.#file.report(this.#file.json.placeOf(node, index), (schema.isSql ? unsetInSql : unsetVariable)(name));
        this.#explained.add(path.join('/'));
        this.#unexpanded.push(path);
      }
      if (expansion.unset.length > 0) return text;
      text = expansion.text;
      if (standsForScalar(text, schema)) return JSON.parse(text);
    }
    const plain = this.#isYaml ? asJsonScalar(text) : undefined;
    if (plain !== undefined && standsForScalar(plain, schema)) return JSON.parse(plain);
    if (schema.enum) return enumValue(text, schema);
    if (!schema.isPath || text === '' || (schema.isUrl && /^s3:|^[a-z][\w+.-]*:\/\//i.test(text))) return text;
    if (text.includes('\0')) this.#file.reportAt(path, invalidValue('The path holds a NUL character', 'Remove it.'));
    return resolve(configDir, text);
  }
}

function spellingsOf(properties: Properties): Map<string, string> {
  let known = spellings.get(properties);
  if (known) return known;
  known = new Map();
  for (const [key, { aliases = [] }] of Object.entries(properties)) {
    for (const spelling of [key, ...aliases]) known.set(spelling.toLowerCase(), key);
  }
  spellings.set(properties, known);
  return known;
}

function withDefaults(object: Record<string, unknown>, properties: Properties): Record<string, unknown> {
  for (const [key, field] of Object.entries(properties)) {
    if (field.default === undefined || Object.hasOwn(object, key)) continue;
    const isObject = field.properties && typeof field.default === 'object';
    object[key] = isObject ? withDefaults({ ...field.default }, field.properties) : field.default;
  }
  return object;
}

/** A variable can only be written in a string, so there its value may stand for a number or a flag. */
function standsForScalar(text: string, schema: FieldSchema): boolean {
  const types = [...typesOf(schema), ...(schema.enum ?? []).map((choice) => typeof choice)];
  if (types.includes('string')) return false;
  if (/^(true|false)$/.test(text)) return types.includes('boolean');
  return /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) && (types.includes('integer') || types.includes('number'));
}

/** The flags and whole numbers of either version of YAML, as JSON spells them. */
function asJsonScalar(text: string): string {
  if (/^(true|yes|on)$/i.test(text)) return 'true';
  if (/^(false|no|off)$/i.test(text)) return 'false';
  return /^[-+]?\d[\d_]*$/.test(text) ? String(Number(text.replaceAll('_', ''))) : text;
}

function expandInSql(sql: string, env: NodeJS.ProcessEnv): Expansion {
  const unset: Expansion['unset'][number][] = [];
  let [text, start] = ['', 0];
  for (const part of sql.split(DOLLAR_QUOTE)) {
    const expansion = expandVariables(part, env, false);
    for (const { name, index } of expansion.unset) unset.push({ name, index: start + index });
    text += expansion.text;
    start += part.length;
  }
  return { text, unset };
}

function unsetInSql(name: string): NotifyError {
  const remedy = `Set it where dbnotify is started. If the text is meant as it stands, split it: '$' || '{${name}}'.`;
  return unsetVariable(name).with({ remedy });
}

/** Whether `holder` is a list that has to go, since one of its items is at fault. */
function leaveOut(holder: unknown, [step, ...rest]: JsonPath): boolean {
  if (step === undefined) return true;
  if (typeof holder !== 'object' || holder === null || !Object.hasOwn(holder, step)) return false;
  const object = holder as Record<string | number, unknown>;
  if (!leaveOut(object[step], rest)) return false;
  if (Array.isArray(holder)) return true;
  delete object[step];
  return false;
}

function enumValue(text: string, { enum: choices = [], enumAliases = {} }: FieldSchema): unknown {
  const folded = text.toLowerCase();
  const matches = (choice: unknown) => typeof choice === 'string' && choice.toLowerCase() === folded;
  return choices.find(matches) ?? Object.entries(enumAliases).find(([alias]) => matches(alias))?.[1] ?? text;
}
