import { createHash } from 'node:crypto';
import type { ChangeStamp } from '../journal/batch-reader.js';
import { entryDigest } from './entry-digest.js';
import type { RouteDefinition } from './route-fit.js';

const POSITION_DIGITS = 16;

const entryKeys = new WeakMap<RouteDefinition, string>();

/** Entries may share a topic, so one without a name is told apart by all that it says. */
function entryKeyOf(definition: RouteDefinition): string {
  let key = entryKeys.get(definition);
  if (key === undefined) {
    const origin = { ...definition.origin, serverName: '' };
    key = JSON.stringify([origin, definition.entry.name ?? entryDigest(definition.entry, origin)]);
    entryKeys.set(definition, key);
  }
  return key;
}

/**
 * A `changeId` starts with an epoch, which each state folder chooses for itself. The commit time stands in for it here,
 * and likewise tells apart the positions that a restored database uses twice. Gaps differ only in their epochs, so
 * an `error` message keeps its own.
 */
export function messageId(
  definition: RouteDefinition,
  { transaction: { changeIdPrefix, committedAtMs }, ordinal }: ChangeStamp,
  { topic, part }: { readonly topic: Buffer; readonly part: number },
  errorCode: string | undefined,
): string {
  const commit = errorCode ? `${errorCode} ${changeIdPrefix}` : changeIdPrefix.slice(-POSITION_DIGITS);
  const text = `${entryKeyOf(definition)} ${commit} ${committedAtMs} ${ordinal} ${part} `;
  return createHash('sha256').update(text).update(topic).digest('hex').slice(0, 32);
}
