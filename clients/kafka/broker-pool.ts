/**
 * The connections to one cluster, for a producer or a consumer. Nothing here retries. A broker answers one connection's
 * requests in order, and both a fetch and a join wait there. So each kind of work has a lane of its own, or a heartbeat
 * would queue behind them.
 */

import { isIP } from 'node:net';
import type { Connection } from '@platformatic/kafka';
import type { NotifyError } from '../../base/notify-error.js';
import { MAX_TIMER_MS } from '../../base/waiting.js';
import type { Lead } from '../../plugin/lead.js';
import { resetSocket } from '../reset-socket.js';
import { connectError, connectionLost, tooOld } from './connection-errors.js';
import { formatKafkaAddress, type KafkaAddress, type KafkaClientOptions } from './kafka-settings.js';
import { kafka, withErrorCodes } from './library.js';

const CONNECT_TIMEOUT_MS = 8000;
/** Brokers close a connection that is idle for ten minutes, and some load balancers after four. */
const KEEP_ALIVE_MS = 60_000;

interface Api {
  readonly key: number;
  readonly version: number;
}

export interface PoolOptions extends KafkaClientOptions {
  readonly requestTimeoutMs: number;
  /** A broker that lacks one is refused as too old. */
  readonly requiredApis: readonly Api[];
  /** By error code, for a user whose settings are not those of a `brokers` entry. */
  readonly remedies?: Readonly<Record<string, string>>;
  /** If given, idle connections are kept open, and it hears of each one that ends before `close`. */
  readonly onLost?: (error: NotifyError) => void;
  /** Once it is lost, nothing more is asked, and what is unsent is dropped. */
  readonly lead?: Lead | undefined;
}

export interface Destination {
  readonly address: KafkaAddress;
  /** `control` if absent. */
  readonly lane?: `fetch ${number}` | 'group';
  /** How long the broker may hold the request on purpose. */
  readonly waitMs?: number;
}

export type Request<Response> = (connection: Connection) => Promise<Response>;

const askVersions = (connection: Connection) => kafka.apiVersionsV3.api.async(connection, 'dbnotify', '1');

export class BrokerPool {
  /** Known once a broker has answered. */
  clusterId = '';
  readonly #options: PoolOptions;
  readonly #sockets = new Set<Connection>();
  readonly #lanes = new Map<string, Promise<Connection>>();
  readonly #versions = new Map<string, (api: Api) => boolean>();
  #bootstrap: Promise<KafkaAddress> | undefined;
  #closed = false;

  constructor(options: PoolOptions) {
    this.#options = options;
  }

  /** The first of the bootstrap servers to answer. */
  bootstrap(): Promise<KafkaAddress> {
    this.#bootstrap ??= this.#dialAll();
    return this.#bootstrap;
  }

  /** Whether every broker met so far knows the request. A broker hangs up on one that it does not. */
  supports(api: Api): boolean {
    return [...this.#versions.values()].every((speaks) => speaks(api));
  }

  /** Gives the response even if parts of it have error codes. `request` is not called after `close`. */
  async ask<Response>(to: Destination, request: Request<Response>): Promise<Response> {
    const connection = await (this.#lanes.get(keyOf(to)) ?? this.#keep(to, this.#dial(to.address)));
    if (this.#isOver) throw this.#lost(to.address, 'it was closed');
    const limitMs = Math.min(this.#options.requestTimeoutMs + (to.waitMs ?? 0), MAX_TIMER_MS);
    let silence: string | undefined;
    const deadline = setTimeout(() => {
      silence = `no answer in ${limitMs} ms`;
      this.#drop(connection);
    }, limitMs);
    try {
      return await withErrorCodes(request(connection));
    } catch (error) {
      throw this.#lost(to.address, silence ?? error);
    } finally {
      clearTimeout(deadline);
    }
  }

  async askAny<Response>(request: Request<Response>): Promise<Response> {
    return this.ask({ address: await this.bootstrap() }, request);
  }

  close(): void {
    this.#closed = true;
    for (const connection of this.#sockets) this.#drop(connection);
  }

  get #isOver(): boolean {
    return this.#closed || this.#options.lead?.isHeld() === false;
  }

  /** All at once, since a few dead servers in a row would outlast the host's deadline. */
  async #dialAll(): Promise<KafkaAddress> {
    const attempts = this.#options.bootstrap.map(async (address) => [address, await this.#dial(address)] as const);
    const [address, connection] = await Promise.any(attempts).catch(({ errors }: AggregateError) => {
      this.#bootstrap = undefined;
      throw errors.find((error: NotifyError) => !error.transient) ?? errors[0];
    });
    for (const other of this.#sockets) if (other !== connection) this.#drop(other);
    await this.#keep({ address }, Promise.resolve(connection));
    return address;
  }

  #keep(to: Destination, dialled: Promise<Connection>): Promise<Connection> {
    const key = keyOf(to);
    const forget = () => this.#lanes.get(key) === dialled && this.#lanes.delete(key);
    dialled.then((connection) => this.#watch(connection.once('close', forget), to.address), forget);
    this.#lanes.set(key, dialled);
    return dialled;
  }

  async #dial(address: KafkaAddress): Promise<Connection> {
    const { clientId, tls, sasl, bootstrap, requiredApis } = this.#options;
    const name = formatKafkaAddress(address);
    if (this.#isOver) throw this.#lost(address, 'it was closed');
    const tlsServerName = tls !== undefined && !isIP(address.host);
    const timeouts = { connectTimeout: CONNECT_TIMEOUT_MS, requestTimeout: MAX_TIMER_MS };
    const connection = new kafka.Connection(clientId, { tls, sasl, tlsServerName, ...timeouts });
    const reported: unknown[] = [];
    connection.on('error', (error) => reported.push(error)).once('close', () => this.#drop(connection));
    this.#sockets.add(connection);
    const deadline = setTimeout(() => connection.socket?.destroy(new Error('timed out')), CONNECT_TIMEOUT_MS);
    try {
      await connection.connect(address.host, address.port);
      const { apiKeys } = await withErrorCodes(askVersions(connection));
      const speaks = ({ key, version }: Api) =>
        apiKeys.some((api) => api.apiKey === key && api.minVersion <= version && version <= api.maxVersion);
      if (![kafka.metadataV9.api, ...requiredApis].every(speaks)) throw tooOld(name);
      // A listener that wants a login says so only by hanging up on such a request.
      const { clusterId } = await kafka.metadataV9.api.async(connection, [], false, false);
      this.clusterId ||= clusterId ?? '';
      this.#versions.set(name, speaks);
      return connection;
    } catch (error) {
      this.#drop(connection);
      const advertised = !bootstrap.some((other) => formatKafkaAddress(other) === name);
      throw this.#withRemedy(connectError({ address: name, advertised }, [reported[0], error]));
    } finally {
      clearTimeout(deadline);
    }
  }

  #watch(connection: Connection, address: KafkaAddress): void {
    const { onLost } = this.#options;
    if (!onLost) return;
    const lose = (cause: unknown) => this.#closed || onLost(this.#lost(address, cause));
    const keepAlive = setInterval(() => askVersions(connection).catch(lose), KEEP_ALIVE_MS).unref();
    connection.on('error', lose).on('close', () => {
      clearInterval(keepAlive);
      lose('the broker closed it');
    });
  }

  #drop(connection: Connection): void {
    if (!this.#sockets.delete(connection)) return;
    if (this.#options.lead?.isHeld() === false) resetSocket(connection.socket);
    connection.close(() => {});
    // The library would wait for unsent bytes, and without an error, for the timeout of a connection being made.
    connection.socket?.destroy(new Error('it was closed'));
  }

  #lost(address: KafkaAddress, cause: unknown): NotifyError {
    return this.#withRemedy(connectionLost(formatKafkaAddress(address), cause));
  }

  #withRemedy(error: NotifyError): NotifyError {
    return error.with({ remedy: this.#options.remedies?.[error.code] ?? error.remedy });
  }
}

const keyOf = ({ address, lane }: Destination) => `${lane ?? 'control'} ${formatKafkaAddress(address)}`;
