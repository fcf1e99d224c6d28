import { NotifyError } from '../../base/notify-error.js';
import { existingRowsUnsupported } from '../../notifier/capture/capture.js';
import { CheckClient } from '../../notifier/check/check-client.js';
import { describeTable, tablePlace } from '../../notifier/check/describe-table.js';
import type { TableFileConfig } from '../../notifier/config/types.js';
import type { DatabaseConfig } from '../../plugin/connection.js';
import type { SourcePlugin, SourceSession } from '../../plugin/source.js';
import { type Column, type TableName, tableKey } from '../../plugin/table.js';
import { findSlips } from '../globs/hidden-fields.js';
import { checkGroup } from './check-group.js';
import type { NameCheck } from './check-names.js';
import { expandGlob } from './expand-glob.js';
import type { Findings } from './findings.js';

/** One source, however many names lead to it, and the files that name its tables. */
export interface Source {
  readonly identity: string;
  readonly database: DatabaseConfig;
  readonly plugin: SourcePlugin;
  readonly files: TableFileConfig[];
}

export interface DatabaseCheckOptions {
  readonly ownerId: string;
  readonly group: string | undefined;
  /** Whether a full journal stops capture, and leaves the database to keep the changes. */
  readonly pausesWhenFull: boolean;
  /** Whether a database that nothing reads may be a job's target, and so need not be fit for capture. */
  readonly hasJobs: boolean;
  readonly findings: Findings;
  readonly names: NameCheck;
}

/** Adds all that is wrong with a database and its files to the findings, and returns the set-up SQL that it lacks. */
export async function checkDatabase(source: Source, options: DatabaseCheckOptions): Promise<string> {
  const { database, plugin } = source;
  const { ownerId, group, pausesWhenFull, findings } = options;
  const client = new CheckClient(`Database "${database.name}"`);
  const fail = (error: NotifyError) => {
    findings.add([error.at(database.place)]);
    return '';
  };
  try {
    const inGroup = group && source.files.length > 0 ? await checkGroup(source, { group, ownerId }, client) : undefined;
    if (inGroup instanceof NotifyError) return fail(inGroup);
    findings.add(inGroup?.findings.map(({ error }) => error.at(database.place)) ?? []);
    const session = await client.open(
      plugin,
      database,
      group ? (inGroup?.ownerId ?? '') : ownerId,
      options.names.memoryOf(source.identity),
    );
    if (session instanceof NotifyError) return fail(session);
    // A source may connect on first use. Its failure is then reported once, and not for each file.
    const listed = await client.ask(async () => session.listTables?.());
    if (listed instanceof NotifyError) return fail(listed);
    if (options.hasJobs && source.files.length === 0) return '';

    const tables = await checkFiles(source, session, client, options);
    const plan = await client.ask(async () => session.plan?.([...tables.values()].map(({ table }) => table)));
    if (plan instanceof NotifyError) return fail(plan);
    for (const { error, table } of plan?.findings ?? []) {
      const file = table && tables.get(tableKey(table))?.file;
      findings.add([error.at(file ? tablePlace(file) : database.place)]);
    }
    const inspection = await client.ask(async () => session.inspect?.());
    if (inspection instanceof NotifyError) fail(inspection);
    else {
      const warnings = [(pausesWhenFull && inspection?.risk) || [], inspection?.warnings ?? []].flat();
      findings.add(
        warnings.map((warning) => warning.at(database.place)),
        'warning',
      );
    }
    return tables.size > 0 ? [inGroup?.sql, plan?.sql].filter(Boolean).join('\n') : '';
  } finally {
    await client.end();
  }
}

/** Returns the tables that exist, each with the first file that names it. */
async function checkFiles(
  { database, plugin, files: written }: Source,
  session: SourceSession,
  client: CheckClient,
  options: DatabaseCheckOptions,
) {
  const { findings, names } = options;
  const tables = new Map<string, { readonly table: TableName; readonly file: TableFileConfig }>();
  const files: TableFileConfig[] = [];
  const globs = new Map<TableFileConfig, readonly TableFileConfig[]>();
  const columns = new Map<TableFileConfig, readonly Pick<Column, 'name'>[]>();
  for (const file of written) {
    const past = names.pastOf(file);
    const glob = past && (await expandGlob(file, { plugin, session, client }, past));
    files.push(...(glob?.members ?? [file]));
    if (!glob) continue;
    globs.set(file, glob.members);
    names.addMembers(file, glob.members);
    findings.add(glob.errors);
    findings.add(glob.warnings, 'warning');
  }
  // In turn, so that a deadline measures one answer and not the queue before it.
  for (const file of files) {
    const shape = await describeTable(file, session, client);
    if (shape instanceof NotifyError) {
      findings.add([shape.at(shape.code === 'NO_ANSWER' ? database.place : tablePlace(file))]);
      continue;
    }
    const { columns: meant, former } = names.fit(file, shape);
    columns.set(file, [...shape.columns, ...(shape.unavailable ?? []), ...meant, ...former]);
    const refused = session.readRows ? [] : file.entries.filter((entry) => entry.includeExistingRecords);
    findings.add(refused.map(({ locate }) => existingRowsUnsupported(database).at(locate(['includeExistingRecords']))));
    const table = { schema: shape.schema, name: shape.name };
    if (!tables.has(tableKey(table))) tables.set(tableKey(table), { table, file });
  }
  for (const [file, members] of globs) {
    const { warnings, refused } = findSlips(file, new Map(members.map((it) => [it, columns.get(it) ?? []])));
    findings.add([...refused.values()]);
    findings.add(warnings, 'warning');
  }
  return tables;
}
