import { type FieldSchema, includePrimaryKeyField, nameField, tagChangesField } from '../../base/config/schema.js';
import type { Connector } from '../../plugin/connector.js';

export const MIN_MASK_KEY_LENGTH = 16;

/** The items of `databases` and `brokers` are checked one by one, each against the schema of its `type`. */
export const connectionsSchema = {
  type: 'object',
  description: 'The databases to read, the brokers to publish to, and the defaults for all table files.',
  properties: {
    serverName: {
      type: 'string',
      minLength: 1,
      description: "Put in each message. The default is the failover group's name, or else the host name.",
    },
    failoverGroup: nameField('Hosts with the same name here share the databases, and take over from each other.'),
    logLevel: {
      type: 'string',
      enum: ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'],
      enumAliases: { development: 'debug', production: 'info' },
      default: 'info',
      description: 'The least severe level that is logged.',
    },
    defaultIncludePrimaryKey: { ...includePrimaryKeyField, default: 'forPrimaryKeyFields' },
    defaultTagChanges: { ...tagChangesField, default: 'forEachField' },
    maskKey: {
      type: 'string',
      minLength: MIN_MASK_KEY_LENGTH,
      isSecret: true,
      description: 'The secret under which "maskedFields" are hashed.',
    },
    journal: {
      type: 'object',
      default: {},
      description: 'The store of changes that are not yet delivered.',
      properties: {
        maxBytes: { type: 'integer', minimum: 1, default: 2 ** 30, description: 'The most it holds for one database.' },
        keepHours: {
          type: 'number',
          minimum: 0,
          default: 0,
          description: 'How long delivered changes are kept for a replay.',
        },
        whenFull: {
          type: 'string',
          enum: ['pause', 'skip'],
          default: 'pause',
          description: '"pause" stops capture; "skip" drops the oldest changes and reports a gap.',
        },
      },
    },
    plugins: {
      type: 'array',
      items: { type: 'string', minLength: 1 },
      default: [],
      description: 'Names or paths of modules that add database types, broker types and filter functions.',
    },
    databases: { type: 'array', default: [], description: 'The databases that table files and jobs can name.' },
    brokers: {
      type: 'array',
      aliases: ['directConnectionsToFairComMq'],
      default: [],
      description: 'The brokers that table files can name.',
    },
  },
} as const;

/** What the entries of one list have in common, whatever their type. */
export interface ConnectionKind {
  readonly list: 'databases' | 'brokers';
  readonly nameKey: string;
  readonly defaultType?: string;
  /** The keys that the host reads. */
  readonly properties: Readonly<Record<string, FieldSchema>>;
}

export const databaseKind: ConnectionKind = {
  list: 'databases',
  nameKey: 'databaseName',
  properties: {
    databaseName: nameField('The name that table files and messages use for this database.'),
    type: { type: 'string', description: 'The kind of database.' },
  },
};

export const brokerKind: ConnectionKind = {
  list: 'brokers',
  nameKey: 'brokerConnectionName',
  defaultType: 'mqtt',
  properties: {
    brokerConnectionName: nameField('The name that table files use for this broker.'),
    type: { type: 'string', description: 'The kind of broker.' },
    reconnectFrequencySeconds: {
      type: 'number',
      exclusiveMinimum: 0,
      maximum: 86_400,
      default: 5,
      description: 'The longest wait between attempts to connect.',
    },
    maxMessagesPerSecond: {
      type: 'integer',
      minimum: 1,
      description: 'The most messages to send in any second, for a broker with a quota. By default there is no limit.',
    },
    faircomServerName: { type: 'string', description: 'Accepted and not used.' },
  },
};

const schemas = {
  databases: new WeakMap<Connector['settings'], FieldSchema>(),
  brokers: new WeakMap<Connector['settings'], FieldSchema>(),
};

/** The schema of an entry of the plugin's type. It is the same object each time, so that it is compiled once. */
export function connectionSchema(kind: ConnectionKind, { settings }: Connector): FieldSchema {
  const schema = schemas[kind.list].get(settings) ?? {
    type: 'object',
    properties: { ...settings.properties, ...kind.properties },
    required: [kind.nameKey, ...(settings.required ?? [])],
  };
  schemas[kind.list].set(settings, schema);
  return schema;
}
