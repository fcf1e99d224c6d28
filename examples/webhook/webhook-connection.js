// One request is open at a time, because parallel requests can be handled in any order.
// Errors give only a status or a system code: a reply may quote the row, and a URL or a header may be a secret.
import http from 'node:http';
import https from 'node:https';
import { requestFor } from './request-for.js';

const failure = (code, message, remedy, transient = true) => ({ code, message, remedy, transient });
const isRefusal = (status) => status >= 400 && status < 500 && status !== 408 && status !== 429;

export class WebhookConnection {
  resumed = false;
  #settings;
  #events;
  #client;
  #agent;
  #batchSize;
  #unanswered = [];
  #posting = false;
  #over = false;

  constructor(settings, events) {
    this.#settings = settings;
    this.#events = events;
    this.#client = new URL(settings.url).protocol === 'https:' ? https : http;
    this.#agent = new this.#client.Agent({ keepAlive: true, maxSockets: 1, timeout: 4000 });
    this.#batchSize = settings.batchSize;
    this.limits = { maxInFlight: this.#batchSize, maxInFlightAtQos2: this.#batchSize, maxQos: 2, retain: false };
  }

  fits({ start, end }) {
    return end - start <= (this.#settings.maxMessageBytes ?? Infinity);
  }

  send(messages) {
    for (const message of messages) this.#unanswered.push(message);
    if (!this.#posting) this.#postAll();
  }

  async close() {
    this.#over = true;
    this.#agent.destroy();
  }

  async #postAll() {
    this.#posting = true;
    try {
      while (!this.#over && this.#unanswered.length > 0) {
        const batch = this.#unanswered.slice(0, this.#batchSize);
        const status = await this.#post(batch);
        if (!this.#over) this.#answer(batch.length, status);
      }
    } catch (error) {
      const message = `The receiver did not answer (${error.code ?? error.name})`;
      this.#fail(failure('WEBHOOK_NO_ANSWER', message, 'Check that it is running, and "url" and "timeoutMs".'));
    }
    this.#posting = false;
  }

  /** Resolves to the status. `node:http` follows no redirect. */
  #post(batch) {
    const { url, headers, body } = requestFor(batch, this.#settings);
    return new Promise((resolve, reject) => {
      let status;
      const request = this.#client.request(url, { method: 'POST', headers, agent: this.#agent }, (response) => {
        status = response.statusCode;
        response.resume();
      });
      let cause = { code: 'ECONNRESET' };
      const timer = setTimeout(() => {
        request.destroy(Object.assign(new Error('Timed out'), { code: 'ETIMEDOUT' }));
      }, this.#settings.timeoutMs);
      request.on('error', (error) => {
        cause = error;
      });
      request.on('close', () => {
        clearTimeout(timer);
        if (status === undefined) reject(cause);
        else resolve(status);
      });
      request.end(body);
    });
  }

  #answer(count, status) {
    const reason = `HTTP status ${status}`;
    const message = `The receiver answered with ${reason}`;
    if (status >= 200 && status < 300) {
      for (const { sequence } of this.#unanswered.splice(0, count)) if (!this.#over) this.#events.delivered(sequence);
      this.#batchSize = Math.min(this.#batchSize * 2, this.#settings.batchSize);
    } else if (isRefusal(status) && count > 1) {
      this.#batchSize = Math.ceil(count / 2);
    } else if (status === 413) {
      this.#events.refused(this.#unanswered.shift().sequence, { reason, tooLarge: true });
    } else if (isRefusal(status)) {
      this.#refuseTopic(this.#unanswered[0].topic, reason);
    } else if (status < 400) {
      this.#fail(failure('WEBHOOK_REDIRECT', message, 'Redirects are not followed. Set "url" to the new one.', false));
    } else {
      this.#fail(failure('WEBHOOK_UNAVAILABLE', message, "If this goes on, see the receiver's log."));
    }
  }

  /** Later messages of the topic are refused with the first, or they would overtake it. */
  #refuseTopic(topic, reason) {
    const refused = this.#unanswered.filter((message) => message.topic.equals(topic));
    this.#unanswered = this.#unanswered.filter((message) => !message.topic.equals(topic));
    for (const { sequence } of refused) if (!this.#over) this.#events.refused(sequence, { reason });
  }

  #fail(error) {
    if (this.#over) return;
    this.#over = true;
    this.#events.failed(error);
  }
}
