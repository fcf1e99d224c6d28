import assert from 'node:assert/strict';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { subscribe } from '../support/subscriber.js';

export const idOf = ({ json }) => json.fields?.[0]?.afterValue;

export const statusOf = (project) => project.status();

export async function mosquittoFor(t, options) {
  const broker = await startMosquitto(options);
  t.after(broker.close);
  return broker;
}

export async function subscriberFor(t, url, topics, options) {
  const subscriber = await subscribe(url, topics, options);
  t.after(() => subscriber.client.end(true));
  return subscriber;
}

/**
 * Runs the real command on a SQLite table for the length of test `t`. `brokers` holds settings by name, and `entries`
 * is `publishMqttMessages`. `insert` adds rows whose ids count from 1.
 */
export async function startPipeline(t, brokers, entries, startOptions) {
  const project = createProject({
    connections: {
      databases: [{ databaseName: 'till', type: 'sqlite', path: '../till.db' }],
      brokers: Object.entries(brokers).map(([brokerConnectionName, settings]) => ({
        brokerConnectionName,
        reconnectFrequencySeconds: 1,
        ...settings,
      })),
    },
    tables: { sales: { databaseName: 'till', tableName: 'sales', publishMqttMessages: entries } },
  });
  const database = new Database(join(project.folder, 'till.db'));
  t.after(async () => {
    database.close();
    await project.close();
  });
  database.pragma('journal_mode = WAL');
  database.exec('CREATE TABLE sales (id INTEGER PRIMARY KEY, note TEXT)');
  const insertRow = database.prepare('INSERT INTO sales (note) VALUES (?)');
  const insert = database.transaction((count, note = '') => {
    for (let row = 0; row < count; row++) insertRow.run(note);
  }).immediate;
  const host = await project.start(startOptions).ready();
  assert.deepEqual(
    host.logs.filter(({ msg }) => msg === 'config rejected'),
    [],
  );
  return { insert, host };
}
