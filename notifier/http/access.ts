// A loopback address alone does not keep other sites out: a page in the operator's browser can point its own name at
// 127.0.0.1 and read the answers. Such a request still carries that name in `Host`, so only our own names pass.
import { createHash, timingSafeEqual } from 'node:crypto';
import { NotifyError } from '../../base/notify-error.js';

const LOOPBACK_IP = /^(?:(?:::ffff:)?127(?:\.\d{1,3}){3}|::1)$/;

const digest = (text: string) => createHash('sha256').update(text).digest();

/** Decides who may read. */
export class Access {
  readonly #host: string;
  readonly #isLoopback: boolean;
  readonly #tokenDigest: Buffer | undefined;

  /** `ip` is what `host` resolves to. Throws if other machines could reach it and there is no token. */
  constructor(host: string, ip: string, token: string | undefined) {
    const trimmed = token?.trim();
    this.#host = host;
    this.#isLoopback = LOOPBACK_IP.test(ip);
    this.#tokenDigest = trimmed ? digest(trimmed) : undefined;
    if (this.#isLoopback || trimmed) return;
    throw new NotifyError({
      code: 'HTTP_TOKEN_MISSING',
      message: `The status page would be open to other machines on ${host}, and has no token.`,
      remedy: 'Set DBNOTIFY_HTTP_TOKEN to a long random text, or use a loopback address such as 127.0.0.1:8383.',
    });
  }

  /** Any port passes, so that a tunnel may use another. */
  allowsHost(header = ''): boolean {
    if (!this.#isLoopback) return true;
    const [, bracketed, plain] = /^(?:\[(.+)\]|([^:]+))(?::\d+)?$/.exec(header.toLowerCase()) ?? [];
    const name = bracketed ?? plain ?? '';
    return name === 'localhost' || name === this.#host || LOOPBACK_IP.test(name);
  }

  allowsAuthorization(header = ''): boolean {
    if (!this.#tokenDigest) return true;
    const [, scheme = '', value = ''] = /^(bearer|basic) +(.*)$/i.exec(header) ?? [];
    const offered = scheme.toLowerCase() === 'basic' ? passwordIn(value) : value;
    return timingSafeEqual(digest(offered), this.#tokenDigest);
  }
}

function passwordIn(base64: string): string {
  const pair = Buffer.from(base64, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}
