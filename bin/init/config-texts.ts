import { CONNECTIONS_SCHEMA, TABLE_SCHEMA } from '../../host/config/schema-files.js';
import { STREAM_JOB_SCHEMA } from '../../loaders/stream-job/job-schema.js';
import type { TableShape } from '../../plugin/table.js';
import { printable } from '../terminal/style.js';

export const SCHEMAS_FOLDER = 'schemas';

export type Entry = Readonly<Record<string, string | number | boolean | undefined>>;

/** JSON on one line, even inside a comment. */
const json = (value: unknown) => printable(JSON.stringify(value));

const ABOUT_SETUP =
  '      // "auto" creates what capture needs in the database. "manual" prints the SQL for you to run.\n';

function members(entry: Entry): string {
  return Object.entries(entry)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key === 'setup' ? ABOUT_SETUP : ''}      "${key}": ${json(value)}`)
    .join(',\n');
}

export function connectionsText(database: Entry, broker: Entry): string {
  const aboutBroker = broker.embedded
    ? 'This broker runs inside dbnotify, for clients on this machine. For one of your own, write\n' +
      '      // "url": "mqtt://host:1883" in place of "embedded" and "brokerPort".'
    : 'Table files name the broker as "brokerConnectionName" does here.';
  return `// The databases to read and the brokers to publish to. Edits take effect without a restart.
{
  "$schema": "./${SCHEMAS_FOLDER}/${CONNECTIONS_SCHEMA}",
  "databases": [
    {
${members(database)}
    }
  ],
  "brokers": [
    {
      // ${aboutBroker}
${members(broker)}
    }
  ]
}
`;
}

export function mirrorConnectionsText(source: Entry, target: Entry): string {
  return `// The databases to read and to write. Edits take effect without a restart.
{
  "$schema": "./${SCHEMAS_FOLDER}/${CONNECTIONS_SCHEMA}",
  "databases": [
    {
${members(source)}
    },
    {
${members(target)}
    }
  ]
}
`;
}

export interface MirrorChoice {
  readonly source: string;
  readonly target: string;
  readonly schema: string | undefined;
  readonly patterns: readonly string[];
}

export function mirrorText({ source, target, schema, patterns }: MirrorChoice): string {
  const literal = (text: string) => json(text.replace(/\$(?=\{[A-Za-z_]\w*\})/g, '$$$$'));
  return `# yaml-language-server: $schema=../${SCHEMAS_FOLDER}/${STREAM_JOB_SCHEMA}
source:
  mirror:
    databaseName: ${literal(source)}${schema ? `\n    ownerName: ${literal(schema)}` : ''}
    tables:
${(patterns.length > 0 ? patterns : ['*']).map((pattern) => `      - ${literal(pattern)}`).join('\n')}
      # - {table: users, targetTable: people, recordFilter: "active", excludedFields: [password]}
target:
  mirror:
    connection: ${literal(target)}
    # For tables that several sources share:
    # sourceColumn: shop
    # sourceValue: north
`;
}

export interface TableChoice {
  readonly database: string;
  readonly broker: string;
  readonly topic: string;
  readonly table: TableShape;
}

export function tableText({ database, broker, topic, table }: TableChoice): string {
  const names = table.columns.map(({ name }) => name);
  const column = names.find((name) => /^[a-z_]\w*$/i.test(name)) ?? 'id';
  const owner = table.schema ? `\n  "ownerName": ${json(table.schema)},` : '';
  return `// One table and its messages. Edit, add or remove such files while dbnotify runs.
{
  "$schema": "../${SCHEMAS_FOLDER}/${TABLE_SCHEMA}",
  "databaseName": ${json(database)},${owner}
  "tableName": ${json(table.name)},
  "publishMqttMessages": [
    {
      // Every column is sent, unless you list those that may be:
      // "includedFields": [${names.map(json).join(', ')}],

      // Every row is sent, unless a filter selects some. Subscribers then hear rows enter and leave it:
      // "recordFilter": ${json(`${column} IS NOT NULL`)},

      "topic": ${json(topic)},
      "brokerConnectionName": ${json(broker)}
    }
  ]
}
`;
}
