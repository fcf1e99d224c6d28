import { join } from 'node:path';
import type { Logger } from 'pino';
import { ErrorList, NotifyError } from '../../base/notify-error.js';
import { type ConfigContext, parseConnections } from '../config/parse-connections.js';
import type { FileContent } from '../config/read-config-folder.js';
import type { ConnectionsConfig, Parsed } from '../config/types.js';
import { alwaysOn, rejectionFields } from '../problem.js';

const FILE_NAME = 'dbnotifyconnections.json';

/** The last good version of the connections file. It holds secrets, so it is kept in memory only. */
export class ConnectionsFile {
  config: ConnectionsConfig;
  /** What is wrong with the present contents. */
  errors: readonly NotifyError[] = [];
  readonly #context: ConfigContext;
  readonly #log: Logger;
  #content: FileContent;

  /** Throws if the first version is not good. */
  constructor(content: FileContent, context: ConfigContext, log: Logger) {
    this.#context = context;
    this.#log = log;
    this.#content = content;
    const parsed = this.#parse(content);
    if ('errors' in parsed) throw new ErrorList(parsed.errors);
    this.config = parsed.value;
    log.level = this.config.logLevel;
  }

  /** Returns whether `config` has changed. */
  update(content: FileContent): boolean {
    if (sameContent(content, this.#content)) return false;
    this.#content = content;
    const parsed = this.#parse(content);
    if ('errors' in parsed) {
      this.errors = parsed.errors;
      alwaysOn(this.#log).error(
        { file: FILE_NAME, ...rejectionFields(parsed.errors), running: 'its last good version' },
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
    alwaysOn(this.#log).info({ file: FILE_NAME }, 'config applied');
  }

  #parse(content: FileContent): Parsed<ConnectionsConfig> {
    if (content instanceof NotifyError) return { errors: [content] };
    return parseConnections(join(this.#context.configDir, FILE_NAME), content, this.#context);
  }
}

export function sameContent(a: FileContent | undefined, b: FileContent | undefined): boolean {
  if (a instanceof NotifyError) return b instanceof NotifyError && a.message === b.message;
  return a !== undefined && Buffer.isBuffer(b) && a.equals(b);
}
