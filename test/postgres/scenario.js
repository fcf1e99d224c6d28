import { after, before } from 'node:test';
import pg from 'pg';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';

export const ITEMS = 'create table items (id int primary key, note text);';

/** The tests mostly wait, but each starts a host. */
export const CONCURRENCY = 4;

const image = ({ fields }, side) => Object.fromEntries(fields.map((field) => [field.fieldName, field[side]]));
export const beforeOf = (message) => image(message, 'beforeValue');
export const afterOf = (message) => image(message, 'afterValue');
export const keyOf = ({ fields }) =>
  Object.fromEntries(fields.filter(({ pk }) => pk > 0).map(({ fieldName, pk }) => [fieldName, pk]));

/** `insert 1`, by the first field, or `error CODE`. */
function brief({ operation, error, fields }) {
  if (operation === 'error') return `error ${error.code}`;
  return fields.length > 0 ? `${operation} ${fields[0].afterValue ?? fields[0].beforeValue}` : operation;
}

let scenarioCount = 0;

/** A database and a project that publishes `tables` of it, with a subscriber. No host runs until `start`. */
async function createScenario(t, servers, { sql = ITEMS, tables = ['items'], entry, database, server, create } = {}) {
  const name = `case${++scenarioCount}`;
  const postgres = server ?? servers.postgres;
  const db = await postgres.createDatabase({ name, ...create });
  await db.query(sql);
  const subscriber = await subscribe(servers.broker.url, `${name}/#`);
  t.after(() => subscriber.close());

  const tableFile = (tableName, more = entry, ownerName = 'public') => ({
    databaseName: name,
    ownerName,
    tableName,
    publishMqttMessages: [
      {
        topic: `${name}/${tableName}`,
        brokerConnectionName: 'broker',
        QoS: 2,
        triggers: ['insert', 'update', 'delete'],
        includePrimaryKey: 'forEachField',
        tagChanges: 'forEachField',
        ...more,
      },
    ],
  });
  const connections = (settings = database) => ({
    databases: [{ databaseName: name, type: 'postgres', url: db.url, ...settings?.(db) }],
    brokers: [{ brokerConnectionName: 'broker', url: servers.broker.url }],
  });
  function newProject() {
    const files = Object.fromEntries(tables.map((table) => [table, tableFile(table)]));
    const project = createProject({ connections: connections(), tables: files });
    t.after(() => project.close());
    return project;
  }
  const project = newProject();
  const slotName = `dbnotify_${name}`;
  const slot = async () => (await db.query('select * from pg_replication_slots where slot_name = $1', [slotName]))[0];
  const until = (query, params) =>
    waitUntil(async () => Object.values((await db.query(query, params))[0] ?? {})[0], query);

  return {
    db,
    project,
    subscriber,
    slotName,
    tableFile,
    connections,
    newProject,
    slot,
    /** Waits until the query's first value is true. */
    until,
    async start(options, which = project) {
      const host = which.start(options);
      for (const table of tables) await host.waitForLog({ msg: 'config applied', file: `${table}.json` });
      return host;
    },
    async stop(host, how = 'stop') {
      await host[how]();
      await waitUntil(async () => !(await slot())?.active, 'the slot to be released');
    },
    /** Reads the slot as another program would, confirming nothing, until the client is ended. */
    async holdSlot() {
      const client = new pg.Client({ connectionString: db.url, replication: 'database' });
      await client.connect();
      const options = `proto_version '1', publication_names '${slotName}'`;
      client.query(`START_REPLICATION SLOT ${slotName} LOGICAL 0/0 (${options})`).catch(() => {});
      await waitUntil(async () => (await slot()).active, 'the slot to be held');
      return client;
    },
    /** The first message whose brief form is `wanted`. */
    message: async (wanted) => (await subscriber.waitFor(({ json }) => brief(json) === wanted)).json,
    /** The brief form of every message, once `last` is among them. */
    async upTo(last) {
      await subscriber.waitFor(({ json }) => brief(json) === last);
      return subscriber.messages.map(({ json }) => brief(json));
    },
    identity: async (table) =>
      (await db.query('select relreplident from pg_class where oid = $1::regclass', [table]))[0].relreplident,
    published: async () =>
      (await db.query('select tablename from pg_publication_tables where pubname = $1 order by 1', [slotName])).map(
        ({ tablename }) => tablename,
      ),
  };
}

/** Starts a PostgreSQL and a Mosquitto for the suite that calls it. */
export function useScenarios(postgresOptions) {
  const servers = {};
  before(async () => {
    [servers.postgres, servers.broker] = await Promise.all([startPostgres(postgresOptions), startMosquitto()]);
  });
  after(() => Promise.all([servers.postgres?.close(), servers.broker?.close()]));
  return { servers, scenario: (t, options) => createScenario(t, servers, options) };
}

/** The remedy of the first log entry with this code, wherever the entry keeps it. */
export async function remedyOf(host, code, options) {
  const find = (value) =>
    value?.code === code
      ? value.remedy
      : Object.values(typeof value === 'object' ? (value ?? {}) : {})
          .map(find)
          .find(Boolean);
  return find(await host.waitForLog((entry) => find(entry), options));
}
