import type { EntryConfig, TagRule } from '../config/types.js';
import type { PathStep } from './parse-property-path.js';
import { type Field, type Image, NULL, rowTemplate, type Template, type TemplateObject } from './template.js';

/** The names that every message of a table carries. */
export interface Origin {
  readonly serverName: string;
  readonly databaseName: string;
  readonly ownerName: string;
  readonly tableName: string;
}

export type LayoutOptions = Pick<
  EntryConfig,
  | 'fixedOutput'
  | 'recordFormat'
  | 'includePrimaryKey'
  | 'tagChanges'
  | 'includeExistingRecords'
  | 'markTransactions'
  | 'connector'
  | 'eventTag'
  | 'replay'
>;

/** What one kind of message shows. An image that is not listed gets no slot, so nothing of it can be written. */
export interface Content {
  readonly operation: 'insert' | 'update' | 'delete' | 'truncate' | 'error';
  readonly images: readonly Image[];
  readonly fields: readonly Field[];
  readonly hasTransactionId: boolean;
  readonly isExisting?: boolean;
  readonly error?: Template;
  readonly errorCode?: string;
}

type Member = readonly [key: string, value: Template | undefined];

function objectOf(members: readonly Member[]): TemplateObject {
  const object: TemplateObject = new Map();
  for (const [key, value] of members) if (value !== undefined) object.set(key, value);
  return object;
}

/** Whether messages with a row have our envelope. Where they do not, errors must keep off their topics. */
export function hasOwnEnvelope({ recordFormat }: Pick<EntryConfig, 'recordFormat'>): boolean {
  return recordFormat !== 'flat' && recordFormat !== 'debezium';
}

/** Absent for plain JSON. */
export function contentTypeOf({ recordFormat }: LayoutOptions, payload?: Field): string | undefined {
  if (recordFormat === 'cloudevents') return 'application/cloudevents+json';
  if (!payload || payload.type.kind === 'json') return undefined;
  return payload.type.kind === 'binary' ? 'application/octet-stream' : 'text/plain; charset=utf-8';
}

/** Our own envelope, before `includeMetadata`. */
export function messageTemplate(options: LayoutOptions, origin: Origin, content: Content): TemplateObject {
  const absent = options.fixedOutput ? NULL : undefined;
  const notExisting = options.fixedOutput && options.includeExistingRecords ? 'false' : undefined;
  const isMarked = !content.isExisting && !content.error;
  const mark = (slot: 'ordinal' | 'isLast') => options.markTransactions && (isMarked ? { slot } : absent);
  return objectOf([
    ['operation', JSON.stringify(content.operation)],
    ['transactionTimestamp', { slot: 'timestamp' }],
    ['transactionID', content.hasTransactionId ? { slot: 'transactionId' } : absent],
    ['transactionIndex', mark('ordinal')],
    ['transactionLast', mark('isLast')],
    ['serverName', JSON.stringify(origin.serverName)],
    ['databaseName', JSON.stringify(origin.databaseName)],
    ['ownerName', JSON.stringify(origin.ownerName)],
    ['tableName', JSON.stringify(origin.tableName)],
    ['changeId', { slot: 'changeId' }],
    ['existing', content.isExisting ? 'true' : notExisting],
    ['replayed', options.replay && 'true'],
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
    default:
      return bothImages('', (image) => rowTemplate(image, fields));
  }
}

/** Whether messages have the objects `before` and `after`. */
export function hasRowObjects({ recordFormat }: Pick<EntryConfig, 'recordFormat'>): boolean {
  return recordFormat === 'row' || recordFormat === 'debezium' || recordFormat === 'cloudevents';
}

/** Whether a path leads into row data that this kind of message does not have. */
export function leadsIntoAbsentRow(path: readonly PathStep[], options: LayoutOptions, { images }: Content): boolean {
  const [key, next] = path;
  if (options.recordFormat === 'fields') return key === 'fields' && typeof next === 'number' && images.length === 0;
  const isRowKey = hasRowObjects(options) && (key === 'before' || key === 'after');
  return isRowKey && next !== undefined && !images.includes(key);
}
