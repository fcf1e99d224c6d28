import { createHash } from 'node:crypto';
import { ValueTag } from '../../plugin/batch/format.js';
import type { MessageHeader } from '../../plugin/publisher.js';
import type { EntryConfig } from '../config/types.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import type { RowImage } from '../journal/row-image.js';
import { rawWriters, valueBytes } from '../values/value-writer.js';
import { hasOwnEnvelope, type Origin } from './message-template.js';
import type { Field } from './template.js';

/** A header whose value is text, fields and the operation, one after another. */
export interface FittedHeader {
  readonly name: string;
  readonly parts: readonly (string | Field | typeof OPERATION)[];
}

export const OPERATION = Symbol('operation');

const TRANSACTION_ID = 'dbnotify-transaction-id';

/** Marks the rows of a live view whose payloads name no sender. A broker that takes no headers gets them without. */
export const SENDER = 'dbnotify-sender';

export function senderOf({ serverName, databaseName, ownerName, tableName }: Origin): string {
  const names = JSON.stringify([serverName, databaseName, ownerName, tableName]);
  return createHash('sha256').update(names).digest('hex').slice(0, 16);
}

type Reader = (row: RowImage | undefined) => string | undefined;

function readerOf({ index, type }: Field): Reader {
  const writers = rawWriters(type);
  return (row) => {
    if (!row || row.tags[index] === ValueTag.null) return undefined;
    const isBinary = type.kind === 'binary' || row.tags[index] === ValueTag.bytes;
    return valueBytes(writers, row, index, type).toString(isBinary ? 'base64' : 'utf8');
  };
}

/** Makes the headers of one operation's messages. */
export class HeaderEncoder {
  readonly #headers: readonly { readonly name: string; readonly parts: readonly (string | Reader)[] }[];
  /** Messages share it, so that a publisher encodes it once. */
  readonly #constant: readonly MessageHeader[] | undefined;

  constructor(headers: readonly FittedHeader[], operation: string) {
    this.#headers = headers.map(({ name, parts }) => ({
      name,
      parts: parts.map((part) => (part === OPERATION ? operation : typeof part === 'string' ? part : readerOf(part))),
    }));
    const isConstant = headers.every(({ parts }) => parts.every((part) => typeof part !== 'object'));
    this.#constant = isConstant ? this.encode(undefined) : undefined;
  }

  /** A header with a field that has no value is left out. */
  encode(row: RowImage | undefined): readonly MessageHeader[] {
    if (this.#constant) return this.#constant;
    const found: MessageHeader[] = [];
    for (const { name, parts } of this.#headers) {
      const texts = parts.map((part) => (typeof part === 'string' ? part : part(row)));
      if (!texts.includes(undefined)) found.push([name, texts.join('')]);
    }
    return found;
  }
}

export function headerNamesOf(entry: EntryConfig): string[] {
  const marks = entry.markTransactions && !hasOwnEnvelope(entry) ? [TRANSACTION_ID] : [];
  return [...(entry.headers ?? []).map(({ name }) => name), ...marks];
}

/** What `markTransactions` says, for a format that has no place for it. */
export function transactionHeaders({ transaction, ordinal }: ChangeStamp, isLast: boolean): MessageHeader[] {
  return [
    [TRANSACTION_ID, transaction.id ?? transaction.changeIdPrefix],
    ['dbnotify-transaction-index', String(ordinal)],
    ['dbnotify-transaction-last', String(isLast)],
  ];
}
