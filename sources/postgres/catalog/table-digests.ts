import type { TableName } from '../../../notifier/contract/table.js';
import type { CatalogConnection } from '../connection/catalog-connection.js';

/**
 * For each table, a text that changes whenever something that capture depends on may have. It is made of the versions
 * (`xmin`) of catalogue rows, takes no lock on the tables, and is one prepared query for all of them.
 */
export async function readTableDigests(
  catalog: CatalogConnection,
  version: number,
  tables: readonly TableName[],
): Promise<string[]> {
  const schemaEntries = `UNION ALL SELECT xmin::text FROM pg_publication_namespace`;
  const text = `
    WITH RECURSIVE wanted AS (SELECT * FROM unnest($1::name[], $2::name[]) WITH ORDINALITY AS w (schema, name, place)),
    family (place, oid, version) AS (
      SELECT w.place, c.oid, c.xmin::text FROM wanted w JOIN pg_namespace n ON n.nspname = w.schema
        JOIN pg_class c ON c.relname = w.name AND c.relnamespace = n.oid
      UNION ALL SELECT f.place, c.oid, c.xmin::text FROM family f JOIN pg_inherits i ON i.inhparent = f.oid
        JOIN pg_class c ON c.oid = i.inhrelid
    )
    SELECT string_agg(digest, ',' ORDER BY place) AS digests FROM (SELECT w.place, md5(concat(string_agg(f.oid || ':' || f.version, ',' ORDER BY f.oid), ' ', (
      SELECT md5(string_agg(version, ',' ORDER BY version)) FROM (
        SELECT xmin::text || ':' || coalesce(md5(obj_description(oid, 'pg_publication')), '') FROM pg_publication
        UNION ALL SELECT xmin::text FROM pg_publication_rel ${version >= 15 ? schemaEntries : ''}
      ) publications (version)))) AS digest
    FROM wanted w LEFT JOIN family f USING (place) GROUP BY w.place) tables`;
  // One row, since an idle host would spend much of its time on parsing one for each table.
  const [row] = await catalog.query<{ digests: string | null }>({ name: 'digests', text }, [
    tables.map(({ schema }) => schema),
    tables.map(({ name }) => name),
  ]);
  return row?.digests?.split(',') ?? [];
}
