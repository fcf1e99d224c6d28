import { NotifyError } from '../../base/notify-error.js';
import type { EntryConfig, MetadataConfig } from '../config/types.js';
import { cloudEventTemplate, debeziumTemplate } from './foreign-envelopes.js';
import {
  type Content,
  type LayoutOptions,
  leadsIntoAbsentRow,
  messageTemplate,
  type Origin,
} from './message-template.js';
import { type PathStep, parsePropertyPath } from './parse-property-path.js';
import { type Field, NULL, rowTemplate, type Template, type TemplateObject, templateFromJson } from './template.js';

export interface FittedMetadata extends MetadataConfig {
  /** Where the value goes in place of `propertyPath`, since columns move and change their names. */
  readonly paths?: readonly (readonly PathStep[])[];
}

export interface MetadataOptions extends LayoutOptions, Pick<EntryConfig, 'locate'> {
  readonly includeMetadata: readonly FittedMetadata[];
}

const ANY_ORIGIN: Origin = { serverName: '', databaseName: '', ownerName: '', tableName: '' };

/** A message's template with `includeMetadata` applied. An item that does not fit is left out, and gives an error. */
export function templateWithMetadata(
  entry: MetadataOptions,
  origin: Origin,
  content: Content,
): { template: Template; errors: Map<number, NotifyError> } {
  const template = layoutOf(entry, origin, content);
  const errors = new Map<number, NotifyError>();
  for (const [index, { propertyPath, json, paths }] of entry.includeMetadata.entries()) {
    try {
      for (const steps of paths ?? [parsePropertyPath(propertyPath)]) {
        // A unit for `fields[0]` must not make up a field in a truncate, nor one for `after` a row in a delete.
        if (!leadsIntoAbsentRow(steps, entry, content)) assign(template, steps, 0, templateFromJson(json));
      }
    } catch (error) {
      if (!(error instanceof NotifyError)) throw error;
      errors.set(index, error.at(entry.locate(['includeMetadata', index, 'propertyPath'])));
    }
  }
  const isEvent = entry.recordFormat === 'cloudevents';
  return { template: isEvent ? cloudEventTemplate(entry, origin, content, template) : template, errors };
}

function layoutOf(entry: LayoutOptions, origin: Origin, content: Content): TemplateObject {
  const { operation, fields } = content;
  if (entry.recordFormat === 'debezium' && operation !== 'error') return debeziumTemplate(entry, origin, content);
  const isFlat = entry.recordFormat === 'flat' && operation !== 'error' && operation !== 'truncate';
  return isFlat
    ? rowTemplate(operation === 'delete' ? 'before' : 'after', fields)
    : messageTemplate(entry, origin, content);
}

/** The mistakes in an entry's `includeMetadata`. Without `fields`, those that show without knowing the table. */
export function checkMetadata(entry: MetadataOptions, fields?: readonly Field[]): NotifyError[] {
  if (entry.includeMetadata.length === 0) return [];
  // Between them, an update and an error have every property that any message has.
  const contents: Content[] = [
    {
      operation: 'update',
      images: fields ? ['before', 'after'] : [],
      fields: fields ?? [],
      hasTransactionId: true,
      isExisting: entry.includeExistingRecords,
    },
    {
      operation: 'error',
      images: [],
      fields: [],
      hasTransactionId: true,
      error: templateFromJson('{"code":"","message":"","data":{}}'),
    },
  ];
  const found = contents.map((content) => templateWithMetadata(entry, ANY_ORIGIN, content).errors);
  return entry.includeMetadata.flatMap((_, index) => found.find((errors) => errors.has(index))?.get(index) ?? []);
}

/** Returns `node`, or what takes its place, with `value` at the rest of the path. A failure changes nothing. */
function assign(node: Template | undefined, steps: readonly PathStep[], depth: number, value: Template): Template {
  const step = steps[depth];
  if (step === undefined) return value;
  const isMissing = node === undefined || node === NULL;
  const parent = isMissing ? (typeof step === 'number' ? [] : new Map<string, Template>()) : node;
  if (typeof step === 'number' && Array.isArray(parent)) {
    const index = Math.min(step, parent.length);
    parent[index] = assign(parent[index], steps, depth + 1, value);
  } else if (typeof step === 'string' && parent instanceof Map) {
    parent.set(step, assign(parent.get(step), steps, depth + 1, value));
  } else {
    throw new NotifyError({
      code: 'PROPERTY_PATH_CONFLICT',
      message: `The propertyPath cannot go on to ${spell([step])}, because ${spell(steps.slice(0, depth))} is ${describe(parent)}`,
      remedy: 'Choose a path that leads through objects by name and through arrays by position, such as site.lines[0].',
    });
  }
  return parent;
}

function spell(steps: readonly PathStep[]): string {
  const parts = steps.map((step, depth) => (typeof step === 'number' ? `[${step}]` : depth ? `.${step}` : step));
  return JSON.stringify(parts.join(''));
}

function describe(node: Template): string {
  if (Array.isArray(node)) return 'an array';
  if (node instanceof Map) return 'an object';
  if (typeof node === 'string')
    return node.startsWith('"') ? 'a string' : /^[tf]/.test(node) ? 'a boolean' : 'a number';
  if (['ordinal', 'millis', 'transactionNumber'].includes(node.slot)) return 'a number';
  return node.slot === 'value'
    ? "a field's value"
    : ['changed', 'isLast'].includes(node.slot)
      ? 'a boolean'
      : 'a string';
}
