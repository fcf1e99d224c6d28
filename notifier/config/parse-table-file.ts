import { invalidValue } from '../../base/config/config-errors.js';
import { ConfigFile } from '../../base/config/config-file.js';
import type { Parsed } from '../../base/config/mistakes.js';
import { SchemaReader } from '../../base/config/schema-reader.js';
import { EntryReader } from './entry-reader.js';
import { isGlob, readTableKeys } from './read-table-keys.js';
import { tableFileSchema } from './table-file-schema.js';
import type { ConfigContext, ConnectionsConfig, TableFileConfig } from './types.js';

/** `path` is the file as errors name it. Database and broker names are resolved; nothing is opened. */
export function parseTableFile(
  path: string,
  bytes: Buffer,
  connections: ConnectionsConfig,
  context: ConfigContext,
): Parsed<TableFileConfig> {
  return ConfigFile.read(path, bytes, (file) => {
    const reader = new SchemaReader(file, { configDir: context.configDir });
    const written = reader.read([], tableFileSchema);
    if (file.json.root.type !== 'object') return undefined;
    const table = readTableKeys(file, written, {
      configDir: context.configDir,
      sources: context.sources,
      mentions: (key) => reader.mentions(key),
      databases: () => connections.databases,
      isInGroup: connections.failoverGroup !== undefined,
    });
    const excludedTables = written.excludedTables?.filter((item) => item !== undefined);
    if (table && excludedTables?.length && !isGlob(table.tableName)) {
      const remedy = 'Remove it, or name the tables by a glob, such as "*".';
      file.reportAt(
        ['excludedTables'],
        invalidValue('"excludedTables" is given, but the file names one table', remedy),
      );
    }
    const entryReader = new EntryReader(file, reader, connections, context);
    const entries = (written.publishMqttMessages ?? []).flatMap(
      (_, index) => entryReader.read(index, table?.database) ?? [],
    );
    return table && { ...table, ownerName: written.ownerName ?? '', excludedTables, entries, locate: file.locate };
  });
}
