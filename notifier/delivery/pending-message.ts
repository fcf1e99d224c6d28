import type { MessageHeader, OutgoingMessage, Qos } from '../../plugin/publisher.js';
import type { Address } from '../messages/message-writer.js';
import type { Notice, Route } from './route.js';

export const Stage = { queued: 0, sent: 1, received: 2, released: 3, done: 4 } as const;
export type Stage = (typeof Stage)[keyof typeof Stage];

/** Where a message came from, so that it can be made again after a refusal. */
export interface MessageSource {
  /** Absent for a sweep's message, and once a restart finds the entry gone. */
  readonly route: Route | undefined;
  /** The id of the journal. */
  readonly journal: number;
}

const NO_BYTES = Buffer.alloc(0);

/** A message from when it is made until the broker has answered for it. */
export class PendingMessage implements OutgoingMessage {
  sequence = 0;
  stage: Stage = Stage.queued;
  resent = false;
  topic: Buffer = NO_BYTES;
  qos: Qos = 0;
  retain = false;
  key: Buffer | undefined = undefined;
  deletesKey = false;
  id: string | undefined = undefined;
  headers: readonly MessageHeader[] | undefined = undefined;
  contentType: string | undefined = undefined;
  tombstone: OutgoingMessage['tombstone'] = undefined;
  nullKey: boolean | undefined = undefined;
  /** Of the payload and the headers. */
  size = 0;
  bytes: Buffer = NO_BYTES;
  start = 0;
  end = 0;
  readonly source: MessageSource;
  /** The number of the change in the journal, or -1 for a notice or a sweep's message. */
  readonly change: number;
  /** Counts the messages that its entry made of that change. */
  part = 0;
  /** Of a batch: two numbers for each message in it, which are how far its change is after `change`, and its part. */
  members: readonly number[] | undefined = undefined;
  topicSlot = 0;
  /** What its entry is owed if it is taken back and the journal cannot make it again. */
  notice: Notice | undefined = undefined;
  /** Whether it is the `error` message that stands in for one that was too large. */
  standIn = false;

  constructor(source: MessageSource, change: number) {
    this.source = source;
    this.change = change;
  }

  get entry(): number | undefined {
    return this.source.route?.id;
  }

  get count(): number {
    return this.members ? this.members.length / 2 : 1;
  }

  /** Whether it removes the message that the broker holds for its topic. */
  get clears(): boolean {
    return this.retain && this.start === this.end;
  }

  /** A batch is about no one row, and CloudEvents has a content type for it. */
  markAsBatch(): void {
    this.key = this.tombstone = this.nullKey = undefined;
    this.deletesKey = false;
    this.contentType = this.contentType?.replace('cloudevents+', 'cloudevents-batch+');
  }

  fill(address: Address, bytes: Buffer, start: number, end: number): void {
    const { topic, qos, retain, key, deletesKey = false, headers } = address;
    this.topic = topic;
    this.qos = qos;
    this.retain = retain;
    this.key = key;
    this.deletesKey = deletesKey;
    this.headers = headers?.length ? headers : undefined;
    this.contentType = address.contentType;
    this.tombstone = address.tombstone;
    this.nullKey = address.nullKey;
    this.size = end - start;
    if (headers) for (const [name, value] of headers) this.size += name.length + value.length;
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }
}
