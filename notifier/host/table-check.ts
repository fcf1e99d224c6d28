import { NotifyError } from '../../base/notify-error.js';
import { within } from '../../base/waiting.js';
import type { Capture } from '../capture/capture.js';
import type { TableFileConfig } from '../config/types.js';
import type { Memory } from '../contract/plugin.js';
import type { TableName, TableShape } from '../contract/table.js';
import { compileRoute, type Origin } from '../routes/compile-route.js';
import type { Outcome } from './table-file.js';

/** A slow database holds up the files of others for no longer than this. */
const DESCRIBE_DEADLINE_MS = 500;

export function originOf(config: TableFileConfig, table: TableName, serverName: string): Origin {
  return {
    serverName,
    databaseName: config.database.name,
    ownerName: table.schema || config.ownerName,
    tableName: table.name,
  };
}

/** Every way in which a file's entries do not fit a table. */
export function misfitsOf(config: TableFileConfig, shape: TableShape): NotifyError[] {
  const origin = originOf(config, shape, '');
  return config.entries.flatMap((entry) => {
    try {
      compileRoute(entry, origin, shape);
      return [];
    } catch (error) {
      if (error instanceof NotifyError) return [error];
      throw error;
    }
  });
}

/** What an error from a database means for a file that names one of its tables. */
export function outcomeOf(error: NotifyError, config: TableFileConfig): Outcome {
  if (error.transient) return { state: 'waiting', reason: error.message };
  return { state: 'rejected', errors: [error.at(config.locate(['tableName']))] };
}

/** Finds the table that a file names, and checks the file against it. */
export class TableCheck {
  readonly #memory: Memory;
  readonly #asking = new WeakMap<TableFileConfig, Promise<TableShape | undefined | NotifyError>>();

  constructor(memory: Memory) {
    this.#memory = memory;
  }

  /** While the database cannot answer, the shape last seen stands in, so that an edit still reaches the backlog. */
  async check(config: TableFileConfig, capture: Capture): Promise<{ readonly table: TableName } | Outcome> {
    const key = JSON.stringify([capture.journal.id, config.ownerName, config.tableName]);
    const answer = await within(DESCRIBE_DEADLINE_MS, this.#ask(config, capture), () => 'late' as const);
    if (answer !== 'late') this.#asking.delete(config);
    const refusal = capture.existingRowsRefusal;
    const asker = refusal && config.entries.find((entry) => entry.includeExistingRecords);
    if (asker) return { state: 'rejected', errors: [refusal.at(asker.locate(['includeExistingRecords']))] };
    if (answer === undefined) return { state: 'waiting', reason: 'The table does not exist yet.' };
    if (answer !== 'late' && !(answer instanceof NotifyError)) {
      this.#memory.set(key, JSON.stringify(answer));
      return fit(config, answer);
    }
    const lastSeen = answer === 'late' || answer.transient || !capture.capturing ? this.#memory.get(key) : undefined;
    const fitted = lastSeen ? fit(config, JSON.parse(lastSeen) as TableShape) : undefined;
    if (fitted && 'table' in fitted) return fitted;
    return answer === 'late' ? { state: 'checking' } : outcomeOf(answer, config);
  }

  /** A late answer is picked up by the next check, rather than asked for again. */
  #ask(config: TableFileConfig, capture: Capture): Promise<TableShape | undefined | NotifyError> {
    const request = { schema: config.ownerName, name: config.tableName };
    const asking = this.#asking.get(config) ?? capture.describe(request).catch((error: NotifyError) => error);
    this.#asking.set(config, asking);
    return asking;
  }
}

function fit(config: TableFileConfig, shape: TableShape): { readonly table: TableName } | Outcome {
  const [first, ...more] = misfitsOf(config, shape);
  return first
    ? { state: 'rejected', errors: [first, ...more] }
    : { table: { schema: shape.schema, name: shape.name } };
}
