import assert from 'node:assert/strict';
import { publisherFault } from '../../host/plugins/answers.js';
import type { Settings } from '../connector.js';
import type { OutgoingMessage, PublisherPlugin, Qos } from '../publisher.js';
import { type Check, checksOf, type Harness, type Rules, range, type Suite, settingsFor, testerOf } from './harness.js';
import { ProbeConnection } from './probe-connection.js';

/** An empty destination, and a way to look into it. */
export interface PublisherFixture {
  /** The `brokers` entry without its name and `type`. */
  readonly settings: Settings;
  /** Of every message. The default is `contract`. */
  readonly topic?: string;
  /** Called after `open` and before any message, for a destination that the publisher itself starts. */
  opened?(): unknown;
  /** Every payload that the destination has taken, in order, with repeats. */
  arrived(): Promise<readonly string[]> | readonly string[];
  /** Breaks the publisher's connections, and lets nothing through until `restore`. */
  interrupt(): unknown;
  restore(): unknown;
  close?(): unknown;
}

export interface PublisherSuite extends Suite<PublisherFixture> {
  readonly publisher: PublisherPlugin;
}

export const publisherChecks = (suite: PublisherSuite): Check[] =>
  checksOf(suite, RULES, (harness, fixture) => openStage(suite.publisher, harness, fixture));
export const testPublisher = testerOf(publisherChecks);

const payloadOf = (sequence: number) => JSON.stringify({ operation: 'insert', changeId: `${sequence}`, note: 'é✓' });

async function openStage(plugin: PublisherPlugin, harness: Harness, fixture: PublisherFixture) {
  const settings = settingsFor({ publishers: [plugin] }, fixture.settings);
  const context = {
    name: 'contract',
    folder: harness.folder,
    isDiskLow: () => false,
    memory: harness.memory,
    log: harness.log,
    entryTopics: () => [],
  };
  const publisher = await harness.inTime('open', plugin.open(settings, context));
  const close = harness.closer(publisher);
  assert.ok(!publisherFault(publisher), `The result of open ${publisherFault(publisher)}`);
  await fixture.opened?.();
  const topic = Buffer.from(fixture.topic ?? 'contract');
  const key = plugin.keyed ? Buffer.from('[1]') : undefined;

  return {
    harness,
    fixture,
    close,
    connect: (signal?: AbortSignal) => ProbeConnection.open(harness, publisher, signal),
    messages: (sequences: readonly number[], qos: Qos, resent = false): OutgoingMessage[] =>
      sequences.map((sequence) => {
        const bytes = Buffer.from(`<<${payloadOf(sequence)}>>`);
        const id = plugin.wantsIds ? sequence.toString(16).padStart(32, '0') : undefined;
        return {
          sequence,
          id,
          entry: 1,
          topic,
          qos,
          retain: false,
          key,
          resent,
          bytes,
          start: 2,
          end: bytes.length - 2,
        };
      }),
    /** With `repeats`, only each message's first arrival counts. */
    async expectArrived(sequences: readonly number[], { repeats = false } = {}) {
      const distinct = async () => [...new Set(await fixture.arrived())];
      await harness.until('every message to arrive', async () => (await distinct()).length >= sequences.length);
      const arrived = repeats ? await distinct() : [...(await fixture.arrived())];
      assert.deepEqual(arrived, sequences.map(payloadOf), 'The payloads must arrive whole and in order');
    },
  };
}

type Stage = Awaited<ReturnType<typeof openStage>>;

const sequencesOf = (messages: readonly OutgoingMessage[]) => messages.map(({ sequence }) => sequence);
const assuredQos = ({ connection }: ProbeConnection): Qos => (connection.limits.maxQos > 0 ? 1 : 0);

/** Delivers three messages, and sends more into an outage. */
async function sendIntoOutage({ harness, fixture, connect, messages }: Stage) {
  const probe = await connect();
  await probe.deliver(messages(range(0, 3), assuredQos(probe)));
  await fixture.interrupt();
  const lost = probe.window(messages(range(3, 8), assuredQos(probe)));
  if (probe.heard.failures.length === 0) probe.send(lost);
  await harness.until('failed to be called', () => {
    if (assuredQos(probe) > 0) assert.equal(probe.heard.deliveries.length, 3, 'A lost message was called delivered');
    return probe.heard.failures.length > 0;
  });
  return probe;
}

const RULES: Rules<Stage> = {
  async 'messages arrive whole, once and in order'({ connect, messages, expectArrived }) {
    const probe = await connect();
    // Sequence numbers do not start at 0, and pass the size of a packet id.
    const sequences = range(65_450, 65_650);
    await probe.deliver(messages(sequences, assuredQos(probe)));
    await expectArrived(sequences);
  },

  async 'every message is answered once, at each QoS'({ harness, connect, messages, expectArrived }) {
    const probe = await connect();
    const levels = range(0, probe.connection.limits.maxQos + 1) as Qos[];
    for (const qos of levels) {
      await probe.deliver(messages(range(10 * qos, 10 * qos + 10), qos));
      // A broker may let a later message of another QoS overtake one that it has yet to pass on.
      await expectArrived(range(0, 10 * qos + 10));
    }
    await harness.listen();
    const sequences = range(0, 10 * levels.length);
    const answered = probe.heard.deliveries.toSorted((a, b) => a - b);
    assert.deepEqual(answered, sequences, 'Each message must be answered once');
    await expectArrived(sequences);
  },

  async 'an outage is reported as a failure, and nothing in it as delivered'(stage) {
    const { heard } = await sendIntoOutage(stage);
    assert.ok(heard.failures[0], 'failed needs an error');
    assert.deepEqual(heard.refusals, [], 'An outage is no refusal');
  },

  async 'after a failure it connects again, and resent messages arrive'(stage) {
    const { harness, fixture, connect, messages, expectArrived } = stage;
    await (await sendIntoOutage(stage)).close();
    await fixture.restore();
    let probe: ProbeConnection | undefined;
    await harness.until('connect to succeed again', async () => {
      probe = await connect().catch(() => undefined);
      return probe !== undefined;
    });
    await probe?.deliver(messages(range(3, 8), assuredQos(probe), true));
    await expectArrived(range(0, 8), { repeats: true });
  },

  async 'QoS 2 waits for release, and is exactly once across connections'(stage) {
    const { harness, connect, messages, expectArrived } = stage;
    const first = await connect();
    if (!first.connection.release || first.connection.limits.maxQos < 2) return 'it has no two-step QoS 2';
    const sent = first.window(messages(range(0, 6), 2));
    first.send(sent);
    await first.expect('receipts', sent);
    await harness.listen();
    assert.deepEqual(first.heard.deliveries, [], 'A message was called delivered before its release');
    await first.close();

    // The host had stored the receipts of half of them when it was killed.
    const second = await connect();
    const { resumed } = second.connection;
    const stored = resumed ? sent.slice(0, Math.ceil(sent.length / 2)) : [];
    if (resumed) second.connection.release?.(stored);
    await second.expect('deliveries', stored);
    await second.deliver(messages(sequencesOf(sent.slice(stored.length)), 2, true));
    await second.deliver(messages([sent.length], 2));
    return expectArrived(range(0, sent.length + 1), { repeats: !resumed });
  },

  async 'connect ends when its signal is aborted'({ harness, fixture, connect }) {
    await fixture.interrupt();
    const attempt = new AbortController();
    const connecting = connect(attempt.signal);
    attempt.abort(new Error('given up'));
    await harness.inTime('An aborted connect', connecting.catch(rethrowAssertion));
  },

  async 'nothing is reported after close, even with messages in flight'({ harness, connect, messages, close }) {
    const probe = await connect();
    probe.send(probe.window(messages(range(0, 20), assuredQos(probe))));
    await probe.close();
    const { count } = probe.heard;
    await harness.listen();
    await close();
    assert.equal(probe.heard.count, count, 'An event came after close');
  },
};

function rethrowAssertion(error: unknown): void {
  if (error instanceof assert.AssertionError) throw error;
}
