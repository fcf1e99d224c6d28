import { formatError, NotifyError } from '../base/notify-error.js';
import { readConfigFolder } from '../host/config/read-config-folder.js';
import { schemaFiles } from '../host/config/schema-files.js';
import type { PluginLoader } from '../host/plugins/plugin-loader.js';
import { STREAM_JOB_SCHEMA, streamJobEditorSchema } from '../loaders/stream-job/job-schema.js';
import { withPlugins } from './built-ins.js';
import type { FolderOptions } from './folder-options.js';
import { chooseTables, listOf } from './init/choose-tables.js';
import { SCHEMAS_FOLDER } from './init/config-texts.js';
import {
  addressText,
  BROKER_PASSWORD_VARIABLE,
  type Connections,
  existingConnections,
  isOnlyRead,
  newConnections,
} from './init/connections.js';
import type { MirrorRequest } from './init/mirror.js';
import { nextSteps } from './init/next-steps.js';
import { type Survey, surveyDatabase } from './init/survey-database.js';
import { tableFiles } from './init/table-files.js';
import { type NewFile, writeFiles } from './init/write-files.js';
import { createStyle, printable } from './terminal/style.js';

export interface InitOptions extends FolderOptions {
  readonly table?: readonly string[];
  readonly broker?: string;
  readonly mirror?: string;
}

const QUEUE_LIMIT = [
  'Most brokers drop the messages of a subscriber that is 1,000 behind, which one large transaction can cause.',
  '  Raise that limit. In mosquitto.conf: max_queued_messages 1000000',
];

/** Writes only once the database has answered. A mistyped URL would otherwise stay, since nothing is overwritten. */
export async function init(given: string, options: InitOptions): Promise<void> {
  const folder = options.config;
  const { connections: bytes, tables: present } = await readConfigFolder(folder);
  for (const content of [bytes, present]) {
    if (content instanceof NotifyError && content.code !== 'CONFIG_NOT_FOUND') throw content;
  }
  await withPlugins(folder, async (loader) => {
    const request = { database: given, broker: options.broker, folder, loader };
    if (options.mirror !== undefined) {
      const [patterns, existing] = [options.table ?? [], bytes instanceof NotifyError ? undefined : bytes];
      return initMirror(
        { ...request, mirror: options.mirror, patterns, stateDir: options.state, bytes: existing },
        options,
      );
    }
    const connections = await (bytes instanceof NotifyError
      ? newConnections(request)
      : existingConnections(request, bytes));
    const survey = await surveyDatabase({
      database: connections.database,
      sources: loader.sources,
      choose: (all) => chooseTables(options.table ?? [], all),
      stateDir: options.state,
    });
    const tables = tableFiles(survey.chosen, present, connections, loader);
    write(loader, folder, [...connections.files, ...tables.files], [...tables.notes, ...notesOn(connections)]);
    advise(survey, connections, loader, options);
  });
}

async function initMirror(request: MirrorRequest, options: InitOptions): Promise<void> {
  if (options.broker !== undefined) {
    const remedy = 'Leave out --broker. To publish a table too, run init again without --mirror.';
    throw new NotifyError({ code: 'INIT_ARGUMENT', message: 'A mirror has no broker', remedy });
  }
  const planned = await (await import('./init/mirror.js')).planMirror(request);
  write(request.loader, request.folder, planned.files, planned.notes);
  if (planned.problems.length > 0)
    section('These are left out until it is mended:', ...planned.problems.flatMap(lines));
  warn(planned, []);
  const steps: [string[], string][] = planned.obstacles.length > 0 ? [[['check'], 'shows what is still missing']] : [];
  section(
    'Next:',
    ...nextSteps([...steps, [['run'], 'makes the tables, loads them, and follows the changes']], options),
  );
}

function write(loader: PluginLoader, folder: string, files: readonly NewFile[], notes: readonly string[]): void {
  const schemas = [...schemaFiles(loader).set(STREAM_JOB_SCHEMA, streamJobEditorSchema(loader.plugins))].map(
    ([name, text]) => ({ name: `${SCHEMAS_FOLDER}/${name}`, text, isOptional: true }),
  );
  const written = writeFiles(folder, [...schemas, ...files]);
  const listed = written.length > 0 ? ['Wrote:', ...written.map((path) => `  ${path}`)] : ['Wrote nothing.'];
  console.log([...listed, '', ...notes].map(printable).join('\n'));
}

const section = (title: string, ...rest: string[]) =>
  console.log(['', createStyle()('bold', title), ...rest].join('\n'));
const lines = (error: NotifyError) => formatError(error).split('\n').map(printable);

function warn({ obstacles, risk }: Pick<Survey, 'obstacles' | 'risk'>, more: readonly string[]): void {
  const risks = [...(risk ? lines(risk) : []), ...more];
  if (risks.length > 0) section('Before you rely on it:', ...risks);
  if (obstacles.length === 0) return;
  section('Capture cannot start until this is mended:', ...obstacles.flatMap(lines));
  process.exitCode = 1;
}

function notesOn({ broker: { name, type, settings } }: Connections): string[] {
  const where = type === 'mqtt' ? `is at ${addressText(settings)}` : `is of type ${type}`;
  return [
    `Broker "${name}" ${where}${settings.embedded ? ', inside dbnotify' : ''}`,
    'This command changed nothing in the database.',
  ];
}

function advise(survey: Survey, connections: Connections, loader: PluginLoader, options: InitOptions): void {
  const { all, chosen, obstacles, risk } = survey;
  const { type, settings } = connections.broker;
  warn({ obstacles, risk }, type === 'mqtt' && !settings.embedded ? QUEUE_LIMIT : []);
  if (chosen.length === 0) {
    section('No table is published yet.', all.length > 0 ? `These can be: ${listOf(all)}` : 'The database has none.');
  }
  const steps: [string[], string][] = [];
  if (chosen.length === 0) steps.push([['init', connections.database.name, '--table', 'NAME'], 'adds a table']);
  if (obstacles.length > 0) steps.push([['check'], 'shows what is still missing']);
  const run = isOnlyRead(connections.database.type, loader)
    ? 'reads the binary log'
    : 'sets up capture in the database';
  steps.push([['run'], `${run}, and publishes`]);
  if (type === 'mqtt') steps.push([['tail'], 'in another terminal']);
  const variable = `  export ${BROKER_PASSWORD_VARIABLE}=…  # the broker's password, which is in no file`;
  section('Next:', ...(connections.needsBrokerPassword ? [variable] : []), ...nextSteps(steps, options));
}
