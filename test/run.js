// npm test [-- WORD… --OPTION=VALUE…] runs every test file, or those whose path contains a WORD.
// Options go to `node --test`, for example --test-name-pattern=restart.
import { spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statfsSync } from 'node:fs';
import { availableParallelism, freemem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { FULL } from './support/full.js';
import { needs } from './support/programs.js';

const COMMON_PROGRAMS = ['postgres', 'mosquitto', 'openssl'];
const MEMORY_FOLDER = '/dev/shm';
const MEMORY_BYTES_NEEDED = 6 * 2 ** 30;

const root = fileURLToPath(new URL('..', import.meta.url));
const args = process.argv.slice(2);
const options = args.filter((arg) => arg.startsWith('-'));
const words = args.filter((arg) => !arg.startsWith('-')).map((word) => word.replace(/^\.\//, ''));

function fail(message, status) {
  console.error(message);
  process.exit(status);
}

function hasMemoryFolder() {
  if (process.platform !== 'linux' || !existsSync(MEMORY_FOLDER)) return false;
  const { bavail, bsize } = statfsSync(MEMORY_FOLDER);
  const mount = readFileSync('/proc/mounts', 'utf8')
    .split('\n')
    .findLast((line) => line.includes(` ${MEMORY_FOLDER} `));
  // Tests install the package in a temporary folder and run it there.
  return Math.min(bavail * bsize, freemem()) >= MEMORY_BYTES_NEEDED && /^(?!.*noexec).* rw,/.test(mount);
}

const allFiles = readdirSync(join(root, 'test'), { recursive: true })
  .filter((file) => file.endsWith('.test.js'))
  .map((file) => join('test', file))
  .sort();
const unmatched = words.find((word) => !allFiles.some((file) => file.includes(word)));
if (unmatched) fail(`No test file has "${unmatched}" in its path.`, 2);
const files = allFiles.filter((file) => words.length === 0 || words.some((word) => file.includes(word)));

// Installed here so that no test spends its time limit waiting for a download.
try {
  const { skip } = needs(...COMMON_PROGRAMS);
  if (skip) console.error(`Some suites cannot run: ${skip}`);
} catch (error) {
  fail(error.message, 1);
}

// Tests make their own certificates, and Node would take a tenth of a second in every process to read the machine's.
const { NODE_EXTRA_CA_CERTS: _, ...env } = process.env;
if (!FULL) {
  const preload = JSON.stringify(join(root, 'test/support/short-lived.cjs'));
  env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} --require ${preload}`;
  if (!env.TMPDIR && hasMemoryFolder()) env.TMPDIR = MEMORY_FOLDER;
}

const runner = spawn(
  process.execPath,
  [
    '--test',
    `--import=${new URL('support/deadline.js', import.meta.url)}`,
    // Node's default is one less than the cores, but these tests often wait for servers.
    `--test-concurrency=${Math.min(availableParallelism() + 2, 8)}`,
    ...(options.some((option) => option.startsWith('--test-reporter')) ? [] : ['--test-reporter=spec']),
    ...options,
    ...files,
  ],
  { cwd: root, env, stdio: 'inherit' },
);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => runner.kill(signal));
runner.on('close', (status) => process.exit(status ?? 1));
