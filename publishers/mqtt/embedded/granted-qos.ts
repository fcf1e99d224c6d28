import type { Qos } from '../../../notifier/contract/publisher.js';

export type Subscriptions = Readonly<Record<string, { readonly qos: Qos }>>;

function matches(filter: string, topic: string): boolean {
  const wanted = filter.split('/');
  const levels = topic.split('/');
  const hasTail = wanted.at(-1) === '#';
  if (hasTail) wanted.pop();
  if (hasTail ? levels.length < wanted.length : levels.length !== wanted.length) return false;
  return wanted.every((level, index) => level === '+' || level === levels[index]);
}

/**
 * The highest QoS that a client asked for on this topic, or 2 if no subscription matches. aedes lowers a message's QoS
 * only for a subscription without wildcards, and many small clients cannot take QoS 2 at all.
 */
export function grantedQos(subscriptions: Subscriptions, topic: string): Qos {
  const entries = Object.entries(subscriptions);
  if (entries.every(([, { qos }]) => qos === 2)) return 2;
  let granted: Qos | undefined;
  for (const [filter, { qos }] of entries) {
    if ((granted === undefined || qos > granted) && matches(filter, topic)) granted = qos;
  }
  return granted ?? 2;
}
