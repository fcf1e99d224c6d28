// Makes a fresh clone ready to run, and costs an up-to-date one almost nothing: installs the dependencies only when
// node_modules differs from the lock file, then builds what changed. It may import nothing but Node's own modules.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PROGRESS_INTERVAL_MS = 20_000;

const root = fileURLToPath(new URL('..', import.meta.url));
const modules = join(root, 'node_modules');

function fail(message) {
  console.error(message);
  process.exit(1);
}

function readPackages(path) {
  try {
    return JSON.parse(readFileSync(path, 'utf8').replace(/^\uFEFF/, '')).packages;
  } catch {
    return undefined;
  }
}

function matchesLockFile() {
  const locked = readPackages(join(root, 'package-lock.json'));
  if (!locked) fail('package-lock.json is missing or damaged. Restore it with `git checkout HEAD package-lock.json`.');
  // npm writes this list last, so an interrupted install has none.
  const installed = readPackages(join(modules, '.package-lock.json'));
  if (!installed) return false;
  const isInstalled = ([path, { version, optional }]) =>
    installed[path] ? installed[path].version === version && existsSync(join(root, path)) : optional || path === '';
  return Object.entries(locked).every(isInstalled) && Object.keys(installed).every((path) => locked[path]);
}

/** False after a change of Node's major version, or an install that ran no scripts. */
function nativeModuleLoads() {
  if (!existsSync(join(modules, 'better-sqlite3'))) return true;
  return spawnSync(process.execPath, ['-e', "require('better-sqlite3')(':memory:')"], { cwd: root }).status === 0;
}

/** Shows the command's output only if it fails. */
async function runQuietly(command, args, env) {
  const child = spawn(command, args, {
    cwd: root,
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
    shell: command === 'npm' && process.platform === 'win32',
  });
  const output = [];
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => output.push(chunk));
  child.on('error', (error) => output.push(Buffer.from(`${error.message}\n`)));
  const status = await new Promise((resolve) => child.on('close', resolve));
  if (status !== 0) fail(`${Buffer.concat(output)}\`${[command, ...args].join(' ')}\` failed.`);
}

async function runNpm(announcement, args) {
  const env = { JOBS: 'max', ...process.env };
  // Saves node-gyp from downloading headers that came with Node.
  const prefix = dirname(dirname(process.execPath));
  if (existsSync(join(prefix, 'include/node/node.h'))) env.npm_config_nodedir ??= prefix;

  console.error(`${announcement} Without a prebuilt binary, compiling SQLite takes about two minutes.`);
  const startedMs = performance.now();
  const report = () => console.error(`  still working (${Math.round((performance.now() - startedMs) / 1000)} s)`);
  const progress = setInterval(report, PROGRESS_INTERVAL_MS);
  await runQuietly('npm', args, env);
  clearInterval(progress);
}

if (lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink()) {
  // Other checkouts use what it points at, and `npm ci` would empty it.
  if (!matchesLockFile())
    console.error('node_modules differs from package-lock.json, but is a link, so it is left alone.');
} else if (!matchesLockFile()) {
  await runNpm('Installing dependencies.', ['ci', '--include=dev', '--no-audit', '--no-fund']);
} else if (!nativeModuleLoads()) {
  await runNpm(`Rebuilding better-sqlite3 for Node ${process.version}.`, ['rebuild', 'better-sqlite3']);
}
await import('./copy-kafka-library.js');
await runQuietly(process.execPath, [join(modules, 'typescript/bin/tsc')]);
