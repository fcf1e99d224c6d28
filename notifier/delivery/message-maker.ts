import type { Change, ChangeStamp } from '../journal/batch-reader.js';
import { renderError } from '../messages/error-message.js';
import { type Address, MessageWriter } from '../messages/message-writer.js';
import type { CompiledRoute } from '../routes/compile-route.js';
import { Batcher } from './batcher.js';
import type { LeftOutLog } from './left-out-log.js';
import { messageId } from './message-id.js';
import { type MessageSource, PendingMessage } from './pending-message.js';
import type { RetainedTopics } from './retained-topics.js';
import { ALL_PARTS, type Notice, type Route } from './route.js';
import { publicationOf, type RouteDefinition } from './route-fit.js';
import type { Window } from './window.js';

/** Enough to fill a socket write, and little enough that the bytes are still in the processor's cache for it. */
const TURN_BYTES = 256 * 1024;
/** Keeps the event loop turning while a filter lets nothing through. */
const TURN_CHANGES = 10_000;

const NO_SOURCE: MessageSource = { route: undefined, journal: 0 };
const NO_PAYLOAD = Buffer.alloc(0);
const NULL_ELEMENT = Buffer.from('null');

/** Renders messages into a window, each marked with where it came from, and counts them against one turn's allowance. */
export class MessageMaker {
  /** Whether the broker's publisher asks for ids. */
  makesIds = false;
  onTruncate: ((route: Route) => void) | undefined;
  readonly batcher: Batcher;
  readonly #retained: RetainedTopics;
  readonly #leftOut: LeftOutLog;
  readonly #window: Window;
  readonly #writer: MessageWriter;
  /** For the messages of entries with `batchSize`, until they are copied into their batch. */
  readonly #elementWriter: MessageWriter;
  #source = NO_SOURCE;
  #change = 0;
  #stamp: ChangeStamp | undefined;
  #errorCode: string | undefined;
  #notice: Notice | undefined;
  #isLiveView = false;
  #part = 0;
  #wantedPart = ALL_PARTS;
  /** Messages that were written but not wanted, since the window was last empty. */
  #unwanted = 0;
  #room = 0;
  #bytesLeft = 0;
  #changesLeft = 0;
  /** The sequence number after the last message of a sweep. */
  #sweptEnd: number;

  constructor(window: Window, retained: RetainedTopics, leftOut: LeftOutLog) {
    this.#leftOut = leftOut;
    this.#window = window;
    this.#sweptEnd = window.next;
    this.#retained = retained;
    this.#writer = new MessageWriter((address, bytes, start, end) => this.#add(address, bytes, start, end));
    this.#elementWriter = new MessageWriter((address, bytes, start, end) =>
      this.#addElement(address, bytes, start, end),
    );
    this.batcher = new Batcher(this.#writer, (batch) => this.#enter(batch));
  }

  get turnIsOver(): boolean {
    return this.#bytesLeft <= 0 || this.#changesLeft <= 0;
  }

  get hasRoom(): boolean {
    return this.#room > 0 && !this.turnIsOver;
  }

  startTurn(): void {
    if (this.#window.isEmpty) this.#unwanted = 0;
    // One more, since a batch is written after the message that closes it, and goes before it.
    this.#writer.reclaim(this.#window.next - this.#window.done + this.#unwanted + 1);
    this.#bytesLeft = TURN_BYTES;
    this.#changesLeft = TURN_CHANGES;
  }

  allow(messages: number): void {
    this.#room = messages;
  }

  /** Call it before anything else looks at the window or stores a cursor. */
  closeBatches(): void {
    this.batcher.closeAll();
    this.#elementWriter.reclaim(0);
  }

  countChange(count = 1): void {
    this.#changesLeft -= count;
  }

  /** Has `change` make only that one of each route's messages, or `ALL_PARTS`. */
  wantPart(part: number): void {
    this.#wantedPart = part;
  }

  change(route: Route, compiled: CompiledRoute, change: Change, position: number, isLast: boolean): void {
    this.#begin(route.source, position, change);
    this.#isLiveView = compiled.isLiveView;
    compiled.render(change, this.#writerFor(route), isLast);
    if (change.kind === 'truncate' && compiled.givesMessage(change)) this.onTruncate?.(route);
    if (!compiled.isLiveView) return;
    const { sweptBefore = 0 } = route.record;
    if (change.kind === 'truncate') this.dropRowsBefore(route, position);
    else if (position < sweptBefore) this.#retained.sweep(route.id, sweptBefore);
  }

  /** Clears the rows of a live view that were last set before `position`, and any such that is redone later. */
  dropRowsBefore(route: Route, position: number): void {
    route.sweepBefore(position);
    this.#retained.sweep(route.id, position);
  }

  /** An `error` message for a gap in the journal at `position`, or without one for a notice that a route owes. */
  error(route: Route, notice: Notice, position = -1): void {
    const { source, definition } = route;
    if (!definition) return;
    this.#begin(source, position, notice.stamp);
    this.#errorCode = notice.error.code;
    this.#notice = position < 0 ? notice : undefined;
    // Whoever found the gap has logged it.
    renderError(
      publicationOf(definition),
      notice.stamp,
      { ...notice.error, remedy: undefined },
      this.#writerFor(route),
    );
  }

  /** Clears topics that have dropped out of live views, with at most half of the room. Returns whether there were any. */
  sweep(): boolean {
    const topics = this.#retained.takeStale(Math.ceil(this.#room / 2), this.#window.done >= this.#sweptEnd);
    for (const topic of topics) {
      this.#begin(NO_SOURCE, -1);
      this.#retained.clear(topic);
      this.#add({ topic, qos: 1, retain: true }, NO_PAYLOAD, 0, 0);
      this.#sweptEnd = this.#window.next;
    }
    return topics.length > 0;
  }

  /** Puts an `error` message in the place of `message`, under the same sequence number. */
  replace(message: PendingMessage, definition: RouteDefinition, notice: Notice): void {
    const { size, qos } = message;
    const writer = new MessageWriter((address, bytes, start, end) => {
      message.fill({ ...address, qos }, bytes, start, end);
      if (!definition.entry.batchSize) return;
      const array = Buffer.from(`[${bytes.toString('utf8', start, end)}]`);
      message.fill(message, array, 0, array.length);
      message.markAsBatch();
    });
    renderError(publicationOf(definition), notice.stamp, notice.error, writer);
    if (this.makesIds) message.id = messageId(definition, notice.stamp, message, notice.error.code);
    message.standIn = true;
    this.#window.refill(message, size);
  }

  #writerFor(route: Route): MessageWriter {
    return route.batchSize > 0 ? this.#elementWriter : this.#writer;
  }

  #begin(source: MessageSource, position: number, stamp?: ChangeStamp): void {
    this.#source = source;
    this.#stamp = stamp;
    this.#errorCode = undefined;
    this.#change = position;
    this.#notice = undefined;
    this.#isLiveView = false;
    this.#part = 0;
  }

  #add(address: Address, bytes: Buffer, start: number, end: number): void {
    const part = this.#part++;
    if (this.#wantedPart !== ALL_PARTS && this.#wantedPart !== part) {
      this.#unwanted++;
      return;
    }
    const message = this.#messageOf(address, bytes, start, end, part);
    this.batcher.closeTopic(message.topic);
    this.#enter(message);
    this.#bytesLeft -= message.size;
    if (address.fault && this.#source.route) this.#leftOut.report(this.#source.route, address.fault);
    if (!this.#isLiveView || !message.retain) return;
    if (message.clears) this.#retained.clear(message.topic, this.#source.route?.id);
    else this.#retained.set(message.topic, this.#source.route?.id ?? 0, this.#change);
  }

  #addElement(address: Address, bytes: Buffer, start: number, end: number): void {
    // A flat delete gets here only if a column named "$operation" has taken the variable's place in the topic.
    if (start === end) [bytes, start, end] = [NULL_ELEMENT, 0, NULL_ELEMENT.length];
    const part = this.#part++;
    const { route } = this.#source;
    if (!route || (this.#wantedPart !== ALL_PARTS && this.#wantedPart !== part)) return;
    if (!this.batcher.append(route, address, { change: this.#change, part, bytes, start, end })) {
      this.batcher.open(route, this.#messageOf(address, bytes, start, end, part));
    }
    this.#bytesLeft -= end - start;
    if (address.fault) this.#leftOut.report(route, address.fault);
  }

  #messageOf(address: Address, bytes: Buffer, start: number, end: number, part: number): PendingMessage {
    const message = new PendingMessage(this.#source, this.#change);
    message.fill(address, bytes, start, end);
    message.notice = this.#notice;
    message.part = part;
    const definition = this.makesIds && this.#source.route?.definition;
    if (definition && this.#stamp) {
      message.id = messageId(definition, this.#stamp, message, this.#errorCode ?? address.fault?.code);
    }
    return message;
  }

  #enter(message: PendingMessage): void {
    this.#window.add(message);
    this.#room = this.#window.switchesQos(message) ? 0 : this.#room - 1;
  }
}
