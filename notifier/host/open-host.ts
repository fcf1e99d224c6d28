import { resolve } from 'node:path';
import type { Logger } from 'pino';
import { readConfigFolder } from '../config/read-config-folder.js';
import type { PublisherPlugin } from '../contract/publisher.js';
import type { SourcePlugin } from '../contract/source.js';
import { Journals } from '../journal/journals.js';
import { openState } from '../state/open-state.js';
import { ConnectionsFile } from './connections-file.js';
import { Host } from './host.js';

export interface HostOptions {
  readonly configDir: string;
  readonly stateDir: string;
  readonly takeOver: boolean;
  readonly log: Logger;
  readonly sources: readonly SourcePlugin[];
  readonly publishers: readonly PublisherPlugin[];
}

/** Starts a host. Throws, having changed nothing, if the connections file or the state folder cannot be used. */
export async function openHost(options: HostOptions): Promise<Host> {
  const { log, takeOver, sources, publishers } = options;
  const config = { configDir: resolve(options.configDir), env: process.env, sources, publishers };
  const snapshot = await readConfigFolder(config.configDir);
  const connections = new ConnectionsFile(snapshot.connections, config, log);
  const state = openState(resolve(options.stateDir));
  try {
    return new Host({ ...config, state, journals: new Journals(state), log, takeOver }, connections, snapshot);
  } catch (error) {
    state.close();
    throw error;
  }
}
