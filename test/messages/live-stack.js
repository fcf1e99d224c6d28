import { join } from 'node:path';
import Database from 'better-sqlite3';
import { tempFolder } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { subscribe } from '../support/subscriber.js';

export const DATABASE_TYPES = ['postgres', 'sqlite'];

async function openPostgres(server) {
  const database = await server.createDatabase();
  const client = await database.connect();
  return {
    name: database.name,
    settings: { url: database.url },
    exec: (sql) => client.query(sql),
    query: async (sql, params) => (await client.query(sql, params)).rows,
    close: () => client.end(),
  };
}

function openSqlite() {
  const path = join(tempFolder('sqlite'), 'depot.db');
  const file = new Database(path, { timeout: 30_000 });
  file.pragma('journal_mode = wal');
  return {
    settings: { path },
    exec: (sql) => file.exec(sql),
    query(sql, params = []) {
      const statement = file.prepare(sql);
      return statement.reader ? statement.all(params) : statement.run(params);
    },
    close: () => file.close(),
  };
}

/** The servers that one test file shares. What `open` and `run` make is closed when the test `t` ends. */
export async function startStack() {
  const [postgres, broker] = await Promise.all([startPostgres(), startMosquitto()]);
  let runs = 0;
  return {
    async open(t, type) {
      const database = { type, ...(type === 'postgres' ? await openPostgres(postgres) : openSqlite()) };
      t.after(() => database.close());
      return database;
    },

    /** Runs the real command. The database, if one is given, is called `depot`, and the broker `yard`. */
    async run(t, database, tables, { env, connections } = {}) {
      const slot = database?.type === 'postgres' && { slotName: `depot_${++runs}` };
      const project = createProject({
        connections: {
          serverName: 'dock-2',
          databases: database ? [{ databaseName: 'depot', type: database.type, ...database.settings, ...slot }] : [],
          brokers: [{ brokerConnectionName: 'yard', url: broker.url }],
          ...connections,
        },
        tables,
      });
      t.after(() => project.close());
      const subscriber = await subscribe(broker.url);
      t.after(() => subscriber.close());
      const host = await project.start({ env }).ready();
      const rejected = host.logs.find(({ msg }) => msg === 'config rejected');
      if (rejected) throw new Error(JSON.stringify(rejected));
      return { host, subscriber };
    },

    close: () => Promise.all([postgres.close(), broker.close()]),
  };
}

/** A table file for `depot` whose entries go to `yard`. */
export function tableFile(tableName, entries) {
  return { databaseName: 'depot', tableName, publishMqttMessages: entries.map(toYard) };
}

export const toYard = (entry) => ({ brokerConnectionName: 'yard', ...entry });
