import { kafkaClientOptions } from '../../base/kafka-settings.js';
import type { Memory } from '../../notifier/contract/plugin.js';
import type { Connection, ConnectionEvents, ConnectOptions, Publisher } from '../../notifier/contract/publisher.js';
import { KafkaConnection } from './kafka-connection.js';
import { PlatformaticCluster } from './platformatic-cluster.js';
import { ProducerIdentity } from './producer-identity.js';
import type { KafkaPublisherSettings } from './settings.js';

export class KafkaPublisher implements Publisher {
  readonly #settings: KafkaPublisherSettings;
  readonly #memory: Memory;

  constructor(settings: KafkaPublisherSettings, memory: Memory) {
    this.#settings = settings;
    this.#memory = memory;
  }

  async connect(events: ConnectionEvents, signal: AbortSignal, options: ConnectOptions): Promise<Connection> {
    const cluster = new PlatformaticCluster(await kafkaClientOptions(this.#settings));
    const giveUp = () => cluster.close();
    signal.throwIfAborted();
    signal.addEventListener('abort', giveUp);
    try {
      const identity = new ProducerIdentity(cluster, await cluster.open(), this.#memory);
      if (options.discardSession) identity.forget();
      await identity.advance();
      return new KafkaConnection({ cluster, identity, events }, this.#settings);
    } catch (error) {
      cluster.close();
      throw signal.aborted ? signal.reason : error;
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
  }

  async close(): Promise<void> {}
}
