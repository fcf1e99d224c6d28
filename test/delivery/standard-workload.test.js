import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { createOrders, dropOrders, writeOrders } from '../../bench/orders.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const EXPECTED = Object.entries({ insert: 100_000, update: 80_000, delete: 20_000 }).flatMap(([operation, count]) =>
  range(1, count).map((id) => `${operation} ${id}`),
);

describe("the standard workload, on Mosquitto's default in-flight limit", needs('postgres', 'mosquitto'), () => {
  let postgres;
  let broker;
  before(async () => {
    [postgres, broker] = await Promise.all([startPostgres(), startMosquitto()]);
  });
  after(() => Promise.all([postgres.close(), broker.close()]));

  for (const QoS of [1, 2]) {
    test(`arrives complete and in order at QoS ${QoS}`, async (t) => {
      const database = await createOrders(postgres);
      const publishMqttMessages = [{ topic: 'orders', brokerConnectionName: 'main', QoS }];
      const project = createProject({
        connections: {
          databases: [{ databaseName: 'shop', type: 'postgres', url: database.url }],
          brokers: [{ brokerConnectionName: 'main', url: broker.url }],
        },
        tables: { orders: { databaseName: 'shop', tableName: 'orders', publishMqttMessages } },
      });
      const subscriber = await subscribe(broker.url, 'orders', { qos: 0 });
      t.after(() => Promise.all([project.close(), subscriber.close()]));
      const arrived = [];
      subscriber.client.on('message', () => {
        const { operation, fields } = subscriber.messages.pop().json;
        arrived.push(`${operation} ${fields[0].afterValue ?? fields[0].beforeValue}`);
      });

      const host = await project.start().ready();
      await writeOrders(database, { changes: EXPECTED.length });
      await host.waitUntil(() => arrived.length >= EXPECTED.length, 'every change', { timeoutMs: 150_000 });
      assert.equal(await host.stop(), 0);
      assert.equal(arrived.length, EXPECTED.length);
      assert.equal(
        arrived.findIndex((message, index) => message !== EXPECTED[index]),
        -1,
      );
      await dropOrders(postgres);
    });
  }
});
