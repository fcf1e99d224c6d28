import { NotifyError } from '../../base/notify-error.js';
import { type TableName, tableLabel } from '../../plugin/table.js';
import type { ReaderTerms } from './reader-record.js';

export function notCapturing(
  { record }: { readonly record: { readonly table: TableName } },
  reason = 'the database has not finished setting it up',
): NotifyError {
  return new NotifyError({
    code: 'CHANGES_WAITING',
    message: `The changes of ${tableLabel(record.table)} are not captured yet: ${reason}.`,
    remedy: 'It is tried again. A long transaction can hold it up.',
    transient: true,
  });
}

export function viewEdited(job: string, terms: ReaderTerms): NotifyError {
  return new NotifyError({
    code: 'CHANGES_VIEW_EDITED',
    message: `The filter, fields, triggers or tables of job "${job}" were edited, which applies only to changes from here on.`,
    remedy: `Rows that are already in its target stay as they are. ${howToLoadAnew(terms)}`,
  });
}

export function mayHaveMissed(job: string, terms: ReaderTerms, cause: string, resyncs: boolean): NotifyError {
  const { sweeps, sweepsOwn } = terms;
  const gone = sweepsOwn
    ? 'Of the rows that are gone, the job deletes those that it knows it wrote. Any others stay in its target.'
    : 'Rows that were deleted meanwhile stay in its target: delete them there.';
  return new NotifyError({
    code: 'CHANGES_GAP',
    message: `Job "${job}" may have missed or repeated changes: ${cause}.`,
    remedy: resyncs
      ? `The existing rows are loaded again. ${sweeps ? 'Rows that are gone are then deleted.' : gone}`
      : `Its target may differ from the table. ${howToLoadAnew(terms)}`,
  });
}

export function uncounted(job: string): NotifyError {
  return new NotifyError({
    code: 'CHANGES_UNCOUNTED',
    message: `Job "${job}" may lack rows that are identical to one that was written while the existing rows were read. They could not be counted, as the table is too large to read at once, or has changed.`,
    remedy:
      'None is needed if no two rows are identical. Otherwise give the table a key, empty the target, and resync.',
  });
}

function howToLoadAnew(terms: ReaderTerms): string {
  return terms.includesExisting
    ? 'The job appends, so nothing is loaded again unasked. To load all rows anew, empty the target and run "dbnotify resync".'
    : 'To load the existing rows, set "includeExistingRecords".';
}
