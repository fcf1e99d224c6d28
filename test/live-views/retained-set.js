import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { subscribe } from '../support/subscriber.js';

const SILENCE_MS = 60;

/** What a client that subscribes now is given, by topic. MQTT does not mark the last, so a silence stands for it. */
export async function readRetained(url, filter) {
  const subscriber = await subscribe(url, filter, { qos: 0 }).catch(() => undefined);
  if (!subscriber) return undefined;
  for (let seen = -1; seen < subscriber.messages.length; await sleep(SILENCE_MS)) seen = subscriber.messages.length;
  await subscriber.close();
  if (subscriber.messages.some(({ retain }) => !retain)) return undefined;
  return Object.fromEntries(subscriber.messages.map(({ topic, json }) => [topic, json.after]));
}

/** Waits for a moment when nothing is being published and the broker holds exactly `expected`. */
export async function expectRetained(host, url, filter, expected) {
  let held;
  const differences = () => {
    const topics = [...new Set([...Object.keys(expected), ...Object.keys(held ?? {})])];
    const wrong = topics.filter((topic) => !isDeepStrictEqual(expected[topic], held?.[topic]));
    const examples = wrong.slice(0, 5).map((topic) => `${topic} ${JSON.stringify([expected[topic], held?.[topic]])}`);
    return `the view; ${wrong.length} topics differ, as [wanted, held]:\n${examples.join('\n')}`;
  };
  await host.waitUntil(async () => {
    held = await readRetained(url, filter);
    return isDeepStrictEqual(held, expected);
  }, differences);
}
