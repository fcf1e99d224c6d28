import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Parsed } from '../../base/config/mistakes.js';
import { alwaysOn, rejectionFields } from '../../base/log.js';
import { ErrorList, NotifyError } from '../../base/notify-error.js';
import type { ConnectionsConfig } from '../../notifier/config/types.js';
import type { PluginLoader } from '../plugins/plugin-loader.js';
import { CONNECTIONS_FILE, type FileContent, isMissing } from './read-config-folder.js';

/** What a host needs of the file. The terms of a failover group's member share one. */
export type HostConnections = Pick<ConnectionsFile, keyof ConnectionsFile>;

/** The last good version of the connections file. It holds secrets, so it is kept in memory only. */
export class ConnectionsFile {
  config: ConnectionsConfig;
  /** What is wrong with the present contents. */
  errors: readonly NotifyError[] = [];
  readonly #plugins: PluginLoader;
  readonly #log: Logger;
  #content: FileContent;

  /** Throws if the first version is not good. One that `mayBeMissing` counts as empty now, but not if it goes later. */
  static async read(
    content: FileContent,
    plugins: PluginLoader,
    log: Logger,
    mayBeMissing = false,
  ): Promise<ConnectionsFile> {
    const parsed = await parse(mayBeMissing && isMissing(content) ? Buffer.from('{}') : content, plugins);
    if ('errors' in parsed) throw new ErrorList(parsed.errors);
    return new ConnectionsFile(content, parsed.value, plugins, log);
  }

  private constructor(content: FileContent, config: ConnectionsConfig, plugins: PluginLoader, log: Logger) {
    this.#plugins = plugins;
    this.#log = log;
    this.#content = content;
    this.config = config;
    log.level = config.logLevel;
  }

  /** Those that `config` was read with. */
  get plugins(): PluginLoader['plugins'] {
    return this.#plugins.plugins;
  }

  /** Returns whether `config` has changed. */
  async update(content: FileContent): Promise<boolean> {
    if (sameContent(content, this.#content)) return false;
    this.#content = content;
    let parsed = await parse(content, this.#plugins);
    if ('value' in parsed && parsed.value.failoverGroup !== this.config.failoverGroup) {
      const error = new NotifyError({
        code: 'GROUP_RESTART_NEEDED',
        message: '"failoverGroup" cannot be added, changed or removed while the host runs',
        remedy: 'Restart the host. Until then, the last good version of this file stays in force.',
        place: { file: join(this.#plugins.configDir, CONNECTIONS_FILE) },
      });
      parsed = { errors: [error] };
    }
    if ('errors' in parsed) {
      this.errors = parsed.errors;
      alwaysOn(this.#log).error(
        { file: CONNECTIONS_FILE, ...rejectionFields(parsed.errors), running: 'its last good version' },
        'config rejected',
      );
      return false;
    }
    this.errors = [];
    this.config = parsed.value;
    this.#log.level = this.config.logLevel;
    return true;
  }

  logApplied(): void {
    alwaysOn(this.#log).info({ file: CONNECTIONS_FILE }, 'config applied');
  }

  /** Stops watching over the plugins. */
  close(): Promise<void> {
    return this.#plugins.close();
  }
}

async function parse(content: FileContent, plugins: PluginLoader): Promise<Parsed<ConnectionsConfig>> {
  if (content instanceof NotifyError) return { errors: [content] };
  return plugins.readConnections(join(plugins.configDir, CONNECTIONS_FILE), content);
}

export function sameContent(a: FileContent | undefined, b: FileContent | undefined): boolean {
  if (a instanceof NotifyError) return b instanceof NotifyError && a.message === b.message;
  return a !== undefined && Buffer.isBuffer(b) && a.equals(b);
}
