import { createHash, createHmac } from 'node:crypto';
import type { BrokerConfig } from '../../plugin/connection.js';
import type { EntryConfig } from '../config/types.js';
import type { Origin } from '../messages/message-template.js';

/** Differs when an edit could change which messages an entry gives, or what they say. */
export function entryDigest(entry: EntryConfig, origin: Origin): string {
  const content = {
    ...entry,
    filter: entry.filter?.source,
    name: undefined,
    qos: undefined,
    batchSize: undefined,
    reviewedFields: undefined,
    origin,
    hiding: hidingDigest(entry),
  };
  return digestOf(content);
}

/** Differs when an entry hides other fields, or hashes them under another key, which it does not give away. */
export function hidingDigest({ excludedFields, maskedFields }: EntryConfig): string | undefined {
  const keys = maskedFields?.map((mask) => mask.constant ?? createHmac('sha256', mask.key).digest('hex'));
  return (excludedFields ?? maskedFields) && digestOf([excludedFields, maskedFields, keys]);
}

/** Equal for the same way to a broker, and shows no password. */
export const brokerDigest = ({ type, settings }: BrokerConfig): string => digestOf([type, settings]);

function digestOf(content: object): string {
  return createHash('sha256').update(JSON.stringify(content)).digest('base64url').slice(0, 16);
}
