import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import Database from 'better-sqlite3';
import { builtIns } from '../../dist/bin/built-ins.js';
import { brokerKind, connectionsSchema, databaseKind } from '../../dist/host/config/connections-schema.js';
import { parseConnections } from '../../dist/host/config/parse-connections.js';
import { entrySchema } from '../../dist/notifier/config/entry-schema.js';
import { parseTableFile } from '../../dist/notifier/config/parse-table-file.js';
import { tableFileSchema } from '../../dist/notifier/config/table-file-schema.js';
import { freePort, isListening } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { subscribe } from '../support/subscriber.js';
import { accepted } from './parsing.js';

const EXAMPLES = new URL('../../config/example/', import.meta.url);
const MANUAL = readFileSync(new URL('../../docs/configuration.md', import.meta.url), 'utf8');

it('the example folder delivers what its descriptions say', async (t) => {
  const project = createProject();
  t.after(project.close);
  cpSync(EXAMPLES, project.configDir, { recursive: true });
  const port = await freePort();
  project.writeConnections(readFileSync(new URL('dbnotifyconnections.json', EXAMPLES), 'utf8').replace('1884', port));
  mkdirSync(join(project.configDir, 'data'));
  const [shop, till] = ['shop.db', 'till.db'].map((name) => new Database(join(project.configDir, 'data', name)));
  t.after(() => [shop.close(), till.close()]);
  shop.exec('create table orders (id integer primary key, state text, total real, card text)');
  till.exec('create table sales (id integer primary key); create table clerks (id integer primary key)');

  const host = await project.start().ready();
  for (const file of readdirSync(new URL('dbnotify', EXAMPLES))) await host.waitForLog({ msg: 'config applied', file });
  await host.waitUntil(() => isListening(port));
  const subscriber = await subscribe(`mqtt://127.0.0.1:${port}`);
  t.after(subscriber.close);
  shop.exec("insert into orders values (1, 'ca', 1500, 'card-4111'); update orders set total = 20");
  till.exec('insert into sales values (1); delete from sales');

  const messages = await subscriber.waitFor(5);
  const on = (topic) => messages.filter((message) => message.topic === topic).map(({ json }) => json);
  assert.deepEqual(
    on('shop/orders').map(({ operation }) => operation),
    ['insert', 'update'],
  );
  assert.deepEqual(
    on('shop/large-orders/ca').map(({ operation, before, after, source }) => [
      operation,
      before ?? after,
      source.region,
    ]),
    ['insert', 'delete'].map((operation) => [operation, { id: 1, total: 1500 }, 'west']),
  );
  assert.deepEqual(
    on('till/voided').map(({ operation, databaseName }) => [operation, databaseName]),
    [['delete', 'till']],
  );
  assert.ok(messages.every(({ payload }) => !payload.includes('card')));
});

it('the manual names every key', () => {
  const keysOf = ({ properties = {}, items }) =>
    items ? keysOf(items) : Object.entries(properties).flatMap(([key, field]) => [key, ...keysOf(field)]);
  const keys = [connectionsSchema, databaseKind, brokerKind, tableFileSchema, entrySchema].flatMap(keysOf);
  assert.deepEqual(
    keys.filter((key) => !new RegExp(`[\`.]${key}[\`.]`).test(MANUAL)),
    [],
  );
});

it("the manual's files are valid", () => {
  const context = { ...builtIns, configDir: '/config', env: { PG_PASSWORD: 'secret' } };
  const files = [...MANUAL.matchAll(/```json\n(.*?)```/gs)].map(([, text]) => Buffer.from(text));
  const tableFile = files.find((file) => file.includes('publishMqttMessages'));
  const [connections] = files
    .filter((file) => file.includes('"databases"'))
    .map((file) => accepted(parseConnections('connections', file, context)));
  assert.equal(accepted(parseTableFile('table', tableFile, connections, context)).entries.length, 2);
});
