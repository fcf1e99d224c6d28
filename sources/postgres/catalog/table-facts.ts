import { groupBy } from '../../../base/group-by.js';
import { matchName } from '../../../base/match-name.js';
import { NotifyError } from '../../../base/notify-error.js';
import type { CatalogConnection } from '../../../clients/postgres/catalog-connection.js';
import type { ListedTable, TableRequest } from '../../../plugin/source.js';
import { type TableName, tableKey, tableLabel } from '../../../plugin/table.js';
import { parseLsn } from '../position.js';

/**
 * What the catalogue says of a table. It is read from the catalogue's own tables: `pg_partition_tree` and
 * `pg_publication_tables` lock the user's, and would wait behind a migration.
 */

/** Has the records of failover groups. Not `dbnotify`, which a role of that name would have first in its search path. */
export const GROUP_SCHEMA = '_dbnotify';

export interface NamedOid extends TableName {
  readonly oid: number;
}

export interface RelationFacts extends NamedOid {
  readonly kind: string;
  readonly isLogged: boolean;
  /** `relreplident`: default, nothing, full or index. */
  readonly identity: 'd' | 'n' | 'f' | 'i';
  readonly identityIndex: string | null;
  readonly indexes: readonly string[];
  readonly hasPrimaryKey: boolean;
  readonly owner: string;
  readonly isOwned: boolean;
}

export interface ColumnFacts {
  /** `attnum`. */
  readonly number: number;
  readonly name: string;
  readonly typeOid: number;
  /** `atttypmod`. */
  readonly typeModifier?: number;
  readonly isNondeterministic: boolean;
  /** `attgenerated`: not, stored or virtual. */
  readonly generated: '' | 's' | 'v';
  readonly keyPosition: number;
  readonly hasDeferrableKey: boolean;
  /** The `xmin` of its row in the catalogue. */
  readonly version: number;
}

/** A publication that holds the table, one of its partitions or a table that it is a partition of. */
export interface Membership {
  readonly publication: string;
  readonly relationOid: number;
  /** The catalogue row that makes it a member. It is another after the table has left and come back. */
  readonly entryOid: number;
  readonly isByName: boolean;
  readonly hasColumnList: boolean;
  readonly hasRowFilter: boolean;
  readonly needsIdentity: boolean;
  readonly sendsStoredColumns: boolean;
  readonly isDbnotify: boolean;
}

export interface TableFacts extends RelationFacts {
  /** At every level. */
  readonly partitions: readonly RelationFacts[];
  /** The tables that it is a partition of. */
  readonly ancestors: readonly RelationFacts[];
  /** The tables that inherit from it, at every level. A SELECT of it has their rows too. */
  readonly children: readonly RelationFacts[];
  readonly columns: readonly ColumnFacts[];
  readonly memberships: readonly Membership[];
}

const NAMES = `SELECT c.oid, n.nspname AS schema, c.relname AS name
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace`;
const IS_TABLE_LIKE = `c.relkind IN ('r', 'p', 'v', 'm', 'f')`;

export async function findExactly(catalog: CatalogConnection, table: TableName): Promise<NamedOid | undefined> {
  const query = `${NAMES} WHERE n.nspname = $1::text AND c.relname = $2::text AND ${IS_TABLE_LIKE}`;
  return (await catalog.query<NamedOid>(query, [table.schema, table.name]))[0];
}

/** The OID of each, if it exists. */
export async function findAll(catalog: CatalogConnection, tables: readonly TableName[]) {
  const found = await catalog.query<NamedOid>(
    `${NAMES} JOIN unnest($1::text[], $2::text[]) w (schema, name) ON n.nspname = w.schema AND c.relname = w.name
     WHERE ${IS_TABLE_LIKE}`,
    [tables.map(({ schema }) => schema), tables.map(({ name }) => name)],
  );
  const oids = new Map(found.map((table) => [tableKey(table), table.oid]));
  return tables.map((table) => oids.get(tableKey(table)));
}

const columnCount = (oid: string) =>
  `(SELECT count(*) FROM pg_attribute WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped)`;

/**
 * Ordinary and partitioned tables whose changes are logged. A partition is captured through its root. With `isDetailed`
 * the unlogged ones come too, and not those of extensions, which are not the user's to alter.
 */
export function listTables(catalog: CatalogConnection, isDetailed: boolean): Promise<ListedTable[]> {
  const details = `, c.oid::text AS id, (
    SELECT coalesce(json_agg(json_build_object('id', inhparent::text,
      'hasSameColumns', ${columnCount('inhparent')} = ${columnCount('inhrelid')})), '[]')
    FROM pg_inherits WHERE inhrelid = c.oid) AS parents`;
  const isOfUser = `c.relpersistence <> 't' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`;
  return catalog.query<ListedTable>(
    `SELECT n.nspname AS schema, c.relname AS name ${isDetailed ? details : ''}
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND ${isDetailed ? isOfUser : `c.relpersistence = 'p'`}
       AND n.nspname NOT IN ('pg_catalog', 'information_schema', '${GROUP_SCHEMA}') ORDER BY n.nspname, c.relname`,
  );
}

export async function findTable(catalog: CatalogConnection, request: TableRequest): Promise<NamedOid | undefined> {
  const wanted = { schema: request.schema || 'public', name: request.name ?? '' };
  if (!wanted.name || tableLabel(wanted).includes('\0')) {
    throw new NotifyError({
      code: 'POSTGRES_TABLE_NAME',
      message: 'A PostgreSQL table needs a name, with no NUL in it',
      remedy: 'Give "tableName", and "ownerName" if the schema is not public.',
    });
  }
  if (wanted.schema.toLowerCase() === GROUP_SCHEMA) return undefined;
  const exact = await findExactly(catalog, wanted);
  if (exact) return exact;
  // Case is folded here, since the server folds by its locale.
  const schemas = await catalog.query<{ name: string }>('SELECT nspname AS name FROM pg_namespace');
  const schemaNames = matchName(wanted.schema, schemas, ({ name }) => name).map(({ name }) => name);
  const tables = await catalog.query<NamedOid>(`${NAMES} WHERE n.nspname = ANY ($1) AND ${IS_TABLE_LIKE}`, [
    schemaNames,
  ]);
  const matches = matchName(wanted.name, tables, ({ name }) => name);
  if (matches.length <= 1) return matches[0];
  throw new NotifyError({
    code: 'POSTGRES_TABLE_NAME',
    message: `${tableLabel(wanted)} could be any of ${matches.map(tableLabel).join(', ')}`,
    remedy: 'Spell the name with the same case as the database does.',
  });
}

/** An expression for the `ColumnFacts` of the table whose OID is the expression `oid`. */
export function columnsQuery(oid: string): string {
  return `(SELECT coalesce(json_agg(facts), '[]') FROM (
    SELECT a.attnum AS number, a.attname AS name, a.atttypid::int8 AS "typeOid", a.attgenerated AS generated,
      a.atttypmod AS "typeModifier",
      EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic) AS "isNondeterministic",
      coalesce(array_position(k.conkey, a.attnum), 0) AS "keyPosition",
      coalesce(k.condeferrable, false) AS "hasDeferrableKey", a.xmin::text::int8 AS version
    FROM pg_attribute a LEFT JOIN pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'p'
    WHERE a.attrelid = ${oid} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
  ) facts)`;
}

/** Which of these tables lack REPLICA IDENTITY FULL, and a place in the log from which the others have had it. */
export async function readWeakIdentities(catalog: CatalogConnection, oids: readonly number[]) {
  const [row] = await catalog.query<{ oids: number[]; lsn: string }>(
    `SELECT ARRAY(SELECT oid FROM pg_class WHERE oid = ANY ($1) AND relreplident <> 'f') AS oids,
       CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END::text AS lsn`,
    [oids],
  );
  return { weakOids: row?.oids ?? oids, lsn: row && parseLsn(row.lsn) };
}

const FAMILY = `
  WITH RECURSIVE below (root, oid, depth) AS (
    SELECT oid, oid, 0 FROM unnest($1::oid[]) oid
    UNION SELECT root, i.inhrelid, depth + 1 FROM below JOIN pg_inherits i ON i.inhparent = below.oid
  ), above (root, oid, depth) AS (
    SELECT oid, oid, 0 FROM unnest($1::oid[]) oid
    UNION ALL SELECT root, i.inhparent, depth - 1 FROM above JOIN pg_inherits i ON i.inhrelid = above.oid
      JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition
  )
  SELECT root, c.oid, depth, n.nspname AS schema, c.relname AS name, c.relkind AS kind,
    c.relpersistence = 'p' AS "isLogged", c.relreplident AS identity, pg_get_userbyid(c.relowner) AS owner,
    pg_has_role(c.relowner, 'USAGE') AS "isOwned", keys.*, CASE WHEN depth = 0 THEN ${columnsQuery('c.oid')} END AS columns
  FROM (SELECT root, oid, max(depth) AS depth FROM (TABLE below UNION TABLE above) every GROUP BY 1, 2) family
    JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace,
    LATERAL (
      SELECT min(x.relname::text) FILTER (WHERE i.indisreplident) AS "identityIndex",
        coalesce(array_agg(x.relname::text), '{}') AS indexes,
        coalesce(bool_or(i.indisprimary AND i.indimmediate), false) AS "hasPrimaryKey"
      FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid WHERE i.indrelid = c.oid
    ) keys
  WHERE depth = 0 OR c.relpersistence <> 't'
  ORDER BY depth, c.oid`;

/** Columns that only later versions have are read through `to_jsonb`. */
function membershipQuery(version: number): string {
  const bySchema = `UNION ALL SELECT s.pnpubid, c.oid, s.oid, NULL FROM pg_publication_namespace s
    JOIN pg_class c ON c.relnamespace = s.pnnspid WHERE c.oid = ANY ($1)`;
  return `
    SELECT p.pubname AS publication, m.relation AS "relationOid", m.entry AS "entryOid",
      m.detail IS NOT NULL AS "isByName",
      m.detail ->> 'prattrs' IS NOT NULL AS "hasColumnList", m.detail ->> 'prqual' IS NOT NULL AS "hasRowFilter",
      p.pubupdate OR p.pubdelete AS "needsIdentity",
      coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false) AS "sendsStoredColumns",
      p.oid IN (SELECT oid FROM pg_publication WHERE obj_description(oid, 'pg_publication') LIKE '{"dbnotify":%')
        AS "isDbnotify"
    FROM (
      SELECT r.prpubid, r.prrelid, r.oid, to_jsonb(r) FROM pg_publication_rel r WHERE r.prrelid = ANY ($1)
      UNION ALL SELECT p.oid, unnest($1::oid[]), p.oid, NULL FROM pg_publication p WHERE p.puballtables
      ${version >= 15 ? bySchema : ''}
    ) m (publication, relation, entry, detail) JOIN pg_publication p ON p.oid = m.publication
    ORDER BY m.entry`;
}

type FamilyRow = RelationFacts & Pick<TableFacts, 'columns'> & { readonly root: number; readonly depth: number };

/** Those of the tables that exist, by OID. */
export async function readTables(
  catalog: CatalogConnection,
  version: number,
  oids: readonly number[],
): Promise<Map<number, TableFacts>> {
  const rows = await catalog.query<FamilyRow>(FAMILY, [oids]);
  const everyOid = [...new Set(rows.map(({ oid }) => oid))];
  const entries = await catalog.query<Membership>(membershipQuery(version), [everyOid]);
  const memberships = new Map(groupBy(entries, ({ relationOid }) => relationOid));
  const tables = new Map<number, TableFacts>();
  for (const [oid, family] of groupBy(rows, ({ root }) => root)) {
    const table = family.find(({ depth }) => depth === 0);
    if (!table) continue;
    const below = family.filter(({ depth }) => depth > 0);
    const [partitions, children] = table.kind === 'p' ? [below, []] : [[], below];
    const ancestors = family.filter(({ depth }) => depth < 0);
    const own = [...ancestors, table, ...partitions].flatMap((member) => memberships.get(member.oid) ?? []);
    own.sort((a, b) => a.entryOid - b.entryOid);
    tables.set(oid, { ...table, partitions, ancestors, children, memberships: own });
  }
  return tables;
}

export async function readTableFacts(catalog: CatalogConnection, version: number, oid: number) {
  return (await readTables(catalog, version, [oid])).get(oid);
}
