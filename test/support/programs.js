// Finds or installs every program that tests and benchmarks run: what the machine has, else Debian's package when we
// are root, else conda-forge's in the tools folder. It is synchronous so that a suite can decide to skip as it is declared.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withLock } from './lock.js';

const IS_ROOT = process.getuid() === 0;
const SEARCH_PATH = [...(process.env.PATH ?? '').split(delimiter), '/usr/local/sbin', '/usr/sbin'].filter(Boolean);

function onPath(file) {
  return SEARCH_PATH.map((folder) => join(folder, file)).find(existsSync);
}

function outputOf(command, ...args) {
  return command ? (spawnSync(command, args, { encoding: 'utf8' }).stdout?.trim() ?? '') : '';
}

function othersCanEnter(folder) {
  const open = !existsSync(folder) || (statSync(folder).mode & 0o001) !== 0;
  return open && (folder === dirname(folder) || othersCanEnter(dirname(folder)));
}

function chooseToolsFolder() {
  if (process.env.DBNOTIFY_TOOLS) return resolve(process.env.DBNOTIFY_TOOLS);
  const inProject = fileURLToPath(new URL('../../.tools', import.meta.url));
  const folder = existsSync(inProject) ? realpathSync(inProject) : inProject;
  // Root runs PostgreSQL as another user, who could not reach a checkout under /root.
  return IS_ROOT && !othersCanEnter(folder) ? '/var/cache/dbnotify-tools' : folder;
}

export const toolsFolder = chooseToolsFolder();

/** The major version of the `postgres` program at `path`. */
export function postgresVersion(path) {
  return Number(/\d+/.exec(outputOf(path, '--version'))?.[0]);
}

// A recipe names the `file` to look for, its `debian` and `conda` packages, and optionally further `folders` to look
// in, a test that a find `suits`, `condaExtras` to install with it, and the `services` that Debian's package would
// leave running.
const RECIPES = {
  postgres: (version = process.env.DBNOTIFY_TEST_POSTGRES) => ({
    file: 'postgres',
    folders: [outputOf(onPath('pg_config'), '--bindir'), version && `/usr/lib/postgresql/${version}/bin`],
    suits: (path) => !version || postgresVersion(path) === Number(version),
    debian: version ? `postgresql-${version}` : 'postgresql',
    conda: version ? `postgresql=${version}` : 'postgresql',
  }),
  chromium: () => ({ file: 'chromium', debian: 'chromium' }),
  django: () => ({ file: 'django-admin', conda: 'django', condaExtras: ['psycopg'] }),
  duckdb: () => ({ file: 'duckdb', conda: 'duckdb-cli' }),
  etcd: () => ({ file: 'etcd', debian: 'etcd-server', conda: 'etcd', services: ['etcd.service'] }),
  java: () => ({
    file: 'java',
    suits: (path) => Number(/\d+/.exec(outputOf(path, '--version'))?.[0]) >= 17,
    debian: 'default-jre-headless',
    conda: 'openjdk',
  }),
  javac: () => ({ file: 'javac', debian: 'default-jdk-headless', conda: 'openjdk' }),
  // Its package has the sources that `localedef` compiles.
  'locale-gen': () => ({ file: 'locale-gen', debian: 'locales' }),
  mvn: () => ({ file: 'mvn', debian: 'maven', conda: 'maven' }),
  mariadb: () => ({ file: 'mariadbd', debian: 'mariadb-server', services: ['mariadb.service'] }),
  // MariaDB has a `mysqld` too.
  mysql: (version = process.env.DBNOTIFY_TEST_MYSQL ?? '8.4') => ({
    file: 'mysqld',
    suits: (path) => new RegExp(`Ver ${version}\\.(?!.*MariaDB)`).test(outputOf(path, '--version')),
    conda: `mysql-server=${version}`,
  }),
  minio: () => ({ file: 'minio', conda: 'minio-server' }),
  mosquitto: () => ({ file: 'mosquitto', debian: 'mosquitto', conda: 'mosquitto' }),
  mosquitto_passwd: () => ({ file: 'mosquitto_passwd', debian: 'mosquitto', conda: 'mosquitto' }),
  mosquitto_pub: () => ({ file: 'mosquitto_pub', debian: 'mosquitto-clients', conda: 'mosquitto' }),
  mosquitto_sub: () => ({ file: 'mosquitto_sub', debian: 'mosquitto-clients', conda: 'mosquitto' }),
  moto: () => ({ file: 'moto_server', conda: 'moto', condaExtras: ['flask', 'flask-cors'] }),
  nats: () => ({ file: 'nats-server', debian: 'nats-server', services: ['nats-server.service'] }),
  node: (version) => ({
    file: 'node',
    suits: (path) => outputOf(path, '--version').startsWith(`v${version}.`),
    conda: `nodejs=${version}`,
  }),
  openssl: () => ({ file: 'openssl', debian: 'openssl', conda: 'openssl' }),
  // A Python that has it.
  pyarrow: () => ({
    file: 'python3',
    suits: (path) => spawnSync(path, ['-c', 'import pyarrow.orc, pyarrow.parquet']).status === 0,
    conda: 'pyarrow',
  }),
  python: () => ({
    file: 'python3',
    suits: (path) => spawnSync(path, ['-c', 'import ensurepip, sys; assert sys.version_info >= (3, 11)']).status === 0,
    debian: 'python3-venv',
    conda: 'python=3.11',
  }),
  // The script on PATH is a wrapper that switches to the system's user and folders.
  rabbitmq: () => ({
    file: 'rabbitmq-server',
    folders: ['/usr/lib/rabbitmq/bin'],
    suits: (path) => existsSync(join(dirname(path), 'rabbitmq-env')),
    debian: 'rabbitmq-server',
    services: ['rabbitmq-server.service', 'epmd.socket', 'epmd.service'],
  }),
  rabbitmq4: () => ({
    file: 'rabbitmq-server',
    suits: (path) => path.startsWith(toolsFolder),
    conda: 'rabbitmq-server=4.2',
  }),
  redis: () => ({
    file: 'redis-server',
    debian: 'redis-server',
    conda: 'redis-server',
    services: ['redis-server.service'],
  }),
  'redis-cli': () => ({ file: 'redis-cli', debian: 'redis-tools', conda: 'redis-server' }),
  sqlite3: () => ({ file: 'sqlite3', debian: 'sqlite3', conda: 'sqlite' }),
  zabbix_sender: () => ({ file: 'zabbix_sender', debian: 'zabbix-agent', services: ['zabbix-agent.service'] }),
  zstd: () => ({ file: 'zstd', debian: 'zstd', conda: 'zstd' }),
};

const condaPrefix = (recipe) => join(toolsFolder, recipe.conda.replace('=', '-'));
const condaPackages = (recipe) => [recipe.conda, ...(recipe.condaExtras ?? [])];
const condaMarker = (recipe) => join(condaPrefix(recipe), '.installed');

function locate(recipe) {
  const installed = recipe.conda && existsSync(condaMarker(recipe));
  const condaFolders = installed ? ['bin', 'sbin'].map((name) => join(condaPrefix(recipe), name)) : [];
  return [...SEARCH_PATH, ...(recipe.folders ?? []), ...condaFolders]
    .filter(Boolean)
    .map((folder) => join(folder, recipe.file))
    .find((path) => existsSync(path) && (recipe.suits?.(path) ?? true));
}

/** Returns nothing on success, else the end of what the installer said. */
function runInstaller(command, args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  const { status, stderr, error } = spawnSync(command, args, { env, encoding: 'utf8', maxBuffer: 2 ** 26 });
  if (status !== 0) return `${command}: ${error?.message ?? stderr.trim().split('\n').at(-1)}`;
}

function installFromDebian(recipe) {
  if (!recipe.debian || !IS_ROOT || !onPath('apt-get')) return;
  const args = ['install', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300', recipe.debian];
  const systemctl = onPath('systemctl');
  const newServices = (recipe.services ?? []).filter((name) => systemctl && !outputOf(systemctl, 'cat', name));
  const failure =
    runInstaller('apt-get', args) && (runInstaller('apt-get', ['update']) ?? runInstaller('apt-get', args));
  for (const name of newServices) outputOf(systemctl, 'disable', '--now', name);
  return failure;
}

function installFromConda(recipe) {
  if (!recipe.conda || !onPath('micromamba')) return;
  const prefix = condaPrefix(recipe);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(toolsFolder, { recursive: true });
  const args = ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', ...condaPackages(recipe)];
  const failure = runInstaller('micromamba', args);
  if (!failure) writeFileSync(condaMarker(recipe), '');
  return failure;
}

function install(label, recipe) {
  const failures = [];
  for (const installer of [installFromDebian, installFromConda]) {
    if (locate(recipe)) break;
    if (installer === installFromDebian) console.error(`Installing ${label}…`);
    failures.push(installer(recipe));
  }
  const path = locate(recipe);
  if (path) return { path };
  const commands = [
    recipe.debian && `\`sudo apt-get install ${recipe.debian}\``,
    recipe.conda &&
      `\`micromamba create -p DIR -c conda-forge ${condaPackages(recipe).join(' ')}\` and DIR/bin on PATH`,
  ];
  const advice = `${label} is not installed. Get it with ${commands.filter(Boolean).join(' or ')}`;
  return { problem: [advice, ...failures.filter(Boolean)].join('. ') };
}

const lookups = new Map();

function lookUp(label) {
  if (!lookups.has(label)) {
    const [name, version] = label.split('@');
    if (!RECIPES[name]) throw new Error(`test/support/programs.js has no recipe for "${name}"`);
    const recipe = RECIPES[name](version);
    const path = locate(recipe);
    lookups.set(label, path ? { path } : withLock(join(toolsFolder, 'install.lock'), () => install(label, recipe)));
  }
  return lookups.get(label);
}

/** The path of a program, such as `mosquitto` or `postgres@18`. Throws, with the remedy, if it cannot be had. */
export function findProgram(label) {
  const { path, problem } = lookUp(label);
  if (problem) throw new Error(problem);
  return path;
}

/**
 * Options for `describe` or `test` that skip it when a program cannot be had:
 * `describe('delivery', needs('postgres', 'mosquitto'), () => …)`. Under `CI=true` it throws instead.
 */
export function needs(...labels) {
  const problems = labels.map((label) => lookUp(label).problem).filter(Boolean);
  if (problems.length === 0) return {};
  if (process.env.CI === 'true') throw new Error(problems.join('\n'));
  return { skip: problems.join('; ') };
}
