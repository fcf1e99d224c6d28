import { NotifyError } from '../../base/notify-error.js';
import { COUNT_BYTES, LENGTH_BYTES, NULL_LENGTH } from './record-encoder.js';

/** The values in a `recordBuffer`'s `beforeValue` or `afterValue`, in table order, with `null` for SQL NULL. */
export function decodeRecordBuffer(base64: string): (Buffer | null)[] {
  if (typeof base64 !== 'string') throw malformed('it is not a string');
  const bytes = Buffer.from(base64, 'base64');
  let at = 0;
  const take = (length: number): Buffer => {
    if (length < 0 || at + length > bytes.length) throw malformed(`it is cut short or damaged at byte ${at}`);
    at += length;
    return bytes.subarray(at - length, at);
  };
  const values = Array.from({ length: take(COUNT_BYTES).readUInt16BE() }, () => {
    const length = take(LENGTH_BYTES).readInt32BE();
    return length === NULL_LENGTH ? null : take(length);
  });
  if (at < bytes.length) throw malformed(`it goes on after its last field, at byte ${at}`);
  return values;
}

function malformed(problem: string): NotifyError {
  return new NotifyError({
    code: 'RECORD_BUFFER_INVALID',
    message: `The record buffer cannot be decoded: ${problem}`,
    remedy: 'Pass the whole "beforeValue" or "afterValue" of a message\'s "recordBuffer".',
  });
}
