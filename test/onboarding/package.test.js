// A real install may compile SQLite for minutes. This unpacks the package elsewhere and links only what it declares.
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { before, test } from 'node:test';
import semver from 'semver';
import { captures, ROOT, read } from '../docs/project-files.js';
import { removeFolder, tempFolder } from '../support/folders.js';
import { outputOf, runProcess } from '../support/processes.js';
import { createWorkplace } from './workplace.js';

const application = tempFolder('application');
const installed = join(application, 'node_modules/dbnotify');
const manifest = JSON.parse(read('package.json'));
const command = join(installed, manifest.bin.dbnotify);

before(async () => {
  await outputOf(process.execPath, [join(ROOT, 'scripts/write-schemas.js')]);
  await outputOf('npm', ['pack', '--ignore-scripts', '--pack-destination', application], { cwd: ROOT });
  mkdirSync(installed, { recursive: true });
  const archive = join(application, `dbnotify-${manifest.version}.tgz`);
  await outputOf('tar', ['-xzf', archive, '-C', installed, '--strip-components=1']);
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(application, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
});

test('no package that users install refuses our oldest Node or Node 24, or is deprecated', () => {
  const versions = [semver.minVersion(manifest.engines.node), '24.0.0'];
  const packages = Object.entries(JSON.parse(read('package-lock.json')).packages).filter(([, { dev }]) => !dev);
  const warns = ({ engines, deprecated }) =>
    deprecated || versions.some((version) => !semver.satisfies(version, engines?.node ?? '*'));
  assert.ok(packages.length > Object.keys(manifest.dependencies).length);
  assert.deepEqual(
    packages.filter(([, entry]) => warns(entry)).map(([path]) => path),
    [],
  );
});

test('the installed Kafka library loads without its packages, and has their licences', async () => {
  const program = `const { kafka } = await import('./dist/clients/kafka/library.js');
    console.log(kafka.crc32c(Buffer.from('123456789')).toString(16));`;
  assert.equal(
    await outputOf(process.execPath, ['--input-type=module', '-e', program], { cwd: installed }),
    'e3069283\n',
  );
  for (const name of ['kafka', 'dynamic-buffer', 'wasm-utils'])
    assert.match(readFileSync(join(installed, 'dist/vendor/@platformatic', name, 'LICENSE'), 'utf8'), /Apache License/);
});

test('the installed demo shows a change', async (t) => {
  const demo = createWorkplace(t, command).start(['demo']);
  await demo.line(/\+ insert shop\//);
  assert.equal(await demo.stop(), 0);
});

test('the installed init and run capture a table', async (t) => {
  const place = createWorkplace(t, command);
  place.sqlite('shop.db', 'CREATE TABLE orders (id INTEGER PRIMARY KEY)');
  assert.equal((await place.run(['init', 'shop.db'])).status, 0);
  await place.ownPort();
  await place.start(['run', '--http', 'off']).line(/orders.json.*config applied/);
});

test('an install whose scripts did not run is told to rebuild', async (t) => {
  const own = join(installed, 'node_modules');
  t.after(() => removeFolder(own));
  for (const name of ['better-sqlite3/package.json', 'better-sqlite3/lib', 'bindings', 'file-uri-to-path'])
    cpSync(join(ROOT, 'node_modules', name), join(own, name), { recursive: true });
  const place = createWorkplace(t, command);
  place.sqlite('shop.db', 'CREATE TABLE orders (id INTEGER PRIMARY KEY)');
  const { status, stderr } = await place.run(['init', 'shop.db']);
  assert.match(stderr, /^.*\[SQLITE_BINARY_UNUSABLE\]\n.*npm rebuild better-sqlite3.*\n$/);
  assert.equal(status, 1);
});

test('a TypeScript program gets the types and the schemas', async () => {
  writeFileSync(
    join(application, 'main.mts'),
    `import { createRequire } from 'node:module';
     import { type StartOptions, startHost } from 'dbnotify';
     import { NotifyError, type Plugin } from 'dbnotify/plugin';
     import * as testing from 'dbnotify/testing';
     const plugin: Plugin = { name: 'empty', contractVersion: 1 };
     // @ts-expect-error: the types are real, so this is refused.
     const wrong: StartOptions = { configDir: 1, plugins: [plugin] };
     const { title } = createRequire(import.meta.url)('dbnotify/schemas/table.schema.json');
     console.log(typeof startHost, typeof NotifyError, typeof testing, title);`,
  );
  const options = ['--strict', '--module', 'nodenext', '--target', 'es2023', 'main.mts'];
  const compiled = await runProcess(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc'), ...options], {
    cwd: application,
  });
  assert.deepEqual([compiled.stdout, compiled.status], ['', 0]);
  const printed = await outputOf(process.execPath, ['main.mjs'], { cwd: application });
  assert.equal(printed, 'function function object dbnotify table file\n');
});

test('the package has its example and its unit, and no config or state of a checkout', async () => {
  const names = (await outputOf('tar', ['-tzf', `dbnotify-${manifest.version}.tgz`], { cwd: application })).split('\n');
  assert.ok(names.includes('package/config/example/dbnotifyconnections.json'));
  assert.ok(names.includes('package/config/loaders/shop.example/loaders/large-orders.yaml'));
  assert.ok(names.includes('package/deploy/dbnotify.service'));
  assert.deepEqual(
    names.filter((name) =>
      /^package\/(\.dbnotify|test|bench|config\/(?!example\/|loaders\/(README|shop\.example\/(?!data))))|tsbuildinfo/.test(
        name,
      ),
    ),
    [],
  );
});

const noSystemd = !existsSync('/usr/bin/systemd-analyze') && 'needs systemd-analyze';

test('systemd accepts the unit, and the command takes its arguments', { skip: noSystemd }, async (t) => {
  const unit = readFileSync(join(installed, 'deploy/dbnotify.service'), 'utf8');
  const [program, ...args] = captures(unit, /^ExecStart=(.*)/gm)[0].split(' ');
  const place = createWorkplace(t, command);
  writeFileSync(place.path('dbnotify.service'), unit.replace(program, process.execPath));
  const { status, stderr } = await runProcess('systemd-analyze', ['verify', place.path('dbnotify.service')]);
  assert.deepEqual([status, stderr.match(/.*dbnotify.*/g)], [0, null]);
  const started = await place.run([...args.map((word) => word.replace(/^\//, '')), '--http', 'off']);
  assert.match(started.stderr, /etc\/dbnotify\/dbnotifyconnections.json.*CONFIG_NOT_FOUND/);
});

test('the operations page uses only commands and options that exist', async () => {
  const scripts = captures(read('docs/operations.md'), /```sh\n(.*?)```/gs).join('');
  const calls = captures(scripts, /^(?:sudo -u dbnotify )?dbnotify (.*)/gm);
  assert.ok(calls.length >= 3);
  for (const [name, ...words] of calls.map((call) => call.split(' '))) {
    const help = await outputOf(process.execPath, [command, name, '--help']);
    assert.match(help, new RegExp(`^Usage: dbnotify ${name} `));
    for (const option of words.filter((word) => word.startsWith('--')))
      assert.ok(help.includes(`  ${option} `), option);
  }
});
