import { destination, type Logger, pino } from 'pino';
import { formatLogRecord } from './terminal/format-log-record.js';
import { wantsColour } from './terminal/style.js';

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
      colorize: wantsColour(),
      translateTime: 'SYS:HH:MM:ss',
      hideObject: true,
      ignore: 'pid,hostname',
      messageFormat: (record) => formatLogRecord(record).join('\n'),
    }),
  );
}
