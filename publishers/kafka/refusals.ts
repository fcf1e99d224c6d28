import type { ErrorName } from '../../clients/kafka/connection-errors.js';

// No reason names the topic, which may be made from a row's values.
const REASONS = new Map<ErrorName, string>([
  [
    'INVALID_TOPIC_EXCEPTION',
    'Kafka takes no topic of that name. It allows up to 249 letters, digits, ".", "_" and "-", so write "a.b" for "a/b"',
  ],
  ['UNKNOWN_TOPIC_OR_PARTITION', 'the topic does not exist. Create it, or set "createTopics"'],
  ['TOPIC_AUTHORIZATION_FAILED', 'this user may not write to the topic, or may not create it'],
  ['LEADER_NOT_AVAILABLE', 'a partition of the topic has no leader'],
  ['NOT_ENOUGH_REPLICAS', 'a partition of the topic has fewer replicas in sync than min.insync.replicas'],
  [
    'INVALID_RECORD',
    'Kafka calls the record invalid, as a compacted topic does one from a table without a primary key',
  ],
  ['INVALID_TIMESTAMP', "this machine's clock is too far from the broker's"],
]);

const FINAL = new Set<ErrorName>([
  'INVALID_TOPIC_EXCEPTION',
  'TOPIC_AUTHORIZATION_FAILED',
  'INVALID_TIMESTAMP',
  'INVALID_RECORD',
  'POLICY_VIOLATION',
]);

export const isTooLarge = (name: ErrorName): boolean =>
  name === 'MESSAGE_TOO_LARGE' || name === 'RECORD_LIST_TOO_LARGE';

/** Whether looking up the leaders again cannot help. */
export const isFinal = (name: ErrorName): boolean => FINAL.has(name);

export const reasonFor = (name: ErrorName): string => REASONS.get(name) ?? `Kafka answered ${name}`;
