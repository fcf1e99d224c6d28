import type { IncomingMessage } from 'node:http';
import { NotifyError } from '../../base/notify-error.js';
import { pause } from '../../base/waiting.js';
import type { Lead } from '../../plugin/lead.js';
import type { Connection, ConnectionEvents, Publisher } from '../../plugin/publisher.js';
import { Endpoint } from './endpoint.js';
import type { WebhookSettings } from './settings.js';
import { WebhookConnection } from './webhook-connection.js';

const MAX_WAIT_MS = 24 * 3600_000;
/** An attempt to connect sits out this much of a wait, which leaves it time to dial within the host's deadline. */
const MAX_PAUSE_MS = 15_000;

/** It makes no connection while a `Retry-After` lasts, so no deadline runs and `status` has the reason. */
export class WebhookPublisher implements Publisher {
  readonly #settings: WebhookSettings;
  readonly #lead: Lead | undefined;
  #wait: { readonly untilMs: number; readonly error: NotifyError } | undefined;

  constructor(settings: WebhookSettings, lead: Lead | undefined) {
    this.#lead = lead;
    this.#settings = settings;
  }

  async connect(events: ConnectionEvents, signal: AbortSignal): Promise<Connection> {
    const leftMs = (this.#wait?.untilMs ?? 0) - performance.now();
    if (leftMs > MAX_PAUSE_MS) throw this.#wait?.error;
    if (leftMs > 0) await pause(Math.ceil(leftMs), signal);
    const endpoint = await Endpoint.reach(this.#settings, signal);
    const noteWait = (reply: IncomingMessage, id: string) => this.#noteWait(endpoint.host, id, reply);
    return new WebhookConnection({ endpoint, events, noteWait, lead: this.#lead }, this.#settings);
  }

  async close(): Promise<void> {}

  #noteWait(host: string, id: string, reply: IncomingMessage): NotifyError | undefined {
    const waitMs = Math.min(retryAfterMs(reply), MAX_WAIT_MS);
    if (!(waitMs > 0)) return undefined;
    const untilMs = performance.now() + waitMs;
    if (this.#wait && this.#wait.untilMs >= untilMs) return this.#wait.error;
    const until = new Date(Date.now() + waitMs).toISOString();
    const error = new NotifyError({
      code: 'WEBHOOK_RETRY_AFTER',
      message: `The receiver at ${host} answered the webhook-id ${id} with HTTP status ${reply.statusCode}, and asked us to wait until ${until}`,
      remedy: 'Sending goes on then, and nothing is lost. To stay within its quota, set "maxMessagesPerSecond".',
      transient: true,
    });
    this.#wait = { untilMs, error };
    return error;
  }
}

/** NaN if the reply names no time. A date is measured by the receiver's own clock, where the reply gives that. */
function retryAfterMs({ headers: { 'retry-after': text = '', date = '' } }: IncomingMessage): number {
  return /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - (Date.parse(date) || Date.now());
}
