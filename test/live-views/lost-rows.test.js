import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, test } from 'node:test';
import { Aedes } from 'aedes';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { mqtt } from '../support/mqtt.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { waitUntil } from '../support/wait.js';
import { expectRetained } from './retained-set.js';
import { connectionsFor, insertRange, openTable, stockFile } from './tables.js';

const countOf = (host, pattern) => host.logs.filter(({ msg }) => pattern.test(msg)).length;

async function startView(t, broker) {
  const table = openTable.sqlite(t);
  table.run(insertRange(1, 5));
  const project = createProject({
    connections: connectionsFor(table, broker),
    tables: { stock: stockFile({ topic: 'view/{id}', retain: true }) },
  });
  t.after(project.close);
  const host = project.start();
  await host.waitForLog('existing rows sent');
  const rows = () => Object.fromEntries(table.select('select * from stock').map((row) => [`view/${row.id}`, row]));
  return { table, project, host, rows };
}

async function mosquitto(t, options) {
  const broker = await startMosquitto(options);
  t.after(broker.close);
  return broker;
}

/** A broker that shows its subscriptions, and asks `allow(client, subscription)` about each. */
async function aedes(t, allow) {
  const broker = await Aedes.createBroker({
    authorizeSubscribe: (client, subscription, done) =>
      done(allow(client, subscription) ? null : new Error('denied'), subscription),
  });
  const server = createServer(broker.handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => broker.close(() => server.close()));
  return Object.assign(broker, { url: `mqtt://127.0.0.1:${server.address().port}` });
}

describe('a broker that keeps our session', { ...needs('mosquitto'), concurrency: true }, () => {
  for (const protocolVersion of [4, 5]) {
    test(`is sent a view again when it loses the rows, ${protocolVersion === 4 ? 'while we are away' : 'under our eyes'}`, async (t) => {
      const { url } = await mosquitto(t);
      let { project, host, rows } = await startView(t, { url, protocolVersion });
      const other = await mqtt.connectAsync(url);
      t.after(() => other.endAsync());
      const clear = () =>
        Promise.all(Object.keys(rows()).map((topic) => other.publishAsync(topic, '', { qos: 1, retain: true })));
      if (protocolVersion === 4) await host.stop();
      await clear();
      if (protocolVersion === 4) host = project.start();
      await expectRetained(host, url, '#', rows());
      assert.equal(countOf(host, /does not show the rows/), 1);
    });
  }

  for (const statement of [
    'update stock set qty = 77 where id > 2',
    'delete from stock where id in (2, 3)',
    'delete from stock',
  ])
    test(`is sent a view again when it starts from a save before: ${statement}`, async (t) => {
      const broker = await mosquitto(t, { persistence: true });
      const { table, host, rows } = await startView(t, { url: broker.url });
      await broker.stop();
      await broker.start();
      table.run(statement);
      await expectRetained(host, broker.url, '#', rows());
      assert.equal(countOf(host, /^sending existing rows/), 1);
      await broker.kill();
      await broker.start();
      await host.waitForLog(/does not show the rows/);
      await expectRetained(host, broker.url, '#', rows());
    });

  test('and lets us write but not read is sent a view again only once', async (t) => {
    const { url } = await mosquitto(t, { acl: ['topic write #'] });
    const { table, project, host } = await startView(t, { url });
    await host.waitForLog(/hides or drops the rows/);
    assert.equal(countOf(host, /^sending existing rows/), 2);
    await host.stop();
    const next = await project.start().ready();
    table.run('update stock set qty = 1');
    await next.waitUntil(async () => (await project.status()).brokers[0]?.delivered === 5, 'the updates');
    assert.equal(countOf(next, /^sending existing rows/), 0);
  });

  test('and hangs up on a subscription still gets every row', async (t) => {
    const denied = [];
    const broker = await aedes(t, ({ id }, { topic }) => id !== 'host' || denied.push(topic.split('/')[0]) === 0);
    const { table, host, rows } = await startView(t, { url: broker.url, clientId: 'host', protocolVersion: 4 });
    await host.waitForLog(/does not let us subscribe/);
    table.run('update stock set qty = 1');
    await expectRetained(host, broker.url, 'view/#', rows());
    assert.deepEqual(denied.sort(), ['$SYS', '$SYS', 'view', 'view']);
  });

  test('keeps no subscription of ours, even after a kill', async (t) => {
    const broker = await aedes(t, () => true);
    const { project, host } = await startView(t, { url: broker.url, clientId: 'host', protocolVersion: 4 });
    const subscriptions = async () => (await broker.persistence.subscriptionsByClient({ id: 'host' })).length;
    const { authorizeSubscribe } = broker;
    await new Promise((resolve) => {
      broker.authorizeSubscribe = (client, subscription, done) => {
        host.signal('SIGSTOP');
        authorizeSubscribe(client, subscription, done);
        resolve();
      };
    });
    await waitUntil(subscriptions, 'the subscription');
    await host.kill();
    project.removeTable('stock');
    await project.start().waitUntil(async () => (await subscriptions()) === 0, 'the end of the subscription');
  });

  test('only since the attempt of a host that was killed is sent the view, unread', async (t) => {
    const users = { host: 'secret', reader: 'secret' };
    const broker = await mosquitto(t, { users, acl: ['user host', 'topic write #', 'user reader', 'topic read #'] });
    const proxy = await startProxy(broker.port);
    t.after(proxy.close);
    const as = (user, url) => url.replace('//', `//${user}:secret@`);
    const { project, host, rows } = await startView(t, { url: as('host', proxy.route(broker.url)) });
    await host.waitForLog(/hides or drops the rows/);
    await host.stop();
    await broker.kill();
    await broker.start();
    proxy.freeze('down');
    const killed = project.start();
    await killed.waitUntil(() => broker.log.some((line) => /New client connected/.test(line)), 'the new session');
    await killed.kill();
    proxy.thaw();
    await expectRetained(project.start(), as('reader', broker.url), '#', rows());
  });
});
