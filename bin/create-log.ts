import { destination, type Logger, pino } from 'pino';
import { type ErrorDetails, formatError } from '../base/notify-error.js';

/** JSON lines, or on a terminal a line for a person with each error spelt out under it. */
export async function createLog(): Promise<Logger> {
  if (!process.stdout.isTTY) {
    const stream = destination({ fd: 1, sync: true });
    // A full disk or a closed pipe under the log must not stop delivery.
    stream.on('error', () => {});
    return pino(stream);
  }
  const { build } = await import('pino-pretty');
  return pino(
    build({
      sync: true,
      colorize: !process.env.NO_COLOR,
      translateTime: 'SYS:HH:MM:ss',
      hideObject: true,
      ignore: 'pid,hostname',
      messageFormat: readableLine,
    }),
  );
}

function readableLine(record: Record<string, unknown>): string {
  const { msg, error, moreErrors, level: _level, time: _time, pid: _pid, hostname: _hostname, ...fields } = record;
  const pairs = Object.entries(fields).map(([key, value]) => ` ${key}=${JSON.stringify(value)}`);
  const errors = [error ?? [], moreErrors ?? []].flat() as ErrorDetails[];
  const details = errors.flatMap((each) => (typeof each === 'object' ? formatError(each) : String(each)).split('\n'));
  return [`${msg}${pairs.join('')}`, ...details.map((line) => `    ${line}`)].join('\n');
}
