import { parse, resolve } from 'node:path';
import { invalidValue, missingKey } from '../../base/config/config-errors.js';
import type { ConfigFile } from '../../base/config/config-file.js';
import { type Infer, MAX_NAME_BYTES } from '../../base/config/schema.js';
import type { JsonPath } from '../../base/located-document.js';
import { NotifyError } from '../../base/notify-error.js';
import { type DatabaseConfig, findConnection, notASource, notForGroups } from '../../plugin/connection.js';
import type { tableFileSchema } from './table-file-schema.js';
import type { ConfigContext, TableFileConfig } from './types.js';

export interface TableKeysContext extends Pick<ConfigContext, 'configDir' | 'sources'> {
  /** Whether the file has this key, or a misspelling of it that has been reported. */
  mentions(path: JsonPath): boolean;
  databases(): readonly DatabaseConfig[];
  readonly isInGroup: boolean;
}

type File = Pick<ConfigFile, 'reportAt' | 'locate'>;
type Table = Pick<TableFileConfig, 'database' | 'tableName'>;

export const isGlob = (name: string | undefined): boolean => /[*?]/.test(name ?? '');

/** The table that the keys name. Its mistakes are reported to the file. */
export function readTableKeys(
  file: File,
  written: Infer<typeof tableFileSchema>,
  context: TableKeysContext,
): Table | undefined {
  if (context.mentions(['dataFilePath'])) return tableInFile(file, written.dataFilePath, context);
  for (const key of ['databaseName', 'tableName']) {
    if (context.mentions([key])) continue;
    file.reportAt([], missingKey(key, 'Give "databaseName" and "tableName", or name a SQLite file in "dataFilePath".'));
  }
  const { databaseName, tableName } = written;
  if (databaseName === undefined) return undefined;
  const database = findConnection(databaseName, context.databases(), 'databases');
  if (!(database instanceof NotifyError || database.isOnlyTarget)) return { database, tableName };
  file.reportAt(['databaseName'], database instanceof NotifyError ? database : notASource(database));
  return undefined;
}

function tableInFile(file: File, dataFilePath: string | undefined, context: TableKeysContext): Table | undefined {
  if (context.mentions(['tableName'])) {
    const error = new NotifyError({
      code: 'CONFIG_TABLE_NAMED_TWICE',
      message: '"tableName" cannot be used together with "dataFilePath"',
      remedy: 'Remove it, and name the table after the path, as in "till.db#sales".',
    });
    file.reportAt(['tableName'], error);
  }
  if (context.isInGroup)
    file.reportAt(
      ['dataFilePath'],
      notForGroups('A SQLite file is on one machine, where no other host can capture it'),
    );
  if (dataFilePath === undefined || context.isInGroup) return undefined;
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
  const source = context.sources.find(({ traits }) => traits?.isFile);
  const defaults = Object.entries(source?.settings.properties ?? {})
    .filter(([, field]) => field.default !== undefined)
    .map(([key, field]) => [key, field.default]);
  const settings = { ...Object.fromEntries(defaults), path };
  return {
    database: { name: parse(path).name, type: source?.type ?? '', settings, place: file.locate(['dataFilePath']) },
    tableName,
  };
}
