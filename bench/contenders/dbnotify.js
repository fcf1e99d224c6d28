import { createGroup } from '../../test/support/group.js';
import { createProject } from '../../test/support/host.js';
import { SKU_COUNT } from '../orders.js';

// It reads three columns of every row image, and passes them all.
const FILTER = "qty >= 0 && amount < 1000000 && state != 'ZZ'";

function sourceOf({ database, mysqlDatabase, sqlitePath, slot }) {
  if (sqlitePath) return { type: 'sqlite', path: sqlitePath };
  if (mysqlDatabase) return { type: 'mysql', url: `${mysqlDatabase.url}?ssl-mode=DISABLED` };
  return { type: 'postgres', url: database.url, slotName: slot, publicationName: slot };
}

function configOf(job, entries) {
  const { brokerUrl, kafka, qos, tableNames = ['orders'] } = job;
  const common = { brokerConnectionName: 'broker', QoS: qos, includePrimaryKey: 'never', tagChanges: 'never' };
  const publishMqttMessages = entries.map((entry) => ({ ...common, ...entry }));
  const broker = kafka ? { type: 'kafka', bootstrapServers: [kafka.addresses.plain] } : { url: brokerUrl };
  return {
    connections: {
      serverName: 'bench',
      databases: [{ databaseName: 'shop', ...sourceOf(job) }],
      brokers: [{ brokerConnectionName: 'broker', ...broker }],
    },
    tables: Object.fromEntries(
      tableNames.map((tableName) => [tableName, { databaseName: 'shop', tableName, publishMqttMessages }]),
    ),
  };
}

async function start(job, entries) {
  const { slot, profile } = job;
  const config = configOf(job, entries);
  const project = createProject(config);
  const profileArgs = profile && [
    `--cpu-prof-dir=${profile.folder}`,
    `--cpu-prof-name=${profile.name}-${slot}.cpuprofile`,
  ];
  const host = await project.start({ nodeArgs: profile ? ['--cpu-prof', ...profileArgs] : [] }).ready();
  for (const name of Object.keys(config.tables)) await host.waitForLog({ msg: 'config applied', file: `${name}.json` });
  return {
    pids: [host.pid],
    waitUntil: host.waitUntil,
    async stop() {
      await host.stop();
      await project.close();
    },
  };
}

export const dbnotify = {
  name: 'dbnotify',
  isOurs: true,
  note: `the shipped command with its default durability and the filter ${FILTER}`,
  start: (job) => start(job, [{ topic: job.topic, recordFilter: FILTER }]),
};

/** A failover group of two. CPU time and memory are those of its first leader. */
export const dbnotifyGroup = {
  name: 'dbnotify-group',
  isOurs: true,
  async start(job) {
    const group = createGroup(configOf(job, [{ topic: job.topic, recordFilter: FILTER }]));
    const { host } = await group.add().join();
    await host.waitForLog({ msg: 'config applied', file: 'orders.json' });
    await group.add().join();
    return { group, pids: [host.pid], waitUntil: host.waitUntil, stop: group.close };
  },
};

/** With an entry that has these settings too. */
export const dbnotifyWith = (name, settings) => ({
  name,
  isOurs: true,
  start: (job) => start(job, [{ recordFilter: FILTER, ...settings }]),
});

/** Each row matches exactly one entry, which has a topic of its own. */
export const dbnotifyWithManyEntries = {
  name: `dbnotify-${SKU_COUNT}-entries`,
  isOurs: true,
  start: (job) =>
    start(
      job,
      Array.from({ length: SKU_COUNT }, (_, sku) => ({
        topic: job.topic.replace(/\d+$/, String(sku).padStart(3, '0')),
        recordFilter: `sku == 'SKU-${sku}'`,
      })),
    ),
};
