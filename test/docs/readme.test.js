import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { freePort, tempFolder } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { subscribe } from '../support/subscriber.js';
import { captures, ROOT, read } from './project-files.js';

const readme = read('README.md');
const pages = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

test('the README lists every page of the docs', () => {
  assert.deepEqual(captures(readme, /^\| \[.*?\]\((.*?)\)/gm).sort(), pages.sort());
});

test('links in the README and the docs lead to files', () => {
  const broken = ['README.md', ...pages].flatMap((page) =>
    captures(read(page), /\]\(([\w./-]+)(?:#[^)]*)?\)/g)
      .filter((target) => !existsSync(join(ROOT, page, '..', target)))
      .map((target) => `${page} links to ${target}`),
  );
  assert.deepEqual(broken, []);
});

test("the README's two config files publish a view", async (t) => {
  const [connections, table] = captures(readme, /```json\n(.*?)```/gs).map((text) => JSON.parse(text));
  const path = join(tempFolder(), 'shop.db');
  const port = await freePort();
  connections.databases[0].path = path;
  connections.brokers[0].brokerPort = port;
  const db = new Database(path);
  db.exec('CREATE TABLE orders (id INTEGER PRIMARY KEY, total INTEGER)');
  const project = createProject({ connections, tables: { table } });
  t.after(() => project.close());
  const host = await project.start().ready();
  await host.waitForLog('broker connected');
  const subscriber = await subscribe(`mqtt://127.0.0.1:${port}`, 'shop/#');
  db.exec('INSERT INTO orders VALUES (1, 99), (2, 100)').close();
  const [first] = await subscriber.waitFor(1).finally(() => subscriber.close());
  assert.equal(first.json.fields[0].afterValue, 2);
});
