import { join } from 'node:path';
import Database from 'better-sqlite3';
import { createProject } from './host.js';

/**
 * A project on a SQLite file with one table, `items (id, kind, note)`. `brokers` maps names to a URL or to settings,
 * and each of `entries` is an item of `publishMqttMessages` that goes to the first broker unless it says otherwise.
 */
export function createShop(t, { brokers, entries, connections }) {
  const project = createProject();
  const path = join(project.folder, 'shop.db');
  const db = new Database(path, { timeout: 30_000 });
  db.pragma('journal_mode = WAL');
  db.pragma('synchronous = OFF');
  db.exec('CREATE TABLE items (id INTEGER PRIMARY KEY, kind TEXT, note TEXT)');
  t.after(async () => {
    db.close();
    await project.close();
  });

  const insert = db.prepare('INSERT INTO items VALUES (?, ?, ?)');
  const [firstBroker] = Object.keys(brokers);
  let lastId = 0;
  const shop = {
    ...project,
    db,
    path,
    connections: {
      databases: [{ databaseName: 'shop', type: 'sqlite', path }],
      brokers: Object.entries(brokers).map(([brokerConnectionName, settings]) => ({
        brokerConnectionName,
        reconnectFrequencySeconds: 1,
        ...(typeof settings === 'string' ? { url: settings } : settings),
      })),
      ...connections,
    },
    tableFile: (items) => ({
      databaseName: 'shop',
      tableName: 'items',
      publishMqttMessages: items.map((item) => ({ brokerConnectionName: firstBroker, recordFormat: 'row', ...item })),
    }),
    /** Inserts rows with the next ids in one transaction, and returns the last id. */
    add(count, { kind = 'plain', note = null } = {}) {
      db.transaction(() => {
        for (let i = 0; i < count; i++) insert.run(++lastId, kind, note);
      }).immediate();
      return lastId;
    },
  };
  project.writeConnections(shop.connections);
  project.writeTable('items', shop.tableFile(entries));
  return shop;
}

/** The id of each row message on `topic`, or the code of an `error` message. */
export function idsOn(subscriber, topic) {
  return subscriber.messages
    .filter((message) => message.topic === topic)
    .map(({ json }) => json.error?.code ?? (json.after ?? json.before).id);
}

export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
