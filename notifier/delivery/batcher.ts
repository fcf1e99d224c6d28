import { createHash } from 'node:crypto';
import type { MessageHeader, OutgoingMessage } from '../../plugin/publisher.js';
import type { Address, MessageWriter } from '../messages/message-writer.js';
import type { PendingMessage } from './pending-message.js';
import type { Route } from './route.js';

const MAX_BATCH_BYTES = 256 * 1024;
const OPEN = 0x5b;
const COMMA = 0x2c;
const CLOSE = 0x5d;

/** One message's JSON, and where it came from. */
export interface Element {
  readonly change: number;
  readonly part: number;
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

interface OpenBatch {
  readonly route: Route;
  /** That of the first element, which becomes the batch's. */
  readonly message: PendingMessage;
  readonly topic: string;
  readonly elements: Element[];
  /** Of the array. */
  sizeBytes: number;
}

/**
 * Joins the consecutive messages of an entry that share a topic and headers. An entry and a topic each have at most one
 * open batch, which is closed before anything else of theirs goes on, so both keep commit order. No batch stays open
 * beyond `closeAll`, so none waits, and nothing that is stored needs to know of one.
 */
export class Batcher {
  /** Whether the broker takes a message of that size. */
  fits: (message: OutgoingMessage) => boolean = () => true;
  readonly #out: MessageWriter;
  readonly #emit: (message: PendingMessage) => void;
  readonly #byRoute = new Map<Route, OpenBatch>();
  readonly #byTopic = new Map<string, OpenBatch>();

  constructor(out: MessageWriter, emit: (message: PendingMessage) => void) {
    this.#out = out;
    this.#emit = emit;
  }

  /** Returns false if the entry has no open batch that can take it. The bytes must last until `closeAll`. */
  append(route: Route, address: Address, element: Element): boolean {
    const batch = this.#byRoute.get(route);
    if (!batch || element.change < 0) return false;
    const { message } = batch;
    const sizeBytes = batch.sizeBytes + 1 + element.end - element.start;
    if (sizeBytes > Math.min(MAX_BATCH_BYTES, route.maxBatchBytes)) return false;
    if (message.topic !== address.topic && !message.topic.equals(address.topic)) return false;
    if (!sameHeaders(message.headers, address.headers)) return false;
    message.end = message.start + sizeBytes;
    if (!this.fits(message)) return false;
    batch.sizeBytes = sizeBytes;
    if (batch.elements.push(element) >= route.batchSize) this.#close(batch);
    return true;
  }

  /** Starts a batch with `message`. A notice stays alone, since the journal cannot make it again. */
  open(route: Route, message: PendingMessage): void {
    const former = this.#byRoute.get(route);
    if (former) this.#close(former);
    this.closeTopic(message.topic);
    const { change, part, bytes, start, end } = message;
    const elements = [{ change, part, bytes, start, end }];
    const batch = { route, message, topic: message.topic.toString('latin1'), elements, sizeBytes: end - start + 2 };
    message.markAsBatch();
    this.#byRoute.set(route, batch);
    this.#byTopic.set(batch.topic, batch);
    if (change < 0 || route.batchSize === 1 || batch.sizeBytes >= MAX_BATCH_BYTES) this.#close(batch);
  }

  closeTopic(topic: Buffer): void {
    const batch = this.#byTopic.size > 0 && this.#byTopic.get(topic.toString('latin1'));
    if (batch) this.#close(batch);
  }

  closeAll(): void {
    for (const batch of this.#byRoute.values()) this.#close(batch);
  }

  #close({ route, message, topic, elements, sizeBytes }: OpenBatch): void {
    this.#byRoute.delete(route);
    this.#byTopic.delete(topic);
    const out = this.#out;
    if (!out.reserve(sizeBytes)) throw new RangeError(`There is no memory for a batch of ${sizeBytes} bytes`);
    const { bytes, start } = out;
    const members: number[] = [];
    let at = start;
    for (const element of elements) {
      bytes[at] = at === start ? OPEN : COMMA;
      at += 1 + element.bytes.copy(bytes, at + 1, element.start, element.end);
      members.push(element.change - message.change, element.part);
    }
    bytes[at++] = CLOSE;
    out.keep(at);
    message.fill(message, bytes, start, at);
    message.members = members;
    // A receiver drops an id that it has seen, so the id must stand for all of the contents.
    message.id &&= createHash('sha256')
      .update(`${message.id} ${members} `)
      .update(bytes.subarray(start, at))
      .digest('hex')
      .slice(0, 32);
    this.#emit(message);
  }
}

function sameHeaders(a: readonly MessageHeader[] | undefined, b: readonly MessageHeader[] | undefined): boolean {
  if (a === b) return true;
  if (!a || !b) return !a?.length && !b?.length;
  return a.length === b.length && a.every(([name, value], index) => name === b[index]?.[0] && value === b[index][1]);
}
