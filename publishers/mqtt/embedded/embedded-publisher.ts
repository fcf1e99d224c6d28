import { randomBytes } from 'node:crypto';
import { pause } from '../../../base/waiting.js';
import type {
  Connection,
  ConnectionEvents,
  ConnectOptions,
  Publisher,
  PublisherContext,
} from '../../../notifier/contract/publisher.js';
import { clientIdOf } from '../client-id.js';
import { addressOf, connectOptions, formatAddress } from '../connect-options.js';
import { Link } from '../link.js';
import { MqttConnection } from '../mqtt-connection.js';
import type { MqttSettings } from '../settings.js';
import { EmbeddedBroker, type Owner } from './embedded-broker.js';

const HAD_SUBSCRIBERS = 'hadSubscribers';
/** Most clients try again after a second. */
const RETURN_WAIT_MS = 2000;

/** Runs the embedded broker, and publishes to it as an ordinary client. */
export class EmbeddedPublisher implements Publisher {
  readonly #settings: MqttSettings;
  readonly #broker: EmbeddedBroker;
  readonly #owner: Owner;
  /** aedes reports a session only if it has subscriptions, though it keeps ours for as long as it runs. */
  #hasSession = false;
  #publishFromMs = 0;

  static async start(settings: MqttSettings, { memory, log }: PublisherContext): Promise<EmbeddedPublisher> {
    const owner = { clientId: clientIdOf(settings, memory), password: randomBytes(24).toString('hex') };
    const broker = await EmbeddedBroker.start(settings, owner, log);
    // The small default window at QoS 2 is for brokers whose limit is unknown.
    const publisher = new EmbeddedPublisher({ ...settings, maxInFlight: settings.maxInFlight ?? 1000 }, broker, owner);
    // Their sessions ended with the last host, so a backlog that went out at once would reach nobody.
    if (memory.get(HAD_SUBSCRIBERS)) publisher.#publishFromMs = performance.now() + RETURN_WAIT_MS;
    broker.onFirstSubscriber(() => {
      try {
        memory.set(HAD_SUBSCRIBERS, 'yes');
      } catch {
        // The host reports a state folder that cannot be written.
      }
    });
    return publisher;
  }

  private constructor(settings: MqttSettings, broker: EmbeddedBroker, owner: Owner) {
    this.#settings = settings;
    this.#broker = broker;
    this.#owner = owner;
  }

  async connect(
    events: ConnectionEvents,
    signal: AbortSignal,
    { discardSession }: ConnectOptions,
  ): Promise<Connection> {
    const waitMs = this.#publishFromMs - performance.now();
    if (waitMs > 0) await pause(waitMs, signal);
    const settings = this.#settings;
    const options = { ...(await connectOptions(settings)), ...this.#owner, username: 'dbnotify', clean: false };
    const address = formatAddress(addressOf(settings));
    if (discardSession) {
      this.#hasSession = false;
      await (await Link.open({ ...options, clean: true }, address, signal)).close();
    }
    const link = await Link.open(options, address, signal);
    const connection = new MqttConnection(link, events, { settings, resumed: this.#hasSession });
    this.#hasSession = true;
    return connection;
  }

  close(): Promise<void> {
    return this.#broker.close();
  }
}
