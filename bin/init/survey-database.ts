import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { NotifyError } from '../../base/notify-error.js';
import type { DatabaseConfig } from '../../notifier/config/types.js';
import type { SourceContext, SourcePlugin } from '../../notifier/contract/source.js';
import { type TableName, type TableShape, tableLabel } from '../../notifier/contract/table.js';
import { STATE_FILE } from '../../notifier/state/layout.js';
import { printable } from '../terminal/style.js';
import { chooseTables } from './choose-tables.js';

export interface Survey {
  readonly all: readonly TableName[];
  readonly chosen: readonly TableShape[];
  /** What would stop capture. */
  readonly obstacles: readonly NotifyError[];
  readonly risk: NotifyError | undefined;
}

export interface SurveyRequest {
  readonly database: DatabaseConfig;
  readonly sources: readonly SourcePlugin[];
  readonly tableNames: readonly string[];
  readonly stateDir: string;
}

/** Changes nothing in the database. Throws if it cannot be reached, or if a table can never be captured. */
export async function surveyDatabase({ database, sources, tableNames, stateDir }: SurveyRequest): Promise<Survey> {
  // A host that has run may well own this database, and be reading its slot now. `check` can tell.
  const hasRun = existsSync(join(stateDir, STATE_FILE));
  const source = sources.find(({ type }) => type === database.type);
  const session = await source?.open(database.settings, onlooker(database.name, hasRun));
  try {
    if (!session?.listTables) {
      throw new NotifyError({
        code: 'INIT_ARGUMENT',
        message: `A database of type "${database.type}" cannot list its tables`,
        remedy: 'Write its table file by hand.',
      });
    }
    const all = await session.listTables();
    const chosen: TableShape[] = [];
    for (const table of await chooseTables(tableNames, all)) {
      chosen.push((await session.describe(table)) ?? vanished(table));
    }
    const findings = (await session.plan?.(chosen))?.findings ?? [];
    const obstacles = findings.map(({ error }) => error).filter(({ transient }) => !(hasRun && transient));
    return { all, chosen, obstacles, risk: (await session.inspect?.())?.risk };
  } finally {
    await session?.close();
  }
}

function onlooker(name: string, takeOver: boolean): SourceContext {
  const memory = new Map<string, string | undefined>();
  const log = { debug() {}, info() {}, warn() {}, error() {} };
  return { name, ownerId: '', takeOver, memory, log, signal: new AbortController().signal };
}

function vanished(table: TableName): never {
  throw new NotifyError({
    code: 'INIT_TABLE_UNKNOWN',
    message: printable(`The table "${tableLabel(table)}" was dropped a moment ago`),
    remedy: 'Run the command again.',
  });
}
