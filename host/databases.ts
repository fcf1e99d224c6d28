import { isDeepStrictEqual } from 'node:util';
import { Capture, type CaptureContext } from '../notifier/capture/capture.js';
import type { Journal } from '../notifier/journal/journal.js';
import { type DatabaseConfig, sourcesAmong } from '../plugin/connection.js';
import type { SourcePlugin } from '../plugin/source.js';
import type { HostContext } from './host-context.js';

const IMPLIED_KEY = 'impliedDatabases';
/** In a source's memory once nothing of ours is left in its database. */
const LET_GO_KEY = 'host.letGo';

export interface DatabaseListener extends Pick<CaptureContext, 'lock'> {
  /** Returns whether the journal has room for more. */
  stored(journal: Journal): boolean;
  room(journal: Journal): Promise<void>;
  changed(): void;
}

/** Runs one capture for each database in use, however many names and files lead to it. */
export class Databases {
  readonly #context: HostContext;
  readonly #listener: DatabaseListener;
  readonly #captures = new Map<Journal, Capture>();
  readonly #stopped = new Map<Journal, Promise<void>>();
  readonly #warned = new Set<Journal>();
  readonly #identities = new WeakMap<DatabaseConfig, string>();
  /** Databases that only a table file's `dataFilePath` named, and that still have tables of ours to let go. */
  #implied: DatabaseConfig[];

  constructor(context: HostContext, listener: DatabaseListener) {
    this.#context = context;
    this.#listener = listener;
    this.#implied = JSON.parse(context.state.memory('host').get(IMPLIED_KEY) ?? '[]') as DatabaseConfig[];
  }

  get all(): Capture[] {
    return [...this.#captures.values()];
  }

  /** The capture of a database that was given to the last `configure`. */
  captureOf(config: DatabaseConfig): Capture | undefined {
    const identity = this.#identify(config);
    return this.all.find((capture) => capture.journal.identity === identity);
  }

  /** `declared` are the entries of the connections file, and `named` what table files and readers ask for. */
  configure(declared: readonly DatabaseConfig[], named: readonly DatabaseConfig[]): void {
    const { journals, state, leadership } = this.#context;
    const lingering = this.#implied.filter((config) => this.captureOf(config)?.tables.all.length !== 0);
    const chosen = new Map<string, DatabaseConfig>();
    for (const config of [...sourcesAmong(declared), ...named, ...lingering]) {
      if (leadership && config.name !== leadership.database) continue;
      if (!chosen.has(this.#identify(config))) chosen.set(this.#identify(config), config);
    }
    const wanted = new Set(named.map((config) => this.#identify(config)));
    const inUse = new Set(chosen.keys());
    const kept = new Set<Journal>();
    for (const [identity, config] of chosen) {
      const { journal, formerIdentity: was } = journals.claim(identity, config.name, inUse);
      if (was !== identity && journal.position !== undefined) {
        const message =
          'database has moved; if the old one still exists, it keeps its changes for us until it is detached';
        this.#context.log.warn({ database: config.name, was }, message);
      }
      if (!wanted.has(identity) && journal.position === undefined && !this.#captures.has(journal)) continue;
      kept.add(journal);
      this.#run(journal, config);
    }
    for (const [journal, capture] of this.#captures) {
      if (kept.has(journal)) continue;
      this.#retire(journal);
      if (this.#implied.includes(capture.config)) state.memory(`source ${journal.id}`).set(LET_GO_KEY, 'yes');
    }
    for (const journal of journals.all) if (!kept.has(journal)) this.#warnIfAbandoned(journal);
    // These hold a path and no secret.
    this.#implied = this.all
      .map(({ config }) => config)
      .filter(({ name, settings }) => {
        return !declared.some((config) => config.name === name && isDeepStrictEqual(config.settings, settings));
      });
    state.memory('host').set(IMPLIED_KEY, JSON.stringify(this.#implied));
  }

  async stop(): Promise<void> {
    for (const journal of this.#captures.keys()) this.#retire(journal);
    await Promise.all(this.#stopped.values());
  }

  #warnIfAbandoned(journal: Journal): void {
    const { state, log } = this.#context;
    if (journal.position === undefined || this.#warned.has(journal)) return;
    this.#warned.add(journal);
    if (state.memory(`source ${journal.id}`).get(LET_GO_KEY)) return;
    log.warn(
      { database: journal.name },
      'database is no longer configured, and keeps its changes for us without limit until it is detached',
    );
  }

  #run(journal: Journal, config: DatabaseConfig): void {
    const before = this.#captures.get(journal);
    const running = before?.config;
    const isSame = running?.name === config.name && running.plugin === config.plugin;
    if (isSame && isDeepStrictEqual(running.settings, config.settings)) return;
    this.#retire(journal);
    const { state, log, gaps, takeOver } = this.#context;
    const context = {
      plugin: this.#pluginOf(config),
      journal,
      memory: state.memory(`source ${journal.id}`),
      log: log.child({ database: config.name }),
      gaps,
      ownerId: state.id,
      takeOver: before?.mayTakeOver ?? takeOver,
      stored: () => this.#listener.stored(journal),
      room: () => this.#listener.room(journal),
      changed: () => this.#listener.changed(),
      lock: this.#listener.lock,
    };
    context.memory.set(LET_GO_KEY, undefined);
    this.#warned.delete(journal);
    this.#captures.set(journal, new Capture(config, context, this.#stopped.get(journal) ?? Promise.resolve()));
  }

  #retire(journal: Journal): void {
    const capture = this.#captures.get(journal);
    if (capture) this.#stopped.set(journal, capture.stop());
    this.#captures.delete(journal);
  }

  #identify(config: DatabaseConfig): string {
    let identity = this.#identities.get(config);
    identity ??= `${config.type}:${this.#pluginOf(config).identify?.(config.settings) ?? config.name}`;
    this.#identities.set(config, identity);
    return identity;
  }

  #pluginOf({ type }: DatabaseConfig): SourcePlugin {
    const plugin = this.#context.sources.find((source) => source.type === type);
    if (!plugin) throw new RangeError(`there is no source of type "${type}"`);
    return plugin;
  }
}
