import type { Locate } from '../../base/config/config-file.js';
import { matchName } from '../../base/match-name.js';
import type { ParsedFilter } from '../../filters/index.js';
import type { DatabaseConfig } from '../../plugin/connection.js';
import type { SourcePlugin } from '../../plugin/source.js';
import type { TableName } from '../../plugin/table.js';
import type { MirrorSettings } from '../../plugin/write/mirror.js';

/** What a job says of one table. */
export interface TableRule {
  readonly name: string;
  readonly target?: string | undefined;
  readonly filter: ParsedFilter | undefined;
  readonly excluded: readonly string[];
  /** Whether only a wildcard has chosen the table. */
  readonly isImplied?: boolean;
  readonly locate: Locate;
}

export interface MirrorSource {
  readonly database: DatabaseConfig;
  readonly plugin: SourcePlugin;
  /** Empty for all that the database lists. */
  readonly schema: string;
  readonly rules: readonly TableRule[];
  /** With wildcards. One that starts with `!` takes tables away from the others. */
  readonly patterns: readonly string[];
  readonly target: MirrorSettings & { readonly isUntyped: boolean };
  readonly locate: Locate;
}

export const isPattern = (text: string): boolean => /^!|[*?]/.test(text);

export const digestOf = ({ target, filter, excluded }: TableRule): string =>
  JSON.stringify([target, filter?.source, [...excluded].sort()]);

export const isRestricted = ({ filter, excluded }: TableRule): boolean => filter !== undefined || excluded.length > 0;

export function anyOf(globs: readonly string[]): RegExp {
  const escaped = globs.map((glob) => glob.replace(/[\\^$.+()[\]{}|/]/g, '\\$&'));
  return new RegExp(`^(${escaped.join('|').replace(/\*+/g, '.*').replaceAll('?', '.')})$`, 'isu');
}

/** Those of a schema, or of all if it is empty, that are not our own. */
export function tablesIn<Table extends TableName>(schema: string, listed: readonly Table[]): Table[] {
  const inSchema = schema ? matchName(schema, listed, (table) => table.schema) : listed;
  return inSchema.filter(({ name }) => !/^_?dbnotify_/i.test(name));
}

/** The tables that a mirror takes, each with its rule. */
export function chooseTables(source: MirrorSource, listed: readonly TableName[]): Map<TableName, TableRule> {
  const { schema, rules, patterns, locate } = source;
  const tables = tablesIn(schema, listed);
  // Where two spellings name one table, the rule that leaves something out wins.
  const chosen = new Map(
    rules
      .toSorted((a, b) => Number(isRestricted(a)) - Number(isRestricted(b)))
      .flatMap((rule) => matchName(rule.name, tables, ({ name }) => name).map((table) => [table, rule] as const)),
  );
  const wanted = anyOf(patterns.filter((pattern) => !pattern.startsWith('!')));
  const unwanted = anyOf(patterns.flatMap((pattern) => (pattern.startsWith('!') ? pattern.slice(1) : [])));
  for (const table of tables) {
    const { name } = table;
    if (chosen.has(table) || !wanted.test(name) || unwanted.test(name)) continue;
    chosen.set(table, { name, filter: undefined, excluded: [], isImplied: true, locate: () => locate(['tables']) });
  }
  return chosen;
}
