import { join } from 'node:path';
import { ErrorList, NotifyError, unplaced } from '../../base/notify-error.js';
import { addressOf, formatAddress } from '../../clients/mqtt/connect-options.js';
import { parseConnections } from '../../host/config/parse-connections.js';
import { CONNECTIONS_FILE } from '../../host/config/read-config-folder.js';
import type { PluginLoader } from '../../host/plugins/plugin-loader.js';
import type { ConnectionsConfig } from '../../notifier/config/types.js';
import type { BrokerConfig, DatabaseConfig } from '../../plugin/connection.js';
import { notASource } from '../../plugin/connection.js';
import { freePort, USUAL_PORT } from '../demo/free-port.js';
import { connectionsText, type Entry, mirrorConnectionsText } from './config-texts.js';
import { plainName, readTarget, splitPassword, type Target } from './read-target.js';
import type { NewFile } from './write-files.js';

export const BROKER_PASSWORD_VARIABLE = 'MQTT_PASSWORD';

export interface Connections {
  readonly config: ConnectionsConfig;
  /** Its settings work before any file is written. */
  readonly database: DatabaseConfig;
  readonly broker: BrokerConfig;
  readonly files: readonly NewFile[];
  /** Whether the broker's password was left to a variable that does not hold it yet. */
  readonly needsBrokerPassword?: boolean;
}

export interface Request {
  readonly database: string;
  readonly broker: string | undefined;
  /** The config folder as the user wrote it. */
  readonly folder: string;
  readonly loader: PluginLoader;
}

export async function newConnections(request: Request): Promise<Connections> {
  const { env } = process;
  const target = readTarget(request.database, env);
  const database = sourceEntryOf(target, request.loader);
  const { url, password: brokerPassword } = splitPassword(request.broker ?? '');
  const broker: Entry =
    request.broker === undefined
      ? { brokerConnectionName: 'local', embedded: true, brokerPort: await freePort(USUAL_PORT) }
      : { brokerConnectionName: 'mqtt', url };
  const config = parseOwn(request.loader, connectionsText(database, broker));
  const [[parsed], [parsedBroker]] = [config.databases, config.brokers];
  if (!parsed || !parsedBroker) throw new Error('The new connections file lacks an entry');

  const brokerUserPassword = brokerPassword && `\${${BROKER_PASSWORD_VARIABLE}}`;
  return {
    config,
    database: withPassword(parsed, target),
    broker: parsedBroker,
    files: [
      ...secretFiles([target]),
      { name: CONNECTIONS_FILE, text: connectionsText(database, { ...broker, brokerUserPassword }) },
    ],
    needsBrokerPassword: brokerPassword !== undefined && env[BROKER_PASSWORD_VARIABLE] !== brokerPassword,
  };
}

/** The two databases of a mirror. The settings in `config` work before any file is written. */
export async function mirrorConnections(request: Omit<Request, 'broker'>, mirror: string, bytes: Buffer | undefined) {
  if (bytes) {
    const { config, find } = await readExisting(request, bytes);
    return { config, source: find(request.database, true), target: find(mirror, false), files: [] };
  }
  const [from, given] = [readTarget(request.database, process.env), readTarget(mirror, process.env)];
  const isTaken = given.name.toLowerCase() === from.name.toLowerCase();
  const to = { ...given, name: isTaken ? plainName(`copy-of-${given.name}`) : given.name };
  const text = mirrorConnectionsText(sourceEntryOf(from, request.loader), storedEntryOf(to));
  const parsed = parseOwn(request.loader, text);
  const databases = parsed.databases.map((database, index) => withPassword(database, index === 0 ? from : to));
  const [source, target] = databases as [DatabaseConfig, DatabaseConfig];
  const files = [...secretFiles([from, to]), { name: CONNECTIONS_FILE, text }];
  return { config: { ...parsed, databases }, source, target, files };
}

const passwordFileOf = ({ name, password }: Target) => password && `secrets/${name}.password`;
const storedEntryOf = (target: Target): Entry => ({ ...entryOf(target), passwordFile: passwordFileOf(target) });

export const isOnlyRead = (type: string, { sources }: PluginLoader): boolean =>
  sources.some((source) => source.type === type && source.traits?.isOnlyRead);

function sourceEntryOf(target: Target, loader: PluginLoader): Entry {
  return { setup: isOnlyRead(target.type, loader) ? undefined : 'auto', ...storedEntryOf(target) };
}

function withPassword(parsed: DatabaseConfig, { password }: Target): DatabaseConfig {
  return { ...parsed, settings: { ...parsed.settings, ...(password && { passwordFile: undefined, password }) } };
}

function secretFiles(targets: readonly Target[]): NewFile[] {
  const files = targets.flatMap((target) => {
    const name = passwordFileOf(target);
    return name ? { name, text: `${target.password}\n`, isSecret: true } : [];
  });
  return files.length > 0
    ? [{ name: 'secrets/.gitignore', text: '*\n', isSecret: true, isOptional: true }, ...files]
    : [];
}

async function readExisting({ loader, folder }: Omit<Request, 'broker'>, bytes: Buffer) {
  const file = join(folder, CONNECTIONS_FILE);
  const parsed = await loader.readConnections(file, bytes);
  if ('errors' in parsed) throw new ErrorList(parsed.errors);
  const config = parsed.value;
  const lacks = (list: string, entry: Entry) =>
    new NotifyError({
      code: 'INIT_FOLDER_DIFFERS',
      message: `This file exists and is never changed, but its "${list}" lack the one that is needed`,
      remedy: `Name a new folder with --config, or add this to "${list}", with any password:\n${JSON.stringify(entry)}`,
      place: { file },
    });
  function find(given: string, isSource: boolean): DatabaseConfig {
    const named = config.databases.find(({ name }) => name === given);
    if (isSource && named?.isOnlyTarget) throw notASource(named);
    if (named) return named;
    const target = readTarget(given, process.env);
    const [wanted] = parseOwn(loader, JSON.stringify({ databases: [entryOf(target)] })).databases;
    const database = config.databases.find((each) => wanted && isSame(each, wanted, loader));
    if (!database) throw lacks('databases', entryOf(target));
    return database;
  }
  return { config, lacks, find };
}

export async function existingConnections(request: Request, bytes: Buffer): Promise<Connections> {
  const { config, lacks, find } = await readExisting(request, bytes);
  const database = find(request.database, true);
  const { url } = splitPassword(request.broker ?? '');
  const addresses = (broker: BrokerConfig) =>
    broker.type === 'mqtt' && URL.canParse(url) && addressText(broker.settings) === addressText({ url });
  const broker = config.brokers.find((each) => url === '' || each.name === url || addresses(each));
  if (!broker) throw lacks('brokers', { brokerConnectionName: 'mqtt', url: url || 'mqtt://127.0.0.1:1883' });
  return { config, database, broker, files: [] };
}

export const addressText = (settings: BrokerConfig['settings']): string => formatAddress(addressOf(settings));

const entryOf = ({ name, type, settings }: Target): Entry => ({ databaseName: name, type, ...settings });

function isSame(a: DatabaseConfig, b: DatabaseConfig, loader: PluginLoader): boolean {
  return (
    a.type === b.type && loader.sources.find(({ type }) => type === a.type)?.isSame?.(a.settings, b.settings) === true
  );
}

/** The text is made from the arguments, so a place in it would tell the user nothing. */
function parseOwn(loader: PluginLoader, text: string): ConnectionsConfig {
  const parsed = parseConnections(CONNECTIONS_FILE, Buffer.from(text), loader);
  if ('value' in parsed) return parsed.value;
  throw new ErrorList(parsed.errors.map(unplaced));
}
