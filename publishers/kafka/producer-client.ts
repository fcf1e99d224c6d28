/**
 * Uses the library's connections and codecs, and not its producer, which retries by itself, reports one result for many
 * partitions, and cannot take up a stored producer id.
 */
import { BufferPool } from '../../base/buffer-pool.js';
import type { NotifyError } from '../../base/notify-error.js';
import { BrokerPool } from '../../clients/kafka/broker-pool.js';
import type { ErrorName } from '../../clients/kafka/connection-errors.js';
import type { KafkaAddress, KafkaClientOptions } from '../../clients/kafka/kafka-settings.js';
import { errorName, kafka } from '../../clients/kafka/library.js';
import type { Lead } from '../../plugin/lead.js';
import { type NumberedBatch, type Producer, produceRequest } from './produce-request.js';

const { createTopicsV7, describeConfigsV4, initProducerIdV3, metadataV9, produceV9 } = kafka;
const produce = kafka.createAPI<Parameters<typeof produceRequest>, ReturnType<typeof produceV9.parseResponse>>(
  produceV9.api.key,
  produceV9.api.version,
  produceRequest,
  produceV9.parseResponse,
);

/** How long a broker may wait for the others. It is below the host's deadline, so that the cause is heard. */
const BROKER_TIMEOUT_MS = 10_000;
/** The host ends a silent connection long before, unless the message is huge. */
const REQUEST_TIMEOUT_MS = 20 * 60_000;
const rooms = new BufferPool(2 * 2 ** 20, 4);

/**
 * Nothing here retries. What a broker says of one topic or batch is returned. A call that rejects, always with a
 * `NotifyError`, has made the client useless.
 */
export class ProducerClient {
  /** Resolves when a connection that was open has ended, unless `close` ended it. */
  readonly lost: Promise<NotifyError>;
  readonly #pool: BrokerPool;
  readonly #brokers = new Map<number, KafkaAddress>();

  constructor(options: KafkaClientOptions, lead?: Lead) {
    let onLost: ((error: NotifyError) => void) | undefined;
    this.lost = new Promise((resolve) => {
      onLost = resolve;
    });
    const requiredApis = [produceV9.api, initProducerIdV3.api];
    this.#pool = new BrokerPool({ ...options, requestTimeoutMs: REQUEST_TIMEOUT_MS, requiredApis, onLost, lead });
  }

  /** Connects to a bootstrap server, and returns the cluster's id. */
  async open(): Promise<string> {
    await this.#pool.bootstrap();
    return this.#pool.clusterId;
  }

  async newProducer(): Promise<Producer | ErrorName> {
    const { errorCode, producerId, producerEpoch } = await this.#pool.askAny((link) =>
      initProducerIdV3.api.async(link, null, BROKER_TIMEOUT_MS, -1n, -1),
    );
    return errorName(errorCode) ?? { id: producerId, epoch: producerEpoch };
  }

  /** For each topic, the leader of each partition. */
  async leaders(topics: readonly string[]): Promise<Map<string, readonly number[] | ErrorName>> {
    const response = await this.#pool.askAny((link) => metadataV9.api.async(link, [...topics], false, false));
    for (const { nodeId, host, port } of response.brokers) this.#brokers.set(nodeId, { host, port });
    return new Map(
      response.topics.map(({ name, errorCode, partitions }) => {
        const inOrder = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
        return [name ?? '', errorName(errorCode) ?? inOrder.map(({ leaderId }) => leaderId)];
      }),
    );
  }

  /** Whether the topic's `cleanup.policy` includes compaction. */
  async isCompacted(resourceName: string): Promise<boolean | ErrorName> {
    if (!this.#pool.supports(describeConfigsV4.api)) return 'UNSUPPORTED_VERSION';
    const resourceType = kafka.ConfigResourceTypes.TOPIC;
    const topic = { resourceType, resourceName, configurationKeys: ['cleanup.policy'] };
    const { results } = await this.#pool.askAny((link) => describeConfigsV4.api.async(link, [topic], false, false));
    const { errorCode = -1, configs = [] } = results[0] ?? {};
    return errorName(errorCode) ?? configs.some(({ value }) => value?.includes('compact'));
  }

  async createTopic(name: string): Promise<ErrorName | undefined> {
    const topic = { name, numPartitions: -1, replicationFactor: -1, assignments: [], configs: [] };
    // A KRaft broker forwards this, and names any broker as the controller. Under ZooKeeper only the real one will do.
    const { controllerId } = await this.#pool.askAny((link) => metadataV9.api.async(link, [], false, false));
    const address = this.#brokers.get(controllerId) ?? (await this.#pool.bootstrap());
    const { topics } = await this.#pool.ask({ address }, (link) =>
      createTopicsV7.api.async(link, [topic], BROKER_TIMEOUT_MS, false),
    );
    return errorName(topics[0]?.errorCode ?? 0);
  }

  /**
   * Writes batches for different partitions of one leader, and waits for all in-sync replicas. Returns the error
   * of each, if any. No record is read after `close`.
   */
  async produce(
    leader: number,
    batches: readonly NumberedBatch[],
    producer: Producer,
  ): Promise<(ErrorName | undefined)[]> {
    const address = this.#brokers.get(leader);
    if (!address) return batches.map(() => 'LEADER_NOT_AVAILABLE');
    const room = rooms.take();
    // The records are copied into the request before this call returns.
    const response = await this.#pool.ask({ address }, (link) =>
      produce.async(link, batches, producer, BROKER_TIMEOUT_MS, room),
    );
    rooms.give(room);
    const codes = new Map<string, number>();
    for (const { name, partitionResponses } of response.responses) {
      for (const { index, errorCode } of partitionResponses) codes.set(`${name}:${index}`, errorCode);
    }
    return batches.map(({ topic, partition }) => errorName(codes.get(`${topic}:${partition}`) ?? -1));
  }

  close(): void {
    this.#pool.close();
  }
}
