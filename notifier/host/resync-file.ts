import { basename } from 'node:path';
import { matchName } from '../../base/match-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { nearestName } from '../../filters/index.js';
import type { HostParts } from './reconciler.js';

export interface Resynced {
  readonly file: string;
  readonly entries: readonly string[];
}

/** Sends the existing rows again for the entries of a table file, which is given by its name or path. */
export function resyncFile(given: string, { registry, brokers }: HostParts): Resynced {
  const files = [...new Set(registry.routes.map(({ record }) => record.file))];
  const name = basename(given);
  const [file] = [name, `${name}.json`].flatMap((candidate) => matchName(candidate, files, String));
  if (file === undefined) {
    const nearest = nearestName(name, files);
    throw new NotifyError({
      code: 'FILE_NOT_RUNNING',
      message: `No table file named ${JSON.stringify(name)} is running.`,
      remedy: nearest ? `Did you mean ${nearest}?` : 'Name a file of the "dbnotify" folder that has been applied.',
    });
  }
  const routes = registry.routes.filter(
    (route) => route.record.file === file && route.definition?.entry.includeExistingRecords,
  );
  if (routes.length === 0) {
    throw new NotifyError({
      code: 'RESYNC_NOT_WANTED',
      message: `No entry of ${file} has "includeExistingRecords".`,
      remedy: 'Set it to true on the entries whose subscribers expect existing rows. That sends them.',
    });
  }
  for (const backlog of brokers.backlogs) {
    backlog.resync(routes.filter(({ record }) => record.broker === backlog.broker));
    backlog.saveAll();
  }
  return { file, entries: routes.map((route) => route.label) };
}
