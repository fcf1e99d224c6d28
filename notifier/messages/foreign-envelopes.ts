// The layouts that others have defined.

import type { EntryConfig } from '../config/types.js';
import type { Content, Origin } from './message-template.js';
import { type Image, NULL, rowTemplate, type Template, type TemplateObject } from './template.js';

const DEBEZIUM_OPERATIONS = { insert: 'c', update: 'u', delete: 'd', truncate: 't', error: '' };

const TIMES: readonly [string, Template][] = [
  ['ts_ms', { slot: 'millis' }],
  ['ts_us', { slot: 'millis', suffix: '000' }],
  ['ts_ns', { slot: 'millis', suffix: '000000' }],
];

export function debeziumTemplate(
  entry: Pick<EntryConfig, 'connector'>,
  origin: Origin,
  content: Content,
): TemplateObject {
  const { operation, images, fields, isExisting = false, hasTransactionId } = content;
  const row = (image: Image) => (images.includes(image) ? rowTemplate(image, fields) : NULL);
  const source = new Map<string, Template>([
    ['connector', JSON.stringify(entry.connector ?? '')],
    ['name', JSON.stringify(origin.serverName)],
    ...TIMES,
    ['snapshot', `"${isExisting}"`],
    ['db', JSON.stringify(origin.databaseName)],
    ['schema', JSON.stringify(origin.ownerName || null)],
    ['table', JSON.stringify(origin.tableName)],
    ['txId', hasTransactionId ? { slot: 'transactionNumber' } : NULL],
    ['changeId', { slot: 'changeId' }],
  ]);
  return new Map<string, Template>([
    ['before', row('before')],
    ['after', row('after')],
    ['source', source],
    ['transaction', NULL],
    ['op', `"${isExisting ? 'r' : DEBEZIUM_OPERATIONS[operation]}"`],
    ...TIMES,
  ]);
}

/** Neither `id` nor `source` has the server's name, which in a container changes between a delivery and its repeat. */
export function cloudEventTemplate(
  { eventTag = '', replay }: Pick<EntryConfig, 'eventTag' | 'replay'>,
  origin: Origin,
  content: Content,
  data: Template,
): Template {
  const { databaseName, ownerName, tableName } = origin;
  const names = [databaseName, ownerName, tableName].filter((name) => name !== '');
  const path = names.map((name) => encodeURIComponent(Buffer.from(name).toString())).join('/');
  // Consumers drop an event whose id they have seen.
  const entryTag = replay ? `${eventTag}-${replay.id}` : eventTag;
  const suffix = JSON.stringify(`-${entryTag}-${content.errorCode ?? content.operation}`).slice(1);
  return new Map<string, Template>([
    ['specversion', '"1.0"'],
    ['id', { slot: 'eventId', suffix }],
    ['source', `"/dbnotify/${path}"`],
    ['type', `"dbnotify.${content.operation}"`],
    ['time', { slot: 'timestamp' }],
    ['datacontenttype', '"application/json"'],
    ...(replay ? [['replayed', 'true'] as const] : []),
    ['data', data],
  ]);
}
