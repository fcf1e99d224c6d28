import { NotifyError } from '../base/notify-error.js';
import { within } from '../base/waiting.js';
import type { Capture } from '../notifier/capture/capture.js';
import type { Description } from '../notifier/capture/descriptions.js';
import type { TableFileConfig } from '../notifier/config/types.js';
import type { Origin } from '../notifier/messages/message-template.js';
import { referencesOf, renamesOf } from '../notifier/routes/column-references.js';
import { tryCompileRoute } from '../notifier/routes/compile-route.js';
import { type Meaning, meaningOf } from '../notifier/routes/meaning.js';
import { leavesSuspect } from '../notifier/routes/suspects.js';
import type { TableRequest } from '../plugin/source.js';
import { type TableName, type TableShape, tableKey } from '../plugin/table.js';
import type { StoredFiles } from './stored-files.js';
import type { Outcome, TableFile } from './table-file.js';

/** A slow database holds up the files of others for no longer than this. */
export const DESCRIBE_DEADLINE_MS = 500;
/** A table that keeps a file from running is looked at this often, and less so the more of them there are. */
const RETRY_MS = 400;
const RETRY_MS_PER_FILE = 10;
/** A glob may be left for good with tables that it does not fit, so those wait this many times as long. */
const MEMBER_SLOWDOWN = 10;

export interface Fit {
  readonly table: TableName;
  readonly shape: TableShape;
  readonly meaning: Meaning;
}

export function originOf(config: TableFileConfig, table: TableName, serverName: string): Origin {
  return {
    serverName,
    databaseName: config.database.name,
    ownerName: table.schema || config.ownerName,
    tableName: table.name,
  };
}

/** Every way in which a file's entries do not fit a table. */
export function mismatchesOf(config: TableFileConfig, shape: TableShape, meaning?: Meaning): NotifyError[] {
  const origin = originOf(config, shape, '');
  const compiled = config.entries.map((entry) => tryCompileRoute(entry, origin, shape, meaning));
  return compiled.filter((each) => each instanceof NotifyError);
}

/** What an error from a database means for a file that names one of its tables. */
export function outcomeOf(error: NotifyError, config: TableFileConfig): Outcome {
  if (error.transient) return { state: 'waiting', reason: error.message };
  return { state: 'rejected', errors: [error.at(config.locate(['tableName']))] };
}

/**
 * What a file's contents mean if they are applied to `shape`. Those that were applied before keep their meaning. So does
 * an edit that ignores a column which may be a hidden one, and it is then rejected.
 */
export function meaningFor(
  { bytes, config }: { readonly bytes: Buffer; readonly config: TableFileConfig },
  shape: TableShape,
  good: { readonly bytes: Buffer; readonly table: TableName; readonly meaning: Meaning | undefined } | undefined,
): Meaning {
  const earlier = good && tableKey(good.table) === tableKey(shape) ? good.meaning : undefined;
  const isKept =
    earlier && (good?.bytes.equals(bytes) || config.entries.some((it) => leavesSuspect(it, shape, earlier)));
  return isKept ? earlier : meaningOf(shape, earlier);
}

/** Finds the tables that files name, and checks the files against them. */
export class TableCheck {
  readonly #stored: StoredFiles;
  readonly #captureOf: (config: TableFileConfig | undefined) => Capture | undefined;
  readonly #fits = new WeakMap<TableFileConfig, { readonly shape: TableShape; readonly fit: Fit | Outcome }>();

  constructor(stored: StoredFiles, captureOf: (config: TableFileConfig | undefined) => Capture | undefined) {
    this.#stored = stored;
    this.#captureOf = captureOf;
  }

  /** Asks about the tables that are new, in doubt, or keep a file from running. A late answer brings another pass. */
  async describe(files: readonly TableFile[]): Promise<void> {
    const isHeldUp = ({ outcome }: TableFile) => outcome.state === 'waiting' || outcome.state === 'rejected';
    const retryMs = RETRY_MS + RETRY_MS_PER_FILE * files.filter(isHeldUp).length;
    const asking = files.flatMap((file) =>
      [file.candidate, file.good?.config].flatMap((config) => {
        const descriptions = this.#captureOf(config)?.descriptions;
        if (!config || !descriptions) return [];
        const request = requestOf(config);
        const latest = descriptions.latest(request);
        const retries = (isHeldUp(file) && config === file.candidate) || latest?.error !== undefined;
        const isSlow = file.table !== undefined && !latest?.error?.transient;
        const retryBeforeMs = performance.now() - retryMs * (isSlow ? MEMBER_SLOWDOWN : 1);
        const sinceMs = retries && latest && latest.answeredAtMs < retryBeforeMs ? Infinity : file.readAtMs;
        return descriptions.refresh(request, sinceMs, latest?.shape ?? file.good?.table) ?? [];
      }),
    );
    if (asking.length > 0) await within(DESCRIBE_DEADLINE_MS, Promise.all(asking), () => {});
  }

  /** Whether the table of a running file is to be asked about again, though nothing else may happen. */
  hasFailed({ good }: TableFile): boolean {
    const capture = this.#captureOf(good?.config);
    if (!good?.config || !capture?.isConnected) return false;
    return capture.descriptions.latest(requestOf(good.config))?.error?.transient === true;
  }

  /** What the database has said of a table since the file was read. */
  answerTo(file: TableFile, config: TableFileConfig, capture: Capture): Description | undefined {
    const latest = capture.descriptions.latest(requestOf(config));
    return latest && latest.askedAtMs >= file.readAtMs ? latest : undefined;
  }

  /** Whether a running file's names mean columns that its table, as last seen, had under others. */
  hasRenames(file: TableFile | undefined): boolean {
    const { config, meaning } = file?.good ?? {};
    const shape = this.lastSeen(config);
    return Boolean(config && shape && meaning && renamesOf(config.entries, meaning, shape).length > 0);
  }

  lastSeen(config: TableFileConfig | undefined): TableShape | undefined {
    const capture = this.#captureOf(config);
    return config && capture && this.#stored.lastSeen(shapeKey(config, capture));
  }

  forget({ good, candidate }: TableFile): void {
    const config = good?.config ?? candidate;
    const capture = this.#captureOf(config);
    if (config && capture) this.#stored.see(shapeKey(config, capture), undefined);
  }

  /** While the database cannot answer, the shape last seen stands in, so that an edit still reaches the backlog. */
  check(file: TableFile, config: TableFileConfig, capture: Capture): Fit | Outcome {
    const refusal = capture.existingRowsRefusal;
    const asker = refusal && config.entries.find((entry) => entry.includeExistingRecords);
    if (asker) return { state: 'rejected', errors: [refusal.at(asker.locate(['includeExistingRecords']))] };
    const answer = this.answerTo(file, config, capture);
    const key = shapeKey(config, capture);
    if (answer?.shape) {
      this.#stored.see(key, answer.shape);
      return this.#fit(file, config, answer.shape);
    }
    const error = answer?.error;
    if (answer && !error && file.goneAtMs === undefined)
      return { state: 'waiting', reason: 'The table does not exist yet.' };
    const lastSeen = !error || error.transient || !capture.capturing ? this.#stored.lastSeen(key) : undefined;
    const fit = lastSeen && this.#fit(file, config, lastSeen);
    if (fit && 'table' in fit && (fit.meaning === file.good?.meaning || knowsEveryName(config, fit.meaning)))
      return fit;
    return error ? outcomeOf(error, config) : { state: 'checking' };
  }

  /** Gives a running file the latest word on its table, and a meaning if it has none. */
  follow(file: TableFile): void {
    const { good } = file;
    const capture = this.#captureOf(good?.config);
    if (!good?.config || !capture) return;
    const key = shapeKey(good.config, capture);
    const latest = capture.descriptions.latest(requestOf(good.config));
    const shape = latest?.shape && tableKey(latest.shape) === tableKey(good.table) ? latest.shape : undefined;
    const first = good.meaning ? undefined : (this.#stored.lastSeen(key) ?? shape);
    if (first) file.good = { ...good, meaning: meaningOf(first) };
    if (latest === file.described && good === file.followed) return;
    file.described = latest;
    file.followed = file.good;
    file.present = latest && { shape, head: latest.head };
    if (!shape || !file.good?.meaning) return;
    this.#stored.see(key, shape);
    file.warn(renamesOf(good.config.entries, file.good.meaning, shape));
  }

  #fit(file: TableFile, config: TableFileConfig, shape: TableShape): Fit | Outcome {
    const known = this.#fits.get(config);
    if (known?.shape === shape) return known.fit;
    const meaning = meaningFor({ bytes: file.content as Buffer, config }, shape, file.good);
    const [first, ...more] = mismatchesOf(config, shape, meaning);
    const table = { schema: shape.schema, name: shape.name };
    const fit: Fit | Outcome = first ? { state: 'rejected', errors: [first, ...more] } : { table, shape, meaning };
    this.#fits.set(config, { shape, fit });
    return fit;
  }
}

function requestOf({ ownerName, tableName }: TableFileConfig): TableRequest {
  return { schema: ownerName, name: tableName };
}

function shapeKey({ ownerName, tableName }: TableFileConfig, { journal }: Capture): string {
  return JSON.stringify([journal.id, ownerName, tableName]);
}

/** A path that leads to no column of an outdated shape may be there to hide one that has been renamed since. */
function knowsEveryName({ entries }: TableFileConfig, meaning: Meaning): boolean {
  return entries.every((entry) => referencesOf(entry, meaning).every(({ column }) => column));
}
