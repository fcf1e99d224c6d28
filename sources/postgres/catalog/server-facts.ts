import { NotifyError } from '../../../base/notify-error.js';
import type { CatalogConnection } from '../connection/catalog-connection.js';

export interface ServerFacts {
  /** The major version. */
  readonly version: number;
  readonly database: string;
  readonly encoding: string;
  readonly role: string;
  readonly walLevel: string;
  readonly mayReplicate: boolean;
  readonly mayCreatePublication: boolean;
  /** Whether commits may wait for any replication connection, ours included. */
  readonly anyStandbyIsSynchronous: boolean;
}

const OLDEST_VERSION = 14;

export async function readServerFacts(catalog: CatalogConnection): Promise<ServerFacts> {
  const [facts] = await catalog.query<ServerFacts>(`
    SELECT current_setting('server_version_num')::int / 10000 AS version, current_database() AS database,
      current_setting('server_encoding') AS encoding, rolname AS role, current_setting('wal_level') AS "walLevel",
      rolsuper OR rolreplication
        OR EXISTS (SELECT FROM pg_roles g WHERE g.rolname = 'rds_replication' AND pg_has_role(g.oid, 'USAGE'))
        AS "mayReplicate",
      has_database_privilege(current_database(), 'CREATE') AS "mayCreatePublication",
      current_setting('synchronous_standby_names') LIKE '%*%' AS "anyStandbyIsSynchronous"
    FROM pg_roles WHERE rolname = current_user`);
  if (facts && facts.version >= OLDEST_VERSION) return facts;
  throw new NotifyError({
    code: 'POSTGRES_VERSION',
    message: `The server is older than PostgreSQL ${OLDEST_VERSION}`,
    remedy: 'Upgrade the server.',
  });
}
