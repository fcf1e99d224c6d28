import { join } from 'node:path';
import type { Locate } from '../../base/config/config-file.js';
import { hasTooMany } from '../../base/config/mistakes.js';
import { type JsonPath, membersOf } from '../../base/located-document.js';
import { LocatedJson } from '../../base/located-json.js';
import { NotifyError } from '../../base/notify-error.js';
import { within } from '../../base/waiting.js';
import { CheckClient } from '../../notifier/check/check-client.js';
import { parseTableFile } from '../../notifier/config/parse-table-file.js';
import type { ConfigContext, ConnectionsConfig, TableFileConfig } from '../../notifier/config/types.js';
import { brokerDigest } from '../../notifier/delivery/entry-digest.js';
import { EventsTopics } from '../../notifier/delivery/events-topics.js';
import { messageRefused, unsupportedFlag } from '../../notifier/delivery/refusals.js';
import { headerNamesOf } from '../../notifier/messages/header-encoder.js';
import type { BrokerConfig, DatabaseConfig } from '../../plugin/connection.js';
import type { BrokerFeatures, PublisherPlugin } from '../../plugin/publisher.js';
import { type ConfigSnapshot, isMissing, readConfigFolder, TABLES_FOLDER } from '../config/read-config-folder.js';
import { askHost, HOST_DEADLINE_MS } from '../control/ask-host.js';
import type { PluginLoader } from '../plugins/plugin-loader.js';
import { standIn } from '../table-file.js';
import { checkDatabase, type Source } from './check-database.js';
import { findStoredNames, NameCheck } from './check-names.js';
import { findIgnoredFiles } from './find-ignored-files.js';
import { type Finding, Findings } from './findings.js';
import { isStandIn, readConnections } from './read-connections.js';
import { readOwnerId } from './read-owner-id.js';

export interface CheckOptions {
  readonly stateDir: string;
  readonly offline: boolean;
  /** Whether the folder is there for jobs too, and so needs neither a connections file nor table files. */
  readonly hasJobs: boolean;
  /** The tables whose changes jobs read. */
  readonly jobTables: readonly TableFileConfig[];
  /** Told the names of the databases and brokers that have yet to answer, whenever those change. */
  readonly waitingFor: (names: readonly string[]) => void;
}

export interface CheckReport {
  readonly findings: readonly Finding[];
  /** For each database that lacks some set-up. */
  readonly scripts: readonly { readonly database: string; readonly sql: string }[];
  readonly counts: { readonly files: number; readonly databases: number; readonly brokers: number };
}

const ENTRIES = 'publishMqttMessages';

/** Finds all that would stop a host on the loader's config folder. It writes nothing, anywhere. */
export async function checkConfig(loader: PluginLoader, options: CheckOptions): Promise<CheckReport> {
  const findings = new Findings();
  const snapshot = await readConfigFolder(loader.configDir);
  const contents = snapshot.tables instanceof NotifyError ? [] : [...snapshot.tables.values()];
  const connections = options.hasJobs && isMissing(snapshot.connections) ? Buffer.from('{}') : snapshot.connections;
  const { config, errors } = await readConnections(connections, contents, loader);
  findings.add(errors);
  findings.add(await findIgnoredFiles(loader.configDir), 'warning');
  const hasNoTables = snapshot.tables instanceof NotifyError ? isMissing(snapshot.tables) : contents.length === 0;
  const names = new NameCheck(await findStoredNames(options.stateDir), findings);
  const checkClaims = () =>
    names.checkClaims((name, bytes) => {
      const parsed = parseTableFile(join(loader.configDir, TABLES_FOLDER, name), bytes, config, loader);
      return 'value' in parsed ? parsed.value : undefined;
    });
  const files = options.hasJobs && hasNoTables ? [] : checkTableFiles(snapshot.tables, config, loader, findings, names);
  if (options.offline) {
    checkClaims();
    return { findings: findings.all, scripts: [], counts: { files: contents.length, databases: 0, brokers: 0 } };
  }

  const sources = sourcesOf(config, [...files, ...options.jobTables], loader);
  const brokers = config.brokers.filter((broker) => publisherOf(broker, loader)?.probe);
  const pending = new Set<DatabaseConfig>([...sources.map(({ database }) => database), ...brokers]);
  const tell = (answered?: DatabaseConfig) => {
    if (answered) pending.delete(answered);
    options.waitingFor([...pending].map(({ name }) => name));
  };
  tell();
  const ownerId = await readOwnerId(options.stateDir);
  const pausesWhenFull = config.journal.whenFull === 'pause';
  const scripts = sources.map(async (source) => {
    const sql = await checkDatabase(source, {
      ownerId,
      group: config.failoverGroup,
      pausesWhenFull,
      hasJobs: options.hasJobs,
      findings,
      names,
    });
    tell(source.database);
    return sql.trim() ? [{ database: source.database.name, sql }] : [];
  });
  const probes = config.brokers.map(async (broker) => {
    const plugin = publisherOf(broker, loader);
    const errors = await checkBroker(broker, plugin, files, options.stateDir);
    if (errors.length === 0 && plugin?.checkTopics) {
      await Promise.all(scripts);
      const client = new CheckClient(`Broker "${broker.name}"`);
      const warnings = await client.ask((signal) => new EventsTopics(broker, plugin).check(names.entries, signal));
      await client.end();
      findings.add([warnings].flat(), 'warning');
    }
    for (const error of errors) {
      // It may be our own host that listens there, on a state folder that we were not given.
      findings.add([error], error.code === 'MQTT_PORT_TAKEN' ? 'warning' : undefined);
    }
    tell(broker);
  });
  const [found] = await Promise.all([Promise.all(scripts), Promise.all(probes)]);
  checkClaims();
  const counts = { files: contents.length, databases: sources.length, brokers: brokers.length };
  return { findings: findings.all, scripts: found.flat(), counts };
}

/** Returns those that can be checked further. */
function checkTableFiles(
  tables: ConfigSnapshot['tables'],
  connections: ConnectionsConfig,
  loader: PluginLoader,
  findings: Findings,
  names: NameCheck,
): TableFileConfig[] {
  const folder = join(loader.configDir, TABLES_FOLDER);
  if (tables instanceof NotifyError) {
    findings.add([tables]);
    return [];
  }
  if (tables.size === 0) {
    const message = 'There is no table file, so nothing would be published';
    const remedy = 'Add a .json file that names a table and a topic.';
    findings.add([new NotifyError({ code: 'CONFIG_NO_TABLES', message, remedy, place: { file: folder } })], 'warning');
  }
  return [...tables].flatMap(([name, content]) => {
    const path = join(folder, name);
    if (content instanceof NotifyError) {
      findings.add([content]);
      return [];
    }
    const parsed = parseTableFile(path, content, connections, loader);
    if ('errors' in parsed) findings.add(parsed.errors);
    if ('errors' in parsed && hasTooMany(parsed.errors)) return [];
    const config = 'value' in parsed ? parsed.value : parseValidEntries(path, content, connections, loader);
    if (config) names.addFile(name, content, config);
    return config ?? [];
  });
}

function sourcesOf(connections: ConnectionsConfig, files: readonly TableFileConfig[], loader: PluginLoader): Source[] {
  const sources = new Map<string, Source>();
  const sourceOf = (database: DatabaseConfig) => {
    const plugin = loader.sources.find(({ type }) => type === database.type);
    if (!plugin || isStandIn(database)) return undefined;
    const identity = `${database.type}:${plugin.identify?.(database.settings) ?? database.name}`;
    if (!sources.has(identity)) sources.set(identity, { identity, database, plugin, files: [] });
    return sources.get(identity);
  };
  for (const database of connections.databases) sourceOf(database);
  for (const file of files) sourceOf(file.database)?.files.push(file);
  return [...sources.values()];
}

function publisherOf(broker: BrokerConfig, loader: PluginLoader) {
  return loader.publishers.find(({ type }) => type === broker.type);
}

/** What would keep a broker from taking the messages of `files`. */
async function checkBroker(
  broker: BrokerConfig,
  plugin: PublisherPlugin | undefined,
  files: readonly TableFileConfig[],
  stateDir: string,
): Promise<NotifyError[]> {
  const client = new CheckClient(`Broker "${broker.name}"`);
  const answer =
    (await askRunningHost(broker, stateDir)) ??
    (await client.ask(async (signal) => plugin?.probe?.(broker.settings, signal)));
  await client.end();
  if (answer instanceof NotifyError) return [answer.at(broker.place)];
  const entries = files.flatMap((file) => file.entries).filter((entry) => entry.broker === broker.name);
  return entries.flatMap((entry) => {
    const { qos = 1, retain, locate } = entry;
    const headers = headerNamesOf(entry).map((name) => [name, ''] as const);
    const lack = unsupportedFlag({ qos, retain, headers }, answer || { maxQos: 2, retain: true }, plugin ?? {});
    return lack ? messageRefused(broker.name, lack.reason, locate([lack.key])) : [];
  });
}

/** A second connection could cut off the host's, on a broker that allows or assigns one client id. */
function askRunningHost(broker: BrokerConfig, stateDir: string): Promise<BrokerFeatures | undefined> {
  const asking = askHost<Record<string, BrokerFeatures | undefined>>(stateDir, { command: 'brokers' });
  const answer = asking.then((connected) => connected[brokerDigest(broker)]).catch(() => undefined);
  return within(HOST_DEADLINE_MS, answer, () => undefined);
}

/** The table and the sound entries of a file whose mistakes are all inside other entries. Places are the file's. */
function parseValidEntries(
  path: string,
  bytes: Buffer,
  connections: ConnectionsConfig,
  context: ConfigContext,
): TableFileConfig | undefined {
  const json = LocatedJson.parse(path, bytes);
  if (Array.isArray(json)) return undefined;
  const list = json.find([ENTRIES]);
  if (!list.found) return undefined;
  const others = membersOf(json.root).filter(({ key }) => key.toLowerCase() !== ENTRIES.toLowerCase());
  const head = others.map(({ key, node }) => `${JSON.stringify(key)}:${json.compact(node)},`).join('');
  const readWith = (entry: string, brokers = connections.brokers) => {
    const text = Buffer.from(`{${head}"${ENTRIES}":[${entry}]}`);
    const parsed = parseTableFile(path, text, { ...connections, brokers }, context);
    return 'value' in parsed ? parsed.value : undefined;
  };
  const locateIn =
    (base: JsonPath): Locate =>
    (inner, offset) => {
      const { node, found } = json.find([...base, ...inner]);
      return json.placeOf(node, found ? offset : undefined);
    };

  const table = readWith('{"topic":"any","brokerConnectionName":"any"}', [standIn('any', { file: path })]);
  if (!table) return undefined;
  const entries = (list.node.children ?? []).flatMap((node, index) =>
    (readWith(json.compact(node))?.entries ?? []).map((entry) => ({ ...entry, locate: locateIn([ENTRIES, index]) })),
  );
  const locate = locateIn([]);
  const isImplied = table.database.place.file === path;
  const database = isImplied ? { ...table.database, place: locate(['dataFilePath']) } : table.database;
  return { ...table, database, entries, locate };
}
