import { NotifyError } from '../../../base/notify-error.js';
import type { CatalogConnection } from '../../../clients/postgres/catalog-connection.js';
import type { Inspection } from '../../../plugin/source.js';
import type { Provider } from './providers.js';

export const FAILOVER_SLOTS_VERSION = 17;

export interface Slot {
  readonly database: string | null;
  readonly plugin: string | null;
  readonly confirmedLsn: string | null;
  readonly isInvalid: boolean;
  /** Whether standbys may keep a copy of it. */
  readonly isFailover: boolean;
  /** The process that is using it, for a person. */
  readonly holder: string | null;
}

export async function readSlot(catalog: CatalogConnection, name: string): Promise<Slot | undefined> {
  const [slot] = await catalog.query<Slot>(
    `SELECT s.database, s.plugin, s.confirmed_flush_lsn::text AS "confirmedLsn",
       coalesce(s.wal_status = 'lost', false) OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL AS "isInvalid",
       coalesce(to_jsonb(s) ->> 'failover' = 'true', false) AS "isFailover",
       'process ' || s.active_pid
         || coalesce(' (' || nullif(concat_ws(', ', a.usename, nullif(a.application_name, ''), host(a.client_addr)), '')
           || ')', '') AS holder
     FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid WHERE s.slot_name = $1`,
    [name],
  );
  return slot;
}

export async function inspectSlot(
  catalog: CatalogConnection,
  slotName: string,
  provider: Provider | undefined,
): Promise<Inspection> {
  const [row] = await catalog.query<{ heldBytes: number | null; isUnbounded: boolean }>(
    `SELECT current_setting('max_slot_wal_keep_size') = '-1' AS "isUnbounded", (
       SELECT pg_current_wal_insert_lsn() - restart_lsn
       FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()
     )::float8 AS "heldBytes"`,
    [slotName],
  );
  return { heldLogBytes: row?.heldBytes ?? undefined, risk: row?.isUnbounded ? unboundedLog(provider) : undefined };
}

function unboundedLog(provider: Provider | undefined): NotifyError {
  return new NotifyError({
    code: 'POSTGRES_LOG_UNBOUNDED',
    message:
      "max_slot_wal_keep_size is not set, so the server's log can fill its disk while capture is stopped or paused",
    remedy:
      provider?.limitLog ??
      'As a superuser, set a size that the disk can spare:\n' +
        "ALTER SYSTEM SET max_slot_wal_keep_size = '20GB';\nSELECT pg_reload_conf();",
  });
}
