import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { createOrders, dropOrders, writeOrders } from '../../bench/orders.js';
import { roundsOf } from '../support/full.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { subscribe } from '../support/subscriber.js';

/** By QoS. Seven rounds use every packet id and start on them again. Twenty are the benchmark's backlog. */
const ROUNDS = { 1: roundsOf(1, 7), 2: roundsOf(7, 7) };

/** The order in which the server itself logged the changes, which within a statement is its own choice. */
async function readHistory(database) {
  const lines = await database.query("select data from pg_logical_slot_get_changes('history', null, null)");
  return lines.flatMap(({ data }) => {
    const [, operation, id] = /^table public\.orders: (\w+):.*? id\[bigint]:(\d+)/.exec(data) ?? [];
    return operation ? `${operation.toLowerCase()} ${id}` : [];
  });
}

describe("the standard workload, on Mosquitto's default in-flight limit", needs('postgres', 'mosquitto'), () => {
  let postgres;
  let broker;
  before(async () => {
    [postgres, broker] = await Promise.all([startPostgres(), startMosquitto()]);
  });
  after(() => Promise.all([postgres.close(), broker.close()]));

  for (const QoS of [1, 2]) {
    test(`arrives complete and in order at QoS ${QoS}`, async (t) => {
      const changes = 10_000 * ROUNDS[QoS];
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
      await database.query("select pg_create_logical_replication_slot('history', 'test_decoding')");
      await writeOrders(database, { changes, base: 0 });
      await host.waitUntil(() => arrived.length >= changes, 'every change', { timeoutMs: 150_000 });
      assert.equal(await host.stop(), 0);
      const history = await readHistory(database);
      assert.equal(history.length, changes);
      assert.equal(arrived.length, changes);
      assert.equal(
        arrived.findIndex((message, index) => message !== history[index]),
        -1,
      );
      await dropOrders(postgres);
    });
  }
});
