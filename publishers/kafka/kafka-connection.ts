import { backoffMs, pause } from '../../base/waiting.js';
import type { ErrorName } from '../../clients/kafka/connection-errors.js';
import { isKafkaName } from '../../clients/kafka/kafka-settings.js';
import type { Connection, ConnectionEvents, ConnectionLimits, OutgoingMessage } from '../../plugin/publisher.js';
import type { Compaction } from './compaction.js';
import type { ProducerClient } from './producer-client.js';
import type { ProducerIdentity } from './producer-identity.js';
import { recordHeaders } from './record-headers.js';
import { DEFAULT_MAX_IN_FLIGHT, type KafkaPublisherSettings } from './settings.js';
import { type Answers, type QueuedBatch, TopicQueue } from './topic-queue.js';

/** A broker hangs up on a request over 100 MiB, by default, where it would refuse a smaller one. */
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
/** How long new partitions may go unnoticed. Java's producer waits as long. */
const LEADERS_MAX_AGE_MS = 5 * 60_000;

/** Writes in rounds: one request to each leader, with all that has queued up since the round before. */
export class KafkaConnection implements Connection {
  readonly limits: ConnectionLimits;
  readonly resumed = false;
  readonly #cluster: ProducerClient;
  readonly #identity: ProducerIdentity;
  readonly #compaction: Compaction;
  readonly #events: ConnectionEvents;
  readonly #createTopics: boolean;
  readonly #over = new AbortController();
  readonly #queues = new Map<string, TopicQueue>();
  readonly #waiting = new Set<TopicQueue>();
  readonly #answers: Answers = {
    delivered: (sequence) => this.#over.signal.aborted || this.#events.delivered(sequence),
    refused: (sequence, refusal) => this.#over.signal.aborted || this.#events.refused(sequence, refusal),
  };
  #leadersSinceMs = performance.now();
  #running = false;
  #hasWritten = false;

  constructor(
    parts: { cluster: ProducerClient; identity: ProducerIdentity; compaction: Compaction; events: ConnectionEvents },
    { maxInFlight = DEFAULT_MAX_IN_FLIGHT, createTopics = false }: KafkaPublisherSettings,
  ) {
    this.#cluster = parts.cluster;
    this.#identity = parts.identity;
    this.#compaction = parts.compaction;
    this.#events = parts.events;
    this.#createTopics = createTopics;
    this.limits = { maxInFlight, maxInFlightAtQos2: maxInFlight, maxQos: 2, retain: false };
    void parts.cluster.lost.then((error) => this.#fail(error));
  }

  fits(message: OutgoingMessage): boolean {
    const { start, end, key } = message;
    return end - start + (key?.length ?? 0) + (recordHeaders(message)?.sizeBytes ?? 0) <= MAX_MESSAGE_BYTES;
  }

  send(messages: readonly OutgoingMessage[]): void {
    let topic: Buffer | undefined;
    let queue: TopicQueue | undefined;
    for (const message of messages) {
      if (!queue || message.topic !== topic) {
        topic = message.topic;
        const name = topic.toString();
        queue = this.#queues.get(name) ?? new TopicQueue(name, this.#answers);
        this.#queues.set(name, queue);
        this.#waiting.add(queue);
      }
      queue.add(message);
    }
    if (this.#running) return;
    this.#running = true;
    queueMicrotask(() => this.#run().catch((error) => this.#fail(error)));
  }

  async close(): Promise<void> {
    if (this.#over.signal.aborted) return;
    this.#end();
    if (!this.#hasWritten || this.#waiting.size > 0) return;
    try {
      this.#identity.forget();
    } catch {
      // The disk is full. The next start takes the id up, as after a crash.
    }
  }

  async #run(): Promise<void> {
    const { signal } = this.#over;
    while (this.#waiting.size > 0 && !signal.aborted) {
      this.#expireLeaders();
      await this.#lookUp([...this.#waiting].filter(({ leaders }) => !leaders));
      for (const queue of this.#waiting) await this.#compaction.lookUp(queue, this.#cluster);
      await this.#writeRound();
      let failures = 0;
      for (const queue of this.#waiting) {
        if (queue.isEmpty) this.#waiting.delete(queue);
        failures = Math.max(failures, queue.failures);
      }
      if (failures > 0) await pause(backoffMs(failures, 1000), signal);
    }
    this.#running = false;
  }

  #expireLeaders(): void {
    if (performance.now() - this.#leadersSinceMs < LEADERS_MAX_AGE_MS) return;
    this.#leadersSinceMs = performance.now();
    for (const queue of this.#queues.values()) {
      queue.leaders = undefined;
      if (!this.#waiting.has(queue)) this.#queues.delete(queue.topic);
    }
  }

  async #lookUp(queues: readonly TopicQueue[]): Promise<void> {
    const names = queues.map(({ topic }) => topic).filter(isKafkaName);
    const found = names.length > 0 ? await this.#cluster.leaders(names) : undefined;
    for (const queue of queues) {
      queue.isCompacted = undefined;
      const leaders = found?.get(queue.topic) ?? 'INVALID_TOPIC_EXCEPTION';
      if (leaders === 'UNKNOWN_TOPIC_OR_PARTITION') await this.#create(queue);
      else if (typeof leaders === 'string') queue.fail(leaders);
      else if (leaders.length === 0) queue.fail('LEADER_NOT_AVAILABLE');
      else queue.leaders = leaders;
    }
  }

  async #create(queue: TopicQueue): Promise<void> {
    const error = this.#createTopics ? await this.#cluster.createTopic(queue.topic) : 'UNKNOWN_TOPIC_OR_PARTITION';
    if (error && error !== 'TOPIC_ALREADY_EXISTS') queue.refuse(error);
    else queue.fail('LEADER_NOT_AVAILABLE');
  }

  async #writeRound(): Promise<void> {
    const queues = [...this.#waiting].filter(({ leaders }) => leaders);
    const batches = queues.flatMap((queue) => queue.startRound());
    const leaders = [...new Set(batches.map(({ leader }) => leader))];
    // Every leader is heard out. Otherwise one that is down would make the others get repeats on each reconnect.
    const results = await Promise.allSettled(
      leaders.map((leader) =>
        this.#write(
          leader,
          batches.filter((batch) => batch.leader === leader),
        ),
      ),
    );
    const errors = results.flatMap((result) => {
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    });
    if (this.#over.signal.aborted) return;
    for (const queue of queues) {
      queue.endRound();
      if (queue.isEmpty) this.#waiting.delete(queue);
    }
    if (errors.includes('INVALID_PRODUCER_EPOCH')) this.#identity.forget();
    if (errors.length > 0) await this.#identity.advance();
  }

  async #write(leader: number, batches: readonly QueuedBatch[]): Promise<ErrorName[]> {
    const numbered = batches.map((batch) => this.#identity.number(batch));
    const errors = await this.#cluster.produce(leader, numbered, this.#identity.producer);
    for (const [index, batch] of batches.entries()) {
      const error = errors[index];
      if (error) batch.queue.rejected(batch, error);
      else batch.queue.written(batch);
      this.#hasWritten ||= !error;
    }
    return errors.filter((error) => error !== undefined);
  }

  #fail(error: unknown): void {
    if (this.#over.signal.aborted) return;
    this.#end();
    this.#events.failed(error);
  }

  #end(): void {
    this.#over.abort();
    this.#cluster.close();
  }
}
