/**
 * Keeps a request that we gave up on from landing behind newer ones, where it would leave a stale row as the last of
 * its key. Sending one request at a time cannot do that, since the network may still hold one from a dead connection
 * or process. So each connection writes under the same stored producer id with a higher epoch, and Kafka refuses the
 * lower ones.
 *
 * Kafka acknowledges and drops a batch whose numbers it has seen. So no number is used twice in an epoch, an epoch is
 * stored before it is used, and an id is kept only while a request of ours may be on its way.
 *
 * In a failover group the memory may lack the former leader's last epochs. So each turn has a range of epochs, counted
 * from the turn that got the id: the next leader's are higher than any that the former can have used.
 */

import { randomInt } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { NotifyError } from '../../base/notify-error.js';
import { backoffMs } from '../../base/waiting.js';
import type { ErrorName } from '../../clients/kafka/connection-errors.js';
import type { Memory } from '../../plugin/connector.js';
import type { Batch, NumberedBatch, Producer } from './produce-request.js';
import type { ProducerClient } from './producer-client.js';

/** Holds the format's version, the producer id, the epoch, in a group `turn=` and the id's first turn, and the cluster's id. */
const KEY = 'kafkaProducer';
const FORMAT = 1;
const LAST_EPOCH = 32_766;
const EPOCHS_A_TURN = 256;
const SEQUENCES = 2 ** 31;
const TRIES = 6;

interface Stored extends Producer {
  readonly firstTurn: number | undefined;
}

export class ProducerIdentity {
  producer: Producer = { id: -1n, epoch: -1 };
  readonly #cluster: ProducerClient;
  readonly #clusterId: string;
  readonly #memory: Memory;
  readonly #turn: number | undefined;
  readonly #sequences = new Map<string, number>();

  constructor(cluster: ProducerClient, clusterId: string, memory: Memory, turn?: number) {
    this.#cluster = cluster;
    this.#clusterId = clusterId;
    this.#memory = memory;
    this.#turn = turn;
  }

  /** Starts an epoch. Call it before the first batch, and after any that failed. */
  async advance(): Promise<void> {
    const last = this.#stored();
    const next = (last && this.#after(last)) ?? { ...(await this.#fresh()), firstTurn: this.#turn };
    const turn = next.firstTurn === undefined ? '' : `turn=${next.firstTurn} `;
    this.#memory.set(KEY, `${FORMAT} ${next.id} ${next.epoch} ${turn}${this.#clusterId}`);
    this.producer = next;
    this.#sequences.clear();
  }

  /** Makes the next epoch that of a new id. */
  forget(): void {
    this.#memory.set(KEY, undefined);
  }

  number(batch: Batch): NumberedBatch {
    const key = `${batch.topic}:${batch.partition}`;
    const firstSequence = this.#sequences.get(key) ?? 0;
    this.#sequences.set(key, (firstSequence + batch.records.length) % SEQUENCES);
    return { ...batch, firstSequence };
  }

  /** Absent if the id has no epoch left for us. */
  #after(last: Stored): Stored | undefined {
    const [turn, { firstTurn }] = [this.#turn, last];
    if (turn === undefined || firstTurn === undefined) {
      return turn === firstTurn && last.epoch < LAST_EPOCH ? { ...last, epoch: last.epoch + 1 } : undefined;
    }
    const first = (turn - firstTurn) * EPOCHS_A_TURN;
    // A database that is restored from a backup may give a turn twice, and the two should not number batches alike.
    const epoch = last.epoch < first ? first + randomInt(EPOCHS_A_TURN / 2) : last.epoch + 1;
    return epoch < first + EPOCHS_A_TURN && epoch <= LAST_EPOCH ? { ...last, epoch } : undefined;
  }

  #stored(): Stored | undefined {
    const text = this.#memory.get(KEY) ?? '';
    if (Number.parseInt(text, 10) > FORMAT) {
      throw new NotifyError({
        code: 'KAFKA_STATE_TOO_NEW',
        message: 'A newer version of dbnotify stored the producer id of this broker',
        remedy: 'Run that version or a later one.',
      });
    }
    const [, id, epoch, turn, clusterId] = /^\d+ (\d+) (\d+) (?:turn=(\d+) )?(.*)$/.exec(text) ?? [];
    if (!id || clusterId !== this.#clusterId) return undefined;
    return { id: BigInt(id), epoch: Number(epoch), firstTurn: turn === undefined ? undefined : Number(turn) };
  }

  /** A broker that has just started has no ids to give until it has fetched a block of them. */
  async #fresh(): Promise<Producer> {
    for (let tries = 1; ; tries++) {
      const answer = await this.#cluster.newProducer();
      if (typeof answer !== 'string') return answer;
      if (answer !== 'COORDINATOR_LOAD_IN_PROGRESS' || tries === TRIES) throw noProducerId(answer);
      await delay(backoffMs(tries, 1000));
    }
  }
}

function noProducerId(name: ErrorName): NotifyError {
  const forbidden = name === 'CLUSTER_AUTHORIZATION_FAILED';
  return new NotifyError({
    code: 'KAFKA_PRODUCER_ID',
    message: `The Kafka cluster gave us no producer id: ${name}`,
    remedy: forbidden
      ? 'Allow this user to Write to the topics.'
      : 'dbnotify keeps trying. Check that the controllers of the cluster are up.',
    transient: !forbidden,
  });
}
