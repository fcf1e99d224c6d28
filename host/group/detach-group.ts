import { NotifyError } from '../../base/notify-error.js';
import { closeQuietly, LOCK_TIMEOUT_MS } from '../../base/waiting.js';
import type { Settings } from '../../plugin/connector.js';
import type { GroupSupport } from '../../plugin/group.js';
import { LEAD, readLead } from './record.js';

export interface DetachedGroup {
  readonly group: string;
  readonly name: string;
  readonly settings: Settings;
  readonly support: GroupSupport;
  report(step: string): void;
}

/**
 * Runs `removeSetup` as the group's leader, with the record's owner id, and then removes the record. That goes last, so
 * that a second run finds the rest. Resolves to the SQL that is left for a person.
 */
export async function detachGroup(
  { group, name, settings, support, report }: DetachedGroup,
  removeSetup: (ownerId: string | undefined) => Promise<string>,
): Promise<string> {
  const over = new AbortController();
  const context = { group, name, timeoutMs: LOCK_TIMEOUT_MS, signal: over.signal, fail() {} };
  const session = await support.open(settings, context);
  const heartbeat = setInterval(() => session.ping().catch(() => {}), LOCK_TIMEOUT_MS / 4);
  try {
    const isFree = await session.tryLock(LEAD);
    const lead = await readLead(session);
    if (!isFree) {
      throw new NotifyError({
        code: 'GROUP_RUNNING',
        message: `"${name}" is led by ${lead?.host ?? 'a host of the group'}`,
        remedy: "Nothing was changed. Stop the group's hosts, or take the database out of their config.",
      });
    }
    const sql = await removeSetup(lead?.owner);
    if (!lead) return sql;
    const rest = await session.remove();
    report(`Deleted the record of the failover group "${group}"`);
    return [sql, rest].filter(Boolean).join('\n');
  } finally {
    clearInterval(heartbeat);
    await closeQuietly(() => session.close());
    over.abort();
  }
}
