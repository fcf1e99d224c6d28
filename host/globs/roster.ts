// Which tables a glob takes. No I/O.
import { didYouMean } from '../../base/config/config-errors.js';
import { nearestName } from '../../base/nearest-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { tablePlace } from '../../notifier/check/describe-table.js';
import { variableNamed } from '../../notifier/config/parse-topic.js';
import { isGlob } from '../../notifier/config/read-table-keys.js';
import type { TableFileConfig } from '../../notifier/config/types.js';
import { anyOf, tablesIn } from '../../notifier/mirror/mirror-source.js';
import type { ListedTable, SourcePlugin } from '../../plugin/source.js';
import { type TableName, tableKey, tableLabel } from '../../plugin/table.js';

export interface Scope {
  readonly schema: string;
  readonly pattern: string;
}

export interface RosterTable extends ListedTable {
  readonly isExcluded?: boolean | undefined;
  /** It came after the glob, and has yet to be applied. So what was written to it until then is owed. */
  readonly isLater?: boolean | undefined;
  /** It is held back, since it may be this guarded table under a new name. */
  readonly renamedFrom?: string | undefined;
  /** It may be a member under a new name. It is held back unless it has these fields, which that one hid. */
  readonly heirOf?: { readonly name: string; readonly hidden: readonly string[] } | undefined;
  /** It is held back, since this item of `excludedTables` may be a slip for it. */
  readonly meantBy?: string | undefined;
}

/** The tables that a glob matched when its database was last listed. It is stored. */
export interface Roster extends Scope {
  /** The id of the journal. */
  readonly source: number;
  readonly tables: readonly RosterTable[];
}

/** What is known of a table that a glob has taken. */
export interface Members {
  isApplied(table: string): boolean;
  /** Whether the file's names mean columns that the table now has under others, which a new member would not know. */
  hasRenames(table: string): boolean;
  /** The names that the file hides and that the table had. */
  hiddenIn(table: string): readonly string[];
}

/** A glob's member is named `file/table`. No file's name has a slash. */
export const memberName = (file: string, table: string): string => `${file}/${table}`;
export const fileOf = (name: string): string => name.split('/', 1)[0] ?? name;
export const tableOf = (name: string): string | undefined => name.slice(fileOf(name).length + 1) || undefined;

/** What a file with a glob says of one table. */
export function memberConfig(config: TableFileConfig, tableName: string): TableFileConfig {
  if (!isGlob(config.tableName)) return config;
  return { ...config, tableName, entries: config.entries.map((entry) => ({ ...entry, isOfGlob: true })) };
}

export function scopeOf({ database, ownerName, tableName = '' }: TableFileConfig, sources: readonly SourcePlugin[]) {
  const traits = sources.find(({ type }) => type === database.type)?.traits;
  return { schema: ownerName || (traits?.defaultSchema ?? ''), pattern: tableName } satisfies Scope;
}

export function matching<Table extends TableName>({ schema, pattern }: Scope, tables: readonly Table[]): Table[] {
  const wanted = anyOf([pattern]);
  return tablesIn(tables.some((table) => table.schema) ? schema : '', tables).filter(({ name }) => wanted.test(name));
}

/** Those of `tables` that a file takes, or would but for a hold. */
export function taken<Table extends TableName>(config: TableFileConfig, scope: Scope, tables: readonly Table[]) {
  const unwanted = anyOf(config.excludedTables ?? []);
  return matching(scope, tables).filter(({ name }) => !unwanted.test(name));
}

/** The tables of the next roster. `before` is of the same database. */
export function reviewRoster(
  config: TableFileConfig,
  scope: Scope,
  listed: readonly ListedTable[],
  before: Roster | undefined,
  members: Members,
): RosterTable[] {
  const matched = matching(scope, listed);
  const included = new Set(taken(config, scope, matched));
  const known = new Map(before?.tables.map((table) => [tableKey(table), table]));
  const wouldHaveBeenSeen = new Set(before ? matching(before, listed) : []);
  const keys = new Set(listed.map(tableKey));
  const unused = unusedExclusions(config, matched).filter((item) => !isGlob(item));
  // Without ids, a rename shows only as one name that goes while another comes.
  const formerOf = ({ id }: ListedTable) =>
    before?.tables.filter((old) => (id === undefined ? !keys.has(tableKey(old)) : old.id === id)) ?? [];
  return matched.map((table): RosterTable => {
    const { schema, name, id } = table;
    if (!included.has(table)) return { schema, name, id, isExcluded: true };
    if (members.isApplied(name)) return { schema, name, id };
    const old = known.get(tableKey(table));
    const isLater = (old ? old.isLater : wouldHaveBeenSeen.has(table)) || undefined;
    const former = old || (id === undefined && !isLater) ? [] : formerOf(table);
    const guard = former.find((it) => it.isExcluded || it.renamedFrom || it.meantBy || members.hasRenames(it.name));
    const renamedFrom = old?.renamedFrom ?? guard?.renamedFrom ?? guard?.name;
    const hiders = former.map((it) => it.heirOf ?? { name: it.name, hidden: members.hiddenIn(it.name) });
    const heirOf = old?.heirOf ?? hiders.find(({ hidden }) => hidden.length > 0);
    const meantBy = isLater ? undefined : unused.find((item) => mayMean(item, table));
    return { schema, name, id, isLater, renamedFrom, heirOf, meantBy };
  });
}

function unusedExclusions({ excludedTables = [] }: TableFileConfig, matched: readonly TableName[]): string[] {
  return excludedTables.filter((item) => {
    const pattern = anyOf([item]);
    return !matched.some(({ name }) => pattern.test(name));
  });
}

export function mayMean(item: string, { name }: { readonly name: string }): boolean {
  if (item.toLowerCase().endsWith(`.${name.toLowerCase()}`)) return true;
  return Math.abs(item.length - name.length) <= 2 && nearestName(item, [name]) !== undefined;
}

export function exclusionWarnings(config: TableFileConfig, matched: readonly TableName[]): NotifyError[] {
  const names = matched.map(({ name }) => name);
  return unusedExclusions(config, matched).map(
    (item) =>
      new NotifyError({
        code: 'GLOB_EXCLUSION_UNUSED',
        message: `"excludedTables" has ${JSON.stringify(item)}, which is none of the tables that the file matches`,
        remedy: `${didYouMean(item, names)}Correct it or remove it, unless such a table is yet to come.`,
        place: config.locate(['excludedTables', config.excludedTables?.indexOf(item) ?? 0]),
      }),
  );
}

export function holdOf(config: TableFileConfig, table: RosterTable): NotifyError | undefined {
  const held = (reason: string, remedy: string) =>
    new NotifyError({
      code: 'GLOB_TABLE_HELD',
      message: `${tableLabel(table)} is not published: ${reason}`,
      remedy,
      place: tablePlace(config),
    });
  if (table.renamedFrom) {
    return held(
      `it may be ${JSON.stringify(table.renamedFrom)} renamed, all or part of which the file keeps back`,
      'Add it to "excludedTables". To publish it, then take it out again, or give it a file of its own.',
    );
  }
  if (!table.meantBy) return undefined;
  return held(
    `${JSON.stringify(table.meantBy)} in "excludedTables" names no table, and may be a slip for it`,
    `Correct the name. If it is that of a table to come, write ${JSON.stringify(`${table.meantBy}*`)}.`,
  );
}

/** What is wrong with a file only if its table's name is a glob. */
export function globMistakes({ entries }: TableFileConfig): NotifyError[] {
  return entries.flatMap(({ retain, topicTemplate, locate }) => {
    const variables = topicTemplate.fields.map(({ name }) => variableNamed(name));
    if (!retain || !variables.includes(undefined) || variables.includes('$table')) return [];
    return new NotifyError({
      code: 'LIVE_VIEW_INVALID',
      message: 'The rows that one table retains on these topics would replace and clear those of another',
      remedy: 'Put {$table} in the topic, as in "shop/{$table}/{id}".',
      place: locate(['topic']),
    });
  });
}

export function noMatch(config: TableFileConfig): NotifyError {
  const { database, tableName, excludedTables = [] } = config;
  const but = excludedTables.length > 0 ? ' and is not excluded' : '';
  return new NotifyError({
    code: 'TABLE_NOT_FOUND',
    message: `Database "${database.name}" has no table that matches ${JSON.stringify(tableName)}${but}`,
    remedy: 'Correct "tableName" or "ownerName", or create a table. A running host waits for one.',
    place: tablePlace(config),
  });
}
