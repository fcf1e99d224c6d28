import { askHost } from '../host/control/ask-host.js';
import { counted } from '../host/http/page/quantities.js';
import type { Resynced } from '../host/resync-file.js';
import type { Skipped } from '../host/skip-backlog.js';
import type { HostStatus } from '../host/status/types.js';
import type { FolderOptions } from './folder-options.js';
import { formatStatus, needsAttention } from './terminal/format-status.js';
import { createStyle, printable } from './terminal/style.js';

export async function status({ state, json }: FolderOptions & { json?: boolean }): Promise<void> {
  // Between an upgrade and its restart, the running host gives no `warnings` of a broker.
  const answer = await askHost<HostStatus>(state, { command: 'status' });
  const brokers = answer.brokers.map((broker) => ({ ...broker, warnings: broker.warnings ?? [] }));
  const host = { ...answer, brokers };
  console.log(json ? JSON.stringify(host, null, 2) : formatStatus(host, createStyle()));
  if (needsAttention(host)) process.exitCode = 1;
}

export async function resync(given: string, { state }: FolderOptions): Promise<void> {
  const { file, entries } = await askHost<Resynced>(state, { command: 'resync', argument: given });
  console.log(printable(`Sending the existing rows of ${file} again, for ${entries.join(', ')}.`));
}

export async function skip(name: string, { state, all = false }: FolderOptions & { all?: boolean }): Promise<void> {
  const { changes, entries } = await askHost<Skipped>(state, { command: 'skip', argument: { name, all } });
  const whom = entries.length > 3 ? counted(entries.length, 'entry', 'entries') : entries.join(', ');
  console.log(printable(`Skipped ${counted(changes, 'change')} for ${whom}. Subscribers are told of the gap.`));
}
