import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { isListening, tempFolder } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { outputOf, runProcess, startProcess } from '../support/processes.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';

const support = (name) => `(await import('${new URL(`../support/${name}.js`, import.meta.url)}'))`;
const script = (code) => ['--input-type=module', '-e', code];

describe('servers', needs('postgres', 'mosquitto'), () => {
  test('a killed test process leaves no server and no folder', async () => {
    const owner = startProcess(
      process.execPath,
      script(`
      const postgres = await ${support('postgres')}.startPostgres();
      const broker = await ${support('mosquitto')}.startMosquitto();
      console.log(JSON.stringify({ ports: [postgres.port, broker.port], folders: [postgres.dataDir, broker.folder] }));
      setInterval(() => {}, 1000);`),
    );
    const { ports, folders } = JSON.parse(
      await owner.waitUntil(() => owner.lines.find((line) => line.startsWith('{'))),
    );
    assert.deepEqual(await Promise.all(ports.map(isListening)), [true, true]);
    assert.ok(folders.every(existsSync));

    await owner.stop('SIGKILL');

    await waitUntil(() => !folders.some(existsSync), 'the folders to go');
    assert.deepEqual(await Promise.all(ports.map(isListening)), [false, false]);
  });

  test('a persistent subscriber gets what was published while it was away, across a broker restart', async (t) => {
    const broker = await startMosquitto({ persistence: true });
    t.after(broker.close);
    const first = await subscribe(broker.url, 'a', { persistent: true });
    await first.close();
    const other = await subscribe(broker.url, 'b');
    await other.client.publishAsync('a', '{"n":1}', { qos: 2 });
    await other.close();
    await broker.stop();
    await broker.start();

    const again = await subscribe(broker.url, 'a', { persistent: true, clientId: first.clientId });
    const [message] = await again.waitFor(1);
    await again.close();
    assert.deepEqual([message.qos, message.json], [2, { n: 1 }]);
  });

  test('a server that cannot start fails with its own words', async () => {
    await assert.rejects(startMosquitto({ config: ['no_such_setting 1'] }), /no_such_setting/);
  });
});

test('the proxy freezes one direction, delays, cuts and refuses', async (t) => {
  let atServer = '';
  const echo = createServer((socket) => {
    socket.on('error', () => {}).pipe(socket);
    socket.on('data', (chunk) => {
      atServer += chunk;
    });
  });
  await once(echo.listen(0, '127.0.0.1'), 'listening');
  const proxy = await startProxy(echo.address().port);
  t.after(() => Promise.all([proxy.close(), echo.close()]));
  let atClient = '';
  const client = connect(proxy.port, '127.0.0.1').on('error', () => {});
  client.on('data', (chunk) => {
    atClient += chunk;
  });

  proxy.freeze('down');
  client.write('a');
  await waitUntil(() => proxy.stats.downBytes === 1);
  client.write('b');
  await waitUntil(() => proxy.stats.downBytes === 2);
  assert.deepEqual([atServer, atClient], ['ab', '']);
  proxy.thaw();
  await waitUntil(() => atClient === 'ab');

  proxy.delay(50);
  const sentMs = performance.now();
  client.write('c');
  await waitUntil(() => atClient === 'abc');
  assert.ok(performance.now() - sentMs >= 100);

  await proxy.refuse();
  await waitUntil(() => client.destroyed);
  assert.equal(await isListening(proxy.port), false);
  await proxy.accept();
  assert.equal(await isListening(proxy.port), true);
});

test('a program that cannot be had skips with a remedy, and fails under CI', async () => {
  const ask = script(`console.log(${support('programs')}.needs('postgres@1').skip)`);
  const env = { PATH: '', DBNOTIFY_TOOLS: tempFolder() };
  const remedy = /postgres@1 is not installed.*apt-get install postgresql-1\b/;
  assert.match(await outputOf(process.execPath, ask, { env: { ...env, CI: '' } }), remedy);
  const inCi = await runProcess(process.execPath, ask, { env: { ...env, CI: 'true' } });
  assert.equal(inCi.status, 1);
  assert.match(inCi.stderr, remedy);
});

test('the install lock admits one process at a time, also after its holder died', async () => {
  const folder = tempFolder();
  const [lock, counter] = [join(folder, 'lock'), join(folder, 'counter')];
  writeFileSync(counter, '0');
  symlinkSync((await outputOf(process.execPath, ['-p', 'String(process.pid)'])).trim(), lock);
  const increment = script(`
    import fs from 'node:fs';
    ${support('lock')}.withLock('${lock}', () => {
      const count = Number(fs.readFileSync('${counter}'));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      fs.writeFileSync('${counter}', String(count + 1));
    });`);
  await Promise.all([1, 2, 3, 4].map(() => outputOf(process.execPath, increment)));
  assert.equal(readFileSync(counter, 'utf8'), '4');
});
