import { createProject } from '../../test/support/host.js';

export const dbnotify = {
  name: 'dbnotify',

  async start({ database, brokerUrl, topic, qos }) {
    const entry = { topic, brokerConnectionName: 'broker', QoS: qos, includePrimaryKey: 'never', tagChanges: 'never' };
    const project = createProject({
      connections: {
        serverName: 'bench',
        databases: [{ databaseName: database.name, type: 'postgres', url: database.url }],
        brokers: [{ brokerConnectionName: 'broker', url: brokerUrl }],
      },
      tables: { orders: { databaseName: database.name, tableName: 'orders', publishMqttMessages: [entry] } },
    });
    const host = await project.start().ready();
    await host.waitForLog('config applied');
    return {
      pids: [host.pid],
      waitUntil: host.waitUntil,
      async stop() {
        await host.stop();
        await project.close();
      },
    };
  },
};
