import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { stringify } from 'yaml';
import { ErrorList, unplaced } from '../../base/notify-error.js';
import type { BoundPlan, JobFileContext } from '../../loaders/contract/plan.js';
import { literalPath } from '../../loaders/inputs/files/path-groups.js';
import { hasSchemas } from '../../loaders/planning/bind-plan.js';
import { S3_PATH } from '../../loaders/storage/store-settings.js';
import { readStreamJob } from '../../loaders/stream-job/index.js';
import { type Into, withoutVariables } from './into.js';
import { badArgument, type Survey, surveyFiles } from './survey-files.js';

export interface FileJobOptions {
  readonly table?: string;
  readonly key?: string;
  readonly encoding?: string;
  readonly dateOrder?: string;
  readonly decimal?: string;
  readonly delimiter?: string;
  readonly header?: string;
  readonly headerLines?: number;
}

const identifier = (text: string) =>
  text
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}_]+/gu, '_')
    .slice(0, 63);

/** A name that exists is no glob. Paths are absolute, so that the job means the same in any folder. */
function jobPath(given: string): string {
  if (S3_PATH.test(given)) return given;
  return existsSync(given) ? literalPath(resolve(given)) : resolve(literalPath(process.cwd()), given);
}

/** Progress is kept beside the table, under a name that only its table's loads have. */
function loadJobName(table: string, into: Into, context: JobFileContext): string {
  const own = (hasSchemas(context, into.entry) ? table.replace(/^[^."]+\.(?=[^."]+$)/, '') : table).toLowerCase();
  if (/^\w{1,50}$/.test(own)) return `load-${own}`;
  return `load-${own.replace(/\W+/g, '_').slice(0, 40)}-${createHash('sha256').update(own).digest('hex').slice(0, 8)}`;
}

/** The YAML job that loads these files, and its plan. */
export async function planFileJob(
  files: readonly string[],
  into: Into,
  options: FileJobOptions,
  context: JobFileContext,
  surveyed?: Survey,
) {
  const paths = files.map(jobPath);
  const endpoint = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL;
  const client = endpoint && paths.some((path) => S3_PATH.test(path)) ? { endpoint } : {};
  const { format, stem } = surveyed ?? (await surveyFiles(paths, client));

  const [only = ''] = files.length === 1 ? files : [];
  const isFolder = S3_PATH.test(only) ? only.endsWith('/') : statSync(only, { throwIfNoEntry: false })?.isDirectory();
  const table = options.table ?? identifier((isFolder ? basename(resolve(only)) : stem) ?? '');
  if (!table)
    throw badArgument('The files have different names, so none can be the name of the table', 'Add --table NAME.');

  const { encoding, dateOrder, decimal, delimiter, header, headerLines } = options;
  const names = header?.split(',').map((each) => withoutVariables(each.trim()));
  const keys = { encoding, date_order: dateOrder, decimal, delimiter, header: names, header_lines: headerLines };
  const known = context.plugins.formats.find(({ type }) => type === format)?.settings.properties ?? {};
  const given = Object.entries(keys).filter(([, value]) => value !== undefined);
  const [unknown] = given.find(([key]) => !Object.hasOwn(known, key)) ?? [];
  if (unknown) throw badArgument(`--${unknown.replace('_', '-')} does not apply to ${format} files`, 'Leave it out.');
  const settings = { ...(Object.hasOwn(known, 'infer_types') && { infer_types: true }), ...Object.fromEntries(given) };

  const path = paths.map(withoutVariables);
  const grow = { plain: true, match_columns: options.key && withoutVariables(options.key) };
  const name = loadJobName(table, into, context);
  const job = {
    name,
    source: { files: { path: path.length === 1 ? path[0] : path, ...client, format: { [format]: settings } } },
    target: {
      database: { ...into.keys, error_limit: 'none', tables: [{ table: withoutVariables(table), mode: { grow } }] },
    },
  };
  const reading = { encoding, dateOrder, decimal, delimiter, header, headerLines };
  const loadOptions = JSON.stringify({ format, key: options.key, ...reading });
  const text = stringify(job, { lineWidth: 0 });
  const parsed = readStreamJob(`${name}.yaml`, Buffer.from(text), { ...context, env: { ...context.env, ...into.env } });
  if ('errors' in parsed) throw new ErrorList(parsed.errors.map(unplaced));
  return { name, text, plan: { ...(parsed.value[0] as BoundPlan), loadOptions } };
}
