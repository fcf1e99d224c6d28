import {
  anyCase,
  editorSchema,
  hasKey,
  inside,
  type JsonSchema,
  WITH_VARIABLE,
} from '../../base/config/editor-schema.js';
import type { FieldSchema } from '../../base/config/schema.js';
import { entrySchema } from '../../notifier/config/entry-schema.js';
import { tableFileSchema } from '../../notifier/config/table-file-schema.js';
import type { Connector } from '../../plugin/connector.js';
import {
  brokerKind,
  type ConnectionKind,
  connectionSchema,
  connectionsSchema,
  databaseKind,
} from './connections-schema.js';

export const CONNECTIONS_SCHEMA = 'connections.schema.json';
export const TABLE_SCHEMA = 'table.schema.json';

export interface Connectors {
  readonly sources?: readonly Connector[];
  readonly publishers?: readonly Connector[];
  readonly targets?: readonly Connector[];
}

// The last two tell VS Code not to mark what the reader allows.
const HEAD = { $schema: 'http://json-schema.org/draft-07/schema#', allowComments: true, allowTrailingCommas: true };

/** The text of the JSON Schema for each kind of config file, by file name. */
export function schemaFiles(connectors: Connectors): Map<string, string> {
  const text = (schema: JsonSchema) => `${JSON.stringify({ ...HEAD, ...schema }, null, 2)}\n`;
  return new Map([
    [CONNECTIONS_SCHEMA, text(forConnections(connectors))],
    [TABLE_SCHEMA, text(forTableFile())],
  ]);
}

function withItems(schema: FieldSchema, list: string, items: FieldSchema): FieldSchema {
  return { ...schema, properties: { ...schema.properties, [list]: { ...schema.properties?.[list], items } } };
}

function forTableFile(): JsonSchema {
  const position = { pointer: '#', variables: false };
  return {
    title: 'dbnotify table file',
    ...editorSchema(withItems(tableFileSchema, 'publishMqttMessages', entrySchema), position),
    anyOf: [
      { allOf: [hasKey('databaseName'), hasKey('tableName'), { not: hasKey('dataFilePath') }] },
      { allOf: [hasKey('dataFilePath'), { not: hasKey('tableName') }] },
    ],
  };
}

const ofKey = (spellings: readonly string[], schema: JsonSchema) => ({
  patternProperties: { [anyCase(spellings)]: schema },
});

const when = (condition: JsonSchema, consequence: JsonSchema): JsonSchema =>
  Object.fromEntries([
    ['if', condition],
    ['then', consequence],
  ]);

function forConnections({ sources = [], publishers = [], targets: all = [] }: Connectors): JsonSchema {
  const root = { pointer: '#', variables: true };
  const definitions: Record<string, JsonSchema> = {};
  const withoutPlugins: JsonSchema[] = [];
  const targets = all.filter(({ type }) => !sources.some((source) => source.type === type));
  let file: FieldSchema = connectionsSchema;
  for (const [kind, plugins] of [
    [databaseKind, [...sources, ...targets]],
    [brokerKind, publishers],
  ] as const) {
    const types = plugins.map(({ type }) => type);
    const byType = plugins.map((plugin) => {
      const name = `${kind.list}.${plugin.type}`;
      const position = inside(root, 'definitions', name);
      definitions[name] = editorSchema(connectionSchema(kind, plugin), position);
      return when(isOfType(kind, plugin.type), { $ref: position.pointer });
    });
    definitions[kind.list] = {
      type: 'object',
      properties: { type: { ...kind.properties.type, examples: types } },
      allOf: [hasKey(kind.nameKey), ...(kind.defaultType ? [] : [hasKey('type')]), ...byType],
    };
    file = withItems(file, kind.list, { $ref: `#/definitions/${kind.list}`, type: 'object' });
    const known = { anyOf: [{ enum: types }, { type: 'string', pattern: anyCase(types) }, WITH_VARIABLE] };
    const spellings = [kind.list, ...(file.properties?.[kind.list]?.aliases ?? [])];
    withoutPlugins.push(ofKey(spellings, { items: ofKey(['type'], known) }));
  }
  return {
    title: 'dbnotify connections file',
    ...editorSchema(file, root),
    // A plugin that was listed after this schema was made may have any type, with any keys.
    ...when({ not: hasKey('plugins') }, { allOf: withoutPlugins }),
    definitions,
  };
}

function isOfType({ defaultType }: ConnectionKind, type: string): JsonSchema {
  const matches = ofKey(['type'], { type: 'string', pattern: anyCase([type]) });
  return type === defaultType ? matches : { ...matches, ...hasKey('type') };
}
