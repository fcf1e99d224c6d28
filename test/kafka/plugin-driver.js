import { kafkaPublisher } from '../../dist/publishers/kafka/index.js';
import { waitUntil } from '../support/wait.js';

let sequences = 0;

export function message(topic, key, text) {
  const bytes = Buffer.from(`(${text})`);
  const address = { topic: Buffer.from(topic), key: key && Buffer.from(key) };
  return { sequence: sequences++, ...address, qos: 2, retain: false, bytes, start: 1, end: bytes.length - 1 };
}

/** Connects as the host does, for the length of test `t`. `memory` stands for the state folder. */
export async function connect(t, settings, memory = new Map(), lead = undefined) {
  const publisher = await kafkaPublisher.open(settings, { name: 'events', memory, lead });
  const answered = new Map();
  let failure;
  const events = {
    delivered: (sequence) => answered.set(sequence, 'delivered'),
    refused: (sequence, refusal) => answered.set(sequence, refusal),
    failed(error) {
      failure = error;
    },
  };
  const connection = await publisher.connect(events, new AbortController().signal, {
    discardSession: lead !== undefined,
  });
  t.after(() => connection.close());

  /** Sends the messages, and resolves to `delivered` or the refusal for each. */
  async function answers(messages) {
    connection.send(messages);
    await waitUntil(() => failure || messages.every(({ sequence }) => answered.has(sequence)), 'the answers');
    if (failure) throw failure;
    return messages.map(({ sequence }) => answered.get(sequence));
  }
  return { connection, answers };
}
