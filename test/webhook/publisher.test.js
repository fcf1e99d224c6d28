import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { testPublisher } from 'dbnotify/testing';
import { Webhook } from 'standardwebhooks';
import { webhookPublisher } from '../../dist/publishers/webhook/index.js';
import { createCertificates } from '../support/certificates.js';
import { waitUntil } from '../support/wait.js';
import { SECRET, startReceiver } from './receiver.js';

testPublisher('the contract', {
  publisher: webhookPublisher,
  quietMs: 100,
  async setUp() {
    const receiver = await startReceiver();
    return {
      settings: { url: receiver.url, secret: SECRET },
      arrived: () => receiver.taken.map(({ body }) => body),
      interrupt: () => Object.assign(receiver, { answer: () => 'drop' }),
      restore: () => Object.assign(receiver, { answer: () => 200 }),
      close: receiver.close,
    };
  },
});

const DEFAULTS = { maxInFlight: 16, timeoutSeconds: 30 };

/** A message is named by its body, whose first letter is its key. `T` has none. */
async function setUp(t, settings = {}, tls = undefined, lead = undefined) {
  const receiver = await startReceiver(tls);
  t.after(receiver.close);
  const publisher = await webhookPublisher.open({ ...DEFAULTS, url: receiver.url, ...settings }, { lead });
  const names = [];
  const outcomes = [];
  const failures = [];
  const events = {
    delivered: (sequence) => outcomes.push(names[sequence]),
    refused: (sequence, { tooLarge }) => outcomes.push(`${names[sequence]} ${tooLarge ? 'dropped' : 'refused'}`),
    failed({ code, message }) {
      outcomes.push(code);
      failures.push(message);
    },
  };
  const connect = () => publisher.connect(events, t.signal);
  const connection = await connect();
  t.after(() => connection.close());
  const message = (name, more) => {
    const [key, bytes] = [name === 'T' ? undefined : Buffer.from(name.slice(0, 1)), Buffer.from(name)];
    const sequence = names.push(name) - 1;
    return { sequence, entry: 1, topic: Buffer.from('t'), key, bytes, start: 0, end: bytes.length, ...more };
  };
  const held = new Map();
  return {
    receiver,
    connection,
    connect,
    message,
    outcomes,
    failures,
    send: (...list) => connection.send(list.map((item) => (typeof item === 'string' ? message(item) : item))),
    heard: (count) => waitUntil(() => outcomes.length >= count && outcomes, `${count} outcomes`),
    posted: () => receiver.requests.map(({ body }) => body),
    hold() {
      receiver.answer = ({ body }) => new Promise((resolve) => held.set(body, resolve));
    },
    answer: async (name, status = 200) => (await waitUntil(() => held.get(name), `the request ${name}`))(status),
  };
}

test('each answer has its outcome, after one request', async (t) => {
  for (const [outcome, statuses] of Object.entries({
    a: [200, 204],
    'a refused': [400, 401, 404, 410, 413, 500],
    WEBHOOK_UNAVAILABLE: [408, 429, 502, 503, [503, { 'retry-after': 'soon' }], [429, { 'retry-after': '0' }]],
    WEBHOOK_REDIRECT: [301, 302, 307, 308].map((status) => [status, { location: '/moved' }]),
    WEBHOOK_NO_ANSWER: ['drop', 'hang'],
  })) {
    for (const status of statuses) {
      const { receiver, send, heard, failures } = await setUp(t, status === 'hang' ? { timeoutSeconds: 0.5 } : {});
      receiver.answer = () => status;
      send('a');
      assert.deepEqual([await heard(1), receiver.requests.length], [[outcome], 1], `${status}`);
      const named = `webhook-id ${receiver.requests[0].headers['webhook-id']} `;
      if (/UNAVAILABLE|NO_ANSWER/.test(outcome)) assert.ok(failures[0].includes(named), failures[0]);
    }
  }
});

test('keys go in parallel over open connections, and a message without one is a barrier', async (t) => {
  const { receiver, hold, send, answer, heard, posted } = await setUp(t);
  hold();
  send('a1', 'a2', 'b1', 'b2', 'T', 'c1');
  await answer('b1');
  await answer('b2');
  await heard(2);
  assert.deepEqual(posted().sort(), ['a1', 'b1', 'b2']);
  for (const name of ['a1', 'a2', 'T', 'c1']) await answer(name);
  await heard(6);
  assert.deepEqual(posted().slice(3), ['a2', 'T', 'c1']);
  assert.ok(receiver.connections <= 3);
});

test('no request starts once the lead is lost', async (t) => {
  let isHeld = true;
  const { receiver, send, heard, posted } = await setUp(t, {}, undefined, { isHeld: () => isHeld });
  receiver.answer = () => {
    isHeld = false;
    return 200;
  };
  send('a1', 'a2');
  await heard(1);
  await fetch(receiver.url, { method: 'POST', body: 'later' });
  assert.deepEqual(posted(), ['a1', 'later']);
});

test('a maxInFlight of 1 keeps the order of all keys', async (t) => {
  const { send, heard, posted } = await setUp(t, { maxInFlight: 1 });
  send('a1', 'a2', 'b1', 'a3');
  await heard(4);
  assert.deepEqual(posted(), ['a1', 'a2', 'b1', 'a3']);
});

test("a refusal takes its entry's waiting messages along, and no other's", async (t) => {
  const { hold, send, message, answer, heard, posted } = await setUp(t);
  hold();
  send('a1', 'b1', 'a2', message('a3', { entry: 2 }), 'b2', 'T', message('c1', { entry: 2 }));
  await answer('a1', 422);
  assert.deepEqual(await heard(4), ['a1 refused', 'a2 refused', 'b2 refused', 'T refused']);
  for (const name of ['a3', 'b1', 'c1']) await answer(name);
  await heard(7);
  assert.deepEqual(posted().sort(), ['a1', 'a3', 'b1', 'c1']);
});

test('after a failure the open requests are heard out', async (t) => {
  const { hold, send, answer, heard, posted } = await setUp(t);
  hold();
  send('a1', 'b1', 'c1', 'a2');
  await answer('a1', 503);
  await answer('b1');
  assert.deepEqual(await heard(1), ['b1']);
  await answer('c1');
  assert.deepEqual(await heard(3), ['b1', 'c1', 'WEBHOOK_UNAVAILABLE']);
  assert.ok(!posted().includes('a2'));
});

test("Retry-After is kept, in seconds or as a date by the receiver's clock", async (t) => {
  const date = 'Sun, 06 Nov 1994 08:49:37 GMT';
  for (const [headers, isLong] of [
    [{ 'retry-after': '1' }, false],
    [{ 'retry-after': '120' }, true],
    [{ 'retry-after': '9'.repeat(400) }, true],
    [{ 'retry-after': 'Sun, 06 Nov 1994 09:49:37 GMT', date }, true],
  ]) {
    const { receiver, send, heard, connect } = await setUp(t);
    receiver.answer = () => [429, headers];
    send('a');
    assert.deepEqual(await heard(1), ['WEBHOOK_RETRY_AFTER']);
    if (isLong) await assert.rejects(connect(), { code: 'WEBHOOK_RETRY_AFTER', message: /wait until 2\d{3}-/ });
    else await (await connect()).close();
    assert.ok(isLong || performance.now() - receiver.requests[0].atMs >= 990);
  }
});

test('values stay text, count towards the size, and each secret signs', async (t) => {
  const other = `whsec_${Buffer.alloc(24, 7).toString('base64')}`;
  const { receiver, connection, send, message, heard } = await setUp(t, {
    secret: `${SECRET} ${other}`,
    maxMessageBytes: 1024,
  });
  const text = ' é 箱😀 100%41\0\x7f\r\nx-extra: 1 ';
  const properties = {
    topic: Buffer.from(text),
    headers: [
      ['Note', text],
      ['X', '1'],
      ['x', '2'],
    ],
    contentType: 'text/plain',
  };
  send(message('"é"', properties), message('"', { end: 0, deletesKey: true }));
  await heard(2);
  const [{ headers, body }, deleted] = receiver.requests;
  assert.deepEqual([headers.note, headers['dbnotify-topic']].map(decodeURIComponent), [text, text]);
  assert.deepEqual(
    [headers['x-extra'], headers['dbnotify-key'], headers['content-type']],
    [undefined, undefined, 'text/plain'],
  );
  assert.equal(headers.x, '1, 2');
  for (const secret of [SECRET, other]) assert.equal(new Webhook(secret).verify(body, headers), 'é');
  assert.deepEqual(
    [deleted.body, deleted.headers['dbnotify-key'], deleted.headers['content-type']],
    ['', '"', undefined],
  );
  const fits = (length) => connection.fits(message('a', { headers: [['n', 'é'.repeat(length)]] }));
  assert.deepEqual([fits(170), fits(171)], [true, false]);
});

test('a probe posts nothing, and TLS is verified both ways', async (t) => {
  const { ca, server, client } = await createCertificates();
  const [cert, key, authority] = [server.cert, server.key, ca].map((path) => readFileSync(path));
  const tls = { certificateAuthoritiesFilename: ca, certificateFilename: client.cert, privateKeyFilename: client.key };
  const { receiver, send, heard } = await setUp(t, { tls }, { cert, key, ca: authority, requestCert: true });
  const probe = (more) => webhookPublisher.probe({ ...DEFAULTS, url: receiver.url, ...more }, t.signal);
  assert.ok((await probe({ tls, headers: { 'X-Key': 'k' } })).ownHeaders.includes('x-key'));
  await assert.rejects(probe(), { code: 'WEBHOOK_TLS' });
  send('a');
  assert.deepEqual([await heard(1), receiver.requests.length], [['a'], 1]);
  receiver.close();
  await assert.rejects(probe({ tls }), { code: 'WEBHOOK_UNREACHABLE' });
});

test('bad settings are explained without being quoted', () => {
  for (const [key, value] of [
    ['url', 'ftp://127.0.0.1/hush'],
    ['url', 'hush'],
    ['url', 'http://me:hush%@127.0.0.1/'],
    ['tls', {}],
    ['secret', ''],
    ['secret', 'hush'.repeat(10)],
    ['secret', `${SECRET} whsec_hush`],
    ['headers', { 'X-Key': 'hush\n' }],
    ['headers', { 'Bearer hush': '' }],
    ['headers', { 'Webhook-Id': 'hush' }],
  ]) {
    const problems = webhookPublisher.checkSettings({ url: 'http://127.0.0.1/', [key]: value });
    assert.deepEqual(
      problems.map((problem) => [problem.key, problem.error.code]),
      [[key, 'WEBHOOK_SETTINGS']],
    );
    assert.doesNotMatch(JSON.stringify(problems), /hush/);
  }
});
