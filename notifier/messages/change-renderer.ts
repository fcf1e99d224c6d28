import { ValueTag } from '../../plugin/batch/format.js';
import type { MessageHeader } from '../../plugin/publisher.js';
import type { RowOperation } from '../../plugin/source.js';
import type { TableShape } from '../../plugin/table.js';
import type { Change } from '../journal/batch-reader.js';
import type { RowImage } from '../journal/row-image.js';
import {
  type ErrorReport,
  KEY_IS_NULL,
  type Publication,
  renderError,
  TOO_LARGE,
  TOPIC_TOO_LONG,
} from './error-message.js';
import { HeaderEncoder, transactionHeaders } from './header-encoder.js';
import { KeyEncoder } from './key-encoder.js';
import { MessageEncoder } from './message-encoder.js';
import { contentTypeOf, hasOwnEnvelope } from './message-template.js';
import type { Address, MessageWriter } from './message-writer.js';
import { templateWithMetadata } from './property-path.js';
import type { Field, Image, Template } from './template.js';
import { TopicEncoder } from './topic-encoder.js';

/** An entry, fitted to one shape of its table. A masked column is text in all of it. */
export interface FittedEntry extends Publication {
  readonly shape: TableShape;
  readonly fields: readonly Field[];
  readonly payload: Field | undefined;
  /** The fields that a key may show. */
  readonly keyable: readonly Field[];
  readonly topicFields: readonly Field[];
  /** The topic's text before each of those, and after the last. */
  textsFor(operation: RowOperation): readonly string[];
  readonly isLiveView: boolean;
}

/** One kind of message. Its encoders are made on first use, since most routes never send most kinds. */
export interface Kind {
  readonly operation: RowOperation;
  readonly images: readonly Image[];
  readonly isExisting: boolean;
  /** A flat delete that nothing else tells from an insert. */
  readonly isEmpty: boolean;
  readonly topics: TopicEncoder;
  readonly headers: HeaderEncoder | undefined;
  withId: MessageEncoder | undefined;
  withoutId: MessageEncoder | undefined;
}

/** Writes an entry's messages, each with its topic, key and headers. */
export class ChangeRenderer {
  readonly #fit: FittedEntry;
  readonly #topics: TopicEncoder;
  readonly #keys: KeyEncoder | undefined;
  readonly #viewKey: readonly Field[];
  readonly #hasOperationInTopic: boolean;
  readonly #marksInHeaders: boolean;
  readonly #address: { -readonly [Part in keyof Address]: Address[Part] };

  constructor(fit: FittedEntry) {
    const { entry, shape, topicFields } = fit;
    this.#fit = fit;
    this.#topics = new TopicEncoder(fit.textsFor('update'), topicFields);
    const isDebezium = entry.recordFormat === 'debezium';
    this.#keys = entry.keyed || isDebezium ? new KeyEncoder(shape, fit.keyable, entry) : undefined;
    this.#viewKey = fit.isLiveView ? topicFields.filter(({ keyPosition }) => keyPosition > 0) : [];
    this.#hasOperationInTopic = fit.topic.fields.length > topicFields.length;
    this.#marksInHeaders = entry.markTransactions === true && !hasOwnEnvelope(entry);
    this.#address = {
      topic: Buffer.alloc(0),
      qos: entry.qos ?? 2,
      retain: false,
      key: undefined,
      deletesKey: false,
      headers: undefined,
      contentType: contentTypeOf(entry, fit.payload),
      tombstone: undefined,
      nullKey: (entry.keyed && isDebezium && shape.columns.every(({ keyPosition }) => keyPosition === 0)) || undefined,
    };
  }

  kind(operation: RowOperation, images: readonly Image[], isExisting = false): Kind {
    const { entry, headers, topicFields, textsFor } = this.#fit;
    const isEmpty = operation === 'delete' && entry.recordFormat === 'flat' && !this.#hasOperationInTopic;
    return {
      operation,
      images,
      isExisting,
      isEmpty,
      topics: this.#hasOperationInTopic ? new TopicEncoder(textsFor(operation), topicFields) : this.#topics,
      headers: headers.length > 0 ? new HeaderEncoder(headers, operation) : undefined,
      withId: undefined,
      withoutId: undefined,
    };
  }

  /** Whether an update gives its row another topic or key. */
  isMovedBy(change: Change): boolean {
    return this.#topics.isChangedBy(change) || (this.#keys?.isChangedBy(change) ?? false);
  }

  render(kind: Kind, change: Change, out: MessageWriter, isLast: boolean): void {
    if (kind.operation === 'truncate') this.#sendTruncate(kind, change, out, isLast);
    else this.#sendRow(kind, change, out, isLast);
  }

  #sendRow(kind: Kind, change: Change, out: MessageWriter, isLast: boolean): void {
    const { entry, isLiveView } = this.#fit;
    const isDelete = kind.operation === 'delete';
    const row = isDelete ? change.before : change.after;
    const topic = kind.topics.encode(row);
    if (!topic) {
      this.#sendError(change, TOPIC_TOO_LONG, out);
      return;
    }
    const address = this.#address;
    address.topic = topic;
    address.key = entry.keyed ? this.#keys?.encode(row) : undefined;
    address.deletesKey = isDelete && entry.keyed;
    address.retain = entry.retain && (kind.isEmpty || !(isDelete && isLiveView));
    address.headers = this.#headersOf(kind, change, row, isLast);
    const isFollowed = entry.recordFormat === 'debezium';
    address.tombstone = !address.deletesKey ? undefined : kind.isEmpty ? 'instead' : isFollowed ? 'after' : undefined;
    if (kind.isEmpty) {
      out.send(address, out.start);
      return;
    }
    const isSent = this.#send(kind, change, address, out, isLast);
    if (kind.operation === 'insert' && this.#viewKey.some(({ index }) => row.tags[index] === ValueTag.null)) {
      this.#sendError(change, KEY_IS_NULL, out);
    }
    if (isLiveView && (isDelete || !isSent)) this.#clear(topic, out);
  }

  /** On a literal topic the broker must not keep the row from before it, so it is retained there, or clears the topic. */
  #sendTruncate(kind: Kind, change: Change, out: MessageWriter, isLast: boolean): void {
    const { entry, topic } = this.#fit;
    const literal = topic.fields.length === 0 ? Buffer.from(topic.texts.join('')) : undefined;
    const own = entry.recordFormat === 'flat' ? undefined : literal;
    const address = {
      topic: own ?? Buffer.from(topic.eventsTopic),
      qos: this.#address.qos,
      retain: entry.retain && own !== undefined,
      headers: this.#headersOf(kind, change, undefined, isLast),
      contentType: contentTypeOf(entry),
    };
    this.#send(kind, change, address, out, isLast);
    if (entry.retain && literal && !own) this.#clear(literal, out);
  }

  #clear(topic: Buffer, out: MessageWriter): void {
    const { qos, key, deletesKey } = this.#address;
    out.send({ topic, qos, retain: true, key, deletesKey }, out.start);
  }

  #headersOf(
    kind: Kind,
    change: Change,
    row: RowImage | undefined,
    isLast: boolean,
  ): readonly MessageHeader[] | undefined {
    const own = kind.headers?.encode(row);
    if (!this.#marksInHeaders || kind.isExisting) return own;
    return [...(own ?? []), ...transactionHeaders(change, isLast)];
  }

  #send(kind: Kind, change: Change, address: Address, out: MessageWriter, isLast: boolean): boolean {
    const fits = this.#encoderOf(kind, change.transaction.id !== undefined).encode(change, address, out, isLast);
    if (!fits) this.#sendError(change, TOO_LARGE, out);
    return fits;
  }

  #sendError(change: Change, report: ErrorReport, out: MessageWriter): void {
    renderError(this.#fit, change, report, out);
  }

  #encoderOf(kind: Kind, hasTransactionId: boolean): MessageEncoder {
    const known = hasTransactionId ? kind.withId : kind.withoutId;
    if (known) return known;
    const { entry, origin, fields, payload } = this.#fit;
    const { operation, images, isExisting } = kind;
    const template: Template =
      payload && operation !== 'truncate'
        ? { slot: 'raw', image: operation === 'delete' ? 'before' : 'after', field: payload }
        : templateWithMetadata(entry, origin, { operation, images, isExisting, fields, hasTransactionId }).template;
    const encoder = new MessageEncoder(template, entry);
    kind[hasTransactionId ? 'withId' : 'withoutId'] = encoder;
    return encoder;
  }
}
