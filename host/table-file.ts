import { join } from 'node:path';
import type { Parsed } from '../base/config/mistakes.js';
import { alwaysOn, errorFields, rejectionFields } from '../base/log.js';
import { explain, NotifyError, type Place } from '../base/notify-error.js';
import type { Description } from '../notifier/capture/descriptions.js';
import { parseTableFile } from '../notifier/config/parse-table-file.js';
import { isGlob } from '../notifier/config/read-table-keys.js';
import type { ConnectionsConfig, TableFileConfig } from '../notifier/config/types.js';
import type { PresentTable } from '../notifier/delivery/route-fit.js';
import type { Meaning } from '../notifier/routes/meaning.js';
import type { BrokerConfig } from '../plugin/connection.js';
import type { TableName } from '../plugin/table.js';
import { sameContent } from './config/connections-file.js';
import type { FileContent } from './config/read-config-folder.js';
import { fileOf, memberConfig, type Roster, tableOf } from './globs/roster.js';
import type { HostContext } from './host-context.js';

/** What has become of a file's present contents. */
export type Outcome =
  | { readonly state: 'checking' | 'applied' }
  | { readonly state: 'waiting'; readonly reason: string; readonly isOverdue?: boolean }
  | { readonly state: 'rejected'; readonly errors: readonly [NotifyError, ...NotifyError[]] };

/** The last good version of a file, which is the one that runs. */
export interface GoodVersion {
  readonly bytes: Buffer;
  readonly table: TableName;
  /** Absent if it cannot be read any more, such as when its database has left the connections file. */
  readonly config: TableFileConfig | undefined;
  /** Absent until its table has been seen, if an older state folder did not say. */
  readonly meaning: Meaning | undefined;
}

/** One file of `dbnotify/`, or one member of its glob: what it says now, and what is running under its name. */
export class TableFile {
  readonly name: string;
  /** For a member, its glob's file and its table. */
  readonly fileName: string;
  readonly table: string | undefined;
  /** The last good version, if that is a glob. Its members run it, and the file itself then has no `good`. */
  glob: Pick<GoodVersion, 'bytes' | 'config'> | undefined;
  roster: Roster | undefined;
  /** Of a member, as `RosterTable` has them. */
  isLater = false;
  /** While there is one, its entries send nothing and keep their backlog. */
  hold: NotifyError | undefined;
  /** Since when a member's table has not been listed, by `performance.now()`. */
  goneAtMs: number | undefined;
  warnings: readonly NotifyError[] = [];
  /** Absent while the folder cannot be read. */
  content: FileContent | undefined;
  parsed: Parsed<TableFileConfig> | undefined;
  good: GoodVersion | undefined;
  outcome: Outcome = { state: 'checking' };
  /** Whether it has had any other outcome than `checking`. */
  hasConcluded = false;
  /** False from the host's start until it is known whether `good` is still the version to run. */
  mayRun = false;
  /** When the present contents were first read. */
  seenAtMs = Date.now();
  /** The same, by `performance.now()`. */
  readAtMs = 0;
  /** The table of the good version as it is now, with the answer and the version that this was worked out from. */
  present: PresentTable | undefined;
  described: Description | undefined;
  followed: GoodVersion | undefined;
  readonly #context: HostContext;
  #logged = '';

  constructor(name: string, context: HostContext) {
    this.name = name;
    this.fileName = fileOf(name);
    this.table = tableOf(name);
    this.#context = context;
  }

  /** The config that is being tried, if the file has one that is not settled. */
  get candidate(): TableFileConfig | undefined {
    const config = this.parsed && 'value' in this.parsed ? this.parsed.value : undefined;
    if (this.hold || config === this.glob?.config) return undefined;
    return this.outcome.state === 'applied' && config === this.good?.config ? undefined : config;
  }

  /** The candidate, if it may be a glob. A name that has led to a table does not become one when that is dropped. */
  get globCandidate(): TableFileConfig | undefined {
    const config = this.table === undefined ? this.candidate : undefined;
    const name = config?.tableName;
    return isGlob(name) && name?.toLowerCase() !== this.good?.table.name.toLowerCase() ? config : undefined;
  }

  holds(content: FileContent | undefined): boolean {
    return sameContent(this.content, content);
  }

  setContent(content: FileContent): void {
    this.content = content;
    this.outcome = { state: 'checking' };
    this.seenAtMs = Date.now();
    this.readAtMs = performance.now();
    this.#logged = '';
  }

  parse(connections: ConnectionsConfig): void {
    const { content } = this;
    if (!content) return;
    this.parsed = content instanceof NotifyError ? { errors: [content] } : this.#parse(content, connections);
  }

  /** Reads the good version again under other connections. `knownBrokers` need not be among them any more. */
  parseGood(connections: ConnectionsConfig, knownBrokers: readonly string[]): void {
    const bytes = (this.good ?? this.glob)?.bytes;
    if (!bytes) return;
    const missing = knownBrokers.filter((name) => !connections.brokers.some((broker) => broker.name === name));
    const standIns = missing.map((name) => standIn(name, { file: '' }));
    const unchanged = this.holds(bytes) && this.parsed && 'value' in this.parsed ? this.parsed : undefined;
    const parsed = unchanged ?? this.#parse(bytes, { ...connections, brokers: [...connections.brokers, ...standIns] });
    const config = 'value' in parsed ? parsed.value : undefined;
    if (this.good) this.good = { ...this.good, config };
    else this.glob = { bytes, config };
  }

  /** Logs the outcome if it is news. */
  conclude(outcome: Outcome): void {
    this.outcome = outcome;
    if (outcome.state === 'checking') return;
    this.hasConcluded = true;
    const summary = JSON.stringify(outcome);
    if (summary === this.#logged) return;
    this.#logged = summary;
    const log = alwaysOn(this.#context.log);
    const file = this.name;
    if (outcome.state === 'rejected') {
      const running = (this.good ?? this.glob)?.config && !this.hold ? 'its last good version' : undefined;
      log.error({ file, ...rejectionFields(outcome.errors), running }, 'config rejected');
    } else if (outcome.state === 'waiting') {
      log.warn({ file, reason: outcome.reason }, 'config waiting');
    } else {
      log.info({ file }, 'config applied');
    }
  }

  /** Logs those that are news. */
  warn(warnings: readonly NotifyError[], summary = 'field renamed'): void {
    const known = new Set(this.warnings.map(({ message }) => message));
    for (const warning of warnings) {
      if (!known.has(warning.message)) this.#context.log.warn({ file: this.name, ...errorFields(warning) }, summary);
    }
    this.warnings = warnings;
  }

  #parse(bytes: Buffer, connections: ConnectionsConfig): Parsed<TableFileConfig> {
    const file = join(this.#context.configDir, 'dbnotify', this.fileName);
    try {
      const parsed = parseTableFile(file, bytes, connections, this.#context);
      return this.table && 'value' in parsed ? { value: memberConfig(parsed.value, this.table) } : parsed;
    } catch (error) {
      const remedy = 'This is a fault in dbnotify. Report it with the file.';
      return {
        errors: [explain(error, { code: 'INTERNAL', message: 'The file could not be read', remedy, place: { file } })],
      };
    }
  }
}

/** A database or broker of which only the name is known. */
export function standIn(name: string, place: Place): BrokerConfig {
  return { name, type: '', settings: {}, place, reconnectFrequencySeconds: 0 };
}
