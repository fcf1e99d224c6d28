import { NotifyError } from '../../base/notify-error.js';
import { cannotGlob } from '../../notifier/capture/capture.js';
import type { CheckClient } from '../../notifier/check/check-client.js';
import { tablePlace } from '../../notifier/check/describe-table.js';
import { isGlob } from '../../notifier/config/read-table-keys.js';
import type { TableFileConfig } from '../../notifier/config/types.js';
import type { SourcePlugin, SourceSession } from '../../plugin/source.js';
import {
  exclusionWarnings,
  globMistakes,
  holdsOf,
  memberConfig,
  noMatch,
  type Roster,
  reviewRoster,
  scopeOf,
} from '../globs/roster.js';

export interface Expansion {
  readonly members: readonly TableFileConfig[];
  readonly errors: readonly NotifyError[];
  readonly warnings: readonly NotifyError[];
}

/** What a state folder has of a file. */
export interface Past {
  readonly roster?: Roster | undefined;
  isApplied(table: string): boolean;
}

/** The tables that a host would take for a file, or nothing if the file names one table. */
export async function expandGlob(
  config: TableFileConfig,
  { plugin, session, client }: { plugin: SourcePlugin; session: SourceSession; client: CheckClient },
  { roster, isApplied }: Past = { isApplied: () => false },
): Promise<Expansion | undefined> {
  if (!isGlob(config.tableName)) return undefined;
  const scope = scopeOf(config, [plugin]);
  const describe = () => session.describe({ schema: config.ownerName, name: config.tableName });
  if (roster?.pattern !== scope.pattern && (await client.ask(describe))) return undefined;
  const listed = await client.ask(
    () => (session.readRows && session.listTables?.(true)) ?? Promise.reject(cannotGlob(plugin)),
  );
  if (listed instanceof NotifyError) return { members: [], errors: [listed.at(tablePlace(config))], warnings: [] };
  const review = reviewRoster(config, scope, listed, roster, {
    isApplied,
    hasRenames: () => false,
    hiddenIn: () => [],
  });
  const holdOf = holdsOf(config, review);
  const included = review.tables.filter(({ isExcluded }) => !isExcluded);
  return {
    members: included.flatMap((table) => (holdOf(table) ? [] : memberConfig(config, table.name))),
    errors: [
      ...globMistakes(config),
      ...included.flatMap((table) => holdOf(table) ?? []),
      ...(included.length > 0 ? [] : [noMatch(config)]),
    ],
    warnings: exclusionWarnings(config, review.tables),
  };
}
