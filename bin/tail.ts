import { join, resolve } from 'node:path';
import { parseTree } from 'jsonc-parser';
import { expandVariables } from '../base/config/expand-variables.js';
import { LocatedJson } from '../base/located-json.js';
import { ErrorList, formatError, NotifyError } from '../base/notify-error.js';
import { pause } from '../base/waiting.js';
import { filterFault, matchesTopic } from '../clients/mqtt/topic-filter.js';
import { MIN_MASK_KEY_LENGTH } from '../host/config/connections-schema.js';
import { CONNECTIONS_FILE, readConfigFolder, TABLES_FOLDER } from '../host/config/read-config-folder.js';
import { PluginLoader } from '../host/plugins/plugin-loader.js';
import { tryParseJson } from '../loaders/records/datum-json.js';
import { parseTableFile } from '../notifier/config/parse-table-file.js';
import { filtersOf } from '../notifier/config/parse-topic.js';
import type { ConfigContext, ConnectionsConfig, EntryConfig, TopicTemplate } from '../notifier/config/types.js';
import { topicsOfAnyTable } from '../notifier/routes/fit-topic.js';
import { type BrokerConfig, findConnection } from '../plugin/connection.js';
import { builtIns } from './built-ins.js';
import type { FolderOptions } from './folder-options.js';
import { stopSignal } from './stop-signal.js';
import { type Heard, jsonLine, Listener } from './tail/listener.js';
import { formatDiff } from './terminal/format-diff.js';
import { createStyle } from './terminal/style.js';

const REREAD_MS = 1000;

export interface TailOptions extends FolderOptions {
  readonly json?: boolean;
  readonly broker?: string;
}

export async function tail(topic: string | undefined, { config, json, broker }: TailOptions): Promise<void> {
  const stop = new AbortController();
  void stopSignal().then(() => stop.abort());
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => stop.abort());
  if (topic !== undefined) checkFilter(topic);

  const { connections: bytes } = await readConfigFolder(config);
  if (bytes instanceof NotifyError) throw bytes;
  const loader = brokerLoader(config, bytes);
  try {
    const parsed = await loader.readConnections(join(config, CONNECTIONS_FILE), bytes);
    if ('errors' in parsed) throw new ErrorList(parsed.errors);
    const style = createStyle();
    const diffs = ({ topic, payload }: Heard) => messagesIn(payload).map((each) => formatDiff(topic, each, style));
    const print = (heard: Heard) => process.stdout.write(`${json ? jsonLine(heard) : diffs(heard).join('\n')}\n`);
    const listeners = chooseBrokers(parsed.value, broker).map((each) => new Listener(each, print));

    const readEntries = entryReader(config, parsed.value, loader);
    const aim = async () => {
      const entries = topic === undefined ? await readEntries() : [];
      for (const listener of listeners) {
        const templates = entries.filter((each) => each.broker === listener.broker.name).flatMap(topicsOfAnyTable);
        listener.listenTo(topic === undefined ? topicFilters(templates) : [topic]);
      }
    };
    await aim();
    const results = Promise.all(listeners.map((listener) => listener.run(stop.signal))).finally(() => stop.abort());
    while (!stop.signal.aborted) await pause(REREAD_MS, stop.signal).then(aim);
    if ((await results).includes(false)) process.exitCode = 1;
  } finally {
    await loader.close();
  }
}

/** Those of a batch, each as its own text so that no number is rounded. Any other payload is one message. */
export function messagesIn(payload: Buffer): Buffer[] {
  const text = payload.toString();
  if (!text.startsWith('[{') || tryParseJson(text) === undefined) return [payload];
  try {
    const elements = parseTree(text)?.children ?? [];
    if (elements.some(({ type }) => type !== 'object')) return [payload];
    return elements.map(({ offset, length }) => Buffer.from(text.slice(offset, offset + length)));
  } catch {
    // Nesting deeper than the stack.
    return [payload];
  }
}

function chooseBrokers({ brokers }: ConnectionsConfig, name: string | undefined): BrokerConfig[] {
  const named = name === undefined ? undefined : findConnection(name, brokers, 'brokers');
  if (named instanceof NotifyError) throw named;
  const chosen = (named ? [named] : brokers).filter(({ type }) => type === 'mqtt');
  if (chosen.length > 0) return chosen;
  throw new NotifyError({
    code: 'TAIL_NO_BROKER',
    message: named ? `The broker "${named.name}" is not an MQTT broker` : `${CONNECTIONS_FILE} has no MQTT broker`,
    remedy: 'tail speaks MQTT only. Read Kafka with its own client. For a webhook, "dbnotify try" shows what is sent.',
  });
}

/** Gives the entries of all table files. As in the host, a file that turns invalid keeps its last good version. */
function entryReader(folder: string, connections: ConnectionsConfig, context: ConfigContext) {
  let known = new Map<string, { bytes: Buffer; entries: readonly EntryConfig[] }>();
  return async (): Promise<EntryConfig[]> => {
    const { tables } = await readConfigFolder(folder);
    if (!(tables instanceof NotifyError)) {
      known = new Map([...known].filter(([name]) => tables.has(name)));
      for (const [name, bytes] of tables) {
        const last = known.get(name);
        if (bytes instanceof NotifyError || last?.bytes.equals(bytes)) continue;
        const parsed = parseTableFile(join(folder, TABLES_FOLDER, name), bytes, connections, context);
        if ('errors' in parsed) console.error(formatError(parsed.errors[0]));
        known.set(name, { bytes, entries: 'value' in parsed ? parsed.value.entries : (last?.entries ?? []) });
      }
    }
    return [...known.values()].flatMap(({ entries }) => entries);
  };
}

/** Reads a connections file for its brokers. A second terminal need not have the variables that only databases and masks use. */
export function brokerLoader(folder: string, bytes: Buffer): PluginLoader {
  const sources = builtIns.sources.map((source) => ({ ...source, checkSettings: () => [] }));
  const targets = builtIns.targets.map((target) => ({ ...target, checkSettings: () => [] }));
  const env = { ...process.env };
  const json = LocatedJson.parse('', bytes);
  if (!Array.isArray(json)) {
    const unused = ['databases', 'maskKey'].map((key) => json.find([key]));
    const inUnused = unused.map(({ found, node }) => (found ? unsetIn(node) : []));
    const all = inUnused.flat();
    const everywhere = unsetIn(json.root);
    const count = (names: string[], name: string) => names.filter((each) => each === name).length;
    for (const name of all) if (count(all, name) === count(everywhere, name)) env[name] = name;
    for (const name of inUnused[1] ?? []) if (env[name]) env[name] = name.padEnd(MIN_MASK_KEY_LENGTH, '_');
  }
  return new PluginLoader({ configDir: resolve(folder), env, builtIns: { ...builtIns, sources, targets } });
}

function unsetIn(node: LocatedJson['root']): string[] {
  if (node.type !== 'string') return node.children?.flatMap(unsetIn) ?? [];
  return expandVariables(node.value, process.env, false).unset.map(({ name }) => name);
}

/** The fewest filters that hear these topics. A broker may send a message once for each filter that it matches. */
export function topicFilters(templates: readonly TopicTemplate[]): string[] {
  const all = [...new Set(templates.flatMap(filtersOf))];
  const wide = all.filter((filter) => filter.includes('+'));
  return all.filter((filter) => !wide.some((other) => other !== filter && matchesTopic(other, filter)));
}

function checkFilter(filter: string): void {
  if (filterFault(filter) === undefined) return;
  throw new NotifyError({
    code: 'TAIL_TOPIC_INVALID',
    message: 'This is not an MQTT topic filter',
    remedy: 'Write "+" for one whole level, or "#" as the last level for all the rest, as in \'shop/+/large/#\'.',
  });
}
