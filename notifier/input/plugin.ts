import type { ConfigFile } from '../../base/config/config-file.js';
import { choice } from '../../base/config/job-fields.js';
import type { InferFields } from '../../base/config/schema.js';
import { decodeText } from '../../base/decode-text.js';
import { NotifyError } from '../../base/notify-error.js';
import type { InputPlugin } from '../../plugin/input.js';
import type { TimeBounds } from '../../plugin/job-clock.js';
import type { SettingsContext } from '../../plugin/settings-reader.js';
import { existingNeedsInserts } from '../config/entry-reader.js';
import { entrySchema } from '../config/entry-schema.js';
import { readFilter } from '../config/read-filter.js';
import { readTableKeys } from '../config/read-table-keys.js';
import { tableFileSchema } from '../config/table-file-schema.js';
import type { ConnectionsConfig } from '../config/types.js';
import { notifierInput } from './notifier-input.js';

const { publishMqttMessages: _entries, excludedTables: _excluded, ...tableProperties } = tableFileSchema.properties;
const { recordFilter, includedFields, triggers, includeExistingRecords } = entrySchema.properties;
const on_truncate = choice(
  'Whether a truncate deletes no row, or all. By default a merge deletes those that it wrote.',
  ['ignore', 'apply'],
);
const properties = { ...tableProperties, recordFilter, includedFields, triggers, includeExistingRecords, on_truncate };

/** `topic` is what the rows are said to come from, if not their table. */
type ChangesSettings = InferFields<typeof properties> & TimeBounds & { readonly topic?: string };

export const changesPlugin: InputPlugin<ChangesSettings> = {
  type: 'dbnotify',
  settings: { description: 'Reads the changes of a table.', properties },
  gives: 'changes',
  parse: (written) => written,
  create(written, reader, { picksFields, appendsTo, mapped }) {
    const { context, errorCount: errorsBefore } = reader;
    const locate: ConfigFile['locate'] = (path, offset) => reader.locate(path, offset);
    const file: Pick<ConfigFile, 'locate' | 'report' | 'reportAt'> = {
      locate,
      report: (place, error) => reader.report([], error.at(place)),
      reportAt: (path, error) => reader.report(path, error),
    };
    const { ownerName = '', includedFields = [], includeExistingRecords = false, recordFilter } = written;
    const triggers = [...new Set(written.triggers ?? (['insert', 'update', 'delete'] as const))].sort();
    const isDeclared = !reader.has(['dataFilePath']);
    const connections = isDeclared || recordFilter ? connectionsOf(context) : undefined;
    const usable = connections instanceof NotifyError ? undefined : connections;
    const filter = readFilter(file, recordFilter, locate, usable ?? {});
    if (includeExistingRecords && !triggers.includes('insert')) {
      reader.report(['includeExistingRecords'], existingNeedsInserts());
    }
    if (isDeclared && written.databaseName !== undefined && connections instanceof NotifyError) {
      return reader.report(['databaseName'], connections);
    }
    const { sources } = context.plugins;
    const table = readTableKeys(file, written, {
      configDir: context.configDir,
      sources,
      mentions: (path) => reader.has(path),
      databases: () => usable?.databases ?? [],
      isInGroup: usable?.failoverGroup !== undefined,
    });
    if (!table || reader.errorCount > errorsBefore) return undefined;
    const fileText = context.bytes ? decodeText('', context.bytes) : '';
    const view = { filter, includedFields, triggers, includeExistingRecords };
    const { startFrom, endAt, topic } = written;
    const plugin = sources.find(({ type }) => type === table.database.type);
    return notifierInput(
      { ...table, ownerName, ...view, isDeclared, fileText, locate, topic, plugin },
      { ownsTables: written.on_truncate === 'apply', isMapped: picksFields, appendsTo, mapped, startFrom, endAt },
    );
  },
};

/** The host's connections have the filter functions too. */
function connectionsOf(context: SettingsContext): ConnectionsConfig | NotifyError {
  try {
    return context.connections() as ConnectionsConfig;
  } catch (error) {
    if (error instanceof NotifyError) return error;
    throw error;
  }
}
