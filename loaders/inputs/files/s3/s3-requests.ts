// The SDK's own retries end with an answer's headers, so they cannot resume a download. It makes one attempt, and all
// retries are counted and paced here.

import { setTimeout as sleep } from 'node:timers/promises';
import { NotifyError } from '../../../../base/notify-error.js';
import { reasonOf, type S3KeyNames, statusOf } from '../../../../clients/aws/aws-errors.js';
import { S3Service } from '../../../../clients/aws/s3-service.js';
import { Semaphore } from '../../../services/semaphore.js';
import { endpointUrl, type S3OriginSettings } from './s3-origin-settings.js';

const MAX_CONNECTIONS = 50;

export const ORIGIN_KEYS: S3KeyNames = {
  accessKeyId: 'access_key_id',
  secretAccessKey: 'secret_access_key',
  sessionToken: 'session_token',
  bucket: 'bucket',
  pathStyle: 'path_style_access',
};

const IF_REQUESTER_PAYS = 'For a Requester Pays bucket, set "requester_pays".';

export class S3Requests {
  readonly s3: S3Service;
  /** Node's agent queues requests without limit, and the SDK counts that wait as time to connect. So they queue here. */
  readonly #connections = new Semaphore(MAX_CONNECTIONS);
  readonly #settings: S3OriginSettings;

  constructor(settings: S3OriginSettings) {
    this.#settings = settings;
    const endpoint = settings.endpoint === undefined ? undefined : endpointUrl(settings.endpoint);
    // Many resolvers answer for any name below localhost, though the service there knows nothing of such names.
    const isLocalhost = endpoint !== undefined && new URL(endpoint).hostname === 'localhost';
    const forcePathStyle = settings.path_style_access || isLocalhost;
    const { region, access_key_id, secret_access_key, session_token } = settings;
    const credentials =
      access_key_id && secret_access_key
        ? { accessKeyId: access_key_id, secretAccessKey: secret_access_key, sessionToken: session_token ?? undefined }
        : {};
    this.s3 = new S3Service(
      { endpoint, region, forcePathStyle, ...credentials },
      {
        connectTimeoutMs: settings.connection_timeout_seconds * 1000,
        readTimeoutMs: settings.netty_read_timeout_seconds * 1000,
        maxAttempts: 1,
        maxSockets: Number.POSITIVE_INFINITY,
        fallsBackToPath: !forcePathStyle,
        keys: ORIGIN_KEYS,
      },
    );
  }

  /** Each attempt holds a connection, until `release`. */
  async acquire(signal: AbortSignal): Promise<void> {
    const { max_pending_connection_acquires, connection_acquisition_timeout_seconds } = this.#settings;
    signal.throwIfAborted();
    if (this.#connections.take()) return;
    if (this.#connections.waiting >= max_pending_connection_acquires) {
      throw exhausted('no more requests may wait for one', 'max_pending_connection_acquires');
    }
    if (await this.#connections.wait(signal, connection_acquisition_timeout_seconds * 1000)) return;
    throw exhausted('none came free in time', 'connection_acquisition_timeout_seconds');
  }

  release(): void {
    this.#connections.release();
  }

  /** What every request to the bucket has. */
  to(bucket: string) {
    return { Bucket: bucket, RequestPayer: this.#settings.requester_pays ? ('requester' as const) : undefined };
  }

  /** Waits until the next attempt is due, or throws `error` if there is to be none. `failures` counts from 1. */
  async backOff(error: NotifyError, failures: number, signal: AbortSignal): Promise<void> {
    const { retries, backoff_strategy_base_delay_seconds, backoff_strategy_max_backoff_seconds } = this.#settings;
    if (!error.transient || failures > retries) throw error;
    const doubled = backoff_strategy_base_delay_seconds * 2 ** Math.min(failures - 1, 30);
    const maxMs = Math.min(doubled, backoff_strategy_max_backoff_seconds) * 1000;
    await sleep((maxMs * (1 + Math.random())) / 2, undefined, { signal });
  }
}

function exhausted(cause: string, key: string): NotifyError {
  return new NotifyError({
    code: 'STORAGE_NO_CONNECTION',
    message: `All ${MAX_CONNECTIONS} connections to S3 are in use, and ${cause}`,
    remedy: `Lower "max_fetch_concurrency", or raise "${key}".`,
    transient: true,
  });
}

export function explainListError(error: NotifyError): NotifyError {
  if (error.code !== 'STORAGE_DENIED') return error;
  return error.with({ remedy: `Allow s3:ListBucket on the bucket. ${IF_REQUESTER_PAYS}` });
}

/** Tells a failure of one object from a failure of the service, the bucket or the credentials. */
export function explainReadError(error: NotifyError, label: string): NotifyError {
  const status = statusOf(error);
  if (status === 412 || status === 416) return objectChanged(label);
  if (reasonOf(error) === 'NoSuchKey')
    return unreadable(`${label} was removed after it was listed`, 'Put it back to load it.');
  if (reasonOf(error) === 'InvalidObjectState') {
    return unreadable(`${label} is archived`, 'Restore it from its archive storage class.');
  }
  if (error.code === 'STORAGE_DENIED') {
    return unreadable(error.message, `Allow s3:GetObject on it, and the use of its KMS key. ${IF_REQUESTER_PAYS}`);
  }
  if (error.code === 'STORAGE_FAILED' && status === 400) {
    return unreadable(error.message, "See that its KMS key is enabled, and that it needs no customer's key.");
  }
  return error;
}

export function objectChanged(label: string): NotifyError {
  return new NotifyError({
    code: 'FILE_CHANGED',
    message: `${label} was replaced after it was listed`,
    remedy: 'Upload new data under a new key.',
  });
}

function unreadable(message: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'FILE_UNREADABLE', message, remedy });
}
