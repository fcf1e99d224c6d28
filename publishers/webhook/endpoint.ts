/**
 * An error gives the host and a status or a system code, and no more: the rest of a URL may be a secret, and a reply may
 * quote the row.
 */
import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import net from 'node:net';
import tls from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { groupBy } from '../../base/group-by.js';
import { codeOf, NotifyError } from '../../base/notify-error.js';
import { loadTls, type TlsOptions } from '../../base/tls-settings.js';
import { within } from '../../base/waiting.js';
import { resetSocket } from '../../clients/reset-socket.js';
import type { BrokerFeatures, OutgoingMessage } from '../../plugin/publisher.js';
import { encodedOnce, escapeHeader } from '../headers.js';
import { OWN_HEADERS, signingKeys, type WebhookSettings } from './settings.js';

const DIAL_DEADLINE_MS = 8000;
/** Under the 5 seconds after which many servers close an idle connection, perhaps just as we write to it. */
const IDLE_MS = 4000;
const FORBIDDEN_IN_NAME = /[^\w!#$&'*+.^`|~-]/gu;
/** Receivers take the spaces off both ends of a value. */
const FORBIDDEN_IN_VALUE = /[^ -~]|%|^ | $/gu;

const escapeValue = (text: string) => escapeHeader(text, FORBIDDEN_IN_VALUE);

/** Names that differ only in case are one header, whose values HTTP lists with commas between. */
export const entryHeaders = encodedOnce((headers) =>
  [...groupBy(headers, ([name]) => name.toLowerCase())].map(
    ([name, all]) =>
      [escapeHeader(name, FORBIDDEN_IN_NAME), all.map(([, value]) => escapeValue(value)).join(', ')] as const,
  ),
);

/** A message has no id if it was made for another type of broker. */
export function webhookId({ id, sequence, topic, bytes, start, end }: OutgoingMessage): string {
  return `msg_${id ?? createHash('sha256').update(`${sequence} ${topic} `).update(bytes.subarray(start, end)).digest('hex')}`;
}

/** Signs and posts messages to one URL, over connections that it keeps open. `node:http` follows no redirect. */
export class Endpoint {
  readonly host: string;
  readonly features: BrokerFeatures;
  readonly #client: typeof http | typeof https;
  readonly #options: http.RequestOptions & { readonly agent: http.Agent };
  readonly #headers: Readonly<Record<string, string>>;
  readonly #keys: readonly Buffer[];
  readonly #timeoutSeconds: number;

  /** Opens a connection and closes it, without a request. */
  static async reach(settings: WebhookSettings, signal: AbortSignal): Promise<Endpoint> {
    const url = new URL(settings.url);
    const secure = url.protocol === 'https:' ? await loadTls(settings.tls ?? {}) : undefined;
    const host = urlToHttpOptions(url).hostname ?? '';
    const port = Number(url.port || (secure ? 443 : 80));
    const servername = net.isIP(host) ? undefined : host;
    signal.throwIfAborted();
    const socket = secure ? tls.connect({ ...secure, host, port, servername }) : net.connect({ host, port });
    try {
      await within(DIAL_DEADLINE_MS, once(socket, secure ? 'secureConnect' : 'connect', { signal }), () => {
        throw new Error('late');
      });
    } catch (error) {
      signal.throwIfAborted();
      throw unreachable(url.host, error);
    } finally {
      socket.destroy();
    }
    return new Endpoint(url, settings, secure);
  }

  private constructor(url: URL, settings: WebhookSettings, secure: TlsOptions | undefined) {
    const given = Object.entries(settings.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
    this.#headers = Object.fromEntries(given);
    this.host = url.host;
    this.#client = secure ? https : http;
    const agent = new this.#client.Agent({ ...secure, keepAlive: true, timeout: IDLE_MS });
    this.#options = { ...urlToHttpOptions(url), method: 'POST', agent };
    this.#keys = signingKeys(settings);
    this.#timeoutSeconds = settings.timeoutSeconds;
    const ownHeaders = [
      ...OWN_HEADERS,
      ...Object.keys(this.#headers),
      ...(this.#options.auth ? ['authorization'] : []),
    ];
    this.features = { maxQos: 2, retain: false, ownHeaders };
  }

  /** Settles when the request is over. The reply's body is not kept. */
  post(message: OutgoingMessage): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      // A receiver may answer before it has read the body, and the answer frees the message's bytes.
      const body = Buffer.from(message.bytes.subarray(message.start, message.end));
      let reply: IncomingMessage | undefined;
      let cause: string | undefined;
      const request = this.#client.request(
        { ...this.#options, headers: this.#headersOf(message, body) },
        (response) => {
          reply = response.resume();
        },
      );
      const timer = setTimeout(() => {
        cause ??= `within ${this.#timeoutSeconds} seconds`;
        request.destroy();
      }, this.#timeoutSeconds * 1000);
      request.on('error', (error) => {
        cause ??= `(${codeOf(error) ?? error.name})`;
      });
      request.on('close', () => {
        clearTimeout(timer);
        if (reply) resolve(reply);
        else reject(noAnswer(this.host, message, cause ?? 'in HTTP'));
      });
      request.end(body);
    });
  }

  /** Drops what is unsent too, so that no request arrives after its repeat. */
  close(): void {
    for (const socket of Object.values(this.#options.agent.sockets).flat()) resetSocket(socket);
    this.#options.agent.destroy();
  }

  #headersOf(message: OutgoingMessage, body: Buffer): Record<string, string> {
    const { topic, key, deletesKey, contentType = 'application/json' } = message;
    const id = webhookId(message);
    const timestamp = String(Math.floor(Date.now() / 1000));
    const sign = (secret: Buffer) => createHmac('sha256', secret).update(`${id}.${timestamp}.`).update(body);
    const headers: Record<string, string> = { 'user-agent': 'dbnotify' };
    if (body.length > 0) headers['content-type'] = contentType;
    else if (deletesKey && key) headers['dbnotify-key'] = escapeValue(key.toString());
    for (const [name, value] of entryHeaders(message)) headers[name] = value;
    Object.assign(headers, this.#headers);
    headers['content-length'] = String(body.length);
    headers['dbnotify-topic'] = escapeValue(topic.toString());
    headers['webhook-id'] = id;
    headers['webhook-timestamp'] = timestamp;
    if (this.#keys.length > 0) {
      headers['webhook-signature'] = this.#keys.map((secret) => `v1,${sign(secret).digest('base64')}`).join(' ');
    }
    return headers;
  }
}

function unreachable(host: string, error: unknown): NotifyError {
  const cause = String(codeOf(error) ?? 'no answer in time');
  if (/CERT|SSL|TLS|SIGNATURE|ISSUER|EPROTO/.test(cause)) {
    return new NotifyError({
      code: 'WEBHOOK_TLS',
      message: `The TLS handshake with the receiver at ${host} failed (${cause})`,
      remedy:
        'Check that the port speaks https, and that its certificate is valid and names this host. For a private authority, set "tls.certificateAuthoritiesFilename".',
    });
  }
  return new NotifyError({
    code: 'WEBHOOK_UNREACHABLE',
    message: `The receiver at ${host} cannot be reached (${cause})`,
    remedy: 'Check that it is running, and the host and port in "url".',
    transient: true,
  });
}

function noAnswer(host: string, message: OutgoingMessage, how: string): NotifyError {
  return new NotifyError({
    code: 'WEBHOOK_NO_ANSWER',
    message: `The receiver at ${host} did not answer the webhook-id ${webhookId(message)} ${how}`,
    remedy:
      'The message is sent again. If the receiver is slow, raise "timeoutSeconds". If it hangs up on large bodies, raise its limit or set "maxMessageBytes".',
    transient: true,
  });
}
