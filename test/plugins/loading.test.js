import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { builtIns } from '../../dist/bin/built-ins.js';
import { PluginLoader } from '../../dist/host/plugins/plugin-loader.js';
import { captures, read, sources } from '../docs/project-files.js';
import { tempFolder } from '../support/folders.js';

const configDir = join(tempFolder(), 'con fig#');
const loader = new PluginLoader({
  configDir,
  env: { DBNOTIFY_PLUGIN_DEADLINE_SECONDS: '2' },
  builtIns,
  inApplication: true,
});
after(() => loader.close());

function write(path, text) {
  mkdirSync(dirname(join(configDir, path)), { recursive: true });
  writeFileSync(join(configDir, path), text);
}

const load = (content) => loader.readConnections('c.json', Buffer.from(JSON.stringify(content, null, 2)));
const plugin = (rest) => `export default { name: 'p', contractVersion: 1, ${rest} };`;
const publisher = (rest) => plugin(`publishers: [{ type: 't', open() {}, settings: { properties: {} }, ${rest} }]`);
const part = (key, rest) => plugin(`${key}: [{ type: 't', create() {}, settings: { properties: {} }, ${rest} }]`);
const schema = (properties) => publisher(`settings: { properties: { ${properties} } }`);
const filterFunction = (rest) =>
  plugin(`functions: [{ name: 'f', parameters: [], returns: 'text', call() {}, ${rest} }]`);

const UNFIT = [
  ['is missing', undefined, 'PLUGIN_NOT_FOUND', /"\.\/0\.mjs" was not found/],
  ['throws', 'throw new Error("boom")', 'PLUGIN_LOAD_FAILED', /1\.mjs.*boom/],
  ['needs a missing package', 'import "no-such-package"', 'PLUGIN_LOAD_FAILED', /no-such-package/],
  ['hangs', 'await new Promise(() => {})', 'PLUGIN_TIMEOUT', /3\.mjs" did not finish loading/],
  ['has no default export', 'export const a = 1', 'PLUGIN_INVALID', /4\.mjs.*default export/],
  ['is for another contract', plugin('contractVersion: 2'), 'PLUGIN_VERSION', /"p".*contract 2/],
  ['has a misspelt key', plugin('publisher: []'), 'PLUGIN_INVALID', /"p".*"publisher"/],
  ['lacks a method', publisher('open: 1'), 'PLUGIN_INVALID', /publishers\[0\] needs a function for "open"/],
  ['has an unknown type in its schema', schema('a: { type: "txt" }'), 'PLUGIN_INVALID', /bad schema.*txt/],
  ['has a bad pattern', schema('a: { type: "string", pattern: "(" }'), 'PLUGIN_INVALID', /bad schema/],
  ["takes the host's key", schema('Type: {}'), 'PLUGIN_INVALID', /"Type" of settings is taken/],
  ['has an input of no kind', part('inputs', 'gives: "x"'), 'PLUGIN_INVALID', /inputs\[0\] needs a valid "gives"/],
  ['has a format with a path', part('formats', 'module: "./f.js"'), 'PLUGIN_INVALID', /needs a valid "module"/],
  ['has a target without modes', part('targets', ''), 'PLUGIN_INVALID', /needs a valid "modes"/],
  ['has an unfit driver', part('targets', 'driver: {}'), 'PLUGIN_INVALID', /function for "createDriver"/],
  [
    'takes a type',
    plugin(`publishers: ['MQTT', 'mqtt'].map((type) => ({ type, open() {}, settings: { properties: {} } }))`),
    'PLUGIN_NAME_TAKEN',
    /"p" has the broker type "mqtt".*"p"/,
  ],
  ['takes our name', plugin('name: "dbnotify"'), 'PLUGIN_NAME_TAKEN', /the name "dbnotify"/],
  ['takes a function name', filterFunction('name: "Coalesce"'), 'PLUGIN_NAME_TAKEN', /"Coalesce"/],
  ['has an unfit function', filterFunction('returns: "date"'), 'PLUGIN_INVALID', /functions\[0\] needs "returns"/],
];

for (const [index, [flaw, text, code, message]] of UNFIT.entries()) {
  test(`a plugin that ${flaw} is refused at its line`, async () => {
    if (text) write(`${index}.mjs`, text);
    const { errors } = await load({ plugins: [`./${index}.mjs`], brokers: [{ brokerConnectionName: 'b', type: 't' }] });
    assert.deepEqual(
      errors.map((error) => [error.code, error.place]),
      [[code, { file: 'c.json', line: 3, column: 5 }]],
    );
    assert.match(errors[0].message, message);
  });
}

test('packages and paths are found from the config folder, in either module format', async () => {
  const body = (name) =>
    `{ name: '${name}', contractVersion: 1, publishers: [{ type: '${name}', open() {}, settings: { properties: {} } }] }`;
  write('../node_modules/esm/package.json', '{ "type": "module", "exports": { "import": "./main.js" } }');
  write('../node_modules/esm/main.js', `export default ${body('esm')}`);
  write('node_modules/cjs/index.js', `module.exports = ${body('cjs')}`);
  write('lib/compiled.cjs', `exports.__esModule = true; exports.default = ${body('compiled')}`);
  const { errors } = await load({ Plugins: ['esm', 'cjs', 'lib/compiled.cjs'] });
  assert.equal(errors, undefined);
  assert.deepEqual(
    loader.publishers.slice(-3).map(({ type }) => type),
    ['esm', 'cjs', 'compiled'],
  );
});

test("a plugin's type replaces a built-in one for as long as it is listed", async () => {
  write('hook.mjs', publisher('type: "Webhook", settings: { properties: { batchSize: { type: "integer" } } }'));
  const brokers = [{ brokerConnectionName: 'b', type: 'webhook', batchSize: 5 }];
  const [{ plugin: owner, settings }] = (await load({ plugins: ['./hook.mjs'], brokers })).value.brokers;
  assert.deepEqual([owner, settings], ['p', { batchSize: 5 }]);
  assert.match((await load({ brokers })).errors.map(({ message }) => message).join(), /batchSize/);
});

test('a mended module is read again, and a rejected file leaves the plugins as they were', async () => {
  write('mended.mjs', 'export default {');
  const before = loader.publishers;
  assert.equal((await load({ plugins: ['./mended.mjs'] })).errors[0].code, 'PLUGIN_LOAD_FAILED');
  write('mended.mjs', publisher('checkSettings() { throw new Error("boom") }'));
  const { errors } = await load({ plugins: ['./mended.mjs'], brokers: [{ brokerConnectionName: 'b', type: 't' }] });
  assert.equal(errors[0].message, 'Plugin "p" failed in checkSettings: boom');
  assert.equal(loader.publishers, before);
});

const BUILT_IN = /^(sources|publishers|loaders\/(inputs|formats|targets|records|services|storage))\//;

test('the built-in plugins import only what dbnotify/plugin exports', () => {
  const entry = read('plugin/index.ts');
  const whole = captures(entry, /\* from '\.\/(.*)\.js'/g).map((name) => `plugin/${name}`);
  const namesIn = (list) => captures(list, /(?:^|,)\s*(?:type )?(\w+)/g);
  const offered = captures(entry, /export (?:type )?\{([^}]*)\}/g).flatMap(namesIn);
  const used = [...sources]
    .filter(([path]) => BUILT_IN.test(path))
    .flatMap(([, text]) => [...text.matchAll(/\{([^{}]*)\} from '(?:\.\.\/)+((?:base|plugin)\/.*)\.js'/g)])
    .filter(([, , module]) => !whole.includes(module) && module !== 'plugin/index')
    .flatMap(([, list]) => namesIn(list));
  assert.ok(used.includes('NotifyError'), 'imports are found');
  assert.deepEqual(
    used.filter((name) => !offered.includes(name)),
    [],
  );
});

test('the built-in plugins import neither the engine nor a job format, and the engine and the host import none of them', () => {
  const importing = (files, pattern) =>
    [...sources].filter(([path, text]) => files.test(path) && pattern.test(text)).map(([path]) => path);
  assert.deepEqual(importing(BUILT_IN, /'\.[^']*\/(contract|engine|planning|\w+-job)\//), []);
  const plugins = /'\.[^']*\/(sources|publishers|inputs|targets|formats(?!\/compression))\//;
  assert.deepEqual(importing(/^(host|loaders\/(contract|engine))\//, plugins), []);
  assert.ok(importing(/^bin\//, plugins).includes('bin/built-ins.ts'), 'imports are found');
});
