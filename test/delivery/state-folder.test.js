import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { createShop, idsOn } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const RUN = ['run', '--http', 'off'];

async function createOfflineShop(t) {
  const brokers = { main: `mqtt://127.0.0.1:${await freePort()}` };
  return createShop(t, { brokers, entries: [{ topic: 'items' }], connections: { journal: { maxBytes: 2 ** 20 } } });
}

const contentsOf = (folder) =>
  readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => [name, readFileSync(join(folder, name))]);

function patch(path, change) {
  const bytes = readFileSync(path);
  writeFileSync(path, change(bytes) ?? bytes);
}

test('the state folder is private, and has one host at a time', async (t) => {
  const shop = await createOfflineShop(t);
  const host = await shop.start().ready();
  assert.equal(statSync(shop.stateDir).mode & 0o777, 0o700);
  const second = await shop.command(RUN);
  assert.equal(second.status, 1);
  assert.match(second.stderr, /already running.*STATE_IN_USE/);
  await host.kill();
  await shop.start().ready();
});

const SPOILED = {
  'is newer': [
    'STATE_NEWER',
    (path) => {
      const db = new Database(path);
      db.pragma('user_version = 999');
      db.close();
    },
  ],
  'is empty': ['STATE_DAMAGED', (path) => writeFileSync(path, '')],
  'is cut short': ['STATE_DAMAGED', (path) => patch(path, (bytes) => bytes.subarray(0, bytes.length / 2))],
  'is something else': ['STATE_DAMAGED', (path) => writeFileSync(path, 'not a database\n'.repeat(999))],
  'has one wrong byte in a stored row': [
    'STATE_DAMAGED',
    (path) => patch(path, (bytes) => void bytes.write('y', bytes.lastIndexOf('x'.repeat(500)))),
  ],
  'has lost its main file': [
    'STATE_DAMAGED',
    (path) => {
      rmSync(path);
      writeFileSync(`${path}-wal`, 'left behind');
    },
  ],
};

test('a state folder that cannot be trusted is refused in plain words, and left as it is', async (t) => {
  const shop = await createOfflineShop(t);
  const host = await shop.start().ready();
  shop.add(2000, { note: 'x'.repeat(1000) });
  await host.waitForLog('journal full');
  assert.equal(await host.stop(), 0);
  const path = join(shop.stateDir, 'state.db');
  const sound = readFileSync(path);
  for (const [name, [code, spoil]] of Object.entries(SPOILED)) {
    await t.test(`one that ${name}`, async () => {
      writeFileSync(path, sound);
      spoil(path);
      const before = contentsOf(shop.stateDir);
      const { status, stderr } = await shop.command(RUN, { timeoutMs: 20_000 });
      assert.equal(status, 1);
      assert.match(stderr, new RegExp(`^${shop.stateDir}: .*\\[${code}]\\n  \\w.*\\n$`));
      assert.deepEqual(contentsOf(shop.stateDir), before);
    });
  }
});

test(
  'a new state folder that takes over tells subscribers of the gap, and its ids sort after the old ones',
  needs('mosquitto'),
  async (t) => {
    const broker = await startMosquitto();
    const shop = createShop(t, {
      brokers: { main: broker.url },
      entries: [{ topic: 'items' }],
      connections: { logLevel: 'error' },
    });
    const subscriber = await subscribe(broker.url, 'items');
    t.after(() => subscriber.close().then(broker.close));
    const first = await shop.start().ready();
    await subscriber.waitFor(shop.add(1));
    await first.stop();
    rmSync(shop.stateDir, { recursive: true });
    await shop.start({ args: ['--take-over'] }).waitForLog('config applied');
    const last = shop.add(1);
    await subscriber.waitFor(({ json }) => json.after?.id === last);
    assert.deepEqual(idsOn(subscriber, 'items'), [1, 1, 'SQLITE_TAKEN_OVER', 2]);
    const changeIds = subscriber.messages.map(({ json }) => json.changeId);
    assert.deepEqual(changeIds, changeIds.toSorted());
  },
);

test("git passes over a state folder, but not over the user's own files in it", async (t) => {
  const shop = await createOfflineShop(t);
  const git = (...args) => spawnSync('git', args, { cwd: shop.folder, encoding: 'utf8' });
  if (git('init').status !== 0) return t.skip('git is not installed');
  async function untrackedAfterRun() {
    await (await shop.start().ready()).kill();
    return git('ls-files', '--others', '--exclude-standard', 'state').stdout;
  }
  assert.equal(await untrackedAfterRun(), '');

  const ignoreFile = join(shop.stateDir, '.gitignore');
  writeFileSync(ignoreFile, '*.log');
  for (const name of ['notes.txt', 'old.log']) writeFileSync(join(shop.stateDir, name), '');
  assert.equal(await untrackedAfterRun(), 'state/.gitignore\nstate/notes.txt\n');
  const text = readFileSync(ignoreFile, 'utf8');
  await untrackedAfterRun();
  assert.equal(readFileSync(ignoreFile, 'utf8'), text);
});

test('a file that cannot be opened is not called damaged', async (t) => {
  const shop = await createOfflineShop(t);
  await (await shop.start().ready()).stop();
  const log = join(shop.stateDir, 'state.db-wal');
  symlinkSync(log, log);
  assert.match((await shop.command(RUN, { timeoutMs: 20_000 })).stderr, /STATE_UNUSABLE/);
});
