import { readFileSync } from 'node:fs';

export const CHANGES_STEP = 2000;

const readSql = (name) => readFileSync(new URL(`sql/${name}.sql`, import.meta.url), 'utf8');

/** A new database with the empty `orders` table. */
export async function createOrders(postgres) {
  const database = await postgres.createDatabase({ name: 'shop' });
  await database.psql(readSql('orders-schema'));
  return database;
}

/** Commits `changes` changes (a multiple of `CHANGES_STEP`) to rows with ids above `base`. */
export function writeOrders(database, { changes, base = 0 }) {
  return database.psql(readSql('orders-changes'), { variables: { changes, base }, timeoutMs: 0 });
}

/** Ends a run, so that the next starts from the same state. */
export async function dropOrders(postgres) {
  await postgres.query('drop database shop with (force)');
}
