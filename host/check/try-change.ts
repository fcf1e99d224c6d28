import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { didYouMean } from '../../base/config/config-errors.js';
import { matchName } from '../../base/match-name.js';
import { ErrorList, NotifyError } from '../../base/notify-error.js';
import { CheckClient } from '../../notifier/check/check-client.js';
import { describeTable } from '../../notifier/check/describe-table.js';
import { parseTableFile } from '../../notifier/config/parse-table-file.js';
import type { EntryConfig, TableFileConfig } from '../../notifier/config/types.js';
import type { Change } from '../../notifier/journal/batch-reader.js';
import { MessageWriter } from '../../notifier/messages/message-writer.js';
import { compileRoute } from '../../notifier/routes/compile-route.js';
import { viewOf } from '../../notifier/routes/fit-entry.js';
import { meaningOf } from '../../notifier/routes/meaning.js';
import type { MessageProperties } from '../../plugin/publisher.js';
import type { TableShape } from '../../plugin/table.js';
import { isTableFileName, readConfigFile, readConfigFolder, TABLES_FOLDER } from '../config/read-config-folder.js';
import { memberConfig, noMatch } from '../globs/roster.js';
import type { PluginLoader } from '../plugins/plugin-loader.js';
import { originOf } from '../table-check.js';
import { everyMismatch } from './every-mismatch.js';
import { expandGlob } from './expand-glob.js';
import { readConnections } from './read-connections.js';
import { SampleChange, type SampleRows } from './sample-change.js';

export interface TriedMessage extends MessageProperties {
  readonly topic: string;
  readonly qos: number;
  readonly retain: boolean;
  readonly key: string | undefined;
  readonly payload: Buffer;
}

export interface TriedEntry {
  readonly entry: EntryConfig;
  readonly messages: readonly TriedMessage[];
  /** Why there are none. */
  readonly reason: string | undefined;
}

export interface TryOptions extends SampleRows {
  /** A path, or the name of a file among the table files. `/table` after it picks one table of a glob. */
  readonly file: string;
  /** Told why the table could not be seen, before its columns are taken from the rows. */
  readonly guessing: (cause: NotifyError) => void;
}

/** What each entry of a table file would make of one change. It reads the table's shape, and writes nothing. */
export async function tryChange(loader: PluginLoader, options: TryOptions): Promise<TriedEntry[]> {
  const sample = new SampleChange(options);
  const [, given = options.file, table] = /^(.+\.json)\/(?!.*\.json$)(.+)$/i.exec(options.file) ?? [];
  const { path, bytes } = await findFile(given, loader.configDir);
  const connections = await readConnections((await readConfigFolder(loader.configDir)).connections, [bytes], loader);
  const parsed = parseTableFile(path, bytes, connections.config, loader);
  if ('errors' in parsed) throw new ErrorList([...connections.errors, ...parsed.errors]);
  const { config, live = connections.errors[0] } = await findTable(parsed.value, table, sample, loader);
  const isGuess = !live || live instanceof NotifyError;
  if (live instanceof NotifyError) options.guessing(live);
  const traits = loader.sources.find(({ type }) => type === config.database.type)?.traits;
  const shape = isGuess ? sample.guessShape(config, traits) : live;
  const mismatches = everyMismatch(config, shape);
  if (mismatches.length > 0) throw new ErrorList(isGuess ? mismatches.map(askForField) : mismatches);

  const change = sample.encode(shape, traits?.hasTransactionIds === false ? undefined : '0');
  const origin = originOf(config, shape, connections.config.serverName);
  const render = (entry: EntryConfig) => {
    const messages: TriedMessage[] = [];
    const writer = new MessageWriter(({ topic, key, ...rest }, payload, start, end) => {
      messages.push({ ...rest, topic: topic.toString(), key: key?.toString(), payload: payload.subarray(start, end) });
    });
    compileRoute(entry, origin, shape).render(change, writer);
    return messages;
  };
  return config.entries.map((entry) => {
    const messages = render(entry);
    if (messages.length > 0) return { entry, messages, reason: undefined };
    if (render({ ...entry, whenChanged: undefined }).length > 0) {
      return { entry, messages, reason: 'no field of "whenChanged" changes' };
    }
    const isSkipped = render({ ...entry, skipUnchanged: false, whenChanged: undefined }).length > 0;
    const reason = isSkipped ? 'no included field changes, and "skipUnchanged" is set' : whyNone(entry, shape, change);
    return { entry, messages, reason };
  });
}

async function findFile(given: string, configDir: string): Promise<{ path: string; bytes: Buffer }> {
  const folder = join(configDir, TABLES_FOLDER);
  const names = (await readdir(folder).catch(() => [])).filter(isTableFileName);
  const known = [given, `${given}.json`].flatMap((wanted) => matchName(wanted, names, (name) => name));
  for (const path of [...known.map((name) => join(folder, name)), resolve(given)]) {
    const bytes = await readConfigFile(path);
    if (bytes instanceof NotifyError) throw bytes;
    if (bytes) return { path, bytes };
  }
  throw new NotifyError({
    code: 'CONFIG_NOT_FOUND',
    message: 'There is no such table file',
    remedy: `${didYouMean(given, names)}Give a path, or the name of a file in ${folder}.`,
    place: { file: given },
  });
}

/**
 * Of a glob's tables it is `table`, or else the first that has the sample's fields. There is no `live` for a database
 * whose entry in the connections file is broken.
 */
async function findTable(
  file: TableFileConfig,
  table: string | undefined,
  sample: SampleChange,
  loader: PluginLoader,
): Promise<{ config: TableFileConfig; live?: TableShape | NotifyError }> {
  const { database } = file;
  const config = memberConfig(file, table ?? file.tableName ?? '');
  const plugin = loader.sources.find(({ type }) => type === database.type);
  if (!plugin) return { config };
  const client = new CheckClient(`Database "${database.name}"`);
  try {
    const session = await client.open(plugin, database, '');
    if (session instanceof NotifyError) return { config, live: session };
    const glob = await expandGlob(file, { plugin, session, client });
    if (!glob) return { config: file, live: await describeTable(file, session, client) };
    const members = table ? matchName(table, glob.members, ({ tableName = '' }) => tableName) : glob.members;
    const [first] = members;
    if (!first) throw new ErrorList(glob.errors.length > 0 ? glob.errors : [noMatch(config)]);
    for (const member of members) {
      const live = await describeTable(member, session, client);
      if (!(live instanceof NotifyError) && sample.isOf(live)) return { config: member, live };
    }
    return { config: first, live: await describeTable(first, session, client) };
  } finally {
    await client.end();
  }
}

function askForField(error: NotifyError): NotifyError {
  if (error.code !== 'FIELD_UNKNOWN') return error;
  return error.with({ remedy: 'Give this field a value in --before or --after.' });
}

function whyNone(entry: EntryConfig, shape: TableShape, change: Change): string {
  const operation = viewOf(entry, shape, meaningOf(shape)).operationOf(change);
  if (!operation) {
    return change.kind === 'update' ? 'neither row passes "recordFilter"' : 'the row does not pass "recordFilter"';
  }
  const isTriggered = entry.triggers.some((trigger) => trigger === operation);
  if (operation !== change.kind) {
    const move = operation === 'insert' ? 'enters the view, which is an' : 'leaves the view, which is a';
    return `the row ${move} ${operation}, and "triggers" leaves that out`;
  }
  if (!isTriggered) return `"triggers" leaves out ${operation}`;
  return 'the topic or key changes, which is a delete and an insert, and "triggers" leaves those out';
}
