import { createSecretKey } from 'node:crypto';
import { hostname } from 'node:os';
import {
  didYouMean,
  invalidValue,
  listChoices,
  missingKey,
  repeatedName,
  unsetVariable,
} from '../../base/config/config-errors.js';
import { ConfigFile } from '../../base/config/config-file.js';
import { expandVariables } from '../../base/config/expand-variables.js';
import type { Parsed } from '../../base/config/mistakes.js';
import type { InferValid } from '../../base/config/schema.js';
import { SchemaReader } from '../../base/config/schema-reader.js';
import type { JsonPath } from '../../base/located-document.js';
import { NotifyError, type Place } from '../../base/notify-error.js';
import type { ConfigContext, ConnectionsConfig } from '../../notifier/config/types.js';
import { type DatabaseConfig, notForGroups } from '../../plugin/connection.js';
import type { Connector, Settings } from '../../plugin/connector.js';
import { pluginOf } from '../plugins/call-guard.js';
import {
  brokerKind,
  type ConnectionKind,
  connectionSchema,
  connectionsSchema,
  databaseKind,
} from './connections-schema.js';

interface Reading {
  readonly file: ConfigFile;
  readonly reader: SchemaReader;
  readonly env: NodeJS.ProcessEnv;
}

/** The modules that the file lists in `plugins`. Its mistakes are left for `parseConnections` to report. */
export function pluginsOf(path: string, bytes: Buffer, context: ConfigContext): { specifier: string; place: Place }[] {
  let listed: { specifier: string; place: Place }[] = [];
  ConfigFile.read(path, bytes, (file) => {
    const { plugins = [] } = new SchemaReader(file, context).read([], connectionsSchema);
    listed = plugins.map((specifier, index) => ({ specifier, place: file.locate(['plugins', index]) }));
    return listed;
  });
  return listed.filter(({ specifier }) => expandVariables(specifier, context.env, false).unset.length === 0);
}

/** `path` is the file as errors name it. `context` must hold the plugins that it lists. */
export function parseConnections(path: string, bytes: Buffer, context: ConfigContext): Parsed<ConnectionsConfig> {
  return ConfigFile.read(path, bytes, (file) => {
    const reader = new SchemaReader(file, context);
    const written = reader.read([], connectionsSchema);
    const reading = { file, reader, env: context.env };
    const databases = readList(reading, databaseKind, [...context.sources, ...(context.targets ?? [])]);
    const brokers = readList(reading, brokerKind, context.publishers);
    const { failoverGroup } = written;
    if (failoverGroup !== undefined) refuseInGroup(file, context, databases, brokers);
    if (file.errorCount > 0) return undefined;
    const {
      serverName = failoverGroup ?? hostname(),
      logLevel,
      defaultIncludePrimaryKey,
      defaultTagChanges,
      journal,
      maskKey,
    } = written as InferValid<typeof connectionsSchema>;
    return {
      serverName,
      ...(failoverGroup !== undefined && { failoverGroup }),
      logLevel,
      defaultIncludePrimaryKey,
      defaultTagChanges,
      journal,
      ...(maskKey !== undefined && { maskKey: createSecretKey(maskKey, 'utf8') }),
      ...(context.functions && { functions: context.functions }),
      databases: databases.map(({ connection }) =>
        context.sources.some(({ type }) => type === connection.type)
          ? connection
          : { ...connection, isOnlyTarget: true },
      ),
      brokers: brokers.map(({ connection, keys }) => ({
        ...connection,
        reconnectFrequencySeconds: Number(keys.reconnectFrequencySeconds),
        ...(typeof keys.maxMessagesPerSecond === 'number' && { maxMessagesPerSecond: keys.maxMessagesPerSecond }),
      })),
    };
  });
}

interface Entry {
  readonly connection: DatabaseConfig;
  readonly keys: Settings;
  readonly path: JsonPath;
}

function refuseInGroup(file: ConfigFile, { sources }: ConfigContext, databases: Entry[], brokers: Entry[]): void {
  for (const { connection, path } of databases) {
    const source = sources.find(({ type }) => type === connection.type);
    if (!source || source.groups) continue;
    const reason = source.traits?.isFile
      ? `The database "${connection.name}" is a file on one machine, which no other host can go on with`
      : `The "${source.type}" source has no lock by which to elect a leader`;
    file.reportAt([...path, 'type'], notForGroups(reason));
  }
  for (const { path } of brokers.filter(({ connection, keys }) => keys.embedded && !connection.plugin)) {
    const reason = 'The embedded broker keeps its subscribers and their messages on one host';
    file.reportAt([...path, 'embedded'], notForGroups(reason));
  }
}

function readList(reading: Reading, kind: ConnectionKind, plugins: readonly Connector[]) {
  const { file, reader } = reading;
  const list = file.nodeAt([kind.list]);
  const entries: Entry[] = [];
  const lines = new Map<unknown, number | undefined>();
  for (const index of (list?.type === 'array' ? (list.children ?? []) : []).keys()) {
    const path = [kind.list, index];
    const plugin = choosePlugin(reading, path, kind, plugins);
    if (!plugin) continue;
    const errorsBefore = file.errorCount;
    const keys = reader.read(path, connectionSchema(kind, plugin)) as Settings;
    const settings = Object.fromEntries(Object.entries(keys).filter(([key]) => !Object.hasOwn(kind.properties, key)));
    for (const { key, error } of file.errorCount === errorsBefore ? (plugin.checkSettings?.(settings) ?? []) : []) {
      file.reportAt(key === undefined ? path : [...path, ...key.split('.')], error);
    }
    const name = keys[kind.nameKey];
    if (typeof name !== 'string') continue;
    const place = file.locate(path);
    if (lines.has(name)) file.reportAt([...path, kind.nameKey], repeatedName(kind.nameKey, lines.get(name)));
    else lines.set(name, place.line);
    const owner = pluginOf(plugin);
    const connection = { name, type: plugin.type, ...(owner && { plugin: owner }), settings, place };
    entries.push({ connection, keys, path });
  }
  return entries;
}

function choosePlugin({ file, env }: Reading, path: JsonPath, kind: ConnectionKind, plugins: readonly Connector[]) {
  if (file.nodeAt(path)?.type !== 'object') {
    const remedy = `Write it as { "${kind.nameKey}": … }.`;
    file.reportAt(path, invalidValue(`Each item of "${kind.list}" must be an object in { }`, remedy));
    return undefined;
  }
  const node = file.nodeAt([...path, 'type']);
  const { text, unset } = expandVariables(String(node?.value ?? ''), env, false);
  for (const { name } of unset) file.reportAt([...path, 'type'], unsetVariable(name));
  if (unset.length > 0) return undefined;
  const type = node ? text.toLowerCase() : kind.defaultType;
  const plugin = plugins.find((each) => each.type.toLowerCase() === type);
  if (plugin) return plugin;
  const types = [...new Set(plugins.map((each) => each.type))];
  const remedy = `${didYouMean(type, types)}Set "type" to ${listChoices(types)}, or list its module in "plugins".`;
  file.reportAt(
    [...path, 'type'],
    node
      ? new NotifyError({ code: 'CONFIG_UNKNOWN_TYPE', message: `"${kind.list}" cannot have this "type"`, remedy })
      : missingKey('type', remedy),
  );
  return undefined;
}
