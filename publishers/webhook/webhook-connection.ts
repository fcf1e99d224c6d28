import type { IncomingMessage } from 'node:http';
import { NotifyError } from '../../base/notify-error.js';
import type { Lead } from '../../plugin/lead.js';
import type { Connection, ConnectionEvents, ConnectionLimits, OutgoingMessage } from '../../plugin/publisher.js';
import { type Endpoint, entryHeaders, webhookId } from './endpoint.js';
import { KeyOrder } from './key-order.js';
import type { WebhookSettings } from './settings.js';

/** Messages in hand for each request, so that a row with many changes does not leave the other requests idle. */
const LOOK_AHEAD = 16;
const ANSWER_SLACK_MS = 5000;

const HINTS = new Map([
  [401, 'Check "secret", "headers" and this machine\'s clock'],
  [403, 'Check "secret", "headers" and this machine\'s clock'],
  [404, 'Check the path in "url"'],
  [410, 'It wants no more, so remove the entry or change "url"'],
  [413, 'Raise its size limit, leave large fields out, or set "maxMessageBytes" to have an error message sent instead'],
  [431, 'The topic or a header is too long for it'],
]);

/** A 500 is mostly a handler that failed on this message, which must not hold up other entries. */
const isRefusal = (status: number) => status >= 400 && status <= 500 && status !== 408 && status !== 429;

interface Parts {
  readonly endpoint: Endpoint;
  readonly events: ConnectionEvents;
  readonly lead: Lead | undefined;
  /** Takes note of a reply's `Retry-After`, and returns the error that explains the wait, if there is one. */
  noteWait(reply: IncomingMessage, id: string): NotifyError | undefined;
}

/**
 * Posts different keys in parallel. No message starts behind one of its key that was not taken: a refusal takes the
 * entry's waiting messages back with it, and after a failure nothing starts. The open requests are heard out before the
 * failure is reported, since one that was cut off could still be handled, after its repeat and what follows that.
 */
export class WebhookConnection implements Connection {
  readonly limits: ConnectionLimits;
  readonly resumed = false;
  readonly #parts: Parts;
  readonly #settings: WebhookSettings;
  readonly #order: KeyOrder;
  #requests = 0;
  #failure: unknown;
  #isOver = false;

  constructor(parts: Parts, settings: WebhookSettings) {
    this.#parts = parts;
    this.#settings = settings;
    this.#order = new KeyOrder(settings.maxInFlight === 1);
    const maxInFlight = settings.maxInFlight * LOOK_AHEAD;
    // A request may start just before another times out.
    const answerDeadlineMs = 2 * settings.timeoutSeconds * 1000 + ANSWER_SLACK_MS;
    this.limits = { ...parts.endpoint.features, maxInFlight, maxInFlightAtQos2: maxInFlight, answerDeadlineMs };
  }

  fits(message: OutgoingMessage): boolean {
    const { maxMessageBytes } = this.#settings;
    if (maxMessageBytes === undefined) return true;
    return message.end - message.start + entryHeaders(message).flat().join('').length <= maxMessageBytes;
  }

  send(messages: readonly OutgoingMessage[]): void {
    for (const message of messages) this.#order.add(message);
    this.#startRequests();
  }

  async close(): Promise<void> {
    this.#isOver = true;
    this.#parts.endpoint.close();
  }

  #startRequests(): void {
    while (!this.#isOver && !this.#failure && this.#requests < this.#settings.maxInFlight) {
      const message = this.#parts.lead?.isHeld() === false ? undefined : this.#order.take();
      if (!message) return;
      void this.#post(message);
    }
  }

  async #post(message: OutgoingMessage): Promise<void> {
    this.#requests++;
    try {
      const reply = await this.#parts.endpoint.post(message);
      if (!this.#isOver) this.#answer(message, reply);
    } catch (error) {
      this.#failure ??= error;
    }
    this.#requests--;
    this.#startRequests();
    if (this.#isOver || !this.#failure || this.#requests > 0) return;
    this.#isOver = true;
    this.#parts.events.failed(this.#failure);
  }

  /** Throws if the receiver as a whole is at fault. */
  #answer(message: OutgoingMessage, reply: IncomingMessage): void {
    const { events, endpoint, noteWait } = this.#parts;
    const { statusCode: status = 0 } = reply;
    if (status >= 200 && status < 300) {
      this.#order.finish(message);
      events.delivered(message.sequence);
      return;
    }
    const id = webhookId(message);
    const wait = noteWait(reply, id);
    if (wait || !isRefusal(status)) throw wait ?? statusError(endpoint.host, id, status);
    const refused = [message, ...this.#order.withdraw(message.entry)];
    this.#order.finish(message);
    const hint = HINTS.get(status) ?? 'Its log may say why';
    const reason = `it answers the webhook-id ${id} with HTTP status ${status}. ${hint}`;
    const isSplit = status === 413 && (message.count ?? 1) > 1;
    for (const each of refused) {
      if (!this.#isOver)
        events.refused(each.sequence, isSplit && each === message ? { reason, tooLarge: true } : { reason });
    }
  }
}

function statusError(host: string, id: string, status: number): NotifyError {
  const message = `The receiver at ${host} answered the webhook-id ${id} with HTTP status ${status}`;
  if (status < 400) {
    const remedy =
      'Redirects are not followed, so that rows and secrets go nowhere else. Set "url" to the new address.';
    return new NotifyError({ code: 'WEBHOOK_REDIRECT', message, remedy });
  }
  const remedy =
    'The message is sent again, and all others wait. If it is always this one, look for its id in the log of the receiver. If that is overloaded, lower "maxInFlight" or set "maxMessagesPerSecond".';
  return new NotifyError({ code: 'WEBHOOK_UNAVAILABLE', message, remedy, transient: true });
}
