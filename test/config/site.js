import assert from 'node:assert/strict';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { createProject } from '../support/host.js';
import { startProxy } from '../support/proxy.js';
import { subscribe } from '../support/subscriber.js';

let siteCount = 0;

export const fieldNames = ({ json }) => json.fields.map(({ fieldName }) => fieldName);
export const idOf = ({ json }) => json.fields.find(({ fieldName }) => fieldName === 'id').afterValue;
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/**
 * A project with a SQLite table `orders`, and a subscriber to topics of its own. The broker "near" is `mosquitto`, and
 * "far" is the same one behind a link that the test can cut. The file steady.json sends every row to "steady".
 */
export async function createSite(t, mosquitto) {
  const prefix = `site${++siteCount}/`;
  const link = await startProxy(mosquitto.port);
  const connections = {
    databases: [{ databaseName: 'shop', type: 'sqlite', path: '../shop.db' }],
    brokers: [
      { brokerConnectionName: 'near', brokerPort: mosquitto.port },
      { brokerConnectionName: 'far', brokerPort: link.port, reconnectFrequencySeconds: 0.1 },
    ],
  };
  const entry = (topic, keys) => ({ topic: prefix + topic, brokerConnectionName: 'near', ...keys });
  const file = (...entries) => ({ databaseName: 'shop', tableName: 'orders', publishMqttMessages: entries });
  const project = createProject({ connections, tables: { steady: file(entry('steady')) } });
  const db = new Database(join(project.folder, 'shop.db'));
  db.exec(
    'pragma journal_mode = wal; pragma synchronous = off; create table orders (id integer primary key, card text)',
  );
  const subscriber = await subscribe(mosquitto.url, `${prefix}#`);
  let lastId = 0;
  let load;
  t.after(async () => {
    clearInterval(load);
    db.close();
    await Promise.all([subscriber.close(), project.close(), link.close()]);
  });

  const on = (topic) => subscriber.messages.filter((message) => message.topic === prefix + topic);
  const site = {
    ...project,
    connections,
    link,
    db,
    prefix,
    entry,
    file,
    on,
    ids: (topic) => on(topic).map(idOf),
    pathOf: (name) => join(project.configDir, 'dbnotify', name),
    get lastId() {
      return lastId;
    },
    insert() {
      db.prepare("insert into orders values (?, '4111')").run(++lastId);
      return lastId;
    },
    startLoad() {
      load = setInterval(site.insert, 5);
    },
    /** Inserts a row, and waits for it on each of `topics`. Messages are in order, so all earlier ones have then come. */
    async reach(...topics) {
      const id = site.insert();
      for (const topic of topics) {
        await subscriber.waitFor(
          (message) => message.topic === prefix + topic && message.json.fields?.length && idOf(message) === id,
        );
      }
      return id;
    },
    /** Stops the load, and checks that each of `topics` got every row, once and in order. */
    async assertComplete(...topics) {
      clearInterval(load);
      await site.reach(...topics);
      for (const topic of topics) assert.deepEqual(site.ids(topic), range(1, lastId), topic);
    },
  };
  return site;
}

/** Does `action`, and resolves to the verdict on `file` that follows. */
export async function verdictAfter(host, file, action) {
  const from = host.logs.length;
  await action();
  return (await host.waitForLog({ msg: /^config (applied|rejected)$/, file }, { from })).msg;
}
