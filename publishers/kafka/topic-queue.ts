/**
 * One topic's unanswered messages. It decides what may be written next, and does no I/O.
 *
 * A round takes messages from the front only, and the next starts when all of it is answered, so nothing overtakes a
 * batch that failed. A message without a key goes to every partition and ends its round: if one partition failed while
 * another had taken later rows, the repeat of a `truncate` would arrive after those rows and undo them.
 */
import { createHash } from 'node:crypto';
import type { ErrorName } from '../../clients/kafka/connection-errors.js';
import type { ConnectionEvents, OutgoingMessage } from '../../plugin/publisher.js';
import { partitionOf } from './partitioner.js';
import type { Batch, KafkaRecord } from './produce-request.js';
import { recordHeaders } from './record-headers.js';
import { isFinal, isTooLarge, reasonFor } from './refusals.js';

/** Half of Kafka's default limit for a batch. */
const BATCH_BYTES = 512 * 1024;
const RECORD_OVERHEAD_BYTES = 16;
/** Time enough for a leader to move. After that the entry waits alone. */
const MAX_FAILURES = 5;

export type Answers = Pick<ConnectionEvents, 'delivered' | 'refused'>;

interface Item {
  readonly message: OutgoingMessage;
  /** For a message without a key: the partitions that do not have it yet. */
  missing?: Set<number>;
  answered?: true;
}

export interface QueuedBatch extends Batch {
  readonly queue: TopicQueue;
  readonly items: Item[];
  readonly records: KafkaRecord[];
  sizeBytes: number;
}

export class TopicQueue {
  readonly topic: string;
  /** The leader of each partition. Absent when they must be looked up. */
  leaders: readonly number[] | undefined;
  /** Absent until a `delete` needs it. It is looked up again along with the leaders. */
  isCompacted: boolean | undefined;
  /** Rounds in a row that failed for a reason that may pass. */
  failures = 0;
  readonly #answers: Answers;
  #items: Item[] = [];
  #batchBytes = BATCH_BYTES;
  #needsKeys = false;
  #error: ErrorName | undefined;

  constructor(topic: string, answers: Answers) {
    this.topic = topic;
    this.#answers = answers;
  }

  get isEmpty(): boolean {
    return this.#items.length === 0;
  }

  get hasDelete(): boolean {
    return this.#items.some(({ message }) => needsTombstoneIfCompacted(message));
  }

  add(message: OutgoingMessage): void {
    this.#items.push({ message });
  }

  /** At most one batch for each partition. */
  startRound(): QueuedBatch[] {
    const { leaders, topic } = this;
    if (!leaders) return [];
    const batches = new Map<number, QueuedBatch>();
    const put = (item: Item, partition: number, key: Buffer | undefined, value: Buffer): boolean => {
      let batch = batches.get(partition);
      const { message } = item;
      const { headers, sizeBytes: headerBytes = 0 } = recordHeaders(message) ?? {};
      const hasTombstone = message.tombstone === 'after' || (this.isCompacted && needsTombstoneIfCompacted(message));
      const keyBytes = ((key?.length ?? 0) + headerBytes + RECORD_OVERHEAD_BYTES) * (hasTombstone ? 2 : 1);
      const sizeBytes = (batch?.sizeBytes ?? 0) + value.length + keyBytes;
      if (batch && sizeBytes > this.#batchBytes) return false;
      batch ??= { queue: this, topic, partition, leader: leaders[partition] ?? -1, items: [], records: [], sizeBytes };
      batches.set(partition, batch);
      batch.sizeBytes = sizeBytes;
      batch.items.push(item);
      batch.records.push({ key, value: message.tombstone === 'instead' ? undefined : value, headers });
      if (hasTombstone) batch.records.push({ key, value: undefined, headers });
      return true;
    };
    for (const item of this.#items) {
      const { key, nullKey, bytes, start, end } = item.message;
      if (this.isCompacted === undefined && needsTombstoneIfCompacted(item.message)) break;
      const value = bytes.subarray(start, end);
      if (key) {
        if (put(item, partitionOf(key, leaders.length), nullKey ? undefined : key, value)) continue;
      } else {
        item.missing ??= new Set(leaders.keys());
        for (const partition of item.missing) put(item, partition, this.#needsKeys ? keyFor(value) : undefined, value);
      }
      break;
    }
    return [...batches.values()];
  }

  written({ items, partition }: QueuedBatch): void {
    for (const item of items) {
      item.missing?.delete(partition);
      if (item.missing?.size || item.answered) continue;
      item.answered = true;
      this.#answers.delivered(item.message.sequence);
    }
  }

  rejected({ items, records, sizeBytes }: QueuedBatch, error: ErrorName): void {
    const [first] = items;
    // A message without a key is the last of its batch. A row with a `nullKey` is not given one.
    if (error === 'INVALID_RECORD' && !items.at(-1)?.message.key && !records.at(-1)?.key) {
      this.#needsKeys = true;
    } else if (!isTooLarge(error)) {
      this.#error = error;
    } else if (items.length > 1) {
      // Kafka does not say what its limit is, and the limit is on the batch.
      this.#batchBytes = Math.min(this.#batchBytes, sizeBytes / 2);
    } else if (first && !first.answered) {
      first.answered = true;
      this.#answers.refused(first.message.sequence, { reason: 'it is over max.message.bytes', tooLarge: true });
    }
  }

  endRound(): void {
    const error = this.#error;
    this.#error = undefined;
    this.#items = this.#items.filter(({ answered }) => !answered);
    if (error) this.fail(error);
    else this.failures = 0;
  }

  fail(error: ErrorName): void {
    this.leaders = undefined;
    if (isFinal(error) || ++this.failures >= MAX_FAILURES) this.refuse(error);
  }

  /** All together, so that none gets ahead of an earlier one when the topic comes right. */
  refuse(error: ErrorName): void {
    const refusal = { reason: reasonFor(error) };
    this.failures = 0;
    for (const { message } of this.#items.splice(0)) this.#answers.refused(message.sequence, refusal);
  }
}

function needsTombstoneIfCompacted({ deletesKey, tombstone, nullKey }: OutgoingMessage): boolean {
  return deletesKey === true && !tombstone && !nullKey;
}

/** A compacted topic takes no record without a key. One of its own keeps it from being compacted away. */
function keyFor(value: Buffer): Buffer {
  return Buffer.from(`dbnotify:${createHash('sha256').update(value).digest('hex').slice(0, 32)}`);
}
