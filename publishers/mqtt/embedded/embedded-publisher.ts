import { randomBytes } from 'node:crypto';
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

/** Runs the embedded broker, and publishes to it as an ordinary client. */
export class EmbeddedPublisher implements Publisher {
  readonly #settings: MqttSettings;
  readonly #broker: EmbeddedBroker;
  readonly #owner: Owner;
  /** aedes reports a session only if it has subscriptions, though it keeps ours for as long as it runs. */
  #hasSession = false;

  static async start(settings: MqttSettings, { memory, log }: PublisherContext): Promise<EmbeddedPublisher> {
    const owner = { clientId: clientIdOf(settings, memory), password: randomBytes(24).toString('hex') };
    const broker = await EmbeddedBroker.start(settings, owner, log);
    // The small default window at QoS 2 is for brokers whose limit is unknown.
    return new EmbeddedPublisher({ ...settings, maxInFlight: settings.maxInFlight ?? 1000 }, broker, owner);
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
