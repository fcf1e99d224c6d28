/**
 * Turns messages into packets, and acknowledgements back into sequence numbers. An acknowledgement counts only if its
 * packet id awaits exactly that kind, so a repeated or stray one can never finish another message.
 */
import { BufferPool } from '../../base/buffer-pool.js';
import { PUBACK, PUBCOMP, PUBREC } from '../../clients/mqtt/ack-reader.js';
import { FIRST_FAILURE_CODE, PACKET_ID_IN_USE, refusalOf } from '../../clients/mqtt/reason-codes.js';
import { type MqttSettings, PROTOCOL_MAX_PACKET_BYTES } from '../../clients/mqtt/settings.js';
import type {
  BrokerFeatures,
  Connection,
  ConnectionEvents,
  ConnectionLimits,
  OutgoingMessage,
} from '../../plugin/publisher.js';
import { framedBytes, framePublishes, frameReleases, packetBytes, packetIdOf } from './frame-packets.js';
import type { Link } from './link.js';
import { Qos2Window } from './qos2-window.js';

const PACKET_IDS = 65_536;
const NOTHING = 0;
const FRAME_BUFFER_BYTES = 320 * 1024;
const POOLED_FROM_BYTES = 16 * 1024;
/** The broker has work for a millisecond when it owes this many answers, so reading them can wait that long. */
const ANSWERS_A_MS = 200;
const MAX_REST_MS = 4;

function windowsOf({ version, announced }: Link, { maxInFlight }: MqttSettings) {
  // A 3.1.1 broker cannot announce its limit. Mosquitto's is 20, which it enforces at QoS 2 by dropping messages.
  if (version === 4) return { maxInFlight: maxInFlight ?? 1000, maxInFlightAtQos2: maxInFlight ?? 20 };
  const window = Math.min(maxInFlight ?? 2048, announced.receiveMaximum || 65_535);
  return { maxInFlight: window, maxInFlightAtQos2: window };
}

export interface Session {
  readonly settings: MqttSettings;
  readonly features: BrokerFeatures;
  readonly resumed: boolean;
  readonly readRetained?: Connection['readRetained'];
  /** Told that the broker has answered a QoS 2 message as one of QoS 1. */
  lacksQos2(): void;
}

export class MqttConnection implements Connection {
  limits: ConnectionLimits;
  readonly resumed: boolean;
  readonly readRetained: Connection['readRetained'];
  readonly #link: Link;
  readonly #events: ConnectionEvents;
  readonly #lacksQos2: () => void;
  readonly #maxPacketBytes: number;
  /** By packet id: the message's sequence number, the type of packet that it waits for, and whether it is resent. */
  readonly #sequences = new Float64Array(PACKET_IDS);
  readonly #awaited = new Uint8Array(PACKET_IDS);
  readonly #resent = new Uint8Array(PACKET_IDS);
  readonly #frames = new BufferPool(FRAME_BUFFER_BYTES);
  readonly #qos2Window: Qos2Window;
  #awaitedCount = 0;

  constructor(link: Link, events: ConnectionEvents, { settings, features, resumed, readRetained, lacksQos2 }: Session) {
    this.#link = link;
    this.#events = events;
    this.#lacksQos2 = lacksQos2;
    this.limits = { ...windowsOf(link, settings), ...features };
    this.#qos2Window = new Qos2Window(this.limits.maxInFlightAtQos2);
    this.resumed = resumed;
    this.readRetained = readRetained;
    this.#maxPacketBytes = Math.min(
      settings.maxPacketBytes ?? PROTOCOL_MAX_PACKET_BYTES,
      link.announced.maximumPacketSize || PROTOCOL_MAX_PACKET_BYTES,
    );
    link.listen({
      acknowledged: (type, packetId, reasonCode) => this.#acknowledged(type, packetId, reasonCode),
      restMs: () => Math.min(MAX_REST_MS, Math.floor(this.#awaitedCount / ANSWERS_A_MS)),
      failed: (error, cause) => events.failed(error, cause),
    });
  }

  fits(message: OutgoingMessage): boolean {
    return packetBytes(message, this.#link.version) <= this.#maxPacketBytes;
  }

  send(messages: readonly OutgoingMessage[]): void {
    const unanswered: number[] = [];
    for (const { sequence, qos, resent } of messages) {
      if (qos === 0) unanswered.push(sequence);
      else this.#expect(sequence, qos === 1 ? PUBACK : PUBREC, resent);
    }
    const { version } = this.#link;
    const size = framedBytes(messages, version);
    const out = size < POOLED_FROM_BYTES ? Buffer.allocUnsafe(size) : this.#frames.take(size);
    this.#link.write(framePublishes(messages, version, out), () => {
      this.#frames.give(out);
      this.#written(unanswered);
    });
  }

  release(messages: readonly OutgoingMessage[]): void {
    for (const { sequence } of messages) this.#expect(sequence, PUBCOMP);
    if (messages.length > 0) this.#link.write([frameReleases(messages)]);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  #expect(sequence: number, type: number, resent = false): void {
    const packetId = packetIdOf(sequence);
    this.#sequences[packetId] = sequence;
    this.#awaited[packetId] = type;
    this.#resent[packetId] = resent ? 1 : 0;
    this.#awaitedCount++;
    if (type === PUBREC) this.#qos2Window.sent(packetId);
    this.#link.sparePacketId = packetId ^ (PACKET_IDS / 2) || 1;
  }

  #written(sequences: readonly number[]): void {
    for (const sequence of sequences) if (this.#link.isOpen) this.#events.delivered(sequence);
  }

  #acknowledged(type: number, packetId: number, reasonCode: number): void {
    if (type === PUBACK && this.#awaited[packetId] === PUBREC) {
      // RabbitMQ does this over 3.1.1.
      this.limits = { ...this.limits, maxQos: 1 };
      this.#lacksQos2();
    } else if (this.#awaited[packetId] !== type) return;
    this.#awaited[packetId] = NOTHING;
    this.#awaitedCount--;
    if (this.#qos2Window.answered(packetId)) this.limits = { ...this.limits, maxInFlightAtQos2: this.#qos2Window.size };
    const sequence = this.#sequences[packetId] ?? 0;
    // The id is in use by this very message, from when it was first sent.
    const isHeld = type === PUBREC && reasonCode === PACKET_ID_IN_USE && this.#resent[packetId] === 1;
    // A PUBCOMP can only complain that the id is unknown, which means that an earlier PUBREL got through.
    const isRefused = type !== PUBCOMP && reasonCode >= FIRST_FAILURE_CODE && !isHeld;
    if (isRefused) this.#events.refused(sequence, refusalOf(reasonCode));
    else if (type === PUBREC) this.#events.received(sequence);
    else this.#events.delivered(sequence);
  }
}
