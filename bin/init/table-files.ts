import { join } from 'node:path';
import { ErrorList, NotifyError } from '../../base/notify-error.js';
import { type ConfigSnapshot, TABLES_FOLDER } from '../../host/config/read-config-folder.js';
import { parseTableFile } from '../../notifier/config/parse-table-file.js';
import type { ConfigContext, TableFileConfig } from '../../notifier/config/types.js';
import { anyOf } from '../../notifier/mirror/mirror-source.js';
import { type TableName, type TableShape, tableLabel } from '../../plugin/table.js';
import { tableText } from './config-texts.js';
import type { Connections } from './connections.js';
import { plainName } from './read-target.js';
import type { NewFile } from './write-files.js';

export interface TableFiles {
  readonly files: readonly NewFile[];
  /** A line for each table. */
  readonly notes: readonly string[];
}

/**
 * A file for each table that has none. One that has a file gets no second: that would publish the columns and rows
 * which the first leaves out. So this throws while any file is invalid, since that may be the first.
 */
export function tableFiles(
  tables: readonly TableShape[],
  present: ConfigSnapshot['tables'],
  { config, database, broker }: Connections,
  context: ConfigContext,
): TableFiles {
  const contents = present instanceof NotifyError ? [] : [...present];
  const parsed = contents.map(([name, bytes]) => {
    if (bytes instanceof NotifyError) throw bytes;
    const file = parseTableFile(join(context.configDir, TABLES_FOLDER, name), bytes, config, context);
    if ('errors' in file) throw new ErrorList(file.errors);
    return { name, ...file.value };
  });
  const isOfDatabase = ({ database: { name, settings } }: TableFileConfig) =>
    name === database.name || (settings.path !== undefined && settings.path === database.settings.path);
  const takenNames = new Set(contents.map(([name]) => name.toLowerCase().slice(0, -'.json'.length)));
  const takenTopics = new Set(parsed.flatMap(({ entries }) => entries.map(({ topic }) => topic.toLowerCase())));
  const files: NewFile[] = [];
  const notes = tables.map((table) => {
    const earlier = parsed.find((file) => isOfDatabase(file) && names(file, table));
    if (earlier) return `${tableLabel(table)} has a file already: ${earlier.name}`;
    const parts = [...(['', 'public'].includes(table.schema) ? [] : [table.schema]), table.name].map(plainName);
    const topic = claim([plainName(database.name), ...parts].join(broker.type === 'kafka' ? '.' : '/'), takenTopics);
    const name = `${TABLES_FOLDER}/${claim(parts.join('.'), takenNames)}.json`;
    files.push({ name, text: tableText({ database: database.name, broker: broker.name, topic, table }) });
    return `${tableLabel(table)} goes to the topic ${topic}, with every row and column until you edit its file`;
  });
  return { files, notes };
}

function names({ ownerName, tableName }: TableFileConfig, { schema, name }: TableName): boolean {
  const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
  return anyOf([tableName ?? '*']).test(name) && (schema === '' || same(ownerName || 'public', schema));
}

/** Some file systems ignore letter case, so this does too. */
function claim(wanted: string, taken: Set<string>): string {
  let name = wanted;
  for (let count = 2; taken.has(name.toLowerCase()); count++) name = `${wanted}-${count}`;
  taken.add(name.toLowerCase());
  return name;
}
