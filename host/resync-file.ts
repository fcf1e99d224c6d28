import { basename } from 'node:path';
import { matchName } from '../base/match-name.js';
import { nearestName } from '../base/nearest-name.js';
import { NotifyError } from '../base/notify-error.js';
import type { Route } from '../notifier/delivery/route.js';
import type { TableReader } from '../notifier/readers/table-reader.js';
import { fileOf, tableOf } from './globs/roster.js';
import type { HostParts } from './reconciler.js';

export interface Resynced {
  readonly file: string;
  readonly entries: readonly string[];
}

/** Sends the existing rows again for a table file's entries or a job file's jobs, by its name or path, or for one job. */
export function resyncFile(given: string, { registry, brokers, readers }: HostParts): Resynced {
  const namesOf = ({ record }: Route) => [fileOf(record.file), record.file];
  const files = [...new Set(registry.routes.flatMap(namesOf))];
  const name = basename(given);
  const [file] = [given, name, `${name}.json`].flatMap((candidate) => matchName(candidate, files, String));
  if (file === undefined) {
    const named = matchName(given, readers.all, (reader) => reader.name);
    const [job, ...more] = named.length > 0 ? named : matchName(name, readers.all, ({ record }) => record.terms.file);
    if (job) return resyncJobs([job, ...more]);
    const nearest = nearestName(name, [...files, ...readers.all.map((reader) => reader.name)]);
    throw new NotifyError({
      code: 'FILE_NOT_RUNNING',
      message: `No table file named ${JSON.stringify(name)} is running.`,
      remedy: nearest
        ? `Did you mean ${nearest}?`
        : 'Name a file of the "dbnotify" folder that has been applied, or a job with the source "dbnotify".',
    });
  }
  const routes = registry.routes.filter(
    (route) => namesOf(route).includes(file) && route.definition?.entry.includeExistingRecords,
  );
  if (routes.length === 0) {
    throw new NotifyError({
      code: 'RESYNC_NOT_WANTED',
      message: `No entry of ${file} has "includeExistingRecords".`,
      remedy: 'Set it to true on the entries whose subscribers expect existing rows. That sends them.',
    });
  }
  const labelOf = ({ record, label }: Route) => (record.file === file ? label : `${label} of ${tableOf(record.file)}`);
  for (const route of routes) if (route.stop) throw cannotSend(labelOf(route), route.stop);
  for (const route of routes) route.resync();
  for (const backlog of brokers.backlogs) backlog.saveAll();
  return { file, entries: routes.map(labelOf) };
}

function cannotSend(name: string, cause: NotifyError): NotifyError {
  const message = `No rows are sent while ${JSON.stringify(name)} cannot go on. ${cause.message}`;
  return cause.with({ code: 'RESYNC_STOPPED', message, transient: false });
}

function resyncJobs(jobs: readonly [TableReader, ...TableReader[]]): Resynced {
  const wanting = jobs.filter(({ record }) => record.terms.includesExisting);
  if (wanting.length === 0) {
    throw new NotifyError({
      code: 'RESYNC_NOT_WANTED',
      message: `Job "${jobs[0].name}" does not have "includeExistingRecords".`,
      remedy: 'Set it to true. That loads the existing rows.',
    });
  }
  for (const { name, mismatch } of wanting) if (mismatch) throw cannotSend(name, mismatch);
  for (const reader of wanting) reader.resync();
  return { file: jobs[0].record.terms.file, entries: wanting.map(({ name }) => name) };
}
