import { NotifyError } from '../../base/notify-error.js';
import type { BrokerConfig } from '../../plugin/connection.js';
import type { PublisherPlugin } from '../../plugin/publisher.js';
import type { EntryConfig } from '../config/types.js';
import { topicOf } from '../routes/fit-topic.js';
import type { RouteDefinition } from './route-fit.js';

export type PlacedEntry = Omit<RouteDefinition, 'describeAgain'>;

/** An `_events` topic may go unused for months, and would then hold its entry up. So the broker is asked beforehand. */
export class EventsTopics {
  readonly #broker: BrokerConfig;
  readonly #plugin: PublisherPlugin | undefined;
  readonly #asked = new Set<string>();

  constructor(broker: BrokerConfig, plugin: PublisherPlugin | undefined) {
    this.#broker = broker;
    this.#plugin = plugin;
  }

  /** A warning for each topic that the broker would refuse, once. A broker that does not answer is reported elsewhere. */
  async check(entries: readonly PlacedEntry[], signal: AbortSignal): Promise<NotifyError[]> {
    if (!this.#plugin?.checkTopics) return [];
    const { name, settings } = this.#broker;
    const users = new Map<string, EntryConfig>();
    for (const { entry, origin, meaning } of entries) {
      const topic = topicOf(entry, origin, meaning).eventsTopic;
      if (entry.broker !== name || !topic.endsWith('_events') || this.#asked.has(topic)) continue;
      users.set(topic, entry);
      this.#asked.add(topic);
    }
    if (users.size === 0) return [];
    const reasons = await this.#plugin.checkTopics(settings, [...users.keys()], signal).catch(() => {
      for (const topic of users.keys()) this.#asked.delete(topic);
      return [];
    });
    return [...reasons].map(
      ([topic, reason]) =>
        new NotifyError({
          code: 'EVENTS_TOPIC_REFUSED',
          message: `The broker "${name}" would refuse this entry's errors and truncates on ${JSON.stringify(topic)}: ${reason}`,
          remedy: 'Put that right now, or the entry will wait at the first such message.',
          place: users.get(topic)?.locate(['topic']),
        }),
    );
  }
}
