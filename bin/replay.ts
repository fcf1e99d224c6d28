import { NotifyError } from '../base/notify-error.js';
import { askHost } from '../host/control/ask-host.js';
import { counted } from '../host/http/page/quantities.js';
import type { Replayed, ReplayRequest } from '../host/replay/run-replay.js';
import type { FolderOptions } from './folder-options.js';
import { printable } from './terminal/style.js';
import { WaitingLine } from './terminal/waiting-line.js';

export async function replay(name: string, options: FolderOptions & Omit<ReplayRequest, 'name'>): Promise<void> {
  const { state, from, to, topic } = options;
  const argument: ReplayRequest = { name, from, to, topic };
  const waiting = new WaitingLine();
  waiting.subject = 'the broker to take the replay; Ctrl-C ends it';
  const { sent, unfit, unfitCause, notes } = await askHost<Replayed>(state, {
    command: 'replay',
    argument,
    isLong: true,
  })
    .catch((error: unknown) => {
      if (!(error instanceof NotifyError && error.code === 'HOST_UNREACHABLE')) throw error;
      throw error.with({ remedy: `A replay ends with its host, and may have been sent in part. ${error.remedy}` });
    })
    .finally(() => waiting.stop());
  const leftOut = `Left out ${counted(unfit, 'change')} with columns that the entry does not fit: ${unfitCause}`;
  for (const line of [`Sent ${counted(sent, 'message')} again.`, ...(unfit > 0 ? [leftOut] : []), ...notes])
    console.log(printable(line));
  if (unfit > 0) process.exitCode = 1;
}
