import { NotifyError } from '../../base/notify-error.js';

export function existingRowsUnsupported({ type }: { readonly type: string }): NotifyError {
  return new NotifyError({
    code: 'EXISTING_ROWS_UNSUPPORTED',
    message: `The "${type}" source cannot read a table's existing rows.`,
    remedy: 'Remove "includeExistingRecords".',
  });
}
