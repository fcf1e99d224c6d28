import type { MqttClient } from 'mqtt';
import type { EntryStatus } from '../../status/types.js';
import { urlOf } from './dom.js';
import { type Row, readRow } from './read-row.js';

const MAX_ROWS = 10_000;
const MAX_CHARACTERS = 30_000_000;
/** CONNACK's "bad user name or password" and "not authorized". */
const LOGIN_REFUSALS: readonly unknown[] = [4, 5];
const ORDER = new Intl.Collator('en', { numeric: true });

export interface Login {
  readonly username: string;
  readonly password: string;
}

type Topics = NonNullable<EntryStatus['liveView']>;

/** A copy of one live view, kept by subscribing to it. Only the rows that are shown are ever parsed. */
export class LiveRows {
  state: 'connecting' | 'live' | 'unreachable' | 'refused' | 'denied' = 'connecting';
  /** Whether rows were left out, because the view is too large for a page. */
  isPartial = false;
  readonly #messages = new Map<string, { readonly payload: string; row?: Row | undefined }>();
  readonly #changed: () => void;
  readonly #isFlat: boolean;
  readonly #client: Promise<MqttClient | undefined>;
  #characters = 0;
  #sorted: string[] | undefined;

  constructor(broker: string, topics: Topics, login: Login | undefined, changed: () => void) {
    this.#changed = changed;
    this.#isFlat = topics.isFlat === true;
    this.#client = this.#connect(broker, topics, login).catch(() => void this.#enter('unreachable'));
  }

  get size(): number {
    return this.#messages.size;
  }

  /** In the order of their topics. */
  first(count: number): Row[] {
    this.#sorted ??= [...this.#messages.keys()].sort(ORDER.compare);
    return this.#sorted.slice(0, count).flatMap((topic) => {
      const message = this.#messages.get(topic);
      if (message) message.row ??= readRow(message.payload, this.#isFlat);
      return message?.row ?? [];
    });
  }

  close(): void {
    void this.#client.then((client) => client?.end(true));
  }

  async #connect(broker: string, { filter, texts }: Topics, login: Login | undefined): Promise<MqttClient> {
    const { default: mqtt }: { default: typeof import('mqtt') } = await import(urlOf('page/mqtt.js').href);
    const url = urlOf(`api/mqtt?${new URLSearchParams({ broker })}`).href.replace('http', 'ws');
    const client = mqtt.connect(url, {
      ...login,
      transformWsUrl: () => url,
      clientId: `status-page-${Math.random().toString(36).slice(2, 10)}`,
      resubscribe: false,
      // The other kind needs a worker, which the page's policy forbids.
      timerVariant: 'native',
    });
    const giveUp = (state: 'refused' | 'denied') => {
      client.end(true);
      this.#clear();
      this.#enter(state);
    };
    // The filter hears `_events` too, and a field's text never starts with "_".
    const rowTopic = new RegExp(`^${texts.map((text) => text.replace(/\W/g, '\\$&')).join('[^/_][^/]*')}$`);
    client.on('connect', () => {
      // Rows may have left while we were away. The broker sends those that it has.
      this.#clear();
      client.subscribe(filter, { qos: 1 }, (error, _granted, answer) => {
        if (answer?.granted[0] === 128) giveUp('denied');
        else if (!error) this.#enter('live');
      });
    });
    client.on('message', (topic, payload) => {
      if (!rowTopic.test(topic)) return;
      this.#set(topic, payload.length > 0 ? new TextDecoder().decode(payload) : undefined);
      // There is room again for rows that were left out.
      const hasShrunk = this.size < MAX_ROWS / 2 && this.#characters < MAX_CHARACTERS / 2;
      if (this.isPartial && hasShrunk && payload.length === 0) client.stream.destroy();
    });
    client.on('error', (error) => 'code' in error && LOGIN_REFUSALS.includes(error.code) && giveUp('refused'));
    client.on('close', () => client.disconnecting || this.#enter('unreachable'));
    return client;
  }

  #set(topic: string, payload: string | undefined): void {
    const old = this.#messages.get(topic);
    this.#characters -= old?.payload.length ?? 0;
    if (payload !== undefined && (old || (this.size < MAX_ROWS && this.#characters < MAX_CHARACTERS))) {
      this.#messages.set(topic, { payload });
      this.#characters += payload.length;
    } else {
      this.#messages.delete(topic);
      this.isPartial ||= payload !== undefined;
    }
    if (this.#messages.has(topic) !== Boolean(old)) this.#sorted = undefined;
    this.#changed();
  }

  #clear(): void {
    this.#messages.clear();
    this.#sorted = undefined;
    this.#characters = 0;
    this.isPartial = false;
  }

  #enter(state: LiveRows['state']): void {
    this.state = state;
    this.#changed();
  }
}
