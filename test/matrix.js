// npm run matrix [-- NODE:POSTGRES… brokers mysql] runs what `npm test` leaves out: a full run on the newest pair of
// major versions (or on those named), the slow brokers, and the oldest and newest MySQL.
// better-sqlite3 is built for one Node version, so each other version gets a copy of the checkout in the tools folder.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findProgram, toolsFolder } from './support/programs.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const parts = process.argv.length > 2 ? process.argv.slice(2) : ['24:18', 'brokers', 'mysql'];
// Without CI, a suite whose server is missing would be skipped, and count as a pass.
const fullEnv = { ...process.env, DBNOTIFY_TEST_FULL: '1', CI: 'true' };

function checkoutFor(nodeVersion) {
  if (process.versions.node.startsWith(`${nodeVersion}.`)) return root;
  const folder = join(toolsFolder, `checkout-node-${nodeVersion}`);
  mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(folder)) if (name !== 'node_modules') rmSync(join(folder, name), { recursive: true });
  const listing = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: root });
  for (const file of listing.toString().split('\0')) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(folder, file));
  }
  return folder;
}

function runPair(pair) {
  const [nodeVersion, postgresVersion] = pair.split(':');
  const binDir = dirname(findProgram(`node@${nodeVersion}`));
  const env = {
    ...fullEnv,
    PATH: `${binDir}${delimiter}${process.env.PATH}`,
    npm_config_nodedir: dirname(binDir),
    DBNOTIFY_TEST_POSTGRES: postgresVersion,
    DBNOTIFY_TOOLS: toolsFolder,
  };
  return spawnSync('npm', ['test'], { cwd: checkoutFor(nodeVersion), env, stdio: 'inherit' }).status === 0;
}

function runBrokers() {
  const options = { cwd: root, env: fullEnv, stdio: 'inherit' };
  const steps = [['scripts/set-up.js'], ['--test', '--test-reporter=spec', 'test/mqtt/slow-brokers.js']];
  return steps.every((args) => spawnSync(process.execPath, args, options).status === 0);
}

function runMysql(version) {
  const options = {
    cwd: root,
    env: { ...fullEnv, DBNOTIFY_TEST_MYSQL: version, DBNOTIFY_TEST_DEBEZIUM: 'mysql' },
    stdio: 'inherit',
  };
  const args = [
    'test',
    '--',
    'test/mysql/',
    'migrations/random',
    'kafka/debezium',
    '--test-name-pattern=mysql|on MySQL',
  ];
  return spawnSync('npm', args, options).status === 0;
}

const results = parts.flatMap((part) => {
  if (part === 'brokers') return [['MQTT brokers', runBrokers()]];
  if (part === 'mysql') return ['8.0', '9'].map((version) => [`MySQL ${version}`, runMysql(version)]);
  return [[`Node ${part.replace(':', ', PostgreSQL ')}`, runPair(part)]];
});
for (const [title, passed] of results) console.log(`${title}: ${passed ? 'passed' : 'FAILED'}`);
process.exit(results.every(([, passed]) => passed) ? 0 : 1);
