import { lookup } from 'node:dns/promises';
import { Socket, type SocketConstructorOpts } from 'node:net';
import { userInfo } from 'node:os';
import type { ConnectionOptions } from 'node:tls';
import type pg from 'pg';
import type { NotifyError } from '../../base/notify-error.js';
import { unlessAborted } from '../../base/waiting.js';
import type { ConnectionSettings } from '../database-login.js';
import { readPasswordFile } from '../database-login.js';
import { explainFailure, sqlStateOf, standby } from './explain-failure.js';
import { Client } from './library.js';
import { logIn, lookUpPassword } from './login.js';
import { type Parameters, readParameters, type Server } from './parameters.js';
import { tlsModes } from './tls-modes.js';

const CONNECT_TIMEOUT_S = 10;
const KEEPALIVE_MS = 10_000;
const NOT_ADMITTED = '28000';

export interface DialOptions {
  /** Destroys the socket, while it connects or at any time after. */
  readonly signal: AbortSignal;
  readonly client?: pg.ClientConfig & { readonly replication?: 'database' };
  readonly socket?: object;
}

interface Attempt extends DialOptions {
  readonly parameters: Parameters;
  readonly server: Server;
}

/**
 * Opens every connection to PostgreSQL. The first finds the server, and the later ones go to the same address, since a
 * process id or a place in the log means nothing on another. So each session has a dialer of its own.
 *
 * Passwords and certificates are read anew each time, so that a renewed one needs no restart.
 */
export class Dialer {
  readonly #settings: ConnectionSettings;
  readonly #only: Server | undefined;
  #server: Server | undefined;

  /** With `only`, it takes that server of the URL, even if that is a standby. */
  constructor(settings: ConnectionSettings, only?: Server) {
    this.#settings = settings;
    this.#only = only;
  }

  /** Once it has connected: a dialer for each other server of the URL. */
  others(): { readonly address: string; readonly dialer: Dialer }[] {
    const found = this.#server;
    const isFound = ({ host, port, hostaddr = found?.hostaddr }: Server) =>
      host === found?.host && port === found.port && hostaddr === found.hostaddr;
    return readParameters(this.#settings.url)
      .servers.filter((server) => !isFound(server))
      .map((server) => ({ address: `${server.host}:${server.port}`, dialer: new Dialer(this.#settings, server) }));
  }

  /** Throws only `NotifyError`s. Each address has `connect_timeout` to answer. */
  async connect(options: DialOptions): Promise<pg.Client> {
    const written = readParameters(this.#settings.url);
    const parameters = this.#only ? { ...written, servers: [this.#only], target_session_attrs: 'any' } : written;
    const failures: NotifyError[] = [];
    for (const listed of this.#server ? [this.#server] : parameters.servers) {
      const name = parameters.servers.length > 1 ? `${listed.host}:${listed.port}: ` : '';
      const failed = (thrown: unknown): undefined => {
        if (options.signal.aborted) throw explainFailure(new Error('it was closed'));
        const error = explainFailure(thrown);
        failures.push(Object.assign(error, { message: name + error.message }));
      };
      for (const server of (await unlessAborted(options.signal, addressesOf(listed)).catch(failed)) ?? []) {
        const client = await this.#negotiate({ ...options, parameters, server }).catch(failed);
        if (!client) continue;
        this.#server = server;
        return client;
      }
    }
    throw summarize(failures);
  }

  async #negotiate(attempt: Attempt): Promise<pg.Client> {
    const { parameters, server } = attempt;
    const isSocket = server.hostaddr === undefined;
    const [first = false, second] = isSocket ? [] : await tlsModes(parameters, this.#settings.tls, server.host);
    let isInHandshake = false;
    try {
      return await this.#open(attempt, first, (value) => (isInHandshake = value));
    } catch (thrown) {
      const error = explainFailure(thrown);
      // A wrong password is not sent again, least of all without TLS.
      if (second === undefined || !(isInHandshake || sqlStateOf(error) === NOT_ADMITTED)) throw error;
      return this.#open(attempt, second).catch((next: unknown) => {
        throw /does not support SSL/.test(error.message) ? next : summarize([error, explainFailure(next)]);
      });
    }
  }

  async #open(attempt: Attempt, ssl: ConnectionOptions | false, inHandshake?: (value: boolean) => void) {
    const { parameters, server, signal } = attempt;
    const { passwordFile } = this.#settings;
    const user = this.#settings.user ?? parameters.user ?? userInfo().username;
    const database = parameters.dbname ?? user;
    const password = passwordFile
      ? await readPasswordFile(passwordFile, { code: 'POSTGRES_PASSWORD_FILE' })
      : this.#settings.password || parameters.password;
    signal.throwIfAborted();

    const socket = new Socket(attempt.socket as SocketConstructorOpts);
    const destroy = () => socket.destroy();
    signal.addEventListener('abort', destroy);
    socket.once('close', () => signal.removeEventListener('abort', destroy));
    const config = {
      host: server.hostaddr ?? server.host,
      port: server.port,
      user,
      database,
      password: password ?? (() => lookUpPassword(parameters, server, database, user)),
      ssl,
      sslnegotiation: ssl && parameters.sslnegotiation === 'direct' ? ('direct' as const) : ('postgres' as const),
      enableChannelBinding: Boolean(ssl) && parameters.channel_binding !== 'disable',
      options: parameters.options,
      application_name: parameters.application_name ?? 'dbnotify',
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEPALIVE_MS,
      stream: () => socket,
    };
    const client = new Client({ ...config, ...attempt.client });
    client.on('error', destroy);
    const { connection } = client;
    connection.once('connect', () => inHandshake?.(Boolean(ssl)));
    connection.once('sslconnect', () => connection.stream.once('secureConnect', () => inHandshake?.(false)));

    const seconds = Math.max(0, Number(parameters.connect_timeout ?? 0)) || CONNECT_TIMEOUT_S;
    const deadline = setTimeout(() => {
      inHandshake?.(false);
      connection.stream.destroy(new Error(`no answer in ${seconds} s`));
    }, seconds * 1000);
    try {
      await logIn(client, parameters);
      await checkRole(client, parameters);
      return client;
    } catch (error) {
      void client.end();
      destroy();
      throw error;
    } finally {
      clearTimeout(deadline);
    }
  }
}

async function addressesOf(server: Server): Promise<Server[]> {
  if (server.hostaddr || server.host.startsWith('/')) return [server];
  return (await lookup(server.host, { all: true })).map(({ address }) => ({ ...server, hostaddr: address }));
}

/** Nothing that we do works on a standby, so of several hosts the primary is taken even if any is allowed. */
async function checkRole(client: pg.Client, { target_session_attrs: wanted, servers }: Parameters): Promise<void> {
  if (wanted !== 'read-write' && wanted !== 'primary' && servers.length === 1) return;
  const text = wanted === 'read-write' ? 'SHOW transaction_read_only' : 'SELECT pg_catalog.pg_is_in_recovery()::text';
  const [[answer] = []] = (await client.query<string[]>({ text, rowMode: 'array' })).rows;
  if (answer === 'on' || answer === 'true') throw standby(answer === 'on' ? 'a standby, or read-only' : 'a standby');
}

/** Gives every cause, with the remedy of the one that says most. */
function summarize(failures: readonly NotifyError[]): NotifyError {
  const transient = failures.some((failure) => failure.transient);
  const message = [...new Set(failures.map((failure) => failure.message))].join('; ');
  const chosen = failures.find(({ code }) => code !== 'POSTGRES_UNREACHABLE') ?? failures[0];
  return Object.assign(
    chosen ?? explainFailure(new Error('the host has no address')),
    chosen && { message, transient },
  );
}
