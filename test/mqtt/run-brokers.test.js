import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { createCertificates } from '../support/certificates.js';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { idOf, mosquittoFor, startPipeline, subscriberFor } from './pipeline.js';
import { range } from './plugin-driver.js';

const open = await startMosquitto({ tls: true, websocket: true });
after(open.close);
const { ca, client } = open.certificates;
const trusting = { certificateAuthoritiesFilename: ca };

const entryEach = (brokers) => Object.keys(brokers).map((name) => ({ brokerConnectionName: name, topic: name }));
const idsOn = (messages, topic) => messages.filter((message) => message.topic === topic).map(idOf);

test('each QoS on each version delivers a burst once and in order', async (t) => {
  const brokers = { v5: { url: open.url, protocolVersion: 5 }, v4: { url: open.url, protocolVersion: 4 } };
  const entries = Object.keys(brokers).flatMap((name) =>
    range(3).map((QoS) => ({ brokerConnectionName: name, topic: `burst/${name}/${QoS}`, QoS })),
  );
  // Mosquitto 2.0.11 reorders the queue of a subscriber that gets a mix of QoS levels, so order is read at QoS 0.
  const subscriber = await subscriberFor(t, open.url, 'burst/#', { qos: 0 });
  const atFullQos = await subscriberFor(t, open.url, 'burst/#');
  const { host, insert } = await startPipeline(t, brokers, entries);
  insert(500);
  const messages = await subscriber.waitFor(500 * entries.length);
  const withQos = await atFullQos.waitFor(messages.length);
  for (const { topic, QoS } of entries) {
    assert.deepEqual(idsOn(messages, topic), range(500, 1), topic);
    assert.ok(withQos.every((message) => message.topic !== topic || message.qos === QoS));
  }
  assert.equal(await host.stop(), 0);
});

test('TLS, client certificates, WebSocket and passwords work, and a failing broker is explained', async (t) => {
  const password = 'p@ss/w%rd hunter2';
  const guarded = await mosquittoFor(t, {
    users: { writer: password },
    tls: { certificates: open.certificates, requireCertificate: true },
  });
  const variable = ['$', '{BROKER_PASSWORD}'].join('');
  const login = { brokerUserName: 'writer', brokerUserPassword: variable };
  const identity = { ...trusting, certificateFilename: client.cert, privateKeyFilename: client.key };
  const working = {
    tls: { brokerHostname: 'localhost', brokerPort: open.tlsPort, tls: trusting },
    ws: { url: open.websocketUrl },
    wss: { url: `${open.secureWebsocketUrl}/mqtt`, tls: trusting },
    identity: { url: guarded.tlsUrl, tls: identity, ...login },
    inUrl: { url: guarded.url.replace('//', `//writer:${variable}@`) },
  };
  const failing = {
    MQTT_CERTIFICATE: { url: open.tlsUrl, tls: { certificateAuthoritiesFilename: (await createCertificates()).ca } },
    MQTT_LOGIN: { url: guarded.url, ...login, brokerUserName: 'nobody' },
    MQTT_UNREACHABLE: { brokerPort: await freePort(), ...login },
    MQTT_PORT_TAKEN: { embedded: true, brokerPort: open.port },
  };
  const brokers = { ...working, ...failing };
  const onOpen = await subscriberFor(t, open.url, '+');
  const onGuarded = await subscriberFor(t, guarded.url, '+', { username: 'writer', password });
  const { host, insert } = await startPipeline(t, brokers, entryEach(brokers), { env: { BROKER_PASSWORD: password } });
  insert(50);
  const messages = [...(await onOpen.waitFor(150)), ...(await onGuarded.waitFor(100))];
  for (const name of Object.keys(working)) assert.deepEqual(idsOn(messages, name), range(50, 1), name);
  for (const code of Object.keys(failing)) await host.waitForLog(new RegExp(`"code":"${code}"`));
  assert.equal(await host.stop(), 0);
  assert.doesNotMatch(JSON.stringify(host.logs) + host.stderr, /hunter2/);
});

test('a broker that is down delays no other, and gets everything when it is back', async (t) => {
  const absent = await mosquittoFor(t, { persistence: true });
  const late = await subscriberFor(t, absent.url, '#', { persistent: true });
  await absent.stop();
  const brokers = { absent: { url: absent.url }, present: { url: open.url } };
  const prompt = await subscriberFor(t, open.url, 'present');
  const { insert } = await startPipeline(t, brokers, entryEach(brokers));
  insert(300);
  assert.deepEqual((await prompt.waitFor(300)).map(idOf), range(300, 1));
  await absent.start();
  assert.deepEqual((await late.waitFor(300)).map(idOf), range(300, 1));
});

test('the embedded broker delivers a burst of mixed QoS on one topic in order', async (t) => {
  const brokerPort = await freePort();
  const entries = range(3).map((QoS) => ({ brokerConnectionName: 'local', topic: 'sales', QoS }));
  const { host, insert } = await startPipeline(t, { local: { embedded: true, brokerPort } }, entries);
  await host.waitForLog('embedded broker listening');
  const subscriber = await subscriberFor(t, `mqtt://127.0.0.1:${brokerPort}`, '#', { qos: 0 });
  insert(300);
  assert.deepEqual(
    (await subscriber.waitFor(900)).map(idOf),
    range(300, 1).flatMap((id) => [id, id, id]),
  );
  assert.equal(await host.stop(), 0);
});
