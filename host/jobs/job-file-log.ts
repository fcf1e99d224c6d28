import type { Logger } from 'pino';
import { alwaysOn, errorFields, Problem, rejectionFields } from '../../base/log.js';
import { formatError, type NotifyError } from '../../base/notify-error.js';
import { type JobCatalog, otherCluster } from './job-catalog.js';
import type { JobFile } from './job-file.js';

/** Logs what has become of the job files, each piece of news once. */
export class JobFileLog {
  readonly #log: Logger;
  readonly #cluster: string | undefined;
  readonly #folderProblem: Problem;
  #outcomes = new Map<string, { readonly content: JobFile['content']; readonly errors: string }>();
  #warnings = new Set<string>();

  constructor(log: Logger, cluster: string | undefined) {
    this.#log = log;
    this.#cluster = cluster;
    this.#folderProblem = new Problem(log, 'config folder unreadable');
  }

  /** `started` resolves when a file's jobs are reading, so that no change made after "config applied" is missed. It gives nothing for those that run elsewhere. */
  async report(catalog: JobCatalog, started: (file: JobFile) => Promise<unknown> | undefined): Promise<void> {
    if (catalog.folderError) this.#folderProblem.report(catalog.folderError);
    else this.#folderProblem.clear();
    this.#warn(catalog);
    const before = this.#outcomes;
    this.#outcomes = new Map();
    const applied: JobFile[] = [];
    for (const file of catalog.files.filter(({ content }) => content)) {
      const outcome = { content: file.content, errors: file.errors.map(formatError).join('\n') };
      const earlier = before.get(file.name);
      this.#outcomes.set(file.name, outcome);
      if (earlier && earlier.content === outcome.content && earlier.errors === outcome.errors) continue;
      const [first, ...more] = file.errors;
      if (first) {
        const running = file.plans.length > 0 ? 'its last good version' : undefined;
        alwaysOn(this.#log).error(
          { file: file.name, ...rejectionFields([first, ...more]), running },
          'config rejected',
        );
      } else applied.push(file);
    }
    for (const file of before.keys()) if (!this.#outcomes.has(file)) this.#log.info({ file }, 'config removed');
    await Promise.all(applied.map((file) => this.#announce(file, started(file))));
  }

  async #announce({ name, content }: JobFile, started: Promise<unknown> | undefined): Promise<void> {
    if (!started) return;
    await started;
    const outcome = this.#outcomes.get(name);
    if (outcome?.content === content && !outcome?.errors) alwaysOn(this.#log).info({ file: name }, 'config applied');
  }

  #warn({ ignored, files }: JobCatalog): void {
    const before = this.#warnings;
    this.#warnings = new Set();
    const warn = (subject: string, fields: object, error: NotifyError, message: string) => {
      // Without its line, so that an edit above it does not repeat it.
      const key = `${subject}\n${error.message}`;
      if (!before.has(key)) this.#log.warn({ ...fields, ...errorFields(error) }, message);
      this.#warnings.add(key);
    };
    for (const error of ignored) warn(error.place?.file ?? '', {}, error, 'file ignored');
    for (const { name: file, plans } of files) {
      for (const plan of plans) {
        const { name: job, notices, place } = plan;
        const elsewhere = otherCluster(plan, this.#cluster);
        if (elsewhere) warn(job, { file, job }, elsewhere, 'job left out');
        else for (const notice of notices) warn(job, { file, job }, notice.at(place), 'job notice');
      }
    }
  }
}
