import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../base/group-by.js';
import { filtersOf, parseTopic } from '../notifier/config/parse-topic.js';
import type { EntryConfig } from '../notifier/config/types.js';
import { Backlog } from '../notifier/delivery/backlog.js';
import { BrokerLink, DISCARD_SESSION, type LinkGuard } from '../notifier/delivery/broker-link.js';
import { brokerDigest } from '../notifier/delivery/entry-digest.js';
import { Outbox } from '../notifier/delivery/outbox.js';
import type { Route } from '../notifier/delivery/route.js';
import { topicsOfAnyTable } from '../notifier/routes/fit-topic.js';
import type { BrokerConfig } from '../plugin/connection.js';
import type { BrokerFeatures } from '../plugin/publisher.js';
import type { HostContext } from './host-context.js';
import { BROKER_FOLDER } from './state/layout.js';

/**
 * A backlog for each broker that is owed anything, and a link for each that is configured. They are apart so that a
 * broker that is edited, or missing from the connections file for a while, loses nothing.
 */
export class Brokers {
  readonly #context: HostContext;
  readonly #guard: LinkGuard;
  readonly #backlogs = new Map<string, Backlog>();
  readonly #links = new Map<string, BrokerLink>();
  readonly #stopped = new Map<string, Promise<void>>();
  #entryTopics = new Map<string, readonly string[]>();

  constructor(context: HostContext, routes: readonly Route[], guard: LinkGuard) {
    this.#guard = guard;
    this.#context = context;
    for (const name of Outbox.brokers(context.state)) {
      this.#open(name, routesOf(name, routes));
      if (context.state.lostPower) context.state.memory(`broker ${name}`).set(DISCARD_SESSION, 'yes');
    }
  }

  get backlogs(): Backlog[] {
    return [...this.#backlogs.values()];
  }

  get links(): BrokerLink[] {
    return [...this.#links.values()];
  }

  /** What each connected broker can do, by the digest of its settings. */
  get features(): Record<string, BrokerFeatures | undefined> {
    return Object.fromEntries(
      [...this.#links.values()].map(({ config, features }) => [brokerDigest(config), features]),
    );
  }

  linkOf(name: string): BrokerLink | undefined {
    return this.#links.get(name);
  }

  backlogOf(name: string): Backlog {
    return this.#backlogs.get(name) ?? this.#open(name, []);
  }

  setRoutes(routes: readonly Route[]): void {
    for (const { record } of routes) this.backlogOf(record.broker);
    for (const [name, backlog] of this.#backlogs) backlog.setRoutes(routesOf(name, routes));
    for (const link of this.#links.values()) void link.checkTopics();
  }

  /** Notes the topics of `entries`, which need not run yet, and of what any route has retained. */
  claimTopics(entries: readonly EntryConfig[]): void {
    const retained = this.backlogs.flatMap(({ broker, routes }) =>
      routes.flatMap(({ definition, record: { known } }) => {
        const topicTemplate = !definition && known?.retainsOn && parseTopic(known.retainsOn);
        return topicTemplate && 'texts' in topicTemplate ? { broker, topicTemplate } : [];
      }),
    );
    this.#entryTopics = new Map();
    const wanted = entries.flatMap((entry) =>
      topicsOfAnyTable(entry).map((topicTemplate) => ({ broker: entry.broker, topicTemplate })),
    );
    for (const [name, claims] of groupBy([...wanted, ...retained], ({ broker }) => broker)) {
      this.#entryTopics.set(name, [...new Set(claims.flatMap(({ topicTemplate }) => filtersOf(topicTemplate)))]);
    }
  }

  configure(configs: readonly BrokerConfig[]): void {
    for (const [name, { config }] of this.#links) {
      const next = configs.find((other) => other.name === name);
      if (!isDeepStrictEqual({ ...next, place: undefined }, { ...config, place: undefined })) this.#retire(name);
    }
    const { publishers, state, log } = this.#context;
    for (const config of configs) {
      const { name } = config;
      const plugin = publishers.find(({ type }) => type === config.type);
      if (!plugin || this.#links.has(name)) continue;
      const entryTopics = () => this.#entryTopics.get(name) ?? [];
      // A name may have any character, and a file system may ignore case.
      const folder = join(state.folder, BROKER_FOLDER + createHash('sha256').update(name).digest('hex').slice(0, 12));
      const context = {
        name,
        folder,
        isDiskLow: () => state.disk.isLow,
        memory: state.memory(`broker ${name}`),
        log: log.child({ broker: name }),
        entryTopics,
        lead: state.lead,
      };
      const previous = this.#stopped.get(name) ?? Promise.resolve();
      const target = { config, plugin, context, guard: this.#guard };
      this.#links.set(name, new BrokerLink(target, this.backlogOf(name), previous));
    }
  }

  wake(): void {
    for (const link of this.#links.values()) link.wake();
  }

  /** Finishes what is in flight, and stores exactly what is left, so that the next start repeats nothing. */
  async stop(): Promise<void> {
    for (const name of this.#links.keys()) this.#retire(name);
    await Promise.all(this.#stopped.values());
    for (const backlog of this.backlogs) {
      backlog.outbox.markStale();
      backlog.saveAll();
    }
  }

  #retire(name: string): void {
    const link = this.#links.get(name);
    if (link) this.#stopped.set(name, link.stop());
    this.#links.delete(name);
  }

  #open(name: string, routes: readonly Route[]): Backlog {
    const { state, journals, gaps, log, takeOver } = this.#context;
    const backlog = new Backlog(name, routes, { state, journals, gaps, takeOver, log: log.child({ broker: name }) });
    this.#backlogs.set(name, backlog);
    return backlog;
  }
}

function routesOf(broker: string, routes: readonly Route[]): Route[] {
  return routes.filter(({ record }) => record.broker === broker);
}
