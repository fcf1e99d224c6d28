import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Ajv } from 'ajv';
import { parse } from 'jsonc-parser';
import { builtIns } from '../../dist/bin/built-ins.js';
import { connectionsText, tableText } from '../../dist/bin/init/config-texts.js';
import { parseConnections } from '../../dist/host/config/parse-connections.js';
import { schemaFiles } from '../../dist/host/config/schema-files.js';
import { parseTableFile } from '../../dist/notifier/config/parse-table-file.js';
import csv from '../../examples/csv/index.js';
import redis from '../../examples/redis/index.js';
import { accepted, table } from '../config/parsing.js';
import { captures, ROOT, read } from '../docs/project-files.js';

const manualPlugin = captures(read('docs/plugins.md'), /```js\n(.*?)```/gs)[0];
const { default: lines } = await import(`data:text/javascript,${encodeURIComponent(manualPlugin)}`);
const publishers = [...builtIns.publishers, ...redis.publishers, ...lines.publishers];
const targets = [...builtIns.targets, ...csv.targets];

// Strict, so that a keyword of our own is an error. The two that are added are VS Code's.
const ajv = new Ajv({ strictTypes: false, allowMatchingProperties: true, code: { optimize: false } });
ajv.addVocabulary(['allowComments', 'allowTrailingCommas']);
const [connectionsFit, tableFits] = [...schemaFiles({ ...builtIns, publishers, targets }).values()].map((text) =>
  ajv.compile(JSON.parse(text)),
);

const BROKERS = ['plant', 'local', 'events', 'mqtt', 'kafka'].map((brokerConnectionName) => ({ brokerConnectionName }));
const SHOP = { databaseName: 'shop', type: 'sqlite', path: 'shop.db' };

/** What the parser and the schema each say of a file. */
function judge(text, isTable) {
  const values = {
    PORT: '1',
    HOOK_SECRET: `whsec_${'A'.repeat(32)}`,
    MASK_KEY: 'a secret of some length',
    DATABASE_URL: 'postgres://db/shop',
    MQTT_URL: 'mqtt://broker',
  };
  const env = Object.fromEntries(captures(text, /\$\{(\w+)\}/g).map((name) => [name, values[name] ?? 'auto']));
  const context = { ...builtIns, publishers, targets, configDir: '/config', env };
  const connections = (json) => parseConnections('connections', Buffer.from(json), context);
  const named = accepted(
    connections(JSON.stringify({ databases: [SHOP], brokers: BROKERS, maskKey: values.MASK_KEY })),
  );
  const parsed = isTable ? parseTableFile('table', Buffer.from(text), named, context) : connections(text);
  return { parser: 'value' in parsed, schema: (isTable ? tableFits : connectionsFit)(parse(text)) };
}

test('the parser and the schemas accept every config in the docs, the example folder and init', () => {
  const inFolder = (folder, ending) =>
    readdirSync(join(ROOT, folder), { recursive: true })
      .filter((name) => name.endsWith(ending))
      .map((name) => read(`${folder}/${name}`));
  const pages = [read('README.md'), ...inFolder('docs', '.md'), ...inFolder('examples', '.md')];
  const isConfig = (text) => /"(databases|brokers|plugins|publishMqttMessages)":/.test(text);
  const shape = { schema: 'public', name: 'orders', columns: [{ name: 'id' }] };
  const files = [
    ...pages.flatMap((page) => captures(page, /```jsonc?\n(.*?)```/gs)).filter(isConfig),
    ...inFolder('config/example', '.json'),
    connectionsText(SHOP, { brokerConnectionName: 'local', embedded: true, brokerPort: 1884 }),
    tableText({ database: 'shop', broker: 'local', topic: 'shop/orders', table: shape }),
  ];
  assert.ok(files.length > 14);
  for (const text of files) {
    assert.deepEqual(judge(text, text.includes('"publishMqttMessages"')), { parser: true, schema: true }, text);
  }
});

test("the manual's metadata is valid in an entry", () => {
  const list = captures(read('docs/messages.md'), /```json\n(\[.*?)```/gs).map((text) => JSON.parse(text));
  const text = JSON.stringify(table({ includeMetadata: list[0] }));
  assert.deepEqual(judge(text, true), { parser: true, schema: true });
});

const broker = (keys) => ({ brokers: [{ brokerConnectionName: 'b', ...keys }] });
const database = (keys) => ({ databases: [{ databaseName: 'd', ...keys }] });

function expectAll(verdict, isTable, files) {
  for (const text of files.map((file) => JSON.stringify(file))) {
    assert.deepEqual(judge(text, isTable), { parser: verdict, schema: verdict }, text);
  }
}

test('the schemas accept other spellings and variables, as the parser does', () => {
  expectAll(true, false, [
    { LOGLEVEL: 'Development', Description: 'x', journal: { WhenFull: 'SKIP' } },
    { directConnectionsToFairComMq: [{ BrokerConnectionName: 'b', faircomServerName: 'x' }] },
    broker({ brokerPort: `\${PORT}` }),
    broker({ TYPE: 'Kafka', bootstrapservers: ['a:1'] }),
    broker({ tls: { certificateFilename: 'a', PRIVATEKEYFILENAME: 'b' } }),
    database({ Type: 'SQLite', PATH: 'a', setup: `\${SETUP}` }),
  ]);
  expectAll(true, true, [
    table({ qos: 1, Triggers: ['INSERT'], tagChanges: 'tagEachField' }),
    { DATAFILEPATH: 'a.db#t', publishmqttmessages: [{ Topic: 't', brokerconnectionname: 'plant' }] },
    table({ includeMetadata: [{ propertyPath: 'a', propertyValue: { any: [null] } }] }),
  ]);
});

test('the schemas reject mistakes, as the parser does', () => {
  expectAll(false, false, [
    { broker: [] },
    { logLevel: 'loud' },
    { brokers: [{}] },
    { directConnectionsToFairComMq: [{ brokerConnectionName: 'b', brokerport: '1883' }] },
    broker({ brokerPort: 70_000 }),
    broker({ bootstrapServers: ['a:1'] }),
    broker({ type: 'kafka' }),
    broker({ type: 'webhook', brokerPort: 1 }),
    broker({ tls: { certificateFilename: 'a' } }),
    database({ path: 'a' }),
    database({ type: 'oracle' }),
    database({ type: 'postgres', path: 'a' }),
  ]);
  expectAll(false, true, [
    table({ includeFields: ['id'] }),
    table({ qos: 3 }),
    table({ QoS: `\${PORT}` }),
    table({ triggers: ['upsert'] }),
    table({ topic: undefined }),
    table({}, { tableName: undefined }),
    table({}, { tableName: 't'.repeat(65) }),
    table({}, { dataFilePath: 'a.db' }),
  ]);
});

test('a type that the schema does not know passes only in a file that lists plugins', () => {
  assert.equal(connectionsFit(broker({ type: 'queue', depth: 3 })), false);
  assert.equal(connectionsFit({ ...broker({ type: 'queue', depth: 3 }), plugins: ['queue'] }), true);
});
