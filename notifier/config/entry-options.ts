import { createHash } from 'node:crypto';
import { invalidValue, missingKey } from '../../base/config/config-errors.js';
import type { Infer } from '../../base/config/schema.js';
import type { JsonPath } from '../../base/located-document.js';
import type { NotifyError } from '../../base/notify-error.js';
import type { DatabaseType } from '../../plugin/connector.js';
import type { entrySchema } from './entry-schema.js';
import type { ConnectionsConfig, EntryOptions, HeaderConfig, MaskConfig } from './types.js';

export interface OptionsContext extends Pick<ConnectionsConfig, 'maskKey'> {
  readonly source: DatabaseType | undefined;
  /** The entry as compact JSON. */
  json(): string;
  mentions(key: string): boolean;
  report(path: JsonPath, error: NotifyError, offset?: number): void;
}

type Written = Infer<typeof entrySchema>;

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]{1,255}$/;
const BRACES = /\{\{|\}\}|\{[^{}]+\}|[{}]/g;

/** An option that is not used has no key, so that the digests of entries without it stay as they are. */
export function readOptions(written: Written, context: OptionsContext): EntryOptions {
  const { recordFormat, payloadField, excludedFields, reviewedFields, whenChanged, markTransactions, name } = written;
  const { source, report } = context;
  for (const key of payloadField === undefined ? [] : ['recordFormat', 'includeMetadata']) {
    const message = `"${key}" cannot be used together with "payloadField", which is the whole message`;
    if (context.mentions(key)) report([key], invalidValue(message, 'Remove one of the two. "headers" can carry more.'));
  }
  if (whenChanged && written.triggers?.includes('update') === false) {
    const message = '"whenChanged" chooses among updates, but "triggers" leaves those out';
    report(['whenChanged'], invalidValue(message, 'Add "update" to "triggers", or remove "whenChanged".'));
  }
  if (markTransactions && source?.traits?.hasTransactionIds === false) {
    const message = `"markTransactions" needs to know where a transaction ends, which a ${source.type} database does not tell`;
    report(['markTransactions'], invalidValue(message, 'Remove it.'));
  }
  const maskedFields = readMasks(written, context);
  const headers = Object.entries(written.headers ?? {}).map((pair) => readHeader(...pair, context));
  const tagOf = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 12);
  return {
    ...(payloadField !== undefined && { payloadField }),
    ...(excludedFields?.length && { excludedFields }),
    ...(maskedFields.length > 0 && { maskedFields }),
    ...(reviewedFields && { reviewedFields }),
    ...(whenChanged && { whenChanged }),
    ...(headers.length > 0 && { headers }),
    ...(markTransactions && { markTransactions }),
    ...(written.batchSize && { batchSize: written.batchSize }),
    ...(recordFormat === 'debezium' && { connector: source?.type.replace(/^postgres$/, 'postgresql') ?? '' }),
    ...(recordFormat === 'cloudevents' && { eventTag: tagOf(name ?? context.json()) }),
  };
}

function readMasks({ maskedFields = [] }: Written, { maskKey: key, report }: OptionsContext): MaskConfig[] {
  return maskedFields.flatMap(({ fieldName = '', constant }, index): MaskConfig | [] => {
    if (constant !== undefined) return { fieldName, constant };
    if (key) return { fieldName, key };
    const remedy =
      'Set it in dbnotifyconnections.json, to a secret of at least 16 characters, or give this field a "constant".';
    const error = missingKey('maskKey', remedy);
    report(['maskedFields', index], error.with({ message: 'A hashed field needs "maskKey", which is not set' }));
    return [];
  });
}

function readHeader(name: string, value: string, { report }: OptionsContext): HeaderConfig {
  const refuse = (message: string, remedy: string, offset?: number) =>
    report(['headers', name], invalidValue(message, remedy), offset);
  if (!HEADER_NAME.test(name))
    refuse('This is not a name that a header can have', 'Use up to 255 letters, digits, "-", "_" and ".".');
  if (/^dbnotify-/i.test(name)) refuse('Headers that start with "dbnotify-" are our own', 'Choose another name.');
  const parts: HeaderConfig['parts'][number][] = [];
  let at = 0;
  for (const { 0: token, index } of value.matchAll(BRACES)) {
    parts.push(
      value.slice(at, index),
      token.length > 2 ? { name: token.slice(1, -1), offset: index } : token.charAt(0),
    );
    at = index + token.length;
    const remedy = `Write "${token}${token}" for the brace itself, or "{name}" for a field's value.`;
    if (token.length === 1) refuse(`The header holds a lone "${token}"`, remedy, index);
  }
  return { name, parts: [...parts, value.slice(at)].filter((part) => part !== '') };
}
