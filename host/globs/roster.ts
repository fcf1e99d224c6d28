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
  /** It is held back, since it may be this guarded table under a new name, or a copy of it. */
  readonly renamedFrom?: string | undefined;
  /** It may be a member under a new name. It is held back unless it has these fields, which that one hid. */
  readonly heirOf?: { readonly name: string; readonly hidden: readonly string[] } | undefined;
  /** It is held back, since its rows include those of this excluded table. */
  readonly parentOf?: string | undefined;
}

/** The tables that a glob matched when its database was last listed. It is stored. */
export interface Roster extends Scope {
  /** The id of the journal. */
  readonly source: number;
  readonly tables: readonly RosterTable[];
  /** The items of `excludedTables` that have named a table at some time, and so are no slips. */
  readonly proven?: readonly string[];
}

type Review = Pick<Roster, 'tables' | 'proven'>;

/** What people and migration tools put around a table's name to name a copy of it. */
const COPY_AFFIXES = /^([\W_\d]|new|old|orig|bak|bkp|backup|copy|archived?|te?mp|alembic|gho|del|lhm[an]|v)*$/;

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

/** The next roster. `before` is of the same database. */
export function reviewRoster(
  config: TableFileConfig,
  scope: Scope,
  listed: readonly ListedTable[],
  before: Roster | undefined,
  members: Members,
): Review {
  const { excludedTables = [] } = config;
  const matched = matching(scope, listed);
  const included = new Set(taken(config, scope, matched));
  const excluded = matched.filter((table) => !included.has(table));
  const known = new Map(before?.tables.map((table) => [tableKey(table), table]));
  const wouldHaveBeenSeen = new Set(before ? matching(before, listed) : []);
  const keys = new Set(listed.map(tableKey));
  const ids = new Set(matched.map(({ id }) => id));
  const unused = unusedExclusions(config, matched);
  const proven = excludedTables.filter((item) => !unused.includes(item) || before?.proven?.includes(item));
  const holdBefore = holdsOf(config, before);
  const isGuarded = (old: RosterTable) => old.isExcluded || holdBefore(old) || members.hasRenames(old.name);
  let guarded: string[] | undefined;
  const originalOf = (copy: string) => {
    guarded ??= [...excluded, ...(before?.tables.filter(isGuarded) ?? [])].map(({ name }) => name);
    return [...guarded, ...excludedTables].find((name) => mayBeCopy(copy.toLowerCase(), name.toLowerCase()));
  };
  const parentsOfExcluded = ancestorsOf(excluded, listed);
  // Without ids, a rename shows only as one name that goes while another comes.
  const formerOf = ({ id }: ListedTable) =>
    before?.tables.filter((old) => (id === undefined ? !keys.has(tableKey(old)) : old.id === id)) ?? [];
  const tables = matched.flatMap((table): RosterTable | [] => {
    const { schema, name, id } = table;
    const old = known.get(tableKey(table));
    if (!included.has(table)) return { schema, name, id, isLater: old?.isLater, isExcluded: true };
    // Like a partition, it goes with its parent.
    if (table.parents?.some((parent) => parent.hasSameColumns && ids.has(parent.id))) return [];
    const common = { schema, name, id, parentOf: parentsOfExcluded.get(id) };
    if (members.isApplied(name)) return common;
    if (old) return { ...old, ...common, isExcluded: undefined };
    const isLater = wouldHaveBeenSeen.has(table) || undefined;
    const former = id === undefined && !isLater ? [] : formerOf(table);
    const guard = former.find(isGuarded);
    const hiders = former.map((it) => it.heirOf ?? { name: it.name, hidden: members.hiddenIn(it.name) });
    const heirOf = hiders.find(({ hidden }) => hidden.length > 0);
    return { ...common, isLater, renamedFrom: guard?.renamedFrom ?? guard?.name ?? originalOf(name), heirOf };
  });
  return { tables, proven };
}

function mayBeCopy(name: string, original: string): boolean {
  return name.includes(original) && COPY_AFFIXES.test(name.replace(original, ' '));
}

/** By id, each table that one of `heirs` inherits from at any level, with the name of that heir. */
function ancestorsOf(heirs: readonly ListedTable[], listed: readonly ListedTable[]): Map<string | undefined, string> {
  const parents = new Map(listed.map((table) => [table.id, table.parents]));
  const found = new Map(heirs.flatMap(({ id, name }) => (id === undefined ? [] : [[id, name] as const])));
  for (const [id, name] of found) for (const parent of parents.get(id) ?? []) found.set(parent.id, name);
  return found;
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

/**
 * The globs that `item` may be a slip for: without a schema, with the wildcard of SQL or a regular expression, or with one
 * typo among its letters. `log_2031*` and `orders_*` are no slips for `log_2030` and `orders`, nor `tmp_*` for `emp_pay`.
 */
function mendedGlobs(item: string): string[] {
  const glob = item.replace(/%|\.\*/g, '*').replace(/^.*\./, '');
  if (!isGlob(glob)) return [];
  const letters = [...glob.matchAll(/\p{L}/gu)];
  const typos = letters.flatMap(({ 0: letter, index }) => {
    const [before, after] = [glob.slice(0, index), glob.slice(index + letter.length)];
    const swapped = before + after.replace(/^\p{L}?/u, (next) => next + letter);
    const leftOut = letters.length > 3 ? [`${before}?${letter}${after}`, `${before}${letter}?${after}`] : [];
    return [swapped, ...leftOut, ...(letters.length > 4 ? [before + after, `${before}?${after}`] : [])];
  });
  return [glob, ...typos];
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

/** Returns a function that says why a table is held back, if it is. */
export function holdsOf(config: TableFileConfig, { tables, proven }: Review = { tables: [] }) {
  const slips = unusedExclusions(config, tables)
    .filter((item) => !item.includes('**') && !proven?.includes(item))
    .map((item) => ({ item, mended: anyOf(mendedGlobs(item)) }));
  return (table: RosterTable): NotifyError | undefined => {
    const held = (reason: string, remedy: string) =>
      new NotifyError({
        code: 'GLOB_TABLE_HELD',
        message: `${tableLabel(table)} is not published: ${reason}`,
        remedy,
        place: tablePlace(config),
      });
    if (table.renamedFrom) {
      return held(
        `it may be ${JSON.stringify(table.renamedFrom)} renamed or copied, all or part of which the file keeps back`,
        'Add it to "excludedTables". To publish it, then take it out again, or give it a file of its own.',
      );
    }
    if (table.parentOf) {
      return held(
        `its rows include those of ${JSON.stringify(table.parentOf)}, which inherits from it and is excluded`,
        'Exclude both or neither.',
      );
    }
    const slip = slips.find(
      ({ item, mended }) => mended.test(table.name) || (!isGlob(item) && mayMean(item, table)),
    )?.item;
    if (!slip) return undefined;
    return held(
      `${JSON.stringify(slip)} in "excludedTables" names no table, and may be a slip for it`,
      `Correct the name. If it is meant for tables to come, write ${JSON.stringify(slip.replace(/\*|$/, '**'))}.`,
    );
  };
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
