#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { ErrorList, explain, formatError } from '../base/notify-error.js';
import { isFromPlugin } from '../host/plugins/uncaught-errors.js';
import { addCommands } from './commands.js';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

const program = new Command('dbnotify')
  .description(
    'Publishes the changes to a PostgreSQL, MySQL or SQLite table to MQTT, Kafka or webhooks, filtered as a view, ' +
      'and runs loader jobs, which fill tables from those changes, brokers, files and S3.',
  )
  .version(version)
  .showHelpAfterError('Run it with --help to see what it takes.')
  .exitOverride();

addCommands(program);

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

process.on('uncaughtException', (error) => isFromPlugin(error) || process.exit(exitStatus(error)));
// A library may leave a socket to a dead peer open, so the end of a command ends the process.
const status = await program.parseAsync().then(() => process.exitCode ?? 0, exitStatus);
process.stdout.write('', () => process.exit(status));
