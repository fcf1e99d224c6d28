import { parse, resolve } from 'node:path';
import { NotifyError } from '../../base/notify-error.js';
import { invalidValue, missingKey } from './config-errors.js';
import { ConfigFile } from './config-file.js';
import { EntryReader } from './entry-reader.js';
import { findConnection } from './find-connection.js';
import type { ConfigContext } from './parse-connections.js';
import { MAX_NAME_BYTES } from './schema.js';
import { SchemaReader } from './schema-reader.js';
import { tableFileSchema } from './table-file-schema.js';
import type { ConnectionsConfig, Parsed, TableFileConfig } from './types.js';

interface Written {
  readonly databaseName: string;
  readonly ownerName: string;
  readonly tableName: string;
  readonly dataFilePath: string;
  readonly publishMqttMessages: readonly unknown[];
}

type Table = Pick<TableFileConfig, 'database' | 'tableName'>;

/** `path` is the file as errors name it. Database and broker names are resolved; nothing is opened. */
export function parseTableFile(
  path: string,
  bytes: Buffer,
  connections: ConnectionsConfig,
  context: ConfigContext,
): Parsed<TableFileConfig> {
  return ConfigFile.read(path, bytes, (file) => {
    const reader = new SchemaReader(file, { configDir: context.configDir });
    const written = reader.read<Written>([], tableFileSchema);
    if (file.json.root.type !== 'object') return undefined;
    const table = reader.mentions(['dataFilePath'])
      ? tableInFile(file, written.dataFilePath, context)
      : tableInDatabase(file, reader, written, connections);
    const entryReader = new EntryReader(file, reader, connections, context);
    const entries = (written.publishMqttMessages ?? []).flatMap((_, index) => entryReader.read(index) ?? []);
    return table && { ...table, ownerName: written.ownerName ?? '', entries, locate: file.locate };
  });
}

function tableInDatabase(
  file: ConfigFile,
  reader: SchemaReader,
  { databaseName, tableName }: Partial<Written>,
  connections: ConnectionsConfig,
): Table | undefined {
  for (const key of ['databaseName', 'tableName']) {
    if (reader.mentions([key])) continue;
    file.reportAt([], missingKey(key, 'Give "databaseName" and "tableName", or name a SQLite file in "dataFilePath".'));
  }
  if (databaseName === undefined) return undefined;
  const database = findConnection(databaseName, connections.databases, 'databases');
  if (!(database instanceof NotifyError)) return { database, tableName };
  file.reportAt(['databaseName'], database);
  return undefined;
}

function tableInFile(file: ConfigFile, dataFilePath: string | undefined, context: ConfigContext): Table | undefined {
  if (file.nodeAt(['tableName'])) {
    const error = new NotifyError({
      code: 'CONFIG_TABLE_NAMED_TWICE',
      message: '"tableName" cannot be used together with "dataFilePath"',
      remedy: 'Remove it, and name the table after the path, as in "till.db#sales".',
    });
    file.reportAt(['tableName'], error);
  }
  if (dataFilePath === undefined) return undefined;
  const refuse = (message: string, remedy: string) => file.reportAt(['dataFilePath'], invalidValue(message, remedy));
  const hash = dataFilePath.lastIndexOf('#');
  const namesTable = hash >= 0 && !/[/\\]/.test(dataFilePath.slice(hash));
  const written = namesTable ? dataFilePath.slice(0, hash) : dataFilePath;
  const tableName = (namesTable && dataFilePath.slice(hash + 1)) || undefined;
  if (written === '' || written.includes('\0')) {
    refuse('"dataFilePath" does not name a file', 'Write the path of a SQLite file, as in "till.db#sales".');
  }
  if (Buffer.byteLength(tableName ?? '') > MAX_NAME_BYTES) {
    refuse(
      `The table name in "dataFilePath" is longer than ${MAX_NAME_BYTES} bytes`,
      'Use a table with a shorter name.',
    );
  }
  const path = resolve(context.configDir, written);
  const defaults = Object.entries(context.sources.find(({ type }) => type === 'sqlite')?.settings.properties ?? {})
    .filter(([, field]) => field.default !== undefined)
    .map(([key, field]) => [key, field.default]);
  const settings = { ...Object.fromEntries(defaults), path };
  return {
    database: { name: parse(path).name, type: 'sqlite', settings, place: file.locate(['dataFilePath']) },
    tableName,
  };
}
