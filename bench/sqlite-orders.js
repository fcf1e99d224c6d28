import Database from 'better-sqlite3';
import { SKU_COUNT } from './orders.js';

const ROWS_PER_TRANSACTION = 100;
const STATES = ['CA', 'NY', 'TX', 'WA'];

/** A SQLite file with the `orders` table, and `write`, which commits the same mix of changes as on PostgreSQL. */
export function createSqliteOrders(path) {
  const database = new Database(path, { timeout: 60_000 });
  database.pragma('journal_mode = wal');
  database.pragma('synchronous = normal');
  database.exec(`create table orders (
    id integer primary key, customer text not null, state text, city text, amount real,
    qty integer, paid integer, created text, note text, sku text)`);

  const insert = database.prepare('insert into orders values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)');
  const update = database.prepare('update orders set qty = qty + 1, state = ? where id = ?');
  const remove = database.prepare('delete from orders where id = ?');
  const insertRow = (id) =>
    insert.run(
      id,
      `customer ${id % 9973}`,
      STATES[id % 4],
      `city ${id % 101}`,
      (id % 100_000) / 100,
      BigInt(id % 17),
      BigInt(1 - (id % 2)),
      '2026-01-01T00:00:00Z',
      String(id).padStart(32, 'f'),
      `SKU-${id % SKU_COUNT}`,
    );
  const commit = database.transaction((change, first) => {
    for (let id = first; id < first + ROWS_PER_TRANSACTION; id++) change(id);
  }).immediate;

  function write({ changes, base }) {
    const shares = [
      [10, insertRow],
      [8, (id) => update.run(STATES[(id >> 2) % 4], id)],
      [2, (id) => remove.run(id)],
    ];
    for (const [twentieths, change] of shares) {
      for (let done = 0; done < (changes / 20) * twentieths; done += ROWS_PER_TRANSACTION)
        commit(change, base + done + 1);
    }
  }

  function fill(rows) {
    for (let done = 0; done < rows; done += ROWS_PER_TRANSACTION) commit(insertRow, done + 1);
  }

  return { database, write, fill };
}
