import assert from 'node:assert/strict';
import { createGroup } from '../support/group.js';
import { startProxy } from '../support/proxy.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';

export const tableFile = (tableName, entry = {}, databaseName = 'shop') => ({
  databaseName,
  tableName,
  publishMqttMessages: [{ brokerConnectionName: 'main', topic: tableName, recordFormat: 'row', qos: 1, ...entry }],
});

/** A database with the tables `items` and `later`, a group that publishes `items` through a proxy, and a subscriber. */
export async function openShop(t, server, mosquitto, { isGranted = true } = {}) {
  const database = await server.createDatabase();
  const type = server.flavour ? 'mysql' : 'postgres';
  await database.query('create table items (id int primary key); create table later (id int primary key, secret int)');
  if (server.flavour && isGranted)
    await database.query(`grant create, insert, update, delete, drop on _dbnotify_groups to cdc@'%'`);
  const proxy = await startProxy(mosquitto.port);
  const slot = type === 'postgres' && { slotName: database.name };
  const connections = {
    databases: [{ databaseName: 'shop', type, url: database.url, ...slot }],
    brokers: [{ brokerConnectionName: 'main', url: proxy.route(mosquitto.url), reconnectFrequencySeconds: 0.2 }],
  };
  const group = createGroup({ connections, tables: { items: tableFile('items') } });
  const subscriber = await subscribe(mosquitto.url, ['items', 'later']);
  t.after(() => Promise.all([group.close(), subscriber.close(), proxy.close()]));
  const on = (topic) => subscriber.messages.filter((message) => message.topic === topic).map(({ json }) => json);
  const logs = () => group.members.map(({ host }) => JSON.stringify(host?.logs.slice(-8))).join('\n');
  return {
    ...{ database, connections, group, proxy, on },
    recordTable: type === 'mysql' ? '_dbnotify_groups' : '_dbnotify.groups',
    insert: (id) => database.query(`insert into items values (${id})`),
    arrival: (id, topic = 'items', waitOptions = {}) =>
      waitUntil(
        () => on(topic).find(({ after }) => after?.id === id),
        () => `row ${id} of ${topic}.\n${logs()}`,
        waitOptions,
      ),
    /** Every row has come, in order and with no gap, and its repeats have its `changeId`. */
    assertWhole(ids) {
      const pairs = new Map(on('items').map(({ changeId, after, error }) => [changeId, error?.code ?? after.id]));
      assert.deepEqual([...pairs.values()], ids);
    },
  };
}

/** Resolves to the status of the member's first database, once that passes `test`. */
export function databaseStatus(member, test) {
  return member.host.waitUntil(async () => (await member.status()).databases.slice(0, 1).find(test), String(test));
}
