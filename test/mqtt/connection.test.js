import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { after, test } from 'node:test';
import { connectOptions, mqttPublisher } from '../../dist/publishers/mqtt/index.js';
import { createCertificates } from '../support/certificates.js';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startProxy } from '../support/proxy.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';
import { connectPublisher, message, openPublisher, range } from './plugin-driver.js';

const PASSWORD = 'p@ss/w%rd-é';
const open = await startMosquitto({ tls: true, websocket: true });
const guarded = await startMosquitto({
  users: { writer: PASSWORD },
  acl: ['user writer', 'topic readwrite allowed'],
  tls: { certificates: open.certificates, requireCertificate: true },
});
const limited = await startMosquitto({
  config: [
    'max_qos 1',
    'retain_available false',
    'max_inflight_messages 7',
    'max_packet_size 2000',
    'message_size_limit 1000',
  ],
});
after(() => Promise.all([open, guarded, limited].map((broker) => broker.close())));

const login = { brokerUserName: 'writer', brokerUserPassword: PASSWORD };
const trusting = { certificateAuthoritiesFilename: open.certificates.ca };
const payloads = (messages) => messages.map(({ payload }) => payload);

async function listen(t, url, topic) {
  const subscriber = await subscribe(url, topic);
  t.after(subscriber.close);
  return subscriber;
}

async function serve(t, server) {
  server.on('connection', (socket) => {
    socket.on('error', () => {});
    t.after(() => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return server.address().port;
}

/** Answers each CONNECT with `answer(protocolVersion, socket)`, denies subscriptions, and ends on DISCONNECT. */
const scriptedBroker = (t, answer) =>
  serve(
    t,
    createServer((socket) =>
      socket.once('data', (connect) => {
        socket.on('data', (bytes) => {
          const properties = connect[8] === 5 ? [0] : [];
          const denial = [0x90, 3 + properties.length, bytes[2], bytes[3], ...properties, 0x80];
          if (bytes[0] === 0x82) socket.write(Buffer.from(denial));
          if (bytes[0] === 0xe0) socket.end();
        });
        answer(connect[8], socket);
      }),
    ),
  );
const connack = (version) => Buffer.from(version === 5 ? [0x20, 3, 0, 0, 0] : [0x20, 2, 0, 0]);

for (const protocolVersion of [5, 4]) {
  for (const url of ['url', 'secureWebsocketUrl']) {
    test(`payloads of every length class arrive intact on version ${protocolVersion}, ${open[url].split(':')[0]}`, async (t) => {
      const subscriber = await listen(t, open.url, 'größe');
      const tls = url === 'url' ? undefined : trusting;
      const { deliver } = await connectPublisher(t, { url: open[url], tls, protocolVersion });
      const sizes = [0, ...range(4, 114), ...range(4, 16_370), 65_535, 65_536, 2_200_000, 1];
      const texts = sizes.map((size, index) => String.fromCharCode(97 + index).repeat(size));
      await deliver(texts.map((payload, index) => message(65_530 + index, { topic: 'größe', payload })));
      const arrived = payloads(await subscriber.waitFor(texts.length));
      assert.ok(arrived.every((text, index) => text === texts[index]));
    });
  }

  test(`a QoS 2 exchange resumes on the next connection with no repeat, on version ${protocolVersion}`, async (t) => {
    const subscriber = await listen(t, open.url, 't');
    const publisher = await openPublisher(t, { url: open.url, protocolVersion });
    const first = await publisher.connect();
    const [done, held, resent] = range(3).map((sequence) => message(sequence, { qos: 2 }));
    await first.deliver([done]);
    first.connection.send([held, resent]);
    await waitUntil(() => first.received.length === 3);
    await first.connection.close();

    const second = await publisher.connect();
    assert.deepEqual([first.connection.resumed, second.connection.resumed], [false, true]);
    second.connection.release([done, held]);
    await waitUntil(() => second.delivered.length === 2);
    await second.deliver([{ ...resent, resent: true }, message(3, { qos: 2 })]);
    assert.deepEqual(payloads(await subscriber.waitFor(4)), ['0', '1', '2', '3']);
  });

  test(`a stranger's session under our client id swallows nothing, on version ${protocolVersion}`, async (t) => {
    const settings = { url: open.url, protocolVersion, clientId: `shared${protocolVersion}` };
    const stranger = await connectPublisher(t, settings);
    stranger.connection.send([message(0, { qos: 2, topic: 'same' })]);
    await waitUntil(() => stranger.received.length === 1);
    await stranger.connection.close();

    const ours = await connectPublisher(t, settings);
    assert.equal(ours.connection.resumed, false);
    const subscriber = await listen(t, open.url, 'same');
    await ours.deliver([message(0, { qos: 2, topic: 'same', payload: 7 })]);
    assert.deepEqual(payloads(await subscriber.waitFor(1)), ['7']);
  });
}

for (const embedded of [false, true]) {
  test(`a discarded session frees its packet ids on ${embedded ? 'the embedded broker' : 'Mosquitto'}`, async (t) => {
    const brokerPort = embedded ? await freePort() : open.port;
    const publisher = await openPublisher(t, { embedded, brokerPort });
    const first = await publisher.connect();
    first.connection.send([message(0, { qos: 2 })]);
    await waitUntil(() => first.received.length === 1);
    await first.connection.close();

    const second = await publisher.connect({ discardSession: true });
    assert.equal(second.connection.resumed, false);
    const subscriber = await subscribe(`mqtt://127.0.0.1:${brokerPort}`, 't');
    t.after(() => subscriber.client.end(true));
    await second.deliver([message(65_535, { qos: 2, payload: 7 })]);
    assert.deepEqual(payloads(await subscriber.waitFor(1)), ['7']);
  });
}

test('closing flushes what was written, and reports nothing more', async (t) => {
  const subscriber = await listen(t, open.url, 'flush');
  const { connection, delivered, failures } = await connectPublisher(t, { url: open.url });
  connection.send(range(500).map((index) => message(index, { topic: 'flush', qos: 0, payload: 'x'.repeat(20_000) })));
  await connection.close();
  assert.equal((await subscriber.waitFor(500)).length, 500);
  assert.deepEqual([delivered, failures], [[], []]);
});

test('the limits are those that the broker announces', async (t) => {
  const { connection } = await connectPublisher(t, { url: limited.url, maxInFlight: 100 });
  assert.deepEqual(connection.limits, { maxInFlight: 7, maxInFlightAtQos2: 7, maxQos: 1, retain: false });
  const fits = (size) => connection.fits(message(0, { payload: 'x'.repeat(size) }));
  assert.deepEqual([fits(1991), fits(1992)], [true, false]);
});

test("on 3.1.1 the limits are the defaults and the protocol's own", async (t) => {
  const { connection } = await connectPublisher(t, { url: open.url, protocolVersion: 4 });
  assert.deepEqual(connection.limits, {
    maxInFlight: 1000,
    maxInFlightAtQos2: 20,
    maxQos: 2,
    retain: true,
    whyNoHeaders: 'headers need MQTT 5, and the connection is over MQTT 3.1.1',
  });
  const fits = (size) => connection.fits({ ...message(0), start: 0, end: size });
  assert.deepEqual([fits(268_435_450), fits(268_435_451)], [true, false]);
});

test('a refusal is reported with its reason, and never as delivered', async (t) => {
  const { connection, deliver, delivered, refused } = await connectPublisher(t, { url: guarded.url, ...login });
  connection.send([message(0, { qos: 1 }), message(1, { qos: 2 })]);
  await deliver([message(2, { topic: 'allowed' })]);
  const refusal = { reason: 'not authorized (0x87)', tooLarge: false };
  assert.deepEqual(refused, [
    { sequence: 0, ...refusal },
    { sequence: 1, ...refusal },
  ]);
  assert.deepEqual(delivered, [2]);
});

test('a message over the size limit is refused as too large, by an answer or by a disconnect', async (t) => {
  const { connection, refused, failure } = await connectPublisher(t, { url: limited.url });
  connection.send([message(0, { payload: 'x'.repeat(1500) })]);
  assert.equal((await waitUntil(() => refused[0])).tooLarge, true);
  connection.send([message(1, { payload: 'x'.repeat(2500) })]);
  const { error, refusal, hungUp } = await failure();
  assert.match(error.message, /packet too large/);
  assert.deepEqual([refusal.tooLarge, hungUp], [true, true]);
});

test('stray and repeated answers finish nothing, and an unknown id in PUBCOMP is delivered', async (t) => {
  const brokerPort = await scriptedBroker(t, (version, socket) => {
    socket.write(connack(version));
    const answers = ['40020001', '40020009', '7003000192', '70020001', '4003000210', '40020002', 'e0028b00'];
    socket.on('data', (bytes) => bytes[0] === 0x62 && socket.write(Buffer.from(answers.join(''), 'hex')));
  });
  const { connection, delivered, failure } = await connectPublisher(t, { brokerPort });
  connection.release([message(65_535)]);
  connection.send([message(65_536)]);
  const { error, hungUp } = await failure();
  assert.deepEqual(delivered, [65_535, 65_536]);
  assert.match(error.message, /server shutting down/);
  assert.equal(hungUp, false);
});

test('pings keep an idle connection open, and an unanswered one ends it', async (t) => {
  const proxy = await startProxy(open.port);
  t.after(proxy.close);
  const { failures, failure } = await connectPublisher(t, { brokerPort: proxy.port, keepAliveSeconds: 1 });
  const { downBytes } = proxy.stats;
  await waitUntil(() => proxy.stats.downBytes >= downBytes + 4, 'two PINGRESP packets');
  assert.deepEqual(failures, []);
  proxy.freeze();
  const { error, hungUp } = await failure();
  assert.match(error.message, /ping got no answer/);
  assert.ok(!hungUp);
});

test('a ping that waits behind messages does not end a connection that still answers them', async (t) => {
  let pings = 0;
  const brokerPort = await scriptedBroker(t, (version, socket) => {
    socket.write(connack(version));
    socket.on('data', (bytes) => {
      if (bytes[0] !== 0xc0 || pings++ > 0) return;
      for (const id of range(20, 1)) setTimeout(() => socket.write(Buffer.from([0x40, 2, 0, id])), 50 * id);
    });
  });
  const { connection, delivered, failures } = await connectPublisher(t, { brokerPort, keepAliveSeconds: 1 });
  connection.send(range(20).map((sequence) => message(sequence)));
  await waitUntil(() => delivered.length === 20 || failures.length > 0);
  assert.deepEqual(delivered, range(20));
});

for (const [how, decline] of [
  ['refuses', (socket) => socket.end(Buffer.from([0x20, 2, 0, 1]))],
  ['hangs up on', (socket) => socket.end()],
]) {
  test(`a broker that ${how} version 5 is reached on 3.1.1`, async (t) => {
    const brokerPort = await scriptedBroker(t, (version, socket) =>
      version === 5 ? decline(socket) : socket.write(connack(4)),
    );
    const { connection } = await connectPublisher(t, { brokerPort });
    assert.equal(connection.limits.maxInFlight, 1000);
    await assert.rejects(connectPublisher(t, { brokerPort, protocolVersion: 5 }), { code: /MQTT_(VERSION|HANDSHAKE)/ });
  });
}

test('a hang-up does not move a broker that has spoken version 5 to 3.1.1', async (t) => {
  let isRestarting = false;
  const brokerPort = await scriptedBroker(t, (version, socket) =>
    isRestarting && version === 5 ? socket.end() : socket.write(connack(version)),
  );
  const publisher = await openPublisher(t, { brokerPort });
  assert.equal((await publisher.connect()).connection.limits.maxInFlight, 2048);
  isRestarting = true;
  await assert.rejects(publisher.connect(), { code: 'MQTT_HANDSHAKE' });
});

test('an attempt is given up when its signal aborts', async (t) => {
  const controller = new AbortController();
  const brokerPort = await scriptedBroker(t, () => controller.abort());
  const publisher = await openPublisher(t, { brokerPort });
  await assert.rejects(publisher.connect({ signal: controller.signal }), { code: 'MQTT_UNREACHABLE' });
});

test('a password in the URL is percent-decoded', async (t) => {
  const url = guarded.url.replace('//', `//writer:${encodeURIComponent(PASSWORD)}@`);
  const { deliver, delivered } = await connectPublisher(t, { url });
  await deliver([message(0, { topic: 'allowed' })]);
  assert.deepEqual(delivered, [0]);
});

test('each failure to connect has its own code and a remedy, and no secret', async (t) => {
  const http = await serve(
    t,
    createHttpServer((_request, response) => response.writeHead(404).end()),
  );
  const ssh = await serve(
    t,
    createServer((socket) => socket.write('SSH-2.0-OpenSSH_9.2\r\n')),
  );
  const other = await createCertificates({ serverNames: ['DNS:broker.invalid'] });
  const misnamed = await startMosquitto({ tls: { certificates: other } });
  t.after(misnamed.close);
  const otherCa = { certificateAuthoritiesFilename: other.ca };
  const cases = [
    ['MQTT_UNREACHABLE', { url: `mqtt://u:hunter2@127.0.0.1:${await freePort()}` }],
    ['MQTT_UNREACHABLE', { url: `ws://127.0.0.1:${await freePort()}/?token=hunter2` }],
    ['MQTT_LOGIN', { url: guarded.url, ...login, brokerUserPassword: 'hunter2' }],
    ['MQTT_LOGIN', { url: guarded.url, protocolVersion: 4 }],
    ['MQTT_CERTIFICATE', { url: open.tlsUrl }],
    ['MQTT_CERTIFICATE', { url: open.tlsUrl, tls: otherCa }],
    ['MQTT_CERTIFICATE', { url: open.secureWebsocketUrl, tls: otherCa }],
    ['MQTT_CERTIFICATE', { url: misnamed.tlsUrl, tls: otherCa }],
    ['MQTT_(TLS|HANDSHAKE)', { url: guarded.tlsUrl, tls: trusting, ...login }],
    ['TLS_SETTINGS', { url: open.tlsUrl, tls: { certificateAuthoritiesFilename: `${other.ca}.missing` } }],
    ['MQTT_(PROTOCOL|HANDSHAKE)', { brokerPort: open.tlsPort }],
    ['MQTT_HANDSHAKE', { brokerPort: open.port, tls: trusting }],
    ['MQTT_HANDSHAKE', { url: `ws://127.0.0.1:${open.port}` }],
    ['MQTT_PROTOCOL', { brokerPort: http }],
    ['MQTT_PROTOCOL', { brokerPort: http, tls: trusting }],
    ['MQTT_PROTOCOL', { brokerPort: ssh }],
    ['MQTT_PROTOCOL', { url: `ws://127.0.0.1:${http}/hunter2` }],
  ];
  for (const [code, settings] of cases) {
    const error = await connectPublisher(t, settings).catch((thrown) => thrown);
    assert.match(String(error.code), new RegExp(`^${code}$`), `${JSON.stringify(settings)}: ${error.message}`);
    assert.ok(error.remedy);
    assert.doesNotMatch(JSON.stringify(error), /hunter2/);
  }
});

test('settings that contradict each other are pointed at', () => {
  const cases = [
    [{ url: 'http://host' }, 'url'],
    [{ url: 'host:1883' }, 'url'],
    [{ url: 'mqtt://user:12/hunter2@host' }, 'url'],
    [{ url: 'mqtt://host', brokerPort: 1 }, 'brokerPort'],
    [{ url: 'mqtt://host', tls: {} }, 'tls'],
    [{ brokerHostname: 'host:1883' }, 'brokerHostname'],
    [{ brokerUserPassword: 'hunter2' }, 'brokerUserPassword'],
    [{ embedded: true, brokerHostname: '0.0.0.0' }, 'brokerHostname'],
    [{ embedded: true, brokerHostname: '127.example.org' }, 'brokerHostname'],
    [{ embedded: true, brokerUserName: 'a' }, 'brokerUserName'],
    [{ embedded: true, tls: {} }, 'tls'],
    [{ embedded: true, protocolVersion: 5 }, 'protocolVersion'],
    [{ embedded: true, brokerHostname: '[::1]' }],
    [{ embedded: true, brokerHostname: '0.0.0.0', ...login }],
    [{ url: 'wss://user@host/mqtt?a=b', brokerUserPassword: 'x' }],
  ];
  for (const [settings, ...keys] of cases) {
    const findings = mqttPublisher.checkSettings(settings);
    assert.deepEqual(
      findings.map(({ key }) => key),
      keys,
      JSON.stringify(settings),
    );
    assert.doesNotMatch(JSON.stringify(findings), /hunter2/);
  }
});

test("options for a subscriber have the default port and never the publisher's client id", async () => {
  const { protocol, hostname, port, clientId } = await connectOptions({ tls: {}, clientId: 'ours' });
  assert.deepEqual([protocol, hostname, port, clientId], ['mqtts', '127.0.0.1', 8883, undefined]);
});
