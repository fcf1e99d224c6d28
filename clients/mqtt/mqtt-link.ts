/**
 * One network connection to a broker. `mqtt` opens it, logs in and pings. It never reconnects: a link ends once, with
 * an explained error, and its owner opens another. The publisher and the input each extend it.
 */
import { createRequire } from 'node:module';
import { connect, Socket } from 'node:net';
import type { IClientOptions, IConnackPacket, MqttClient } from 'mqtt';
import { codeOf, messageOf, type NotifyError } from '../../base/notify-error.js';
import { aborted, unlessAborted, within } from '../../base/waiting.js';
import type { Lead } from '../../plugin/lead.js';
import { isHangUp } from '../network-errors.js';
import { resetSocket } from '../reset-socket.js';
import { addressOf, connectOptions, formatAddress } from './connect-options.js';
import { closedBeforeAnswer, connectError, connectionLost, disconnected, unreachable } from './connection-errors.js';
import { type MqttSettings, NEVER_EXPIRES, type ProtocolVersion } from './settings.js';

// An import would take twice as long, since Node scans the package's files for the names that they export.
const mqtt: typeof import('mqtt') = createRequire(import.meta.url)('mqtt');

const CONNECT_TIMEOUT_MS = 10_000;
const FLUSH_TIMEOUT_MS = 1500;

export interface SessionOptions {
  readonly clientId?: string;
  readonly keepsSession: boolean;
  readonly receiveMaximum?: number;
  /** Whether this broker is known to speak MQTT 5. */
  readonly hasSpoken5?: boolean;
  /** Without it, the connection would end that of the next leader. */
  readonly lead?: Lead | undefined;
}

/** How the broker ended a connection that it had accepted: by closing it, or by a DISCONNECT with this reason code. */
export type Ending = 'hang-up' | number;

/**
 * Resolves once the broker has accepted the connection. Unless a version is set, it tries 5 and falls back to 3.1.1.
 * Some 3.1.1 brokers just close on a version 5 CONNECT, but so does a proxy whose broker is restarting. Version 3.1.1
 * cannot report refusals, so a broker that has spoken 5 is not given up on for that.
 */
export async function openLink<Link extends MqttLink>(
  settings: MqttSettings,
  { clientId, keepsSession, receiveMaximum, hasSpoken5, lead }: SessionOptions,
  signal: AbortSignal,
  create: (options: IClientOptions, address: string) => Link,
): Promise<Link> {
  const options = { ...(await connectOptions(settings)), clientId, clean: !keepsSession };
  const sessionExpiryInterval = keepsSession ? (settings.sessionExpirySeconds ?? NEVER_EXPIRES) : 0;
  const attempt = async (protocolVersion: ProtocolVersion) => {
    signal.throwIfAborted();
    if (lead?.isHeld() === false) throw unreachable(formatAddress(addressOf(settings)), 'this host no longer leads');
    const properties =
      protocolVersion === 5 ? { sessionExpiryInterval, ...(receiveMaximum && { receiveMaximum }) } : undefined;
    const link = create({ ...options, protocolVersion, properties }, formatAddress(addressOf(settings)));
    link.lead = lead;
    await link.untilAccepted(signal);
    return link;
  };
  const version = settings.embedded ? 4 : settings.protocolVersion;
  try {
    return await attempt(version ?? 5);
  } catch (error) {
    const suggestsOlder = codeOf(error) === 'MQTT_VERSION' || (codeOf(error) === 'MQTT_HANDSHAKE' && !hasSpoken5);
    if (version !== undefined || !suggestsOlder) throw error;
    return attempt(4);
  }
}

export class MqttLink {
  readonly client: MqttClient;
  /** Fit for a log. */
  readonly address: string;
  readonly version: ProtocolVersion;
  lead: Lead | undefined;
  readonly #ended = new AbortController();
  #connack: IConnackPacket | undefined;
  #failure: NotifyError | undefined;
  #flushing: Promise<unknown> | undefined;

  /** `socketOptions` are for a connection over plain TCP. */
  constructor(given: IClientOptions, address: string, socketOptions?: object) {
    const options = { ...given, reconnectPeriod: 0, resubscribe: false };
    const openSocket = () => connect({ host: options.hostname, port: options.port ?? 0, ...socketOptions });
    const hasOwnSocket = socketOptions && options.protocol === 'mqtt';
    this.client = hasOwnSocket ? new mqtt.MqttClient(openSocket, options) : mqtt.connect(options);
    this.address = address;
    this.version = options.protocolVersion === 5 ? 5 : 4;
    const { stream } = this.client;
    // The WebSocket library does this for its own socket.
    if (stream instanceof Socket) stream.setNoDelay(true);
    // The client passes on only those errors of the stream that have a code.
    stream.on('error', (error) => this.#onError(error));
    this.client.on('error', (error) => this.#onError(error));
    // Packets that were read before the close, such as a DISCONNECT with its reason, are handled first.
    stream.on('close', () => setImmediate(() => this.onHangUp()));
    this.client.on('disconnect', ({ reasonCode = 0 }) => this.fail(this.explainDisconnect(reasonCode), reasonCode));
    // Unlike "connect", this comes before the first message.
    this.client.on('packetreceive', (packet) => {
      if (packet.cmd === 'connack' && !packet.reasonCode && !packet.returnCode) this.#connack = packet;
    });
  }

  get isOpen(): boolean {
    return this.#failure === undefined;
  }

  /** Aborts, with a `NotifyError`, when the link has failed or been closed. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get sessionPresent(): boolean {
    return this.#connack?.sessionPresent ?? false;
  }

  /** What an MQTT 5 broker said about itself. */
  get announced(): NonNullable<IConnackPacket['properties']> {
    return this.#connack?.properties ?? {};
  }

  async untilAccepted(signal: AbortSignal): Promise<void> {
    const giveUp = () => this.fail(unreachable(this.address, 'it did not answer in time'));
    const timer = setTimeout(giveUp, CONNECT_TIMEOUT_MS);
    signal.addEventListener('abort', giveUp);
    try {
      await unlessAborted(this.ended, new Promise((resolve) => this.client.once('connect', resolve)));
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
    }
  }

  /** Sends DISCONNECT behind what was written, and gives the broker a moment to read it all and close. */
  async close(): Promise<void> {
    if (this.isOpen) {
      this.#failure = connectionLost(this.address, 'it was closed');
      if (this.lead?.isHeld() === false) return this.#end();
      this.#flushing = within(FLUSH_TIMEOUT_MS, aborted(this.ended), () => {});
      this.client.end();
    }
    await this.#flushing;
    this.#end();
  }

  protected throwIfEnded(): void {
    if (this.#failure) throw this.#failure;
  }

  /** Called at most once, and only for a connection that the broker had accepted and we have not closed. */
  protected onFailure(_error: NotifyError, _ending: Ending | undefined): void {}

  protected explainDisconnect(reasonCode: number): NotifyError {
    return disconnected(this.address, reasonCode);
  }

  protected onHangUp(): void {
    if (this.#failure) this.#end();
    else if (this.#connack) this.fail(connectionLost(this.address, 'the broker closed it'), 'hang-up');
    else this.fail(closedBeforeAnswer(this.address));
  }

  protected fail(error: NotifyError, ending?: Ending): void {
    if (this.#failure) return;
    this.#failure = error;
    this.#end();
    if (this.#connack) this.onFailure(error, ending);
  }

  #onError(error: Error): void {
    const cause = error.message === 'Keepalive timeout' ? 'a ping got no answer' : messageOf(error);
    if (!this.#connack) this.fail(connectError(this.address, error));
    else if (isHangUp(error)) this.onHangUp();
    else this.fail(connectionLost(this.address, cause));
  }

  #end(): void {
    if (this.ended.aborted) return;
    this.#ended.abort(this.#failure);
    if (this.lead?.isHeld() === false) resetSocket(this.client.stream);
    this.client.end(true);
    this.client.stream.destroy();
  }
}
