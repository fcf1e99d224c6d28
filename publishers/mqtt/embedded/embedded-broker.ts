import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { Aedes, type Client } from 'aedes';
import { messageOf, NotifyError } from '../../../base/notify-error.js';
import type { Log } from '../../../notifier/contract/plugin.js';
import { addressOf, formatAddress } from '../connect-options.js';
import { codeOf } from '../connection-errors.js';
import type { MqttSettings } from '../settings.js';
import { grantedQos, type Subscriptions } from './granted-qos.js';
import { SessionQueues } from './session-queues.js';
import { Turnstile } from './turnstile.js';

/** How long a subscriber that reads nothing may hold up the others. */
const FROZEN_AFTER_MS = 5000;
const QUIET_MS = 50;
const CLOSE_TIMEOUT_MS = 1500;

/** The publisher's client id, and the password without which no client may use it. */
export interface Owner {
  readonly clientId: string;
  readonly password: string;
}

/** Public in aedes, but missing from its types. */
interface Internals {
  readonly clients: Readonly<Record<string, Client | undefined>>;
  readonly persistence: { cleanSubscriptions(client: { id: string }): Promise<void> };
}

interface ClientInternals {
  readonly subscriptions: Subscriptions;
}

const digest = (secret: string | Readonly<Buffer> = '') => createHash('sha256').update(Buffer.from(secret)).digest();
const matches = (given: string | Readonly<Buffer> | undefined, wanted: string | undefined) =>
  timingSafeEqual(digest(given), digest(wanted));

function listenError(address: string, error: unknown): NotifyError {
  if (codeOf(error) === 'EADDRINUSE') {
    return new NotifyError({
      code: 'MQTT_PORT_TAKEN',
      message: `The embedded broker cannot listen on ${address}: another program does`,
      remedy: 'Choose another "brokerPort", or stop that program. If it is a broker, remove "embedded" to use it.',
    });
  }
  return new NotifyError({
    code: 'MQTT_LISTEN',
    message: `The embedded broker cannot listen on ${address}: ${messageOf(error)}`,
    remedy: 'Set "brokerHostname" to an address of this machine, and "brokerPort" to a port above 1023.',
  });
}

export class EmbeddedBroker {
  readonly #settings: MqttSettings;
  readonly #owner: Owner;
  readonly #log: Log;
  readonly #aedes: Aedes & Internals;
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  readonly #turnstile = new Turnstile();
  readonly #queues = new SessionQueues((clientId) => this.#endSession(clientId));

  static async start(settings: MqttSettings, owner: Owner, log: Log): Promise<EmbeddedBroker> {
    const broker = new EmbeddedBroker(settings, owner, log);
    await broker.#listen();
    return broker;
  }

  private constructor(settings: MqttSettings, owner: Owner, log: Log) {
    this.#settings = settings;
    this.#owner = owner;
    this.#log = log;
    const aedes = new Aedes({
      concurrency: 0,
      drainTimeout: FROZEN_AFTER_MS,
      maxInflightInbound: settings.maxInFlight === undefined ? undefined : Math.max(settings.maxInFlight, 1000),
      authenticate: (client, username, password, done) => {
        if (this.#mayConnect(client, username, password)) this.#welcome(client, () => done(null, true));
        else done(null, false);
      },
      authorizePublish: (_client, packet, done) => {
        if (packet.topic.startsWith('$SYS/')) return done(new Error('topics under $SYS/ are reserved'));
        // The payload is a slice that would keep a whole socket read alive.
        if (packet.retain) packet.payload = Buffer.from(packet.payload);
        this.#turnstile.admit(packet, done);
      },
      authorizeForward: (client, packet) => {
        if (packet.qos === 0) return packet;
        const granted = grantedQos((client as Client & ClientInternals).subscriptions, packet.topic);
        // Only an acknowledgement takes a message off its session's queue. Retained ones are not queued.
        if (granted < packet.qos) packet.qos = packet.retain ? granted : 1;
        return packet;
      },
    });
    aedes.on('clientError', (client, error) => this.#onClientError(client, error));
    this.#aedes = aedes as Aedes & Internals;
    this.#server = createServer({ noDelay: true }, (socket) => {
      this.#sockets.add(socket);
      socket.once('close', () => this.#sockets.delete(socket));
      aedes.handle(socket);
    });
  }

  onFirstSubscriber(listener: () => void): void {
    this.#aedes.once('subscribe', listener);
  }

  /** Lets subscribers finish what the broker has acknowledged, then drops them. */
  async close(): Promise<void> {
    const stopped = new Promise((resolve) => this.#server.close(resolve));
    let traffic = -1;
    for (let waitedMs = 0; waitedMs < CLOSE_TIMEOUT_MS && this.#sockets.size > 0; waitedMs += QUIET_MS) {
      const sockets = [...this.#sockets];
      const before = traffic;
      traffic = sockets.reduce((sum, socket) => sum + socket.bytesRead + socket.bytesWritten, 0);
      if (traffic === before && this.#turnstile.isIdle && sockets.every((socket) => !socket.writableLength)) break;
      await delay(QUIET_MS);
    }
    for (const socket of this.#sockets) socket.destroy();
    await new Promise<void>((resolve) => this.#aedes.close(resolve));
    await stopped;
  }

  async #listen(): Promise<void> {
    const address = addressOf(this.#settings);
    await this.#aedes.listen();
    Object.assign(this.#aedes.persistence, this.#queues.storeMethods);
    try {
      await once(this.#server.listen(address.port, address.hostname), 'listening');
    } catch (error) {
      this.#aedes.close();
      throw listenError(formatAddress(address), error);
    }
    this.#server.on('error', (error) => this.#log.warn({ cause: error.message }, 'embedded broker cannot accept'));
    this.#log.info({ address: formatAddress(address) }, 'embedded broker listening');
  }

  #mayConnect({ id }: Client, username: string | undefined, password: Readonly<Buffer> | undefined): boolean {
    if (id === this.#owner.clientId) return matches(password, this.#owner.password);
    const { brokerUserName, brokerUserPassword } = this.#settings;
    if (!brokerUserName) return true;
    return matches(password, brokerUserPassword) && matches(username, brokerUserName);
  }

  #welcome(client: Client, accept: () => void): void {
    if (client.clean) {
      this.#queues.discard(client.id);
      accept();
      return;
    }
    // aedes renews a returning subscriber's subscriptions before it sends the queue, so new messages must wait.
    this.#turnstile.admitAlone(async () => {
      if (client.closed || client.conn.destroyed) return;
      await new Promise<void>((resolve) => {
        client.once('connected', resolve);
        client.conn.once('close', () => resolve());
        accept();
      });
    });
  }

  #endSession(clientId: string): void {
    this.#log.warn({ clientId }, 'embedded broker ended a session whose queue was full');
    this.#aedes.clients[clientId]?.close();
    void this.#aedes.persistence.cleanSubscriptions({ id: clientId });
  }

  #onClientError({ id: clientId }: Client, { message }: Error): void {
    if (message === 'drain timeout') {
      this.#log.warn({ clientId }, 'embedded broker dropped a subscriber that had stopped reading');
    } else {
      const level = clientId === this.#owner.clientId ? 'warn' : 'debug';
      this.#log[level]({ clientId, cause: message }, 'embedded broker dropped a client');
    }
  }
}
