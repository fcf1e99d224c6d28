import { askHost } from '../notifier/control/ask-host.js';
import type { HostStatus } from '../notifier/status/types.js';
import type { FolderOptions } from './folder-options.js';
import { formatStatus, needsAttention } from './terminal/format-status.js';
import { createStyle } from './terminal/style.js';

export async function status({ state, json }: FolderOptions & { json?: boolean }): Promise<void> {
  const host = await askHost<HostStatus>(state, { command: 'status' });
  console.log(json ? JSON.stringify(host, null, 2) : formatStatus(host, createStyle()));
  if (needsAttention(host)) process.exitCode = 1;
}
