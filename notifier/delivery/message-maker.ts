import type { Change } from '../batch/batch-reader.js';
import { renderError } from '../messages/error-message.js';
import { MessageWriter } from '../messages/message-writer.js';
import type { CompiledRoute } from '../routes/compile-route.js';
import { type MessageSource, PendingMessage } from './pending-message.js';
import type { Notice, RouteDefinition } from './route.js';
import type { Window } from './window.js';

/** Enough to fill a socket write, and little enough that the bytes are still in the processor's cache for it. */
const TURN_BYTES = 256 * 1024;
/** Keeps the event loop turning while a filter lets nothing through. */
const TURN_CHANGES = 10_000;

const NO_SOURCE: MessageSource = { route: undefined, group: { qos: 0, inFlight: 0 }, journal: 0 };

/** Renders messages into a window, each marked with where it came from, and counts them against one turn's allowance. */
export class MessageMaker {
  readonly #window: Window;
  readonly #writer: MessageWriter;
  #source = NO_SOURCE;
  #change = 0;
  #notice: Notice | undefined;
  #room = 0;
  #bytesLeft = 0;
  #changesLeft = 0;

  constructor(window: Window) {
    this.#window = window;
    this.#writer = new MessageWriter((address, bytes, start, end) => {
      const message = new PendingMessage(this.#source, this.#change);
      message.fill(address, bytes, start, end);
      message.notice = this.#notice;
      window.add(message);
      this.#room = window.switchesQos(message) ? 0 : this.#room - 1;
      this.#bytesLeft -= end - start;
    });
  }

  get turnIsOver(): boolean {
    return this.#bytesLeft <= 0 || this.#changesLeft <= 0;
  }

  get hasRoom(): boolean {
    return this.#room > 0 && !this.turnIsOver;
  }

  startTurn(): void {
    this.#writer.reclaim(this.#window.next - this.#window.done);
    this.#bytesLeft = TURN_BYTES;
    this.#changesLeft = TURN_CHANGES;
  }

  allow(messages: number): void {
    this.#room = messages;
  }

  countChange(): void {
    this.#changesLeft--;
  }

  change(source: MessageSource, compiled: CompiledRoute, change: Change, position: number): void {
    this.#source = source;
    this.#change = position;
    compiled.render(change, this.#writer);
  }

  /** An `error` message for a gap in the journal at `position`, or without one for a notice that a route owes. */
  error(source: MessageSource, { entry, origin }: RouteDefinition, notice: Notice, position = -1): void {
    this.#source = source;
    this.#change = position;
    this.#notice = position < 0 ? notice : undefined;
    renderError(entry, origin, notice.stamp, notice.error, this.#writer);
    this.#notice = undefined;
  }

  /** Puts an `error` message in the place of `message`, under the same sequence number. */
  replace(message: PendingMessage, { entry, origin }: RouteDefinition, notice: Notice): void {
    const { size, qos } = message;
    const writer = new MessageWriter((address, bytes, start, end) => {
      message.fill({ ...address, qos }, bytes, start, end);
    });
    renderError(entry, origin, notice.stamp, notice.error, writer);
    message.standIn = true;
    this.#window.sizeBytes += message.size - size;
  }
}
