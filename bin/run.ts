import { openHost } from '../notifier/host/open-host.js';
import { builtIns } from './built-ins.js';
import { createLog } from './create-log.js';
import type { FolderOptions } from './folder-options.js';
import { stopSignal } from './stop-signal.js';

export interface RunOptions extends FolderOptions {
  readonly takeOver?: boolean;
}

export async function run({ config, state, takeOver = false }: RunOptions): Promise<void> {
  const stopped = stopSignal();
  const log = await createLog();
  const host = await openHost({ configDir: config, stateDir: state, takeOver, log, builtIns });
  log.info({ signal: await stopped }, 'stopping');
  await host.stop();
}
