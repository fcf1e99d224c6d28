import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { testPublisher } from 'dbnotify/testing';
import plugin from '../../examples/webhook/index.js';
import { createShop, range } from '../support/shop.js';
import { waitUntil } from '../support/wait.js';

const EXAMPLE = new URL('../../examples/webhook/', import.meta.url);
const TOKEN = 'token-4f9a1c';
const [publisher] = plugin.publishers;

/** `answer(request)` gives a status, `'drop'` to hang up, or `'hang'`. Every reply quotes the request. */
async function startReceiver() {
  const receiver = { requests: [], answer: () => 200 };
  const server = createServer((incoming, response) => {
    const chunks = [];
    incoming.on('data', (chunk) => chunks.push(chunk));
    incoming.on('end', () => {
      const request = { url: incoming.url, headers: incoming.headers, body: Buffer.concat(chunks).toString() };
      request.status = receiver.answer(request);
      receiver.requests.push(request);
      if (request.status === 'drop') incoming.socket.destroy();
      else if (request.status !== 'hang') {
        response.writeHead(request.status, { location: '/moved' }).end(JSON.stringify(request));
      }
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(receiver, {
    url: `http://127.0.0.1:${server.address().port}/changes`,
    bodies: () => receiver.requests.filter(({ status }) => status === 200).map(({ body }) => body),
    ids: (topic) =>
      receiver.requests
        .filter(({ status }) => status === 200)
        .flatMap(({ body, headers }) => {
          const json = JSON.parse(body);
          return Array.isArray(json) ? json : { topic: headers['dbnotify-topic'], message: json };
        })
        .filter((item) => item.topic === topic)
        .map(({ message }) => message.error?.code ?? message.after.id),
    close() {
      server.close();
      server.closeAllConnections();
    },
  });
}

for (const batchSize of [1, 20]) {
  testPublisher(`webhook with a batchSize of ${batchSize}`, {
    publisher,
    quietMs: 100,
    async setUp() {
      const receiver = await startReceiver();
      const unpack = (body) => (batchSize === 1 ? body : JSON.parse(body).map((item) => JSON.stringify(item.message)));
      return {
        settings: { url: receiver.url, batchSize },
        arrived: () => receiver.bodies().flatMap(unpack),
        interrupt: () => Object.assign(receiver, { answer: () => 'drop' }),
        restore: () => Object.assign(receiver, { answer: () => 200 }),
        close: receiver.close,
      };
    },
  });
}

async function postOne(t, status, { topic = 'items', query = '', ...settings } = {}) {
  const receiver = await startReceiver();
  t.after(receiver.close);
  receiver.answer = () => status;
  const opened = await publisher.open({ url: receiver.url + query, batchSize: 1, timeoutMs: 10_000, ...settings });
  const outcomes = [];
  const connection = await opened.connect({
    delivered: () => outcomes.push('delivered'),
    refused: (_, { tooLarge }) => outcomes.push(tooLarge ? 'too large' : 'refused'),
    failed: ({ code }) => outcomes.push(code),
  });
  connection.send([{ sequence: 1, topic: Buffer.from(topic), bytes: Buffer.from('{}'), start: 0, end: 2 }]);
  await waitUntil(() => outcomes.length > 0);
  await connection.close();
  return { outcomes, requests: receiver.requests };
}

for (const [outcome, statuses] of Object.entries({
  delivered: [200, 204],
  'too large': [413],
  refused: [400, 401, 404],
  WEBHOOK_UNAVAILABLE: [408, 429, 500, 503],
  WEBHOOK_REDIRECT: [302, 307],
  WEBHOOK_NO_ANSWER: ['drop'],
})) {
  test(`${statuses.join(', ')}: one request, and the outcome is ${outcome}`, async (t) => {
    for (const status of statuses) {
      const { outcomes, requests } = await postOne(t, status);
      assert.deepEqual([outcomes, requests.length], [[outcome], 1]);
    }
  });
}

test('a request that outlasts the timeout fails the connection', async (t) => {
  assert.deepEqual((await postOne(t, 'hang', { timeoutMs: 50 })).outcomes, ['WEBHOOK_NO_ANSWER']);
});

test('a topic stays text in the header and the URL', async (t) => {
  const topic = '../é 箱?a=1&b=%2F#\r\nx-extra: 1';
  const [request] = (await postOne(t, 200, { topic, query: '?k=v', topicParameter: 't' })).requests;
  const url = new URL(request.url, 'http://127.0.0.1');
  assert.deepEqual([url.pathname, Object.fromEntries(url.searchParams)], ['/changes', { k: 'v', t: topic }]);
  assert.equal(decodeURIComponent(request.headers['dbnotify-topic']), topic);
});

/** Installs and configures the plugin as its README says. */
async function setUp(t, settings, entries = [{ topic: 'items' }]) {
  const receiver = await startReceiver();
  t.after(receiver.close);
  const { plugins, brokers } = JSON.parse(
    readFileSync(new URL('README.md', EXAMPLE), 'utf8').match(/```json(.*?)```/s)[1],
  );
  const hook = { ...brokers[0], url: receiver.url, ...settings };
  const shop = createShop(t, { brokers: { hook }, entries, connections: { plugins } });
  cpSync(EXAMPLE, join(shop.configDir, 'plugins', 'webhook'), { recursive: true });
  return { receiver, shop, start: () => shop.start({ env: { HOOK_TOKEN: TOKEN } }).ready() };
}

describe('through the command', { concurrency: 2 }, () => {
  test('bad settings are explained without being quoted', async (t) => {
    const { shop } = await setUp(t, { url: `ftp://127.0.0.1/${TOKEN}`, headers: { 'X-Key': `${TOKEN}\n` } });
    const host = shop.start();
    assert.notEqual(await host.exited(), 0);
    const output = JSON.stringify(host.logs) + host.stderr;
    assert.match(output, /not an http or https URL/);
    assert.match(output, /Header number 1 cannot be sent/);
    assert.ok(!output.includes(TOKEN));
  });

  for (const batchSize of [1, 20]) {
    test(`rows keep their order across an outage and a kill, with a batchSize of ${batchSize}`, async (t) => {
      const { receiver, shop, start } = await setUp(t, { batchSize });
      const host = await start();
      const arrived = (id) => waitUntil(() => receiver.ids('items').includes(id), `row ${id}`);
      await arrived(shop.add(50));
      assert.equal(receiver.requests[0].headers.authorization, `Bearer ${TOKEN}`);
      assert.equal(receiver.requests.length < 50, batchSize > 1);

      receiver.answer = () => 503;
      shop.add(30);
      await host.waitForLog(/WEBHOOK_UNAVAILABLE/);
      receiver.answer = () => 200;
      await arrived(80);
      assert.deepEqual(receiver.ids('items'), range(1, 80));

      receiver.answer = () => 'hang';
      shop.add(30);
      await waitUntil(() => receiver.requests.at(-1).status === 'hang');
      await host.kill();
      receiver.answer = () => 200;
      shop.add(10);
      await start();
      await arrived(120);
      assert.deepEqual([...new Set(receiver.ids('items'))], range(1, 120));
    });

    test(`a refusal holds only its entry, and 413 costs one row, with a batchSize of ${batchSize}`, async (t) => {
      const entries = [{ topic: 'items' }, { topic: 'ids', includedFields: ['id'] }];
      const { receiver, shop, start } = await setUp(t, { batchSize }, entries);
      const host = await start();
      receiver.answer = ({ body }) => (body.includes('unwelcome') ? 422 : 200);
      shop.add(2);
      shop.add(1, { note: 'unwelcome' });
      shop.add(45);
      await host.waitForLog(/MESSAGE_REFUSED.*HTTP status 422|HTTP status 422.*MESSAGE_REFUSED/);
      await waitUntil(() => receiver.ids('ids').includes(48));
      assert.deepEqual(receiver.ids('items'), [1, 2]);

      receiver.answer = ({ body }) => (body.length > 2000 ? 413 : 200);
      await waitUntil(() => receiver.ids('items').includes(48));
      shop.add(1, { note: 'x'.repeat(3000) });
      shop.add(20);
      await waitUntil(() => receiver.ids('items').length >= 69 && receiver.ids('ids').length >= 69);
      const rows = receiver.ids('items').filter((id) => id !== 'MESSAGE_TOO_LARGE');
      assert.deepEqual(rows, [...range(1, 48), ...range(50, 69)]);
      assert.deepEqual(receiver.ids('ids'), range(1, 69));
      assert.doesNotMatch(JSON.stringify(host.logs) + host.stderr, new RegExp(`${TOKEN}|unwelcome`));
    });
  }
});
