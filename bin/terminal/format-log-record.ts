import { type ErrorDetails, formatError } from '../../base/notify-error.js';
import { printable } from './style.js';

export type LogRecord = Readonly<Record<string, unknown>>;

const PLAIN_VALUE = /^[\w./:@-]+$/;

/** A log record for a person, without its time and level: one line, and each error spelt out under it. */
export function formatLogRecord(record: LogRecord): [string, ...string[]] {
  const { msg, error, moreErrors, level: _level, time: _time, pid: _pid, hostname: _hostname, ...fields } = record;
  const pairs = Object.entries(fields).map(([key, value]) => {
    return ` ${key}=${typeof value === 'string' && PLAIN_VALUE.test(value) ? value : JSON.stringify(value)}`;
  });
  const errors = [error ?? [], moreErrors ?? []].flat() as ErrorDetails[];
  const details = errors.flatMap((each) => (typeof each === 'object' ? formatError(each) : String(each)).split('\n'));
  // A tab becomes one column, so that a caret under an excerpt stays in place.
  const indent = (line: string) => `    ${printable(line.replaceAll('\t', ' '))}`;
  return [printable(`${msg}${pairs.join('')}`), ...details.map(indent)];
}
