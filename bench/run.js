// npm run bench [-- --help] measures every case with every contender, in turn, on the same servers and data.
//
// A case (cases/) has a `name`, a `title`, the `columns` of its table, and `measure(contender, setting)`, which
// resolves to one round's value for each column. A contender (contenders/) has a `name` and `start(job)`, which resolves
// once it is capturing to `{pids, waitUntil, stop}`, plus its own `arrivals` if it publishes nothing.
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { startMosquitto } from '../test/support/mosquitto.js';
import { startPostgres } from '../test/support/postgres.js';
import { backlogCases } from './cases/backlog.js';
import { bareDrain } from './contenders/bare-drain.js';
import { dbnotify } from './contenders/dbnotify.js';
import { plainLibraries } from './contenders/plain-libraries.js';
import { CHANGES_STEP } from './orders.js';
import { formatCase, formatNumber } from './report.js';

const CASES = [...backlogCases];
const CONTENDERS = [dbnotify, plainLibraries, bareDrain];

const POSTGRES_SETTINGS = {
  shared_buffers: '128MB',
  // No background work falls inside a timed run, and a suspended WAL sender does not time out.
  autovacuum: 'off',
  checkpoint_timeout: '1d',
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

async function runCase(benchCase, contenders, rounds, setting) {
  const samples = Object.fromEntries(contenders.map(({ name }) => [name, []]));
  const [{ key, heading, digits }] = benchCase.columns;
  for (let round = 0; round < rounds; round++) {
    // The order rotates, so that no contender always has the same place.
    for (const contender of contenders.map((_, index) => contenders[(index + round) % contenders.length])) {
      const label = `${benchCase.name}, round ${round + 1} of ${rounds}, ${contender.name}`;
      const sample = await benchCase.measure(contender, setting).catch((error) => {
        throw new Error(`${label}: ${error.message}`);
      });
      samples[contender.name].push(sample);
      console.error(`  ${label}: ${formatNumber(sample[key], digits)} ${heading}`);
    }
  }
  return samples;
}

async function run({ cases = CASES, contenders = CONTENDERS, rounds, changes, json }) {
  const postgres = await startPostgres({ settings: POSTGRES_SETTINGS });
  const mosquitto = await startMosquitto({ config: ['max_inflight_messages 0'] });
  const machine = [
    `${availableParallelism()} × ${cpus()[0]?.model}`,
    `Node ${process.versions.node}`,
    `PostgreSQL ${postgres.version}`,
    `Mosquitto ${/version (\S+)/.exec(mosquitto.log.join('\n'))[1]}`,
  ].join(', ');
  console.log(
    `${machine}\n${formatNumber(changes)} changes, median of ${rounds}. CPU and memory are the contender's own.`,
  );

  const results = {};
  for (const benchCase of cases) {
    results[benchCase.name] = await runCase(benchCase, contenders, rounds, { postgres, mosquitto, changes });
    console.log(`\n${formatCase(benchCase, results[benchCase.name], dbnotify.name)}\n`);
    if (json) writeFileSync(json, `${JSON.stringify({ machine, changes, results }, null, 2)}\n`);
  }
  await Promise.all([postgres.close(), mosquitto.close()]);
}

await new Command('npm run bench --')
  .option('--cases <names>', `comma-separated, whole or in part: ${namesOf(CASES)}`, oneOrMoreOf(CASES))
  .option('--contenders <names>', `likewise: ${namesOf(CONTENDERS)}`, oneOrMoreOf(CONTENDERS))
  .option('--rounds <count>', 'rounds of each case', multipleOf(1), 5)
  .option('--changes <count>', 'size of the backlog', multipleOf(CHANGES_STEP), 200_000)
  .option('--json <file>', 'also write every round to this file')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .action(run)
  .parseAsync()
  .catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
