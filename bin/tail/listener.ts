import { isUtf8 } from 'node:buffer';
import type { MqttClient } from 'mqtt';
import { formatError, NotifyError } from '../../base/notify-error.js';
import { aborted, backoffMs, pause, unlessAborted } from '../../base/waiting.js';
import { addressOf, formatAddress } from '../../clients/mqtt/connect-options.js';
import { connectError } from '../../clients/mqtt/connection-errors.js';
import { MqttLink, openLink } from '../../clients/mqtt/mqtt-link.js';
import { tryParseJson } from '../../loaders/records/datum-json.js';
import type { BrokerConfig } from '../../plugin/connection.js';
import { printable } from '../terminal/style.js';

const MAX_WAIT_MS = 500;
const MAX_NAMED = 8;

export interface Heard {
  readonly broker: string;
  readonly topic: string;
  readonly payload: Buffer;
  readonly retained: boolean;
}

/** An ordinary client of one broker, with a clean session. What it has to say goes to standard error. */
export class Listener {
  readonly broker: BrokerConfig;
  readonly #address: string;
  readonly #onMessage: (heard: Heard) => void;
  #filters: readonly string[] = [];
  #client: MqttClient | undefined;
  #refuse: (error: NotifyError) => void = () => {};
  #failures = 0;

  constructor(broker: BrokerConfig, onMessage: (heard: Heard) => void) {
    this.broker = broker;
    this.#address = formatAddress(addressOf(broker.settings));
    this.#onMessage = onMessage;
  }

  listenTo(filters: readonly string[]): void {
    const before = new Set(this.#filters);
    const added = filters.filter((filter) => !before.delete(filter));
    this.#filters = filters;
    if (!this.#client?.connected || added.length + before.size === 0) return;
    if (before.size > 0) this.#client.unsubscribe([...before], () => {});
    this.#subscribe(this.#client, added);
  }

  /** Reconnects until `signal` aborts. Resolves to `false` after a failure that waiting would not mend. */
  async run(signal: AbortSignal): Promise<boolean> {
    for (;;) {
      const error = await this.#connection(signal).catch((thrown) =>
        thrown instanceof NotifyError ? thrown : connectError(this.#address, thrown),
      );
      if (signal.aborted) return true;
      if (!error.transient) {
        console.error(`${printable(this.broker.name)}: ${formatError(this.#explain(error))}`);
        return false;
      }
      const hint = this.broker.settings.embedded ? ' It runs inside "dbnotify run".' : '';
      if (++this.#failures === 1) this.#say(`is away. ${error.message}.${hint} Trying again.`);
      await pause(backoffMs(this.#failures, MAX_WAIT_MS), signal);
    }
  }

  /** Resolves to the reason why it ended. */
  async #connection(signal: AbortSignal): Promise<NotifyError> {
    const settings = { protocolVersion: 4 as const, ...this.broker.settings };
    const link = await openLink(settings, { keepsSession: false }, signal, (...args) => new MqttLink(...args));
    this.#client = link.client;
    link.client.on('message', (topic, payload, { retain }) =>
      this.#onMessage({ broker: this.broker.name, topic, payload, retained: retain }),
    );
    const ended = new Promise<NotifyError>((resolve) => {
      this.#refuse = resolve;
      void aborted(link.ended).then((error) => resolve((error as NotifyError).with({ transient: true })));
    });
    this.#subscribe(link.client, this.#filters);
    return unlessAborted(signal, ended).finally(() => link.close());
  }

  #subscribe(client: MqttClient, filters: readonly string[]): void {
    const announce = () => {
      this.#failures = 0;
      const { length } = this.#filters;
      const topics = length > MAX_NAMED ? `${length} topics` : this.#filters.join(', ');
      const awaited = length > 0 ? `messages on ${topics}` : 'a table file that publishes to it';
      this.#say(`is connected at ${this.#address}. Waiting for ${awaited}`);
    };
    if (filters.length === 0) announce();
    else {
      client.subscribe([...filters], { qos: 1 }, (error, _granted, answer) => {
        if (!error) announce();
        else if (answer) this.#refuse(subscriptionRefused(this.#address));
      });
    }
  }

  #explain(error: NotifyError): NotifyError {
    const { users, brokerUserName } = this.broker.settings;
    if (error.code !== 'MQTT_LOGIN' || !users || brokerUserName) return error;
    const remedy =
      'Give --state the host\'s folder and run this as its user, or set "brokerUserName" and "brokerUserPassword".';
    return error.with({ remedy });
  }

  #say(text: string): void {
    console.error(printable(`Broker "${this.broker.name}" ${text}`));
  }
}

function subscriptionRefused(address: string): NotifyError {
  return new NotifyError({
    code: 'TAIL_REFUSED',
    message: `The broker at ${address} refused the subscription`,
    remedy: "Let the broker's user read these topics, or name a topic that it may read.",
  });
}

/** The payload goes in as its own text, since parsing and writing it again would round its numbers. */
export function jsonLine({ broker, topic, payload, retained }: Heard): string {
  const text = payload.toString();
  const isJson = tryParseJson(text) !== undefined;
  const bytes = isUtf8(payload) ? '' : `,"base64":"${payload.toString('base64')}"`;
  const body = isJson ? `"message":${text.replace(/[\t\r\n]/g, ' ')}` : `"message":null,"text":${JSON.stringify(text)}`;
  return printable(`${JSON.stringify({ broker, topic, retained }).slice(0, -1)},${body}${bytes}}`);
}
