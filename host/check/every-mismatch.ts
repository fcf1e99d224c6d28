import { formatError, type NotifyError } from '../../base/notify-error.js';
import type { EntryConfig, TableFileConfig } from '../../notifier/config/types.js';
import type { Meaning } from '../../notifier/routes/meaning.js';
import type { TableShape } from '../../plugin/table.js';
import { mismatchesOf } from '../table-check.js';

/** The host stops at an entry's first mismatch. This tries its filter, its topic and each of its fields apart as well. */
export function everyMismatch(config: TableFileConfig, shape: TableShape, meaning?: Meaning): NotifyError[] {
  const mismatches = (entries: readonly EntryConfig[]) => mismatchesOf({ ...config, entries }, shape, meaning);
  const unfit = config.entries.filter((entry) => mismatches([entry]).length > 0);
  return [...new Map(mismatches(unfit.flatMap(partsOf)).map((error) => [formatError(error), error])).values()];
}

function partsOf(entry: EntryConfig): EntryConfig[] {
  const unfiltered = { ...entry, filter: undefined };
  const topicAlone = { ...unfiltered, includedFields: [], includeMetadata: [] };
  const fields = entry.includedFields.map((name, position) => ({
    ...topicAlone,
    topicTemplate: { texts: ['topic'], fields: [], eventsTopic: 'topic' },
    includedFields: [name],
    payloadField: undefined,
    headers: undefined,
    locate: () => entry.locate(['includedFields', position]),
  }));
  return [entry, unfiltered, ...fields, topicAlone];
}
