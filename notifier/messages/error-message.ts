import type { ChangeStamp } from '../batch/batch-reader.js';
import { RowImage } from '../batch/row-image.js';
import type { EntryConfig } from '../config/types.js';
import { MessageEncoder } from './message-encoder.js';
import type { Origin } from './message-template.js';
import type { MessageWriter } from './message-writer.js';
import { templateWithMetadata } from './property-path.js';
import { templateFromJson } from './template.js';

/** What subscribers are told. It holds no row value. */
export interface ErrorReport {
  readonly code: string;
  readonly message: string;
  readonly data?: object;
}

const NO_ROW = new RowImage();

/** Tells an entry's subscribers that they missed something, whatever its triggers. */
export function renderError(
  entry: EntryConfig,
  origin: Origin,
  { transaction, ordinal }: ChangeStamp,
  { code, message, data = {} }: ErrorReport,
  out: MessageWriter,
): void {
  const json = JSON.stringify({ code, message, data }, (_, value) => (typeof value === 'bigint' ? `${value}` : value));
  const { template } = templateWithMetadata(entry, origin, {
    operation: 'error',
    images: [],
    fields: [],
    hasTransactionId: transaction.id !== undefined,
    error: templateFromJson(json),
  });
  const address = { topic: Buffer.from(entry.topicTemplate.eventsTopic), qos: entry.qos, retain: false };
  const subject = { transaction, ordinal, before: NO_ROW, after: NO_ROW };
  new MessageEncoder(template, entry.numberFormat).encode(subject, address, out);
}
