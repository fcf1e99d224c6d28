import type { EntryConfig, TagRule } from '../config/types.js';
import type { PathStep } from './parse-property-path.js';
import { type Field, type Image, NULL, type Template, type TemplateObject } from './template.js';

/** The names that every message of a table carries. */
export interface Origin {
  readonly serverName: string;
  readonly databaseName: string;
  readonly ownerName: string;
  readonly tableName: string;
}

export type LayoutOptions = Pick<
  EntryConfig,
  'fixedOutput' | 'recordFormat' | 'includePrimaryKey' | 'tagChanges' | 'includeExistingRecords'
>;

/** What one kind of message shows. An image that is not listed gets no slot, so nothing of it can be written. */
export interface Content {
  readonly operation: 'insert' | 'update' | 'delete' | 'truncate' | 'error';
  readonly images: readonly Image[];
  readonly fields: readonly Field[];
  readonly hasTransactionId: boolean;
  readonly isExisting?: boolean;
  readonly error?: Template;
}

type Member = readonly [key: string, value: Template | undefined];

function objectOf(members: readonly Member[]): TemplateObject {
  const object: TemplateObject = new Map();
  for (const [key, value] of members) if (value !== undefined) object.set(key, value);
  return object;
}

/** The layout of a message, before `includeMetadata`. */
export function messageTemplate(options: LayoutOptions, origin: Origin, content: Content): TemplateObject {
  const absent = options.fixedOutput ? NULL : undefined;
  const notExisting = options.fixedOutput && options.includeExistingRecords ? 'false' : undefined;
  return objectOf([
    ['operation', JSON.stringify(content.operation)],
    ['transactionTimestamp', { slot: 'timestamp' }],
    ['transactionID', content.hasTransactionId ? { slot: 'transactionId' } : absent],
    ['serverName', JSON.stringify(origin.serverName)],
    ['databaseName', JSON.stringify(origin.databaseName)],
    ['ownerName', JSON.stringify(origin.ownerName)],
    ['tableName', JSON.stringify(origin.tableName)],
    ['changeId', { slot: 'changeId' }],
    ['existing', content.isExisting ? 'true' : notExisting],
    ['error', content.error ?? absent],
    ...recordMembers(options, content, absent),
  ]);
}

function recordMembers(options: LayoutOptions, { images, fields }: Content, absent: Template | undefined): Member[] {
  const bothImages = (suffix: string, templateOf: (image: Image) => Template) =>
    (['before', 'after'] as const).map(
      (image): Member => [image + suffix, images.includes(image) ? templateOf(image) : absent],
    );
  const tag = (rule: TagRule, field: Field, value: Template) => {
    if (rule === 'never') return undefined;
    return rule === 'forEachField' || field.keyPosition > 0 ? value : absent;
  };
  const fieldObject = (field: Field) =>
    objectOf([
      ['fieldName', JSON.stringify(field.name)],
      ...bothImages('Value', (image) => ({ slot: 'value', image, field })),
      ['pk', tag(options.includePrimaryKey, field, String(field.keyPosition))],
      ['changed', tag(options.tagChanges, field, images.length === 2 ? { slot: 'changed', field } : 'true')],
    ]);

  switch (options.recordFormat) {
    case 'fields':
      return [['fields', images.length > 0 ? fields.map(fieldObject) : []]];
    case 'buffer':
      return [['recordBuffer', objectOf(bothImages('Value', (image) => ({ slot: 'record', image, fields })))]];
    case 'row':
      return bothImages('', (image) => objectOf(fields.map((field) => [field.name, { slot: 'value', image, field }])));
  }
}

/** Whether a path leads into row data that this kind of message does not have. */
export function leadsIntoAbsentRow(path: readonly PathStep[], options: LayoutOptions, { images }: Content): boolean {
  const [key, next] = path;
  if (options.recordFormat === 'fields') return key === 'fields' && typeof next === 'number' && images.length === 0;
  const isRowKey = options.recordFormat === 'row' && (key === 'before' || key === 'after');
  return isRowKey && next !== undefined && !images.includes(key);
}
