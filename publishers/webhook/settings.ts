import { validateHeaderName, validateHeaderValue } from 'node:http';
import { urlToHttpOptions } from 'node:url';
import type { InferValid } from '../../base/config/schema.js';
import { NotifyError } from '../../base/notify-error.js';
import { tlsSchema } from '../../base/tls-settings.js';

export const settings = {
  type: 'object',
  required: ['url'],
  properties: {
    url: { type: 'string', isUrl: true, isSecret: true, description: 'The http or https URL to POST each message to.' },
    secret: {
      type: 'string',
      isSecret: true,
      description: 'Signs each request: "whsec_" and a key in base64. Several, with spaces between, each sign it.',
    },
    headers: {
      type: 'object',
      additionalProperties: { type: 'string', isSecret: true },
      description: 'Headers for every request.',
    },
    tls: { ...tlsSchema, description: 'For an https URL: the authorities to trust, and our own certificate.' },
    maxInFlight: {
      type: 'integer',
      minimum: 1,
      maximum: 1024,
      default: 16,
      description: 'The most requests at once. With 1, all messages arrive in order.',
    },
    timeoutSeconds: {
      type: 'number',
      exclusiveMinimum: 0,
      maximum: 3600,
      default: 30,
      description: 'The longest that a request may take.',
    },
    maxMessageBytes: {
      type: 'integer',
      minimum: 1024,
      description: 'A larger message is replaced by an error message. By default there is no limit.',
    },
  },
} as const;

export type WebhookSettings = InferValid<typeof settings>;

/** Those that we set, and those that say how a request is framed or routed. */
export const OWN_HEADERS = [
  ...['webhook-id', 'webhook-timestamp', 'webhook-signature', 'dbnotify-topic', 'dbnotify-key'],
  ...['host', 'content-length', 'content-encoding', 'transfer-encoding', 'te', 'trailer'],
  ...['connection', 'keep-alive', 'upgrade', 'expect'],
];

const SECRET_PREFIX = 'whsec_';
/** Base64 of at least 24 bytes, the least that Standard Webhooks allows. */
const SECRET = /^whsec_[A-Za-z0-9+/]{32,}={0,2}$/;

const secretsIn = (secret: string | undefined) => secret?.trim().split(/\s+/) ?? [];

export function signingKeys({ secret }: WebhookSettings): Buffer[] {
  return secretsIn(secret).map((text) => Buffer.from(text.slice(SECRET_PREFIX.length), 'base64'));
}

function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** No error quotes a value or a header's name, since a secret may have been put in the wrong place. */
export function checkSettings({ url, secret, headers = {}, tls }: WebhookSettings) {
  const problems: { key: string; error: NotifyError }[] = [];
  const report = (key: string, message: string, remedy: string) =>
    problems.push({ key, error: new NotifyError({ code: 'WEBHOOK_SETTINGS', message, remedy }) });
  const protocol = attempt(() => urlToHttpOptions(new URL(url)).protocol);
  if (protocol !== 'http:' && protocol !== 'https:') {
    report('url', 'This is not an http or https URL', 'Write the whole URL, and percent-encode its user and password.');
  } else if (tls && protocol === 'http:') {
    report('tls', 'There are "tls" settings, but the URL is not https', 'Write https:// in "url", or remove "tls".');
  }
  if (!secretsIn(secret).every((text) => SECRET.test(text))) {
    const remedy = 'Make one with: echo "whsec_$(openssl rand -base64 32)"';
    report('secret', 'A secret must be "whsec_" and at least 24 bytes in base64', remedy);
  }
  for (const [index, [name, value]] of Object.entries(headers).entries()) {
    const subject = `Header number ${index + 1}`;
    if (OWN_HEADERS.includes(name.toLowerCase())) {
      report('headers', `${subject} is one that dbnotify or HTTP itself sets`, 'Remove it.');
    } else if (!attempt(() => [validateHeaderName(name), validateHeaderValue(name, value)])) {
      const remedy = 'Remove line breaks, characters beyond Latin-1, and any space or colon in its name.';
      report('headers', `${subject} has a character that HTTP forbids`, remedy);
    }
  }
  return problems;
}
