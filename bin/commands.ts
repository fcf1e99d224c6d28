import { type Command, InvalidArgumentError } from 'commander';
import { parseIsoTime } from '../base/iso-time.js';
import { formatError, NotifyError, orError } from '../base/notify-error.js';
import { useStateFolder } from '../clients/mqtt/own-client.js';
import { parseHttpAddress } from '../host/http/http-address.js';

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

/** With fewer digits it would be before 1973, so it is far more likely seconds, or a date without its dashes. */
const MILLISECONDS = /^(0|\d{12,15})$/;

/** Declares the commands. Each is loaded only when it is run, so that none pays for another's libraries. */
export function addCommands(program: Command): void {
  program.hook('preAction', (_program, chosen) => useStateFolder(chosen.opts().state ?? ''));
  const bare = (name: string, summary: string, example: string) =>
    program
      .command(name)
      .description(summary)
      .addHelpText('after', `\nExample:\n  dbnotify ${name} ${example}`.trimEnd());
  const command = (name: string, summary: string, example: string) =>
    bare(name, summary, example)
      .option('--config <dir>', 'the config folder', './config')
      .option('--state <dir>', 'the state folder', './.dbnotify');

  // Its folders have no defaults, so that it never touches a real set-up by accident.
  bare('demo', 'Watch rows enter, change in and leave a view of a sample shop. Needs no server.', '--config sample')
    .option('--config <dir>', 'a new or empty folder for the sample, which is kept (default: a temporary one)')
    .option('--state <dir>', 'a new or empty state folder, which is kept (default: a temporary one)')
    .action(async (options) => (await import('./demo.js')).demo(options));

  command(
    'init',
    'Write a config folder for a database, or add a table to one.',
    'postgres://localhost/shop --table orders',
  )
    .argument('<database>', 'a PostgreSQL or MySQL URL, a SQLite file, or a databaseName that the folder has')
    .option('--table <name>', 'a table to publish, as NAME or SCHEMA.NAME; may be repeated', collect)
    .option('--mirror <target>', 'copy the tables to this database, and publish none; --table then takes * and ?')
    .option('--broker <url>', 'an MQTT broker, or the name of one that the folder has (default: the embedded one)')
    .action(async (database, options) => (await import('./init.js')).init(database, options));

  command('tail', 'Subscribe to the MQTT brokers, and print each change.', "'shop/#' --json")
    .argument('[topic]', 'an MQTT topic filter (default: the topics of the table files)')
    .option('--json', 'print JSON lines in place of diffs')
    .option('--broker <name>', 'only this broker')
    .action(async (topic, options) => (await import('./tail.js')).tail(topic, options));

  command(
    'run',
    'Capture and publish changes, and run the loader jobs, until stopped.',
    '--config /etc/dbnotify --state /var/lib/dbnotify',
  )
    .option(
      '--http <address>',
      'HOST:PORT for the status page, metrics and probes, or off',
      httpAddress,
      '127.0.0.1:8383',
    )
    .option('--take-over', 'claim databases that belong to another state folder, and report a gap')
    .option('--cluster <name>', 'leave out the jobs whose COMPUTE_CLUSTER is another (default: run all)', clusterName)
    .action(async (options) => (await import('./run.js')).run(options));

  bare(
    'load',
    'Load data files into a table, or run each job of a file or a folder to the present end of its input.',
    'orders.csv --into shop.db --key id',
  )
    .argument(
      '[path...]',
      'with --into, files, folders, globs, s3:// URLs or -. ' +
        "Otherwise a job file, a folder of them, or a queue loader's folder (default: $NODE_CONFIG_DIR, or else ./config)",
    )
    .option('--into <database>', 'a PostgreSQL URL, a SQLite file, or a databaseName of the config folder')
    .option('--table <name>', "the table, which is created if it is missing (default: the file's name)")
    .option('--key <columns>', 'merge by these columns, such as id or region,day')
    .option('--encoding <name>', 'that of text without a byte-order mark, such as windows-1252 (default: UTF-8)')
    .addOption(program.createOption('--date-order <order>', 'how to read 04.03.2026').choices(['dmy', 'mdy']))
    .addOption(program.createOption('--decimal <mark>', 'the decimal mark of numbers').choices(['.', ',']))
    .option('--delimiter <text>', 'what separates the fields (default: the comma, semicolon, tab or bar that fits)')
    .option('--header <names>', 'the names of the fields, such as id,total, for a file that has none')
    .option('--header-lines <count>', 'how many lines come before the data (default: detected)', parseCount)
    .option('--save [file]', "write the load as a YAML job too (default: in the config folder's loaders/)")
    .option('--config <dir>', 'the config folder (default: the one whose loaders/ has the job, or else ./config)')
    .option('--state <dir>', "the state folder, for a job that reads a table's changes", './.dbnotify')
    .option('--follow', 'keep going until stopped')
    .addOption(
      program
        .createOption('--dry-run', "print the columns, types and first rows, or a job's plan and SQL, and load nothing")
        .conflicts('follow'),
    )
    .action(async (paths: string[], options, self: Command) => {
      if (options.into !== undefined) {
        if (paths.length === 0) self.error('error: name the files to load, or - for standard input');
        return (await import('./load-files.js')).loadFiles(paths, options);
      }
      const isForFiles = Object.keys(options).some((key) => !['config', 'state', 'follow', 'dryRun'].includes(key));
      if (isForFiles || paths.length > 1) self.error('error: add --into to load data files, or name just one job');
      return (await import('./load.js')).load(paths[0], options);
    });

  command('jobs', 'List, start, stop or reset the loader jobs.', 'reset orders --timestamp 2026-03-01T08:00Z')
    .addArgument(program.createArgument('<action>', 'what to do').choices(['list', 'start', 'stop', 'reset']))
    .argument('[name]', "a job's name, or for reset its path too (default: every job, except for reset)")
    .option('--json', 'print the jobs as JSON')
    .addOption(
      program.createOption('--earliest', 'reset: read all of the input again (the default)').conflicts('latest'),
    )
    .addOption(program.createOption('--latest', 'reset: read only what comes from now on').conflicts('timestamp'))
    .addOption(
      program
        .createOption('--timestamp <time>', 'reset: read from an ISO 8601 time, or milliseconds since 1970')
        .argParser(parseTimestamp)
        .conflicts('earliest'),
    )
    .action(async (action, name, options, self: Command) => {
      const hasPoint = (options.earliest ?? options.latest ?? options.timestamp) !== undefined;
      if (action === 'reset' && name === undefined) self.error('error: name the job to reset');
      if (action !== 'reset' && hasPoint) self.error('error: --earliest, --latest and --timestamp are only for reset');
      await (await import('./jobs.js')).jobs(action, name, options);
    });

  command('rejects', 'List the bad records of jobs, load them again after a fix, or delete them.', 'retry orders')
    .addArgument(program.createArgument('<action>', 'what to do').choices(['list', 'retry', 'clear']))
    .argument('[job]', "a job's name or path (default: every job, except for clear)")
    .option('--into <database>', 'in place of a job: the database that "load --into" was given')
    .option('--table <name>', 'with --into: the table that it loaded')
    .option('--limit <count>', 'list: the maximum to show of each job', parseCount, 20)
    .option('--json', 'list: print JSON lines')
    .option(
      '--overwrite',
      'retry: also replace rows that a later record may have changed, and load rejects from before a reset',
    )
    .action(async (action, job, options, self: Command) => {
      if ('into' in options !== 'table' in options) self.error('error: --into and --table go together');
      if ('into' in options && job !== undefined) self.error('error: give a job or --into, and not both');
      if (action === 'clear' && (job ?? options.into) === undefined)
        self.error('error: name the job whose rejects are to be deleted');
      if (action !== 'retry' && options.overwrite) self.error('error: --overwrite is only for retry');
      const isLimited = self.getOptionValueSource('limit') !== 'default';
      if (action !== 'list' && (options.json || isLimited)) self.error('error: --limit and --json are only for list');
      await (await import('./rejects.js')).rejects(action, job, options);
    });

  command(
    'check',
    'Find all that is wrong in the files, the databases, the brokers and the jobs. Changes nothing.',
    '--sql > setup.sql',
  )
    .option('--offline', 'check the files alone, and connect to nothing')
    .addOption(
      program.createOption('--sql', 'print the set-up statements, and all else on standard error').conflicts('offline'),
    )
    .action(async (options) => (await import('./check.js')).check(options));

  command(
    'try',
    'Print the messages that a change would give. Publishes nothing.',
    `orders.json --after '{"id": 7, "total": 120}'`,
  )
    .argument('<file>', 'the name or path of a table file')
    .option('--before <json>', 'the old row: alone a delete, with --after an update')
    .option('--after <json>', 'the new row: alone an insert')
    .action(async (file, options, self: Command) => {
      if ((options.before ?? options.after) === undefined) self.error('error: give --before, --after or both');
      await (await import('./try.js')).tryFile(file, options);
    });

  command('status', 'Show the state, rate, lag and last error of every file, database, broker and job.', '--json')
    .option('--json', 'print it all as JSON')
    .action(async (options) => (await import('./host-commands.js')).status(options));

  command('resync', 'Send the existing rows again, for a table file or a job.', 'orders.json')
    .argument('<name>', "the name or path of a table file or a job file, or a job's name")
    .action(async (name, options) => (await import('./host-commands.js')).resync(name, options));

  command(
    'replay',
    'Send kept changes again, marked as replayed.',
    "orders.json --from 2026-03-01T08:00Z --topic 'again/{id}'",
  )
    .argument('<name>', "an entry's name, an unnamed entry's topic, or the name or path of a table file")
    .requiredOption(
      '--from <point>',
      'the first change: a changeId, an ISO 8601 time, or milliseconds since 1970',
      parsePoint,
    )
    .option('--to <point>', 'the last change, in the same way (default: now)', parsePoint)
    .option('--topic <template>', "where to send them (default: the entry's own topic)")
    .action(async (name, options) => (await import('./replay.js')).replay(name, options));

  command('verify', 'Compare copies, mirrors and live views with their sources, while writes go on.', 'orders --repair')
    .argument('[name]', 'a job, an entry, or the name or path of their file (default: all)')
    .option('--repair', 'resync what differs, and compare it again')
    .action(async (name, options) => (await import('./verify.js')).verify(name, options));

  command('skip', 'Move a stuck entry or broker past the change that blocks it, and report a gap.', 'plant --all')
    .argument('<name>', "a broker's name, an entry's name, or an unnamed entry's topic")
    .option('--all', 'drop its whole backlog')
    .action(async (name, options) => (await import('./host-commands.js')).skip(name, options));

  command('detach', 'Remove all that capture set up in a database, and put back what it changed.', 'shop')
    .argument('<database>', "a databaseName, a SQLite file's path, or a postgres:// URL")
    .option('--take-over', 'also if it belongs to another state folder, or to one that is lost')
    .action(async (database, options) => (await import('./detach.js')).detach(database, options));
}

function httpAddress(text: string): string {
  const address = orError(() => parseHttpAddress(text));
  if (address instanceof NotifyError) throw new InvalidArgumentError(formatError(address));
  return text;
}

function parseCount(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

function clusterName(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('Give a name, or leave the option out.');
  return text;
}

/** A `changeId` stays text. */
function parsePoint(text: string): string | number {
  if (/^[0-9a-f]{38}$/i.test(text)) return text.toLowerCase();
  if (/^[0-9a-f]{16,}$/i.test(text)) throw new InvalidArgumentError('A changeId has 38 hex digits.');
  return parseTimestamp(text);
}

/** Milliseconds since 1970. A time without a zone is in UTC. */
export function parseTimestamp(text: string): number {
  if (MILLISECONDS.test(text)) return Number(text);
  const { days = -1, time } = parseIsoTime(text) ?? {};
  const timeMs = days * 86_400_000 + (time ? Math.floor((time.micros - time.offsetMicros) / 1000) : 0);
  if (timeMs >= 0) return timeMs;
  throw new InvalidArgumentError('Give a time such as 2026-03-01T08:00:00Z, or milliseconds (not seconds) since 1970.');
}
