import type { Refusal } from '../contract/publisher.js';
import type { PendingMessage } from './pending-message.js';
import type { Window } from './window.js';

const STRIKES = 4;
/** No broker's limit is lower than this in practice, and a smaller message gains nothing from being replaced. */
const SMALLEST_LIMIT_BYTES = 1024;

/**
 * Finds the message that makes a broker hang up. MQTT 3.1.1 has no other way to refuse one, and resending the window
 * would loop for ever. A bad network also hangs up, so a message is blamed only when it was alone in flight, several
 * times running, and is called too large, which loses it, only if the broker has never taken one so large.
 */
export class HangUpJudge {
  /** Messages before this one are sent one at a time. */
  #suspectsEnd = 0;
  #fruitless = 0;
  #accused = -1;
  #strikes = 0;
  #largestTakenBytes = 0;

  /** Whether `message` must have the connection to itself. */
  suspects(message: PendingMessage): boolean {
    return message.sequence < this.#suspectsEnd || (message.source.route?.refusals ?? 0) > 0;
  }

  taken(message: PendingMessage): void {
    this.#fruitless = 0;
    if (message.qos > 0 && message.size > this.#largestTakenBytes) this.#largestTakenBytes = message.size;
  }

  /** The broker hung up while `unanswered` were in flight. Returns why it refuses the first, if that is now certain. */
  judge(window: Window, unanswered: readonly PendingMessage[], named: Refusal | undefined): Refusal | undefined {
    const [message] = unanswered;
    if (!message) return undefined;
    if (++this.#fruitless > 1 || named) this.#suspectsEnd = Math.max(this.#suspectsEnd, window.unsent);
    if (unanswered.length > 1) return undefined;
    this.#strikes = this.#accused === message.sequence ? this.#strikes + 1 : 1;
    this.#accused = message.sequence;
    const tooLarge = !message.standIn && message.size > Math.max(this.#largestTakenBytes, SMALLEST_LIMIT_BYTES);
    const refusedBefore = !tooLarge && (message.source.route?.refusals ?? 0) > 0;
    if (!named && !refusedBefore && this.#strikes < STRIKES) return undefined;
    this.#strikes = 0;
    this.#suspectsEnd = message.sequence + 1;
    return named ?? { reason: 'it closes the connection each time that it is sent the message', tooLarge };
  }
}
