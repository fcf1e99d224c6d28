import { createHash } from 'node:crypto';
import type { ChangeStamp } from '../journal/batch-reader.js';
import { POSITION_DIGITS } from '../journal/batch-reader.js';
import type { PendingMessage } from './pending-message.js';
import type { RouteDefinition } from './route-fit.js';

/**
 * A `changeId` starts with an epoch, which each state folder chooses for itself. The commit time stands in for it here,
 * and likewise tells apart the positions that a restored database uses twice. Gaps differ only in their epochs, so
 * an `error` message keeps its own. An edit can change how many messages a change gives, so a row's key stands for the
 * message's place among them.
 */
export function messageId(
  { origin, entry }: RouteDefinition,
  { transaction: { changeIdPrefix, committedAtMs }, ordinal }: ChangeStamp,
  { source, topic, part, key, deletesKey, retain }: PendingMessage,
  errorCode: string | undefined,
): string {
  const commit = errorCode ? `${errorCode} ${changeIdPrefix}` : changeIdPrefix.slice(-POSITION_DIGITS);
  const sender = entry.name ?? [entry.broker, entry.topic, source.route?.record.twin];
  const place = key && !errorCode ? [key.toString('latin1'), deletesKey, retain] : part;
  const { databaseName, ownerName, tableName } = origin;
  const text = JSON.stringify([databaseName, ownerName, tableName, sender, commit, committedAtMs, ordinal, place]);
  return createHash('sha256')
    .update(text)
    .update(topic)
    .update(entry.replay?.id ?? '')
    .digest('hex')
    .slice(0, 32);
}
