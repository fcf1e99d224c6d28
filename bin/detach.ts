import { existsSync } from 'node:fs';
import { join, parse, resolve } from 'node:path';
import { pino } from 'pino';
import { didYouMean } from '../base/config/config-errors.js';
import { matchName } from '../base/match-name.js';
import { NotifyError } from '../base/notify-error.js';
import { ConnectionsFile } from '../host/config/connections-file.js';
import { CONNECTIONS_FILE, readConfigFolder } from '../host/config/read-config-folder.js';
import { detachGroup } from '../host/group/detach-group.js';
import { STATE_FILE } from '../host/state/layout.js';
import { openState } from '../host/state/open-state.js';
import { DETACHED, DETACHED_KEY, DetachedTables } from '../notifier/capture/detached-tables.js';
import { JournalSink } from '../notifier/capture/journal-sink.js';
import type { Journal } from '../notifier/journal/journal.js';
import { Journals } from '../notifier/journal/journals.js';
import type { StateStore } from '../notifier/state/state-store.js';
import { type DatabaseConfig, notASource, sourcesAmong } from '../plugin/connection.js';
import type { Memory, Settings } from '../plugin/connector.js';
import type { SourcePlugin } from '../plugin/source.js';
import { withPlugins } from './built-ins.js';
import type { FolderOptions } from './folder-options.js';
import { printable } from './terminal/style.js';

const log = pino({ enabled: false });
const say = (line: string) => console.log(printable(line));

interface Target {
  readonly name: string;
  readonly source: SourcePlugin;
  readonly settings: Settings;
  /** Absent if the state folder has never known the database. */
  readonly journal: Journal | undefined;
}

interface Surroundings {
  readonly declared: readonly DatabaseConfig[];
  readonly sources: readonly SourcePlugin[];
  readonly state: StateStore | undefined;
}

export async function detach(given: string, options: FolderOptions & { takeOver?: boolean }): Promise<void> {
  const configDir = resolve(options.config);
  await withPlugins(configDir, async (plugins) => {
    const { connections } = await readConfigFolder(configDir);
    const hasFile = existsSync(join(configDir, CONNECTIONS_FILE));
    // Reading sets the level of the logger that it is given, which would switch `log` on.
    const silent = pino({ enabled: false });
    const config = hasFile ? (await ConnectionsFile.read(connections, plugins, silent)).config : undefined;
    const declared = config?.databases ?? [];
    const state = openIfPresent(resolve(options.state));
    try {
      const targets = await findTargets(given, { declared, sources: plugins.sources, state });
      if (targets.length === 0) say("Nothing of dbnotify's is in that database.");
      for (const target of targets) await detachOne(target, state, options.takeOver ?? false, config?.failoverGroup);
    } finally {
      state?.close();
    }
  });
}

/** Its lock keeps a host from starting meanwhile. */
function openIfPresent(folder: string): StateStore | undefined {
  try {
    return existsSync(join(folder, STATE_FILE)) ? openState(folder) : undefined;
  } catch (error) {
    if (!(error instanceof NotifyError) || error.code !== 'STATE_IN_USE') throw error;
    const remedy =
      "Nothing was changed. Stop that host, remove the database's table files, run this again, and start the host.";
    throw error.with({ remedy });
  }
}

async function detachOne(
  target: Target,
  state: StateStore | undefined,
  takeOver: boolean,
  group?: string,
): Promise<void> {
  const {
    name,
    journal,
    settings,
    source: { groups: support },
  } = target;
  let steps = 0;
  const report = (step: string) => {
    // The first step ends capture. With a position, a host started after an interruption would set it up again.
    if (steps++ === 0 && state && journal) forgetPosition(state, journal);
    say(step);
  };
  const memory = state && journal ? state.memory(memoryScope(journal)) : new Map<string, string | undefined>();
  const remove = (ownerId = state?.id ?? '') => removeSetup(target, { ownerId, takeOver, memory }, report);
  const sql = await (group && support ? detachGroup({ group, name, settings, support, report }, remove) : remove());
  if (state && journal) forgetDatabase(state, journal);
  if (sql) {
    const cause =
      settings.setup === 'manual' ? `"setup" is "manual", so the schema of "${name}" was not changed. ` : '';
    say(`${cause}To finish, run:`);
    console.log(process.stdout.isTTY ? sql.split('\n').map(printable).join('\n') : sql);
  } else if (steps === 0) say(`Nothing of dbnotify's is in "${name}".`);
  else say(`Detached "${name}". If a table file still names it, "dbnotify run" sets it up again.`);
}

async function removeSetup(
  { name, source, settings, journal }: Target,
  context: { readonly ownerId: string; readonly takeOver: boolean; readonly memory: Memory },
  report: (step: string) => void,
): Promise<string> {
  if (source.traits?.isFile && journal && !existsSync(String(settings.path))) {
    report(`${settings.path} does not exist, so only the state folder is changed`);
    return '';
  }
  const over = new AbortController();
  const session = await source.open(settings, { ...context, name, log, signal: over.signal });
  try {
    if (session.detach) return await session.detach(report);
    throw new NotifyError({
      code: 'DETACH_UNSUPPORTED',
      message: `The "${source.type}" source cannot detach a database`,
      remedy: 'Remove by hand what it set up, as its own documentation says.',
    });
  } finally {
    over.abort();
    await session.close();
  }
}

/** The databases that a name, a path or a URL stands for. Their entries in the connections file count, if they have any. */
async function findTargets(given: string, { declared, sources, state }: Surroundings): Promise<Target[]> {
  const journals = state ? new Journals(state).all : [];
  const resolveEntry = ({ name, type, settings }: Pick<DatabaseConfig, 'name' | 'type' | 'settings'>) => {
    const source = sources.find((each) => each.type === type);
    if (!source) throw new RangeError(`there is no source of type "${type}"`);
    const identity = `${type}:${source.identify?.(settings) ?? name}`;
    return { name, source, settings, identity, journal: journals.find((each) => each.identity === identity) };
  };
  const entries = sourcesAmong(declared).map(resolveEntry);

  for (const source of existsSync(given) ? [] : sources) {
    const own = journals.filter(({ identity }) => identity.startsWith(`${source.type}:`));
    const known = new Map(
      own.flatMap((journal) => (state ? [[state.memory(memoryScope(journal)), journal] as const] : [])),
    );
    const found = await source.findSetups?.(given, state?.id ?? '', [...known.keys()]);
    if (!found) continue;
    return found.map(({ name, settings, memory }) => {
      const journal = memory && known.get(memory);
      const setup = journal && entries.find((entry) => entry.journal === journal)?.settings.setup;
      return { name: journal?.name ?? name, source, settings: { ...settings, setup }, journal };
    });
  }

  const named = matchName(given, entries, ({ name }) => name);
  if (named.length === 1) return named;
  const fileType = sources.find(({ traits }) => traits?.isFile)?.type ?? '';
  const atPath = (path: string) => {
    const file = resolveEntry({ name: parse(path).name, type: fileType, settings: { path } });
    return entries.find(({ identity }) => identity === file.identity) ?? file;
  };
  const file = atPath(resolve(given));
  if (file.journal || existsSync(given)) return [file];
  const past = matchName(given, journals, ({ name }) => name);
  const [journal] = past;
  if (past.length === 1 && journal?.identity.startsWith(`${fileType}:`))
    return [atPath(journal.identity.slice(fileType.length + 1))];

  const [files] = matchName(
    given,
    declared.filter(({ isOnlyTarget }) => isOnlyTarget),
    ({ name }) => name,
  );
  if (files) throw notASource(files);

  // It may be a mistyped URL, with a password in it.
  const shown = /[:@=]/.test(given) ? 'That' : JSON.stringify(given);
  const names = entries.map(({ name }) => name);
  throw new NotifyError({
    code: 'DETACH_UNKNOWN',
    message: `${shown} is neither one of the "databases" in dbnotifyconnections.json nor a file`,
    remedy: `${didYouMean(given, names)}Give a "databaseName", a SQLite file's path, or a postgres:// URL.`,
  });
}

/**
 * Ends the journal with a gap, and forgets the position, so that only a table file can make a host set the database up
 * again. Stored changes stay. The gap starts an epoch, so later ids sort after theirs whatever the source then counts.
 */
function forgetPosition(state: StateStore, journal: Journal): void {
  const { position } = journal;
  if (position === undefined) return;
  const sink = new JournalSink(journal, { stored: () => true, async room() {}, gap() {} }, new AbortController());
  state.writeDurably(() => {
    sink.gap(DETACHED, position);
    new DetachedTables(state.memory(memoryScope(journal))).addWatched();
    state.db.prepare('UPDATE sources SET position = NULL WHERE id = ?').run(journal.id);
  });
  journal.position = undefined;
}

const memoryScope = (journal: Journal): string => `source ${journal.id}`;

/** Also forgets all that was remembered of it, except which tables are owed a gap. */
function forgetDatabase(state: StateStore, journal: Journal): void {
  forgetPosition(state, journal);
  state.writeDurably(() =>
    state.db.prepare('DELETE FROM memory WHERE scope = ? AND key <> ?').run(memoryScope(journal), DETACHED_KEY),
  );
}
