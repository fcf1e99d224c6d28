import { type MqttSettings, PROTOCOL_MAX_PACKET_BYTES } from '../../../clients/mqtt/settings.js';
import type { BrokerFeatures, Connection, ConnectionEvents, OutgoingMessage } from '../../../plugin/publisher.js';
import { packetBytes } from '../frame-packets.js';
import type { QueueLimit } from './queue-limit.js';
import type { Store } from './store.js';

const DEFAULT_WINDOW = 2048;

export const FEATURES: BrokerFeatures = {
  maxQos: 2,
  retain: true,
  whyNoHeaders: 'headers need MQTT 5, and the embedded broker speaks MQTT 3.1.1',
};

/**
 * The host's way into its own broker, with no socket between. A message is answered once it is on disk.
 *
 * The host stores a QoS 2 message before it sends it, and sends in order. So one that is resent is a repeat exactly if
 * its number is not above the last that was stored here, and `release` has nothing left to do.
 */
export class HostConnection implements Connection {
  readonly limits: Connection['limits'];
  readonly resumed: boolean;
  readonly #store: Store;
  readonly #limit: QueueLimit;
  readonly #maxPacketBytes: number;
  #events: ConnectionEvents | undefined;

  constructor(store: Store, limit: QueueLimit, settings: MqttSettings, events: ConnectionEvents) {
    const { maxInFlight = DEFAULT_WINDOW, maxPacketBytes = PROTOCOL_MAX_PACKET_BYTES } = settings;
    this.limits = { maxInFlight, maxInFlightAtQos2: maxInFlight, ...FEATURES };
    this.resumed = store.meta.hostSequence !== undefined;
    this.#store = store;
    this.#limit = limit;
    this.#maxPacketBytes = maxPacketBytes;
    this.#events = events;
    store.meta.hostSequence ??= -1;
    store.noteMeta();
  }

  fits(message: OutgoingMessage): boolean {
    return packetBytes(message, 4) <= this.#maxPacketBytes;
  }

  send(messages: readonly OutgoingMessage[]): void {
    const store = this.#store;
    const { meta } = store;
    const refusal = this.#limit.refusal();
    if (refusal) queueMicrotask(() => this.fail(refusal));
    if (refusal || !this.#events) return;
    const answers = messages.map(({ sequence, qos }) => ({ sequence, qos }));
    for (const message of messages) {
      if (message.qos === 2 && message.resent && message.sequence <= (meta.hostSequence ?? -1)) continue;
      if (message.qos === 2) meta.hostSequence = message.sequence;
      store.publish(message);
    }
    void store.synced().then(() => {
      for (const { sequence, qos } of answers) this.#events?.[qos === 2 ? 'received' : 'delivered'](sequence);
    });
  }

  release(messages: readonly OutgoingMessage[]): void {
    const sequences = messages.map(({ sequence }) => sequence);
    setImmediate(() => {
      for (const sequence of sequences) this.#events?.delivered(sequence);
    });
  }

  fail(error: unknown): void {
    const events = this.#events;
    this.#events = undefined;
    events?.failed(error);
  }

  async close(): Promise<void> {
    this.#events = undefined;
  }
}
