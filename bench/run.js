// npm run bench [-- --help] measures every case with its contenders, in turn, on the same servers and data.
//
// A case (cases/) has a `name`, a `title`, its `contenders`, the `columns` of its table, and `measure(contenders,
// setting)`, which passes each round's value for each column to `setting.record`. One marked `once` has a single round.
// A contender (contenders/) has a `name`, perhaps `install(servers)`, and `start(job)`, which resolves once it is
// capturing to `{pids, waitUntil, stop}`, plus its own `arrivals` if it publishes nothing.
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { startMosquitto } from '../test/support/mosquitto.js';
import { startPostgres } from '../test/support/postgres.js';
import { backlogCases } from './cases/backlog.js';
import { batchesCase } from './cases/batches.js';
import { columnarLoadCases } from './cases/columnar-loads.js';
import { embeddedCases } from './cases/embedded.js';
import { existingRowsCases } from './cases/existing-rows.js';
import { fileLoadCases } from './cases/file-loads.js';
import { formatCases } from './cases/formats.js';
import { groupCase } from './cases/group.js';
import { idleCase } from './cases/idle.js';
import { ingestionCases } from './cases/ingestion.js';
import { kafkaBacklogCases } from './cases/kafka-backlog.js';
import { kafkaLoadCases } from './cases/kafka-loads.js';
import { latencyCase } from './cases/latency.js';
import { manyTablesCase } from './cases/many-tables.js';
import { memoryCases } from './cases/memory.js';
import { logicalReplication, mirrorCases, pgDump } from './cases/mirrors.js';
import { mysqlCases } from './cases/mysql.js';
import { queueLoadCases } from './cases/queue-loads.js';
import { sqliteBacklogCase } from './cases/sqlite-backlog.js';
import { verifyCase } from './cases/verify.js';
import { drawChart } from './chart.js';
import { bareDrain } from './contenders/bare-drain.js';
import { bareRelay } from './contenders/bare-relay.js';
import { dbnotify } from './contenders/dbnotify.js';
import { debezium } from './contenders/debezium.js';
import { plainLibraries } from './contenders/plain-libraries.js';
import { wal2jsonPipe } from './contenders/wal2json-pipe.js';
import { psqlCopy, psqlMerge, rowInserts } from './loads/loaders.js';
import { CHANGES_STEP } from './orders.js';
import { readResults } from './read-results.js';
import { formatCase, formatNumber } from './report.js';
import { formatTargets } from './targets.js';

const CASES = [
  ...backlogCases,
  batchesCase,
  ...formatCases,
  latencyCase,
  ...kafkaBacklogCases,
  sqliteBacklogCase,
  ...mysqlCases,
  ...embeddedCases,
  groupCase,
  idleCase,
  manyTablesCase,
  ...memoryCases,
  ...existingRowsCases,
  verifyCase,
  ...kafkaLoadCases,
  ...ingestionCases,
  ...fileLoadCases,
  ...columnarLoadCases,
  ...queueLoadCases,
  ...mirrorCases,
];
const CONTENDERS = [
  dbnotify,
  debezium,
  plainLibraries,
  wal2jsonPipe,
  bareDrain,
  bareRelay,
  psqlCopy,
  psqlMerge,
  rowInserts,
  pgDump,
  logicalReplication,
];
const STANDARD_CHANGES = 100_000;

const POSTGRES_SETTINGS = {
  shared_buffers: '128MB',
  // No background work falls inside a timed run, and a suspended WAL sender does not time out.
  autovacuum: 'off',
  checkpoint_timeout: '1d',
  max_wal_size: '8GB',
  wal_sender_timeout: 0,
};

const namesOf = (items) => items.map(({ name }) => name).join(', ');

const oneOrMoreOf = (items) => (text) => {
  const words = text.split(',');
  const unknown = words.find((word) => !items.some(({ name }) => name.includes(word)));
  if (unknown !== undefined) throw new InvalidArgumentError(`"${unknown}" is none of ${namesOf(items)}.`);
  return items.filter(({ name }) => words.some((word) => name.includes(word)));
};

const multipleOf = (step) => (text) => {
  if (Number(text) > 0 && Number(text) % step === 0) return Number(text);
  throw new InvalidArgumentError(step === 1 ? 'Give a positive whole number.' : `Give a positive multiple of ${step}.`);
};

const saveRun = (file, run) => writeFileSync(file, `${JSON.stringify(run, null, 2)}\n`);

function printHeading({ machine, changes }) {
  console.log(
    `${machine}\nThe standard backlog has ${formatNumber(2 * changes)} changes. CPU and memory are the contender's own.`,
  );
  for (const { name, note } of CONTENDERS) console.log(`  ${name}: ${note}`);
}

function printCase(benchCase, samples) {
  const rounds = Math.min(...Object.values(samples).map(({ length }) => length));
  const title = `${benchCase.title} (${rounds === 1 ? 'one round' : `median of ${rounds}`})`;
  console.log(`\n${formatCase({ ...benchCase, title }, samples, dbnotify.name)}\n`);
}

async function installAll(contenders, servers) {
  const installed = [];
  for (const contender of contenders) {
    try {
      await contender.install?.(servers);
      installed.push(contender);
    } catch (error) {
      console.log(`${contender.name} could not be installed, and is left out. ${error.message}`);
    }
  }
  return installed;
}

async function runCase(benchCase, contenders, setting) {
  const samples = Object.fromEntries(contenders.map(({ name }) => [name, []]));
  const [{ key, heading, digits }] = benchCase.columns;
  const rounds = benchCase.once ? 1 : setting.rounds;
  function record(name, sample) {
    const label = `${benchCase.name}, round ${samples[name].push(sample)} of ${rounds}, ${name}`;
    console.error(`  ${label}: ${formatNumber(sample[key], digits)} ${heading}`);
  }
  await benchCase.measure(contenders, { ...setting, rounds, record }).catch((error) => {
    throw new Error(`${benchCase.name}: ${error.message}`);
  });
  return samples;
}

async function measure({ cases = CASES, contenders = CONTENDERS, rounds, changes, json, cpuProf }) {
  const postgres = await startPostgres({ settings: POSTGRES_SETTINGS });
  const mosquitto = await startMosquitto({ config: ['max_inflight_messages 0'], unixSocket: true });
  const machine = [
    `${availableParallelism()} × ${cpus()[0]?.model}`,
    `Node ${process.versions.node}`,
    `PostgreSQL ${postgres.version}`,
    `Mosquitto ${/version (\S+)/.exec(mosquitto.log.join('\n'))[1]}`,
    ...(cpuProf ? ['under the profiler'] : []),
  ].join(', ');
  const run = { machine, changes, results: {} };
  printHeading(run);

  const needed = contenders.filter((contender) => cases.some((benchCase) => benchCase.contenders.includes(contender)));
  const installed = await installAll(needed, { postgres });
  const takesPart = (contender) => (contender.isOurs ? contenders.includes(dbnotify) : installed.includes(contender));
  for (const benchCase of cases) {
    const { name } = benchCase;
    const chosen = benchCase.contenders.filter(takesPart);
    if (chosen.length === 0) continue;
    const profile = cpuProf && { folder: resolve(cpuProf), name };
    run.results[name] = await runCase(benchCase, chosen, { postgres, mosquitto, changes, rounds, profile });
    printCase(benchCase, run.results[name]);
    if (json) saveRun(json, run);
  }
  await Promise.all([postgres.close(), mosquitto.close()]);
  return run;
}

function replay({ from, json }) {
  const run = readResults(from);
  printHeading(run);
  for (const benchCase of CASES) if (run.results[benchCase.name]) printCase(benchCase, run.results[benchCase.name]);
  if (json) saveRun(json, run);
  return run;
}

async function main(options) {
  const run = options.from ? replay(options) : await measure(options);
  console.log(formatTargets(run.results));
  if (run.changes !== STANDARD_CHANGES) console.log(`The targets are set for --changes ${STANDARD_CHANGES}.`);
  if (options.chart) writeFileSync(options.chart, drawChart(run));
}

await new Command('npm run bench --')
  .option('--cases <names>', `comma-separated, whole or in part: ${namesOf(CASES)}`, oneOrMoreOf(CASES))
  .option('--contenders <names>', `likewise: ${namesOf(CONTENDERS)}`, oneOrMoreOf(CONTENDERS))
  .option(
    '--rounds <count>',
    `rounds of each case, except ${namesOf(CASES.filter(({ once }) => once))}`,
    multipleOf(1),
    5,
  )
  .option(
    '--changes <count>',
    'scales every case: the standard backlog has twice as many, and the tenfold cases 20 times',
    multipleOf(CHANGES_STEP),
    STANDARD_CHANGES,
  )
  .option('--json <file>', 'also write every round to this file')
  .option('--chart <file>', 'also draw the results in this SVG file')
  .option('--cpu-prof <folder>', 'write a CPU profile of each dbnotify process there, named after its case')
  .addOption(
    new Option(
      '--from <files...>',
      'measure nothing, and report what --json wrote; a later file overrides an earlier',
    ).conflicts(['cases', 'contenders', 'rounds', 'changes', 'cpuProf']),
  )
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .action(main)
  .parseAsync()
  .catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
