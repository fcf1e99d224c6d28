import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import mqtt from 'mqtt';
import { connectOptions } from '../../dist/publishers/mqtt/index.js';
import { freePort } from '../support/folders.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';
import { message, openPublisher, range } from './plugin-driver.js';

async function startEmbedded(t, extra) {
  const settings = { embedded: true, brokerPort: await freePort(), ...extra };
  const publisher = await openPublisher(t, settings);
  async function listen(topics = '#', options = {}) {
    const subscriber = await subscribe(`mqtt://127.0.0.1:${settings.brokerPort}`, topics, options);
    t.after(() => subscriber.client.end(true));
    return subscriber;
  }
  return { settings, publisher, listen, ...(await publisher.connect()) };
}

const numbers = (messages) => messages.map(({ payload }) => Number(payload));
const logged = (publisher, pattern) => publisher.logs.find(({ msg }) => pattern.test(msg));

test('a burst of mixed QoS and retain arrives whole and in order', async (t) => {
  const { listen, deliver } = await startEmbedded(t);
  const subscribers = [await listen(), await listen('#', { persistent: true }), await listen('#', { qos: 0 })];
  const kindOf = (index) => ({ qos: (index >> (index % 3)) % 3, retain: index % 5 < 2 });
  await deliver(range(1000).map((index) => message(index, { topic: `t/${index % 7}`, ...kindOf(index) })));
  for (const { client, waitFor, messages } of subscribers) {
    await waitFor(1000);
    assert.ok(client.connected);
    assert.deepEqual(
      numbers(messages).toSorted((a, b) => a - b),
      range(1000),
    );
    assert.ok(messages.every(({ retain }) => !retain));
  }
  // At QoS 2 a client holds a message until its PUBREL, so only the last subscriber shows the order on the wire.
  assert.deepEqual(numbers(subscribers[2].messages), range(1000));
});

test('a late subscriber gets the retained messages that were not cleared', async (t) => {
  const { listen, deliver } = await startEmbedded(t);
  await deliver([
    ...range(3).map((index) => message(index, { topic: `row/${index}`, qos: 2, retain: true })),
    message(3, { topic: 'row/1', qos: 2, retain: true, payload: '' }),
  ]);
  const { waitFor } = await listen('#', { persistent: true });
  await waitFor(2);
  await deliver([message(4, { qos: 2 })]);
  assert.deepEqual(numbers(await waitFor(3)), [0, 2, 4]);
});

test('a wildcard subscriber gets messages at no higher QoS than it asked for', async (t) => {
  const { listen, deliver } = await startEmbedded(t);
  const { client, waitFor } = await listen('low/+', { qos: 1 });
  await client.subscribeAsync('high/#', { qos: 2 });
  await deliver([message(0, { topic: 'low/a', qos: 2, retain: true }), message(1, { topic: 'high', qos: 2 })]);
  const late = await listen('#', { qos: 0 });
  assert.deepEqual(
    [...(await waitFor(2)), ...(await late.waitFor(1))].map(({ qos }) => qos),
    [1, 2, 0],
  );
});

test('a message that overlapping subscriptions delivered is not queued again', async (t) => {
  const { listen, deliver } = await startEmbedded(t);
  const first = await listen(['a/#', 'b/+'], { persistent: true, qos: 0 });
  await first.client.subscribeAsync(['a/+', 'b/#'], { qos: 1 });
  await deliver([message(0, { topic: 'a/x' }), message(1, { topic: 'b/x' })]);
  await first.waitFor(2);
  await first.client.unsubscribeAsync('other');
  await first.close();
  await deliver([message(2, { topic: 'a/x' })]);
  const second = await listen('other', { persistent: true, clientId: first.clientId });
  assert.deepEqual(numbers(await second.waitFor(1)), [2]);
});

for (const qos of [1, 2]) {
  test(`a returning subscriber gets its queue once, ahead of new messages, at QoS ${qos}`, async (t) => {
    const { listen, deliver } = await startEmbedded(t);
    const { clientId, close } = await listen(['t', '#'], { persistent: true });
    await close();
    const window = (index) => range(100, index * 100).map((sequence) => message(sequence, { qos }));
    await deliver([...window(0), ...window(1)]);
    const returning = listen('other', { persistent: true, clientId });
    for (const index of range(8, 2)) await deliver(window(index));
    assert.deepEqual(numbers(await (await returning).waitFor(1000)), range(1000));
  });
}

test('the session of an absent subscriber ends when its queue is full', async (t) => {
  const { settings, publisher, listen, deliver } = await startEmbedded(t);
  const { clientId, close } = await listen('#', { persistent: true });
  await close();
  const large = message(0, { payload: 'x'.repeat(4 << 20) });
  for (const sequence of range(33)) await deliver([{ ...large, sequence }]);
  assert.equal((await waitUntil(() => logged(publisher, /queue was full/))).clientId, clientId);
  const client = mqtt.connect({ ...(await connectOptions(settings)), clientId, clean: false });
  t.after(() => client.end(true));
  assert.equal((await once(client, 'connect'))[0].sessionPresent, false);
});

test('a frozen subscriber is dropped, and the others get everything', async (t) => {
  const { publisher, listen, deliver } = await startEmbedded(t);
  const [frozen, healthy] = [await listen('#', { reconnectPeriod: 0 }), await listen()];
  frozen.client.stream.unpipe();
  const large = message(0, { payload: 'x'.repeat(1 << 20) });
  for (const sequence of range(20)) await deliver([{ ...large, sequence }]);
  assert.equal((await healthy.waitFor(20)).length, 20);
  assert.equal((await waitUntil(() => logged(publisher, /stopped reading/))).clientId, frozen.clientId);
});

test('clients need the password, and none can take the client id of the publisher', async (t) => {
  const { listen, deliver, failures } = await startEmbedded(t, {
    brokerUserName: 'reader',
    brokerUserPassword: 'secret',
    clientId: 'ours',
  });
  const login = { username: 'reader', password: 'secret' };
  for (const options of [
    {},
    { ...login, password: 'x' },
    { ...login, username: 'x' },
    { ...login, clientId: 'ours' },
  ]) {
    await assert.rejects(listen('#', options), /Not authorized/);
  }
  const subscriber = await listen('#', login);
  await deliver([message(1)]);
  assert.deepEqual([numbers(await subscriber.waitFor(1)), failures], [[1], []]);
});

test("the publisher's session lasts from one connection to the next", async (t) => {
  const { publisher, listen, connection, received } = await startEmbedded(t);
  const subscriber = await listen();
  connection.send([message(0, { qos: 2 })]);
  await waitUntil(() => received.length === 1);
  await connection.close();
  const next = await publisher.connect();
  assert.deepEqual([connection.resumed, next.connection.resumed], [false, true]);
  await next.deliver([message(0, { qos: 2, resent: true }), message(1, { qos: 2 })]);
  assert.deepEqual(numbers(await subscriber.waitFor(2)), [0, 1]);
});

test('subscribers get what was acknowledged before the broker stops, and the port is free again', async (t) => {
  const { settings, publisher, listen, deliver } = await startEmbedded(t);
  await assert.rejects(openPublisher(t, settings), { code: 'MQTT_PORT_TAKEN' });
  const subscriber = await listen('#', { reconnectPeriod: 0 });
  await deliver(range(500).map((sequence) => message(sequence, { qos: 2 })));
  await publisher.close();
  assert.deepEqual(numbers(await subscriber.waitFor(500)), range(500));
  assert.ok(logged(await openPublisher(t, settings), /listening/));
});
