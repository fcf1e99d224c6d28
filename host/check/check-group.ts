import type { NotifyError } from '../../base/notify-error.js';
import { LOCK_TIMEOUT_MS } from '../../base/waiting.js';
import type { CheckClient } from '../../notifier/check/check-client.js';
import type { DatabaseConfig } from '../../plugin/connection.js';
import type { SetupPlan, SourcePlugin } from '../../plugin/source.js';
import { awaitsHost } from '../group/lead-folder.js';
import { readLead } from '../group/record.js';

export interface GroupCheck extends SetupPlan {
  /** Empty if the group has yet to choose it. */
  readonly ownerId: string;
}

/** What a failover group lacks in a database, and whom the database must belong to. It takes no lock. */
export function checkGroup(
  { database: { name, settings }, plugin }: { readonly database: DatabaseConfig; readonly plugin: SourcePlugin },
  { group, ownerId: folderId }: { readonly group: string; readonly ownerId: string },
  client: CheckClient,
): Promise<GroupCheck | undefined | NotifyError> {
  return client.ask(async (signal) => {
    const session = await plugin.groups?.open(settings, { group, name, timeoutMs: LOCK_TIMEOUT_MS, signal, fail() {} });
    if (!session) return undefined;
    try {
      const { sql, findings } = await session.plan();
      const lead = findings.length > 0 ? undefined : await readLead(session);
      const ownerId = lead?.owner ?? (await session.owner?.()) ?? '';
      const waits = findings.length === 0 && (!lead || lead.isSeeding) && ownerId && folderId && ownerId !== folderId;
      return { sql, ownerId, findings: waits ? [{ error: awaitsHost(lead, ownerId) }] : findings };
    } finally {
      await session.close();
    }
  });
}
