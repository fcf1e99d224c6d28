// `released.json` has the exports of the release e021335, and the plugins of its docs and examples.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { ROOT, read } from '../docs/project-files.js';
import { put } from '../loaders/files/file-job.js';
import { createShop } from '../support/shop.js';
import { exportedNames } from './exported-names.js';

const { names, files } = JSON.parse(read('test/plugins/released.json'));

for (const [entry, { all, values }] of Object.entries(names)) {
  test(`dbnotify/${entry} exports every released name`, async () => {
    const types = exportedNames(join(ROOT, JSON.parse(read('package.json')).exports[`./${entry}`].types));
    const module = await import(`dbnotify/${entry}`);
    assert.deepEqual([...all.filter((it) => !types.includes(it)), ...values.filter((it) => !(it in module))], []);
  });
}

test('the released plugins run unchanged', async (t) => {
  const posted = [];
  const server = createServer(async (request, response) => {
    posted.push((await json(request)).after.id);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  const recordFilter = 'domain(note) == "example.com"';
  const shop = createShop(t, {
    brokers: { archive: { type: 'lines', path: 'out.jsonl' }, hook: { type: 'webhook', url, timeoutMs: 14_000 } },
    entries: ['archive', 'hook'].map((name) => ({ topic: name, brokerConnectionName: name, recordFilter })),
    connections: { plugins: ['./lines.mjs', './domains.mjs', './webhook'] },
  });
  for (const [name, text] of Object.entries(files)) put(join(shop.configDir, name), text);
  const host = await shop.start().ready();
  for (const note of ['a@example.org', 'b@example.com']) shop.add(1, { note });
  const path = join(shop.configDir, 'out.jsonl');
  await host.waitUntil(() => posted.length > 0 && existsSync(path) && readFileSync(path).length > 0, 'both');
  assert.deepEqual([posted, JSON.parse(readFileSync(path, 'utf8')).after.id], [[2], 2]);
});
