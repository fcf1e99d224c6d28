import type { EntryConfig, TopicTemplate } from '../config/types.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import { RowImage } from '../journal/row-image.js';
import { type FittedHeader, HeaderEncoder } from './header-encoder.js';
import { MessageEncoder } from './message-encoder.js';
import { contentTypeOf, type Origin } from './message-template.js';
import type { MessageWriter } from './message-writer.js';
import { templateWithMetadata } from './property-path.js';
import { templateFromJson } from './template.js';

/** What subscribers are told. It holds no row value. */
export interface ErrorReport {
  readonly code: string;
  readonly message: string;
  readonly data?: object;
  /** For the log and `status`, which are told only if there is one. */
  readonly remedy?: string;
}

export const TOO_LARGE: ErrorReport = {
  code: 'MESSAGE_TOO_LARGE',
  message: 'A change was left out: its message does not fit in memory',
  remedy: 'Leave the large fields out with includedFields.',
};
export const TOPIC_TOO_LONG: ErrorReport = {
  code: 'TOPIC_TOO_LONG',
  message: 'A change was left out: its topic is over 65,535 bytes',
  remedy: 'Shorten the value, or take its field out of the topic.',
};
export const KEY_IS_NULL: ErrorReport = {
  code: 'KEY_IS_NULL',
  message: 'A row has NULL in its primary key. Rows with the same key share a topic, so the live view may lack some',
  remedy: 'Give each row a key and declare the key NOT NULL. Then run "dbnotify resync".',
};

/** What an entry's messages need that have no row. */
export interface Publication {
  readonly entry: EntryConfig;
  readonly origin: Origin;
  readonly topic: TopicTemplate;
  readonly headers: readonly FittedHeader[];
}

const NO_ROW = new RowImage();

/** Tells an entry's subscribers that they missed something, whatever its triggers. */
export function renderError(
  { entry, origin, topic, headers }: Publication,
  { transaction, ordinal }: ChangeStamp,
  { code, message, data = {}, remedy }: ErrorReport,
  out: MessageWriter,
): void {
  const json = JSON.stringify({ code, message, data }, (_, value) => (typeof value === 'bigint' ? `${value}` : value));
  const { template } = templateWithMetadata(entry, origin, {
    operation: 'error',
    images: [],
    fields: [],
    hasTransactionId: transaction.id !== undefined,
    error: templateFromJson(json),
    errorCode: code,
  });
  const fault = remedy === undefined ? undefined : { code, message, remedy };
  const address = {
    topic: Buffer.from(topic.eventsTopic),
    qos: entry.qos ?? 2,
    retain: false,
    fault,
    contentType: contentTypeOf(entry),
    headers: new HeaderEncoder(headers, 'error').encode(undefined),
  };
  const subject = { transaction, ordinal, before: NO_ROW, after: NO_ROW };
  new MessageEncoder(template, entry).encode(subject, address, out);
}
