#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import { ErrorList, explain, formatError } from '../base/notify-error.js';

const program = new Command('dbnotify')
  .description('Publishes each change to a PostgreSQL or SQLite table to MQTT, filtered as a view.')
  .showHelpAfterError('Run it with --help to see what it takes.')
  .exitOverride();

function command(name: string, summary: string): Command {
  return program
    .command(name)
    .description(summary)
    .option('--config <dir>', 'the config folder', './config')
    .option('--state <dir>', 'the state folder', './.dbnotify');
}

command('run', 'Capture and publish changes until stopped.')
  .addOption(new Option('--http <address>', 'serve no HTTP').choices(['off']))
  .option('--take-over', 'claim databases that belong to another state folder, and report a gap')
  .action(async (options) => (await import('./run.js')).run(options));

// Its folders have no defaults, so that it never touches a real set-up by accident.
program
  .command('demo')
  .description('Watch rows enter, change in and leave a view of a sample shop. Needs no server.')
  .option('--config <dir>', 'a new or empty folder for the sample, which is kept (default: a temporary one)')
  .option('--state <dir>', 'a new or empty state folder, which is kept (default: a temporary one)')
  .action(async (options) => (await import('./demo.js')).demo(options));

command('resync', "Send a table file's existing rows again.")
  .argument('<file>', 'the name or path of a table file')
  .action(async (file, options) => (await import('./resync.js')).resync(file, options));

function exitStatus(thrown: unknown): number {
  if (thrown instanceof CommanderError) return thrown.exitCode === 0 ? 0 : 2;
  const remedy = 'This is a fault in dbnotify. Run it with DBNOTIFY_TRACE=1, and report what that prints.';
  const errors =
    thrown instanceof ErrorList
      ? thrown.errors
      : [explain(thrown, { code: 'INTERNAL', message: 'Unexpected failure', remedy })];
  for (const error of errors) console.error(formatError(error));
  if (process.env.DBNOTIFY_TRACE) console.error(thrown);
  return 1;
}

process.on('uncaughtException', (error) => process.exit(exitStatus(error)));
// A library may leave a socket to a dead peer open, so the end of a command ends the process.
const status = await program.parseAsync().then(() => process.exitCode ?? 0, exitStatus);
process.stdout.write('', () => process.exit(status));
