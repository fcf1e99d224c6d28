import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { startHost } from 'dbnotify';
import { captures, ROOT, read } from '../docs/project-files.js';
import { freePort } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { runProcess } from '../support/processes.js';
import { createShop } from '../support/shop.js';

const examples = captures(read('docs/plugins.md'), /```js\n(.*?)```/gs);
const [LINES, DOMAINS] = ['lines', 'domains'].map((name) => examples.find((text) => text.includes(`name: '${name}'`)));

const linesOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []);
const archived = (shop) => linesOf(join(shop.configDir, 'out.jsonl')).map((line) => JSON.parse(line).after.id);

function shopWithArchive(t, text) {
  const shop = createShop(t, {
    brokers: { archive: { type: 'lines', path: 'out.jsonl' } },
    entries: [{ topic: 'items' }],
    connections: { plugins: ['./lines.mjs'] },
  });
  writeFileSync(join(shop.configDir, 'lines.mjs'), text);
  return shop;
}

describe('plugins in a real process', { concurrency: true }, () => {
  it("runs the docs' examples, one of them added by a reload", async (t) => {
    const shop = shopWithArchive(t, LINES);
    const host = await shop.start().ready();
    const filtered = shop.tableFile([{ topic: 'items', recordFilter: 'domain(note) == "example.com"' }]);
    assert.equal((await host.applyTable('items', filtered)).error.code, 'FILTER_INVALID');

    const from = host.logs.length;
    shop.writeConnections({ ...shop.connections, plugins: ['./lines.mjs', './missing.mjs'] });
    assert.equal((await host.waitForLog('config rejected', { from })).error.code, 'PLUGIN_NOT_FOUND');
    writeFileSync(join(shop.configDir, 'domains.mjs'), DOMAINS);
    shop.writeConnections({ ...shop.connections, plugins: ['./lines.mjs', './domains.mjs'] });
    await host.waitForLog({ msg: 'config applied', file: 'items.json' }, { from });

    for (const note of ['a@example.org', 'nobody', 'b@example.com']) shop.add(1, { note });
    await host.waitUntil(() => archived(shop).length > 0, 'a line');
    assert.equal(await host.stop(), 0);
    assert.deepEqual(archived(shop), [3]);
  });

  it('moves a broker to the plugin that a reload gives its type to', async (t) => {
    const shop = shopWithArchive(t, LINES.replace("name: 'lines'", "name: 'old'").replace("path, 'a'", "path, 'r'"));
    const host = await shop.start().ready();
    shop.add(2);
    assert.match((await host.waitForLog('broker unavailable')).error.message, /^Plugin "old" .*ENOENT.*<path>/);
    writeFileSync(join(shop.configDir, 'new.mjs'), LINES);
    shop.writeConnections({ ...shop.connections, plugins: ['./new.mjs'] });
    await host.waitUntil(() => archived(shop).length >= 2, 'two lines');
    assert.deepEqual(archived(shop), [1, 2]);
  });

  for (const [call, place, spin] of [
    ['send', 'send(messages) {', 'for (;;);'],
    ['open', 'async open(settings) {', 'await null; for (;;);'],
  ]) {
    it(`is killed when a plugin spins in ${call}, names it, and loses nothing`, async (t) => {
      const shop = shopWithArchive(t, LINES.replace(place, `${place} if (process.env.SPIN) { ${spin} }`));
      await (await shop.start().ready()).stop();
      shop.add(2);
      const host = shop.start({ env: { SPIN: '1', DBNOTIFY_PLUGIN_DEADLINE_SECONDS: '3' } });
      const { error } = await host.waitForLog('plugin stuck');
      assert.equal(error.message, `Plugin "lines" has blocked the process for 3 seconds in ${call}`);
      assert.equal(await host.exited(), 'SIGKILL');
      await shop.start().waitUntil(() => archived(shop).length >= 2, 'two lines');
      assert.deepEqual(archived(shop), [1, 2]);
    });
  }

  it('lets an application start and stop the host, and then end by itself', async (t) => {
    const shop = shopWithArchive(t, LINES);
    const local = { brokerConnectionName: 'local', embedded: true, brokerPort: await freePort() };
    shop.writeConnections({ ...shop.connections, plugins: [], brokers: [...shop.connections.brokers, local] });
    mkdirSync(join(shop.folder, 'node_modules'));
    symlinkSync(ROOT, join(shop.folder, 'node_modules/dbnotify'));
    symlinkSync(join(ROOT, 'node_modules/better-sqlite3'), join(shop.folder, 'node_modules/better-sqlite3'));
    writeFileSync(
      join(shop.folder, 'app.mjs'),
      `import { statSync } from 'node:fs';
      import { setTimeout as sleep } from 'node:timers/promises';
      import Database from 'better-sqlite3';
      import { startHost } from 'dbnotify';
      import lines from './config/lines.mjs';
      const seen = [];
      const keep = (fields, message) => seen.push(message);
      const size = () => statSync('config/out.jsonl').size;
      for (const id of [1, 2]) {
        const log = { debug: keep, info: keep, warn: keep, error: keep };
        const host = await startHost({ stateDir: 'state', log, plugins: [lines] });
        await host.ready;
        const before = size();
        new Database('shop.db').exec('INSERT INTO items (id) VALUES (' + id + ')').close();
        while (size() === before) await sleep(10);
        await Promise.all([host.stop(), host.stop()]);
      }
      await sleep(0);
      const left = process.getActiveResourcesInfo();
      const handlers = ['SIGINT', 'SIGTERM', 'uncaughtException'].flatMap((name) => process.listeners(name)).length;
      console.log(JSON.stringify({ left, handlers, ready: seen.filter((message) => message === 'ready').length }));`,
    );
    const { status, stdout, stderr } = await runProcess(process.execPath, ['app.mjs'], { cwd: shop.folder });
    assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
    const { left, ...rest } = JSON.parse(stdout);
    // Pipes are the standard streams.
    assert.deepEqual(
      left.filter((kind) => kind !== 'PipeWrap'),
      [],
    );
    assert.deepEqual(rest, { handlers: 0, ready: 2 });
    assert.deepEqual(archived(shop), [1, 2]);
  });

  it('rejects a start that cannot work with a list of errors, and makes no state folder', async () => {
    const { configDir, stateDir } = createProject({ connections: { brokers: 1 } });
    const codeOf = (options) => startHost({ configDir, stateDir, ...options }).catch(({ errors }) => errors[0].code);
    assert.equal(await codeOf(), 'CONFIG_INVALID_VALUE');
    assert.equal(await codeOf({ configDir: join(configDir, 'none') }), 'CONFIG_NOT_FOUND');
    assert.equal(await codeOf({ plugins: [{ name: 'old', contractVersion: 0 }] }), 'PLUGIN_VERSION');
    assert.equal(existsSync(stateDir), false);
  });
});
