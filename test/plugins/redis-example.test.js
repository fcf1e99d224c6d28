import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { testPublisher } from 'dbnotify/testing';
import plugin from '../../examples/redis/index.js';
import { freePort, isListening, tempFolder } from '../support/folders.js';
import { outputOf, startProcess } from '../support/processes.js';
import { findProgram, needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createShop } from '../support/shop.js';

const EXAMPLE = new URL('../../examples/redis/', import.meta.url);
const password = 'hush-now';

describe('the Redis example', needs('redis', 'redis-cli'), () => {
  let port;
  let server;
  before(async () => {
    port = await freePort();
    const options = { bind: '127.0.0.1', port, requirepass: password, save: '', dir: tempFolder('redis') };
    server = startProcess(
      findProgram('redis'),
      Object.entries(options).flatMap(([key, value]) => [`--${key}`, `${value}`]),
    );
    await server.waitUntil(() => isListening(port), 'Redis to listen');
  });
  after(() => server?.stop('SIGKILL'));

  const redis = (...args) =>
    outputOf(findProgram('redis-cli'), ['-p', `${port}`, '-a', password, '--no-auth-warning', '--raw', ...args]);
  const read = async (stream) =>
    (await redis('XRANGE', stream, '-', '+')).split('\n').filter((line) => line.startsWith('{'));

  let streams = 0;
  testPublisher('the contract', {
    publisher: plugin.publishers[0],
    quietMs: 100,
    async setUp() {
      const [proxy, topic] = [await startProxy(port), `contract-${++streams}`];
      const { refuse: interrupt, accept: restore, close } = proxy;
      return { settings: { port: proxy.port, password }, topic, arrived: () => read(topic), interrupt, restore, close };
    },
  });

  test('runs as its README says, and a key that is no stream holds up only its entry', async (t) => {
    const { plugins, brokers } = JSON.parse(
      readFileSync(new URL('README.md', EXAMPLE), 'utf8').match(/```json(.*?)```/s)[1],
    );
    const entries = [{ topic: 'taken' }, { topic: 'items' }];
    const shop = createShop(t, { brokers: { streams: { ...brokers[0], port } }, entries, connections: { plugins } });
    cpSync(new URL('index.js', EXAMPLE), join(shop.configDir, 'redis.mjs'));
    await redis('SET', 'taken', 'text');
    const host = await shop.start({ env: { REDIS_PASSWORD: password } }).ready();
    shop.add(3, { note: 'é\r\n*1' });
    await host.waitForLog(/the key is not a stream/);
    for (const stream of ['items', 'taken']) {
      await host.waitUntil(async () => (await read(stream)).length === 3, stream);
      assert.deepEqual(
        (await read(stream)).map((line) => JSON.parse(line).after),
        shop.db.prepare('SELECT * FROM items').all(),
      );
      if (stream === 'items') await redis('DEL', 'taken');
    }
  });
});
