import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { tempFolder } from '../support/folders.js';
import { runProcess } from '../support/processes.js';

/** An installed project whose `npm` and `tsc` only record that they ran. */
function createCheckout() {
  const root = tempFolder('checkout');
  const path = (name) => join(root, name);
  function write(name, content) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o755 });
  }
  const lock = (version) =>
    write('package-lock.json', {
      packages: {
        '': {},
        'node_modules/typescript': { version },
        'node_modules/for-another-system': { version, optional: true },
      },
    });

  lock('1.0.0');
  write('package.json', { type: 'module' });
  write('node_modules/.package-lock.json', { packages: { 'node_modules/typescript': { version: '1.0.0' } } });
  write('node_modules/typescript/package.json', {});
  write('node_modules/typescript/bin/tsc', "require('fs').appendFileSync('calls', 'tsc\\n')");
  write('bin/npm', '#!/bin/sh\necho "npm $1" >> calls');
  write('calls', '');
  write('scripts/copy-kafka-library.js', '');
  copyFileSync(new URL('../../scripts/set-up.js', import.meta.url), path('scripts/set-up.js'));

  async function setUp() {
    const result = await runProcess(process.execPath, [path('scripts/set-up.js')], { env: { PATH: path('bin') } });
    return { ...result, calls: readFileSync(path('calls'), 'utf8').split('\n').filter(Boolean) };
  }
  return { path, write, lock, setUp };
}

test('an up-to-date checkout is only built, in silence', async () => {
  assert.deepEqual(await createCheckout().setUp(), { status: 0, stdout: '', stderr: '', calls: ['tsc'] });
});

test('a changed lock file is installed', async () => {
  const checkout = createCheckout();
  checkout.lock('1.0.1');
  assert.deepEqual((await checkout.setUp()).calls, ['npm ci', 'tsc']);
});

test('an interrupted install is done again', async () => {
  const checkout = createCheckout();
  rmSync(checkout.path('node_modules/.package-lock.json'));
  assert.deepEqual((await checkout.setUp()).calls, ['npm ci', 'tsc']);
});

test('a native module that does not load is rebuilt', async () => {
  const checkout = createCheckout();
  checkout.write('node_modules/better-sqlite3/index.js', "throw new Error('built for another Node')");
  assert.deepEqual((await checkout.setUp()).calls, ['npm rebuild', 'tsc']);
});

test('a linked node_modules is never reinstalled', async () => {
  const checkout = createCheckout();
  renameSync(checkout.path('node_modules'), checkout.path('elsewhere'));
  symlinkSync('elsewhere', checkout.path('node_modules'));
  checkout.lock('1.0.1');
  const { calls, stderr } = await checkout.setUp();
  assert.deepEqual(calls, ['tsc']);
  assert.match(stderr, /is a link/);
});

test("a failed build shows the compiler's errors and fails", async () => {
  const checkout = createCheckout();
  checkout.write('node_modules/typescript/bin/tsc', "console.log('a.ts: wrong type'); process.exitCode = 2");
  const { status, stderr } = await checkout.setUp();
  assert.equal(status, 1);
  assert.match(stderr, /a\.ts: wrong type/);
});
