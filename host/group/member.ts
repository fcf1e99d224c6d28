import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { alwaysOn, errorFields, rejectionFields } from '../../base/log.js';
import { NotifyError } from '../../base/notify-error.js';
import { OneAtATime } from '../../base/one-at-a-time.js';
import { aborted } from '../../base/waiting.js';
import type { BoundPlan } from '../../loaders/contract/plan.js';
import { parseTableFile } from '../../notifier/config/parse-table-file.js';
import { type DatabaseConfig, sourcesAmong } from '../../plugin/connection.js';
import type { ConnectionsFile } from '../config/connections-file.js';
import { type ConfigSnapshot, type FileContent, isMissing, TABLES_FOLDER } from '../config/read-config-folder.js';
import { watchConfigFolder } from '../config/watch-config-folder.js';
import { serveControl } from '../control/control-server.js';
import type { MemberContext } from '../host-context.js';
import { EXTENSION_SCOPE, type HostExtension } from '../host-extension.js';
import { superviseJobs } from '../jobs/job-supervisor.js';
import type { HostStatus } from '../status/types.js';
import { type Candidacy, Candidate } from './candidate.js';
import { forwardCommand } from './forward-command.js';
import { groupStatus } from './group-status.js';

const BALANCE_EVERY_MS = 1000;

interface SortedFile {
  readonly content: FileContent;
  readonly database?: string;
  readonly errors?: readonly [NotifyError, ...NotifyError[]];
}

/** A host of a failover group. It gives each database's files and jobs to the term that leads it here, if any does. */
export class Member {
  readonly ready: Promise<void>;
  readonly #context: MemberContext;
  readonly #connections: ConnectionsFile;
  readonly #cluster: string | undefined;
  readonly #candidates = new Map<string, Candidate>();
  readonly #stopped = new Map<string, Promise<void>>();
  /** Knows every job, and runs them only where the group has no database to elect by. */
  readonly #jobs: HostExtension;
  readonly #turns = new OneAtATime();
  readonly #watcher: { close(): Promise<void> };
  readonly #control: Promise<{ close(): Promise<void> } | undefined>;
  readonly #balancer: NodeJS.Timeout;
  readonly #stopRequest = new AbortController();
  readonly #startedAt = new Date().toISOString();
  #snapshot: ConfigSnapshot;
  #files = new Map<string, SortedFile>();
  #jobsHome: string | undefined;
  #isReady = false;
  #stopping: Promise<void> | undefined;

  constructor(context: MemberContext, connections: ConnectionsFile, snapshot: ConfigSnapshot, cluster?: string) {
    const { configDir, log, state } = context;
    this.#context = context;
    this.#connections = connections;
    this.#cluster = cluster;
    this.#snapshot = snapshot;
    this.#sortFiles(true);
    const services = { configDir, log, memory: state.memory(EXTENSION_SCOPE) };
    this.#jobs = superviseJobs(
      { ...services, connections: () => connections.config, plugins: () => connections.plugins },
      cluster,
      { runs: (plan) => this.#homeOf(plan) === undefined, passed: () => this.#moveJobs() },
    );
    const known = this.#turns.run(() => this.#jobs.ready.then(() => this.#nominate()));
    this.#watcher = watchConfigFolder(configDir, snapshot, (next) => void this.#turns.run(() => this.#apply(next)));
    this.#control = serveControl(state.folder, { status: () => this.status() }, (command, argument, signal) =>
      forwardCommand({ command, argument, signal }, this.#inUse, this.#jobs),
    ).catch((error: NotifyError) => void log.error(errorFields(error), 'commands cannot reach this host'));
    let turn = 0;
    this.#balancer = setInterval(() => {
      const led = this.#inUse.filter(({ hasLock }) => hasLock);
      if (led.length > 1 && led.every(({ term }) => term)) void led[turn++ % led.length]?.considerHandOver();
    }, BALANCE_EVERY_MS);
    this.ready = this.#becomeReady(known);
  }

  status(): Promise<HostStatus> {
    const { config, errors } = this.#connections;
    const { tables } = this.#snapshot;
    const isFine = !(tables instanceof NotifyError) || (this.#context.runsJobs && isMissing(tables));
    const own = this.#jobs.status();
    return groupStatus(this.#inUse, {
      config,
      startedAt: this.#startedAt,
      ready: this.#isReady && !this.#stopping,
      errors: [...[...errors, ...(isFine ? [] : [tables])].map((error) => error.toJSON()), ...own.errors],
      rejected: [...this.#files].flatMap(([name, { errors }]) => (errors ? { name, errors } : [])),
      jobs: own.jobs,
    });
  }

  /** No broker runs in a member. */
  acceptorOf(): undefined {}

  /** Hands over each database that it leads, once what is in flight has been answered. */
  stop(): Promise<void> {
    this.#stopRequest.abort();
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  get #inUse(): Candidate[] {
    return [...this.#candidates.values()].filter(({ isInUse }) => isInUse);
  }

  async #becomeReady(known: Promise<void>): Promise<void> {
    const tried = known.then(() => Promise.all([this.#control, ...this.#inUse.map(({ tried }) => tried)]));
    await Promise.race([tried, aborted(this.#stopRequest.signal)]);
    this.#isReady = true;
    if (!this.#stopping) alwaysOn(this.#context.log).info('ready');
  }

  async #apply(snapshot: ConfigSnapshot): Promise<void> {
    const isChanged = await this.#connections.update(snapshot.connections);
    this.#snapshot = snapshot;
    this.#sortFiles(isChanged);
    this.#nominate();
    if (isChanged) this.#jobs.connectionsChanged();
    this.#moveJobs();
    const passes = this.#inUse.map(({ term, of }) => term?.host.apply(of.snapshot()));
    if (isChanged) void Promise.all(passes).then(() => this.#connections.logApplied());
  }

  /** A file that cannot be read goes to every term, since one of them may be running its last good version. */
  #sortFiles(isReconnected: boolean): void {
    const { tables } = this.#snapshot;
    if (tables instanceof NotifyError) return;
    const { configDir, log } = this.#context;
    const sort = (name: string, content: FileContent): SortedFile => {
      const known = this.#files.get(name);
      if (known?.content === content && !isReconnected) return known;
      const parsed =
        content instanceof NotifyError
          ? { errors: [content] as const }
          : parseTableFile(join(configDir, TABLES_FOLDER, name), content, this.#connections.config, this.#context);
      if ('value' in parsed) return { content, database: parsed.value.database.name };
      if (!this.#inUse.some(({ term }) => term))
        alwaysOn(log).error({ file: name, ...rejectionFields(parsed.errors) }, 'config rejected');
      // A broken edit must not move the jobs, which go with the first database in use.
      return { content, database: known?.database, errors: parsed.errors };
    };
    this.#files = new Map([...tables].map(([name, content]) => [name, sort(name, content)]));
  }

  #isWanted(name: string): boolean {
    const plans = this.#jobs.plans ?? [];
    return (
      [...this.#files.values()].some(({ database }) => database === name) ||
      plans.some(({ input }) => input.capturedTable?.database.name === name)
    );
  }

  /** The database whose leader runs the job. One that reads no journal goes with the first that is in use. */
  #homeOf(plan?: BoundPlan): string | undefined {
    const own = plan?.input.capturedTable?.database;
    return (own ?? this.#connections.config.databases.find(({ name }) => this.#isWanted(name)))?.name;
  }

  #moveJobs(): void {
    const home = this.#homeOf();
    if (home === this.#jobsHome) return;
    this.#jobsHome = home;
    this.#jobs.connectionsChanged();
    for (const { term } of this.#inUse) term?.host.extension?.connectionsChanged();
  }

  #nominate(): void {
    const databases = this.#stopRequest.signal.aborted ? [] : sourcesAmong(this.#connections.config.databases);
    const unplaced = (database: DatabaseConfig) => ({ ...database, place: undefined });
    for (const [name, candidate] of this.#candidates) {
      if (databases.some((it) => isDeepStrictEqual(unplaced(it), unplaced(candidate.of.database)))) continue;
      this.#stopped.set(name, candidate.stop());
      this.#candidates.delete(name);
    }
    for (const database of databases.filter(({ name }) => !this.#candidates.has(name))) {
      const previous = this.#stopped.get(database.name) ?? Promise.resolve();
      this.#candidates.set(database.name, new Candidate(this.#candidacy(database), previous));
    }
  }

  #candidacy(database: DatabaseConfig): Candidacy {
    const [context, connections] = [this.#context, this.#connections];
    const { name, type, settings } = database;
    const plugin = context.sources.find((source) => source.type === type);
    if (!plugin?.groups) throw new RangeError(`there is no source of type "${type}" for a group`);
    return {
      ...{ group: String(connections.config.failoverGroup), database, plugin, context, connections },
      identity: `${type}:${plugin.identify?.(settings) ?? name}`,
      support: plugin.groups,
      isWanted: () => this.#isWanted(name),
      load: () => [...this.#candidates.values()].filter(({ hasLock }) => hasLock).length,
      snapshot: () => {
        const { tables } = this.#snapshot;
        const own = [...this.#files].filter(([, file]) => file.errors || file.database === name);
        const files = new Map(own.map(([file, { content }]) => [file, content]));
        return { ...this.#snapshot, tables: tables instanceof NotifyError ? tables : files };
      },
      extend: (services, newcomers) =>
        superviseJobs(services, this.#cluster, { runs: (plan) => this.#homeOf(plan) === name, newcomers }),
    };
  }

  async #stop(): Promise<void> {
    clearInterval(this.#balancer);
    try {
      await (await this.#control)?.close();
      await this.#watcher.close();
      await this.#jobs.stop();
      await this.#turns.run(async () => this.#nominate());
      await Promise.all(this.#stopped.values());
    } finally {
      this.#context.state.close();
      await this.#connections.close();
    }
    this.#context.log.info('stopped');
  }
}
