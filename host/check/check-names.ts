import { basename } from 'node:path';
import type { NotifyError } from '../../base/notify-error.js';
import { within } from '../../base/waiting.js';
import type { BoundPlan } from '../../loaders/contract/plan.js';
import type { TableFileConfig } from '../../notifier/config/types.js';
import type { PlacedEntry } from '../../notifier/delivery/events-topics.js';
import { mirrorSourceOf, recallMirror } from '../../notifier/mirror/survey-mirror.js';
import { renamesOf } from '../../notifier/routes/column-references.js';
import { type Meaning, meaningOf } from '../../notifier/routes/meaning.js';
import { type TableShape, tableKey } from '../../plugin/table.js';
import { type Claim, claimsOf, refuseClaims } from '../claims.js';
import { askHost, HOST_DEADLINE_MS } from '../control/ask-host.js';
import { memberName } from '../globs/roster.js';
import { peekState } from '../state/open-state.js';
import { readStoredNames, type StoredNames } from '../stored-files.js';
import { meaningFor, originOf } from '../table-check.js';
import { everyMismatch } from './every-mismatch.js';
import type { Past } from './expand-glob.js';
import type { Findings } from './findings.js';

interface CheckedFile {
  readonly name: string;
  readonly bytes: Buffer;
  readonly config: TableFileConfig;
  table?: TableShape;
  meaning?: Meaning;
}

/** Judges the names in files as the host of a state folder would: those of fields, of entries and of live views. */
export class NameCheck {
  readonly #stored: StoredNames;
  readonly #findings: Findings;
  readonly #files = new Map<TableFileConfig, CheckedFile>();
  readonly #good;

  constructor(stored: StoredNames, findings: Findings) {
    this.#stored = stored;
    this.#findings = findings;
    this.#good = new Map(
      stored.files.map((file) => [file.file, { ...file, bytes: Buffer.from(file.base64, 'base64') }]),
    );
  }

  addFile(name: string, bytes: Buffer, config: TableFileConfig): void {
    this.#files.set(config, { name, bytes, config });
  }

  /** Nothing for a job's view, and for a name that has led to a table: neither is a glob. */
  pastOf(config: TableFileConfig): Past | undefined {
    const name = this.#files.get(config)?.name;
    if (!name || this.#good.get(name)?.table.name.toLowerCase() === config.tableName?.toLowerCase()) return undefined;
    const roster = this.#stored.globs?.find(({ file }) => file === name)?.roster;
    return { roster, isApplied: (table) => this.#good.has(memberName(name, table)) };
  }

  addMembers(glob: TableFileConfig, members: readonly TableFileConfig[]): void {
    const file = this.#files.get(glob);
    if (!file) return;
    for (const config of members) this.addFile(memberName(file.name, config.tableName ?? ''), file.bytes, config);
  }

  memoryOf(identity: string): Map<string, string> {
    return memoryOf(this.#stored, identity);
  }

  /** `config` is a file that was added, or else a job's view. */
  fit(config: TableFileConfig, shape: TableShape): Meaning {
    const file = this.#files.get(config);
    const meaning = file ? meaningFor(file, shape, this.#good.get(file.name)) : this.#jobMeaning(config, shape);
    if (file) Object.assign(file, { meaning, table: shape });
    const named = (error: NotifyError) =>
      config.entries[0]?.isOfGlob ? error.with({ message: `${shape.name}: ${error.message}` }) : error;
    this.#findings.add(everyMismatch(config, shape, meaning).map(named));
    this.#findings.add(renamesOf(config.entries, meaning, shape).map(named), 'warning');
    return meaning;
  }

  /** The entries whose tables have been found. */
  get entries(): PlacedEntry[] {
    return [...this.#files.values()].flatMap(({ config, table, meaning }) =>
      table ? config.entries.map((entry) => ({ entry, origin: originOf(config, table, ''), meaning })) : [],
    );
  }

  /** Call it last, since only its table tells whether an entry is a live view. `parse` reads a last good version. */
  checkClaims(parse: (name: string, bytes: Buffer) => TableFileConfig | undefined): void {
    const claimants = [...this.#files.values()].map(({ name, bytes, config, meaning, table }) => {
      const good = this.#good.get(name);
      const running = good && (good.bytes.equals(bytes) ? config : parse(name, good.bytes));
      const held: Claim[] = running ? claimsOf(running, good.meaning, good.table, table) : [];
      return { name, held, wanted: claimsOf(config, meaning, table, table) };
    });
    for (const errors of refuseClaims(claimants).values()) this.#findings.add(errors);
  }

  #jobMeaning(config: TableFileConfig, shape: TableShape): Meaning {
    const name = basename(config.locate([]).file);
    const job = this.#stored.jobs.find(({ file, table }) => file === name && tableKey(table) === tableKey(shape));
    return meaningOf(shape, job?.meaning);
  }
}

function memoryOf({ memories }: StoredNames, identity: string): Map<string, string> {
  return new Map(memories.filter((item) => item.identity === identity).map(({ key, value }) => [key, value]));
}

/** Call it before the mirrors among these jobs are checked or explained. */
export async function recallMirrors(plans: readonly BoundPlan[], stateDir: string): Promise<void> {
  let stored: StoredNames | undefined;
  for (const { name, input } of plans) {
    const source = mirrorSourceOf(input);
    if (!source) continue;
    stored ??= await findStoredNames(stateDir);
    const { database, plugin } = source;
    const memory = memoryOf(stored, `${database.type}:${plugin.identify?.(database.settings) ?? database.name}`);
    const mirror = stored.mirrors?.find(({ job }) => job === name);
    if (mirror) recallMirror(source, { ...mirror, memory });
  }
}

const NO_NAMES: StoredNames = { files: [], jobs: [], memories: [] };

/** What the names in files mean to the host of a state folder, running or not. Without an answer they mean what they say. */
export async function findStoredNames(stateDir: string): Promise<StoredNames> {
  const asking = askHost<StoredNames>(stateDir, { command: 'names' }).catch(() => peekState(stateDir, readStoredNames));
  return within(HOST_DEADLINE_MS, asking, () => NO_NAMES).catch(() => NO_NAMES);
}
