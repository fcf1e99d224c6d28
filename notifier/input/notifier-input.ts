import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { NotifyError } from '../../base/notify-error.js';
import { unlessAborted } from '../../base/waiting.js';
import type { Input, JobContext, JobOutline, ResetPoint } from '../../plugin/input.js';
import type { TimeBounds } from '../../plugin/job-clock.js';
import { JobClock } from '../../plugin/job-clock.js';
import { tableLabel } from '../../plugin/table.js';
import type { TableFileConfig } from '../config/types.js';
import { findChangeAt } from '../journal/journal-cursor.js';
import { STREAM } from '../readers/reader-session.js';
import type { TableReader } from '../readers/table-reader.js';
import type { ReaderRequest, TableReaders } from '../readers/table-readers.js';
import { ChangesSession } from './changes-session.js';
import type { ChangesSource } from './changes-source.js';
import { asTableFile } from './changes-source.js';
import { RowMaker } from './row-maker.js';

const digestOf = (text: string) => createHash('sha256').update(text).digest('base64url').slice(0, 16);

/** The table file with the same view as a job's input, for the checks that table files get. */
export const tableFileOf = ({ capturedTable, mirrorTables }: Input) =>
  mirrorTables ? undefined : (capturedTable as TableFileConfig | undefined);

/** What it takes to make a job's rows without running it. */
export interface ChangesInput {
  readonly source: ChangesSource;
  readonly isMapped: boolean;
  readonly terms: ReaderRequest['terms'];
}

export const changesOf = (input: Input & { readonly changes?: ChangesInput }) => input.changes;

/** A table's changes, from the host's journal. A job that deletes rows is also told of truncates and resyncs. */
export function notifierInput(
  source: ChangesSource,
  options: TimeBounds & { readonly ownsTables: boolean; readonly isMapped?: boolean } & Pick<
      JobOutline,
      'appendsTo' | 'mapped'
    >,
): Input & { readonly changes: ChangesInput } {
  const { ownsTables, isMapped = false, appendsTo, mapped, startFrom, endAt } = options;
  const [sweeps, merges] = [ownsTables || mapped?.tracksRows === true, mapped?.merges === true];
  const clock = new JobClock(options);
  const { database, isDeclared, ownerName, tableName, includeExistingRecords } = source;
  const view = [source.filter?.source ?? '', [...source.includedFields].sort(), source.triggers];
  const digest = digestOf(JSON.stringify(view));
  const table = { schema: ownerName, name: tableName };
  const request: ReaderRequest = {
    database,
    isDeclared,
    table,
    terms: {
      file: basename(source.locate([]).file),
      digest,
      includesExisting: includeExistingRecords,
      sweeps: ownsTables,
      appends: appendsTo !== 'none',
      onlyAppends: appendsTo === 'all' && !ownsTables,
      sweepsOwn: mapped?.tracksRows === true,
      target: mapped?.shaping ? digestOf(mapped.shaping) : '',
    },
    fileDigest: digestOf(source.fileText),
    checkShape: (shape, meaning) => void new RowMaker(source, shape, { meaning, present: shape, isMapped }),
  };

  async function attach({ readers, job, signal }: JobContext): Promise<TableReader> {
    if (!readers) throw new RangeError('a job that reads the journal was run without a host');
    return (readers as TableReaders).attach(job, request, signal).catch((error: unknown) => {
      throw error instanceof NotifyError ? error.at(source.locate([isDeclared ? 'tableName' : 'dataFilePath'])) : error;
    });
  }

  const { name, type, settings } = database;
  return {
    label: tableName ? `${name}: ${tableLabel({ schema: ownerName, name: tableName })}` : name,
    identity: JSON.stringify(['dbnotify', name, ownerName, tableName, digest]),
    settings: { database: { name, type, settings }, table, terms: request.terms, startFrom, endAt },
    capturedTable: asTableFile(source),
    changes: { source, isMapped, terms: request.terms },
    async attach(context) {
      clock.noteStart();
      await attach(context);
    },
    open: (context) =>
      clock.open(context, async (period) => {
        const reader = (context.readers as TableReaders | undefined)?.get(context.job) ?? (await attach(context));
        const position = (await context.positions([STREAM])).get(STREAM);
        const isNew = position === undefined && reader.record.position === undefined;
        if (isNew && typeof startFrom === 'object' && period.startMs < Date.now()) {
          reader.reachBack(await keptChangeAt(reader, period.startMs, context.log));
        }
        return new ChangesSession({ source, sweeps, merges, isMapped, reader, period }, position, context);
      }),
    async check() {
      const { checkChanges } = await import('./check-changes.js');
      return checkChanges(source);
    },
    reset: async (point, context) =>
      new Map([[STREAM, await reset(await attach(context), point, context)], ...clock.resetPositions]),
  };
}

async function reset(reader: TableReader, point: ResetPoint, context: JobContext): Promise<string> {
  const { journal, record } = reader;
  if (point === 'earliest') {
    // Changes that are still owed come before a resync, since existing rows say nothing of a delete.
    if (!record.terms.includesExisting) journal.reclaim(journal.oldest);
    return record.terms.includesExisting ? reader.moveTo(record.cursor, true) : reader.moveTo(journal.tail, false);
  }
  // A full journal takes nothing more until this reader has moved.
  if (!reader.context.whyFull(journal)) await unlessAborted(context.signal, reader.catchUp());
  if (point === 'latest') return reader.moveTo(journal.head, false);
  return reader.moveTo(await keptChangeAt(reader, point.timestampMs), false);
}

/** A time that the journal does not reach is refused, or with `log` only warned of. */
async function keptChangeAt(
  { journal, record }: TableReader,
  timeMs: number,
  log?: JobContext['log'],
): Promise<number> {
  const next = Math.max(await findChangeAt(journal, timeMs), journal.oldest);
  const sinceMs = journal.horizon.sinceMsOf(record.table);
  if (timeMs < sinceMs) {
    if (!log) throw journal.horizon.notKept(`all changes since ${new Date(timeMs).toISOString()}`, sinceMs);
    log.warn({}, 'the journal keeps no change from before that time, so some since then may be gone');
  }
  journal.reclaim(next);
  return next;
}
