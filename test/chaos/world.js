import { fileURLToPath } from 'node:url';
import { createApplication } from '../migrations/application.js';
import { freePort } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startProxy } from '../support/proxy.js';
import { createRandom } from '../support/random.js';
import { SITES } from './sites.js';
import { createSubscribers } from './subscribers.js';

export const VIEWS = [
  { name: 'view', QoS: 2, recordFilter: 'grp != 1', inView: ({ grp }) => grp !== 1 },
  { name: 'all', QoS: 1, recordFilter: '', inView: () => true },
  { name: 'batched', QoS: 2, batchSize: 20, recordFilter: 'grp != 2', inView: ({ grp }) => grp !== 2 },
];

/** A live view on the embedded broker. */
export const SAMPLE = { topic: 'sample', filter: 'id % 40 == 0 && grp != 1', where: 'id % 40 = 0 and grp != 1' };

/** The options that start a host with a sabotage, if there is one. */
export const breakageOf = (sabotage) =>
  sabotage && {
    nodeArgs: ['--import', fileURLToPath(new URL('sabotage.js', import.meta.url))],
    env: { SABOTAGE: sabotage },
  };

export async function createWorld(siteName, seed, sabotage) {
  const project = createProject();
  const site = await SITES[siteName](seed, project.folder);
  const { databases } = site;
  const mosquitto = await startMosquitto({ persistence: true });
  const proxies = { database: site.proxy, broker: await startProxy(mosquitto.port) };
  const brokerPort = await freePort();
  const subscribers = createSubscribers(brokerPort, project.folder, createRandom(seed + 5));
  const remote = { url: proxies.broker.route(mosquitto.url), reconnectFrequencySeconds: 1 };
  project.writeConnections({
    databases: site.entries,
    brokers: [
      { brokerConnectionName: 'broker', ...remote },
      // Beside an entry of another QoS, a batch seldom has more than one message.
      { brokerConnectionName: 'batches', clientId: 'batches', ...remote },
      { brokerConnectionName: 'embedded', embedded: true, brokerPort, reconnectFrequencySeconds: 1 },
    ],
  });
  const applications = [];
  for (const [index, database] of databases.entries()) {
    applications.push(await createApplication(database, { tableCount: 2, random: createRandom(seed + 3 + index) }));
    applications[index].writeFiles(project, 'broker');
  }
  const world = {
    site,
    mosquitto,
    embeddedUrl: `mqtt://127.0.0.1:${brokerPort}`,
    subscribers,
    proxies,
    project,
    databases,
    applications,
    fileNames: Object.fromEntries(databases.map(({ name }) => [name, `${name}.json`])),
    startHost() {
      world.host = project.start(breakageOf(sabotage));
    },
    writeFile({ name: databaseName }, edition) {
      const entries = VIEWS.map(({ name, QoS, batchSize, recordFilter }) => ({
        topic: `chaos/${databaseName}/${name}`,
        QoS,
        batchSize,
        recordFilter,
        recordFormat: 'row',
        includeMetadata: [{ propertyPath: 'edition', propertyValue: edition }],
      }));
      const sample = {
        topic: `${SAMPLE.topic}/${databaseName}/{id}`,
        recordFilter: SAMPLE.filter,
        recordFormat: 'row',
        includeExistingRecords: true,
        retain: true,
      };
      const publishMqttMessages = [
        ...entries.map((entry) => ({ ...entry, brokerConnectionName: entry.batchSize ? 'batches' : 'broker' })),
        ...[...entries, sample].map((entry) => ({ ...entry, brokerConnectionName: 'embedded' })),
      ];
      project.writeTable(world.fileNames[databaseName], { databaseName, tableName: 'things', publishMqttMessages });
    },
    async close() {
      await subscribers.close();
      await project.close();
      await Promise.all([site, mosquitto, proxies.broker].map((each) => each.close()));
    },
  };
  for (const database of world.databases) world.writeFile(database, 0);
  return world;
}
