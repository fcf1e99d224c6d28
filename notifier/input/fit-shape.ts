import type { Log } from '../../base/log.js';
import { NotifyError } from '../../base/notify-error.js';
import { within } from '../../base/waiting.js';
import { columnId, type TableShape } from '../../plugin/table.js';
import type { TableReader } from '../readers/table-reader.js';
import { meaningOf } from '../routes/meaning.js';
import type { ChangesSource } from './changes-source.js';
import { RowMaker } from './row-maker.js';

/** Changes that are in the journal wait no longer than this for their database. */
const DESCRIBE_DEADLINE_MS = 2000;

export interface FitContext {
  readonly source: ChangesSource;
  readonly isMapped: boolean;
  readonly reader: TableReader;
  readonly log: Log;
}

/** Why a job cannot take the changes of some shape. */
export interface Mismatch {
  readonly error: NotifyError;
  /** Whether it fits the table as that was when the journal had this many changes. */
  readonly fitsUntil: number;
}

export async function fitShape(shapeId: number, context: FitContext): Promise<RowMaker | Mismatch> {
  const { source, isMapped, reader, log } = context;
  const { head } = reader.journal;
  const present = await within(DESCRIBE_DEADLINE_MS, reader.describe(), () => undefined).catch(() => undefined);
  // Only now, since a description adds to what the journal knows of its types.
  const shape = reader.journal.shapes.get(shapeId);
  for (const each of [shape, present ?? shape]) reader.learnNames(each, isMapped);
  const meaning = reader.record.meaning ?? meaningOf(shape);
  const fit = (each: TableShape) => {
    try {
      return new RowMaker(source, each, { meaning, present: present ?? shape, isMapped });
    } catch (error) {
      if (error instanceof NotifyError) return error;
      throw error;
    }
  };
  const cause = fit(shape);
  if (cause instanceof RowMaker) {
    for (const column of shape.columns) {
      const was = meaning.columns.find(({ id, name }) => id === columnId(column) && name !== column.name)?.name;
      if (was && cause.fields.some(({ name }) => name === was)) log.info({ was, now: column.name }, 'field renamed');
    }
    return cause;
  }
  const fitsNow = present !== undefined && fit(present) instanceof RowMaker;
  const error = cause.with({
    code: 'CHANGES_DO_NOT_FIT',
    message: `The job has stopped at a change that was written with other columns: ${cause.message}`,
    remedy: fitsNow
      ? 'Edit the job to fit both those columns and the present ones until its backlog is loaded. Or ' +
        (reader.record.terms.onlyAppends
          ? ''
          : 'set "includeExistingRecords", which loads the rows in place of such changes, or ') +
        'drop the backlog with "dbnotify jobs reset --latest".'
      : `${cause.remedy} Its backlog is kept until the job fits the table.`,
    // The next migration may mend it.
    transient: !fitsNow,
  });
  return { error, fitsUntil: fitsNow ? head : 0 };
}
