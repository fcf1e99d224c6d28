// npm run chaos [-- --help]
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { runChaos } from './chaos.js';
import { runGroupChaos } from './group-chaos.js';

/** Each site's part of the default size. A MySQL server is slow to start, and its replica to catch up. */
const SHARES = { postgres: 1, mysql: 0.25, mariadb: 0.25 };

function shakeNotifier(site, given) {
  const options = { site, changes: 1_000_000 * SHARES[site], faults: 200 * SHARES[site], ...given };
  return shake(
    runChaos,
    options,
    'Nothing lost, nothing out of order, nothing repeated at QoS 2, and each view right.',
  );
}

function shakeGroup({ faults = 100, changes = 2000 * faults, ...given }) {
  const verdict = 'Nothing lost, one changeId for each change, no repeat in a job, and each view and copy right.';
  return shake(runGroupChaos, { site: 'group', faults, changes, ...given }, verdict);
}

function saveLogs(logs) {
  const file = join(mkdtempSync(join(tmpdir(), 'dbnotify-chaos-')), 'hosts.log');
  const inOrder = logs.toSorted((a, b) => new Date(a.time) - new Date(b.time));
  writeFileSync(file, inOrder.map((entry) => `${JSON.stringify(entry)}\n`).join(''));
  console.log(`The hosts' logs are in ${file}.`);
}

async function shake(runPart, options, verdict) {
  const startMs = performance.now();
  const progress = ({ done, name, written, arrived }) =>
    console.error(`${done}/${options.faults} ${name}; ${written} changes written, ${arrived} messages arrived`);
  const { changes, injected, topics, findings, logs } = await runPart({ ...options, progress });
  console.table(injected);
  console.table(topics);
  const seconds = Math.round((performance.now() - startMs) / 1000);
  console.log(
    `${options.site}, seed ${options.seed}: ${changes} changes through ${options.faults} faults in ${seconds} s.`,
  );
  console.log(findings.join('\n') || verdict);
  if (logs && findings.length > 0) saveLogs(logs);
  return findings.length === 0;
}

/** Runs the loader tests that kill their host, with more kills than `npm test` has time for. */
function killLoaders({ kills, seed }) {
  const tests = fileURLToPath(new URL('..', import.meta.url));
  const takesKills = (file) =>
    file.endsWith('.js') && readFileSync(join(tests, file), 'utf8').includes('support/kills.js');
  const files = readdirSync(tests, { recursive: true }).filter(
    (file) => file.startsWith('loaders/') && takesKills(file),
  );
  // A suite that is no test file is run by one in its folder.
  const words = new Set(files.map((file) => (file.endsWith('.test.js') ? file : `${dirname(file)}/`)));
  const env = { ...process.env, DBNOTIFY_TEST_KILLS: kills, DBNOTIFY_TEST_SEED: seed };
  env.DBNOTIFY_TEST_TIMEOUT_SECONDS ??= 600 + 20 * kills;
  const args = [join(tests, 'run.js'), ...words, '--test-name-pattern=kills'];
  return spawnSync(process.execPath, args, { env, stdio: 'inherit' }).status === 0;
}

async function run({ only, ...options }) {
  const held = [];
  for (const site of Object.keys(SHARES)) {
    if ([undefined, 'notifier', site].includes(only)) held.push(await shakeNotifier(site, options));
  }
  if ((only ?? 'group') === 'group') held.push(await shakeGroup(options));
  if ((only ?? 'loaders') === 'loaders' && options.sabotage === undefined) held.push(killLoaders(options));
  process.exit(held.every(Boolean) ? 0 : 1);
}

await new Command('npm run chaos --')
  .option('--seed <number>', 'chooses the writes and the faults', Number, 1)
  .option(
    '--changes <count>',
    'in each run (default: 1000000, 250000 on MySQL and MariaDB, about 2000 a fault in a group)',
    Number,
  )
  .option('--faults <count>', 'in each run (default: 200, 50 on MySQL and MariaDB, 100 in a group)', Number)
  .option('--kills <count>', 'how often each loader job is killed', Number, 50)
  .addOption(
    new Option('--only <part>', 'leave out the other parts; postgres includes SQLite').choices([
      'notifier',
      ...Object.keys(SHARES),
      'group',
      'loaders',
    ]),
  )
  .addOption(
    new Option('--sabotage <how>', 'break the host, to see the checker fail').choices([
      'lose',
      'repeat',
      'reorder',
      'stale',
      'lose-queues',
      'repeat-queues',
      'forget-gtids',
      'record-early',
    ]),
  )
  .action(run)
  .parseAsync();
