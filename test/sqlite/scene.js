import { after, before } from 'node:test';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { subscribe } from '../support/subscriber.js';
import { createDatabase } from './recorder.js';

export const ORDERS = 'CREATE TABLE t (id INTEGER PRIMARY KEY, v)';

/** A message in short: `insert id=1 v="a"`, or `error CODE`. */
function summarize({ json }) {
  if (json.operation === 'error') return `error ${json.error.code}`;
  const side = json.operation === 'delete' ? 'beforeValue' : 'afterValue';
  return [json.operation, ...json.fields.map((field) => `${field.fieldName}=${JSON.stringify(field[side])}`)].join(' ');
}

/** Call it in a `describe`. Gives a function that makes a database, a project and a subscriber on a shared broker. */
export function useScenes() {
  let broker;
  let count = 0;
  before(async () => {
    broker = await startMosquitto();
  });
  after(() => broker.close());

  return async function createScene(t, schema, { tables = ['t'], setup, journalMode, start = true } = {}) {
    const { path, db } = createDatabase(t, schema, { journalMode });
    const topic = `scene${count++}`;
    const tableFile = (tableName) => ({
      databaseName: 'app',
      tableName,
      publishMqttMessages: [{ topic, brokerConnectionName: 'broker', QoS: 2 }],
    });
    function newProject() {
      const project = createProject({
        connections: {
          databases: [{ databaseName: 'app', type: 'sqlite', path, setup }],
          brokers: [{ brokerConnectionName: 'broker', url: broker.url }],
        },
        tables: Object.fromEntries(tables.map((name, at) => [`table${at}`, tableFile(name)])),
      });
      t.after(() => project.close());
      return project;
    }
    const project = newProject();
    const subscriber = await subscribe(broker.url, topic);
    t.after(() => subscriber.close());
    let seen = 0;

    const scene = {
      path,
      db,
      project,
      newProject,
      messages: subscriber.messages,
      host: undefined,
      async start(options) {
        scene.host = await project.start(options).ready();
      },
      /** Summaries of the next `wanted` messages, and of any more that have come. */
      async next(wanted) {
        await scene.host.waitUntil(
          () => subscriber.messages.length >= seen + wanted,
          `${wanted} messages after ${seen}`,
        );
        const messages = subscriber.messages.slice(seen);
        seen += messages.length;
        return messages.map(summarize);
      },
      /** Runs a migration, and waits until the triggers have been made anew. */
      async migrate(sql) {
        const from = scene.host.logs.length;
        db.exec(sql);
        await scene.host.waitForLog({ sql: /^CREATE TRIGGER/ }, { from });
      },
    };
    if (start) await scene.start();
    return scene;
  };
}
