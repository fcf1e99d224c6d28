import type { ConnectionLimits, Qos } from '../../plugin/publisher.js';
import { type PendingMessage, Stage } from './pending-message.js';
import { TopicOrder } from './topic-order.js';

/**
 * Packet ids repeat every 65,535 messages. The stored marks may lag by one window, so half of that keeps an id from
 * being reused while a restart could still take it for the earlier message.
 */
const MAX_SPAN = 32_767;
const MAX_BYTES = 4 * 2 ** 20;
/** The outbox must then fit the state file's spare pages. If the file had to grow and could not, nothing could be trimmed. */
const LOW_DISK_BYTES = 2 ** 18;

/**
 * A broker's messages in order, from the oldest that has no final answer to the newest made. It decides what may be
 * sent and what may be released, and does no I/O.
 */
export class Window {
  /** Every message before this one is finished. */
  done: number;
  /** Every QoS 2 message before this one has been received by the broker. */
  released: number;
  /** The next message to send. */
  unsent: number;
  /** The number that the next message gets. */
  next: number;
  /** Sent at QoS 1 or 2, and not finished. */
  inFlight = 0;
  sizeBytes = 0;
  isDiskLow = false;
  /** For entries that name none. */
  defaultQos: 1 | 2 = 2;
  /** From `#base` on. A restart leaves holes where messages were finished. */
  #messages: (PendingMessage | undefined)[] = [];
  #base: number;
  /** Where to look for messages to release on this connection. */
  #releaseScan: number;
  #lastQos: Qos = 2;
  readonly #order = new TopicOrder();

  constructor({ next, released }: { next: number; released: number }, restored: readonly PendingMessage[]) {
    this.#base = restored[0]?.sequence ?? next;
    this.done = this.unsent = this.#releaseScan = this.#base;
    this.released = released;
    for (const message of restored) {
      this.next = message.sequence;
      this.add(message);
    }
    this.next = next;
  }

  get isEmpty(): boolean {
    return this.done === this.next;
  }

  /** Whether a message has been sent and has no final answer. */
  get isWaiting(): boolean {
    return this.done < this.unsent || this.inFlight > 0;
  }

  /** The message, unless it is finished. */
  get(sequence: number): PendingMessage | undefined {
    return this.#messages[sequence - this.#base];
  }

  unfinished(from = this.done): PendingMessage[] {
    return this.#messages.slice(Math.max(0, from - this.#base)).filter((message) => message !== undefined);
  }

  /** How many messages are worth making now. Making them no earlier is what lets an edit apply to all that is unsent. */
  room(limits: ConnectionLimits): number {
    if (this.unsent < this.next || this.sizeBytes >= (this.isDiskLow ? LOW_DISK_BYTES : MAX_BYTES)) return 0;
    return Math.min(limitAt(this.#lastQos, limits) - this.inFlight, MAX_SPAN - (this.next - this.done));
  }

  /** Whether `message` may have to wait for a reason that `room` could not know of. */
  switchesQos(message: PendingMessage): boolean {
    return message.qos !== this.#lastQos || this.#order.blocks(message);
  }

  add(message: PendingMessage): void {
    this.#lower(message);
    message.sequence = this.next++;
    message.topicSlot = this.#order.slotOf(message.topic);
    this.#messages[message.sequence - this.#base] = message;
    this.sizeBytes += message.size;
    if (message.source.route) message.source.route.pending++;
    if (message.stage === Stage.received) this.#count(message, 1);
  }

  /** The next message to send, if the limits and the order of its topic allow it now. */
  peek(limits: ConnectionLimits): PendingMessage | undefined {
    for (; this.unsent < this.next; this.unsent++) {
      const message = this.get(this.unsent);
      if (message?.stage !== Stage.queued) continue;
      const { qos } = message;
      if (qos > 0 && this.inFlight >= limitAt(qos, limits)) return undefined;
      if (this.#order.blocks(message)) return undefined;
      return message.sequence - this.done < MAX_SPAN ? message : undefined;
    }
    return undefined;
  }

  markSent(message: PendingMessage): void {
    message.stage = Stage.sent;
    this.#lastQos = message.qos;
    this.#count(message, 1);
    this.unsent++;
  }

  /**
   * Moves `released` over the QoS 2 messages that the broker has received, and returns those not yet released. Their
   * release must not be sent until the mark is stored: a restart would publish them again as new.
   */
  takeReleasable(): PendingMessage[] {
    const releasable: PendingMessage[] = [];
    for (
      this.#releaseScan = Math.max(this.#releaseScan, this.done);
      this.#releaseScan < this.next;
      this.#releaseScan++
    ) {
      const message = this.get(this.#releaseScan);
      if (!message || message.qos < 2 || message.stage === Stage.released) continue;
      if (message.stage !== Stage.received) break;
      message.stage = Stage.released;
      releasable.push(message);
    }
    this.released = Math.max(this.released, this.#releaseScan);
    return releasable;
  }

  finish(message: PendingMessage): void {
    if (message.stage !== Stage.queued) this.#count(message, -1);
    message.stage = Stage.done;
    this.sizeBytes -= message.size;
    if (message.source.route) message.source.route.pending--;
    const messages = this.#messages;
    messages[message.sequence - this.#base] = undefined;
    while (this.done < this.next && !messages[this.done - this.#base]) this.done++;
    if (this.unsent < this.done) this.unsent = this.done;
    if (this.done - this.#base > 4096) {
      this.#messages = messages.slice(this.done - this.#base);
      this.#base = this.done;
    }
  }

  /** Starts again on a new connection. Unless the broker `resumed` its session, it has forgotten what it received. */
  rewind(resumed: boolean): void {
    for (const message of this.unfinished()) {
      if (message.stage === Stage.queued) continue;
      message.resent = true;
      if (resumed && message.stage !== Stage.sent) {
        message.stage = Stage.received;
      } else {
        this.#count(message, -1);
        message.stage = Stage.queued;
      }
    }
    this.unsent = this.#releaseScan = this.done;
    if (!resumed) this.released = this.done;
  }

  /** Applies to the queued messages too. Returns whether it changed any. */
  setDefaultQos(qos: 1 | 2): boolean {
    this.defaultQos = qos;
    return this.unfinished().filter((message) => message.stage === Stage.queued && this.#lower(message)).length > 0;
  }

  /** Call after giving a queued message another topic or payload. */
  refill(message: PendingMessage, formerSize: number): void {
    this.sizeBytes += message.size - formerSize;
    message.topicSlot = this.#order.slotOf(message.topic);
  }

  /** A message whose entry cannot be read just now stays as it is, since the entry may demand QoS 2. */
  #lower(message: PendingMessage): boolean {
    if (message.qos <= this.defaultQos) return false;
    const { route } = message.source;
    if (route && (!route.definition || route.definition.entry.qos === 2)) return false;
    message.qos = 1;
    return true;
  }

  #count(message: PendingMessage, step: 1 | -1): void {
    if (message.qos > 0) this.inFlight += step;
    this.#order.count(message, step);
  }
}

function limitAt(qos: Qos, limits: ConnectionLimits): number {
  return qos === 2 ? Math.min(limits.maxInFlightAtQos2, limits.maxInFlight) : limits.maxInFlight;
}
