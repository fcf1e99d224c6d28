import { NotifyError } from '../../base/notify-error.js';
import { ValueTag } from '../../plugin/batch/format.js';
import type { RowOperation } from '../../plugin/source.js';
import type { TableShape } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import type { Change } from '../journal/batch-reader.js';
import { KEY_IS_NULL, renderError, TOO_LARGE, TOPIC_TOO_LONG } from '../messages/error-message.js';
import { KeyEncoder } from '../messages/key-encoder.js';
import { MessageEncoder } from '../messages/message-encoder.js';
import type { Origin } from '../messages/message-template.js';
import type { Address, MessageWriter } from '../messages/message-writer.js';
import { checkMetadata, templateWithMetadata } from '../messages/property-path.js';
import type { Field, Image } from '../messages/template.js';
import { TopicEncoder } from '../messages/topic-encoder.js';
import { sameValue } from '../values/same-value.js';
import { includedFieldsOf, topicFieldsOf, viewOf } from './fit-entry.js';
import { findSuspects, fitMetadata, metadataTargets, overwrittenFields } from './fit-metadata.js';
import { checkTopic, textsFor, topicOf } from './fit-topic.js';
import { isLiveView } from './live-view.js';
import { type Meaning, meaningOf } from './meaning.js';
import type { Equality, View } from './view.js';

/** One kind of message. Its encoders are made on first use, since most routes never send most kinds. */
interface Kind {
  readonly operation: RowOperation;
  readonly images: readonly Image[];
  readonly isExisting: boolean;
  readonly topics: TopicEncoder;
  withId: MessageEncoder | undefined;
  withoutId: MessageEncoder | undefined;
}

const BOTH: readonly Image[] = ['before', 'after'];

/**
 * Fits an entry to one shape of its table. Throws a `NotifyError` that points into the entry's file. With `partial`,
 * fields that are missing or may not be shown are left out, except from a buffer, whose readers go by position.
 */
export function compileRoute(
  entry: EntryConfig,
  origin: Origin,
  shape: TableShape,
  meaning = meaningOf(shape),
  partial = false,
): CompiledRoute {
  return new CompiledRoute(entry, origin, shape, meaning, partial && entry.recordFormat !== 'buffer');
}

/** The same, with the reason why the entry does not fit as its result. */
export function tryCompileRoute(...args: Parameters<typeof compileRoute>): CompiledRoute | NotifyError {
  try {
    return compileRoute(...args);
  } catch (error) {
    if (error instanceof NotifyError) return error;
    throw error;
  }
}

export class CompiledRoute {
  /** Lets `RouteIndex` find the route without running its filter. */
  readonly equality: Equality | undefined;
  /** Whether the broker holds one retained message for each row of the view. */
  readonly isLiveView: boolean;
  readonly #entry: EntryConfig;
  readonly #origin: Origin;
  readonly #view: View;
  readonly #fields: readonly Field[];
  readonly #viewKey: readonly Field[];
  readonly #topics: TopicEncoder;
  readonly #eventsTopic: string;
  readonly #keys: KeyEncoder | undefined;
  readonly #rowAddress: { -readonly [Part in keyof Address]: Address[Part] };
  readonly #eventsAddress: Address;
  /** Undefined for what the triggers leave out. */
  readonly #kinds: Record<RowOperation | 'existing' | 'entered' | 'left', Kind | undefined>;

  constructor(entry: EntryConfig, origin: Origin, shape: TableShape, meaning: Meaning, partial: boolean) {
    this.#origin = origin;
    this.#view = viewOf(entry, shape, meaning);
    this.equality = this.#view.equality;
    const included = includedFieldsOf(entry, shape, meaning, partial);
    const suspects = findSuspects(entry, meaning, included);
    if (suspects && !partial) throw suspects.error;
    const fields = included.filter((field) => !suspects?.fields.includes(field));
    this.#fields = fields;
    const topicFields = topicFieldsOf(entry, shape, meaning, fields);
    this.isLiveView = isLiveView(entry, shape, meaning, topicFields);
    this.#viewKey = this.isLiveView ? topicFields.filter(({ keyPosition }) => keyPosition > 0) : [];
    this.#entry = { ...entry, includeMetadata: fitMetadata(entry, meaning, fields) };
    const [mistake] = checkMetadata(this.#entry, fields);
    if (mistake) throw mistake;

    const template = topicOf(entry, origin, meaning);
    checkTopic(template, entry, meaning);
    const topicsFor = (operation: string) => new TopicEncoder(textsFor(template, operation, meaning), topicFields);
    this.#topics = topicsFor('update');
    this.#eventsTopic = template.eventsTopic;
    const overwritten = overwrittenFields(metadataTargets(entry, meaning), fields);
    const shown = fields.filter((field) => !overwritten.has(field));
    this.#keys = entry.keyed ? new KeyEncoder(shape, shown) : undefined;
    // On a literal topic a truncate is retained like the rest, or the broker would keep the row from before it.
    const retain = entry.retain && template.fields.length === 0;
    const topic = Buffer.from(template.eventsTopic);
    const { qos = 2 } = entry;
    this.#eventsAddress = { topic, qos, retain, key: undefined };
    this.#rowAddress = { topic, qos, retain, key: undefined, deletesKey: false };

    const kind = (operation: RowOperation, images: readonly Image[], isExisting = false): Kind | undefined =>
      entry.triggers.includes(operation === 'truncate' ? 'delete' : operation)
        ? {
            operation,
            images,
            isExisting,
            topics: template.fields.length > topicFields.length ? topicsFor(operation) : this.#topics,
            withId: undefined,
            withoutId: undefined,
          }
        : undefined;
    const inserted = kind('insert', ['after']);
    const deleted = kind('delete', ['before']);
    this.#kinds = {
      insert: inserted,
      update: kind('update', BOTH),
      delete: deleted,
      truncate: kind('truncate', []),
      existing: kind('insert', ['after'], true),
      entered: entry.revealBeforeValueOnFilteredInsert ? kind('insert', BOTH) : inserted,
      left: entry.revealAfterValueOnFilteredDelete ? kind('delete', BOTH) : deleted,
    };
  }

  /** Emits the change's messages, four at most. It throws only what a filter function throws, and then emits none. */
  render(change: Change, out: MessageWriter): void {
    const kinds = this.#kinds;
    switch (this.#view.operationOf(change)) {
      case 'insert':
        if (change.kind === 'insert') this.#sendRow(kinds.insert, change, out);
        else this.#sendRow(change.kind === 'update' ? kinds.entered : kinds.existing, change, out);
        break;
      case 'update':
        if (this.#topics.isChangedBy(change) || this.#keys?.isChangedBy(change)) {
          this.#sendRow(kinds.left, change, out);
          this.#sendRow(kinds.entered, change, out);
        } else if (!this.#entry.skipUnchanged || !this.#isUnchanged(change)) {
          this.#sendRow(kinds.update, change, out);
        }
        break;
      case 'delete':
        this.#sendRow(change.kind === 'update' ? kinds.left : kinds.delete, change, out);
        break;
      case 'truncate':
        if (kinds.truncate) this.#send(kinds.truncate, change, this.#eventsAddress, out);
    }
  }

  #sendRow(kind: Kind | undefined, change: Change, out: MessageWriter): void {
    if (!kind) return;
    const isDelete = kind.operation === 'delete';
    const row = isDelete ? change.before : change.after;
    const topic = kind.topics.encode(row);
    if (!topic) {
      renderError(this.#entry, this.#origin, this.#eventsTopic, change, TOPIC_TOO_LONG, out);
      return;
    }
    const clears = isDelete && this.isLiveView;
    const address = this.#rowAddress;
    address.topic = topic;
    address.key = this.#keys?.encode(row);
    address.deletesKey = isDelete && address.key !== undefined;
    address.retain = this.#entry.retain && !clears;
    const isSent = this.#send(kind, change, address, out);
    if (kind.operation === 'insert' && this.#viewKey.some(({ index }) => row.tags[index] === ValueTag.null)) {
      renderError(this.#entry, this.#origin, this.#eventsTopic, change, KEY_IS_NULL, out);
    }
    if (!this.isLiveView || (isSent && !isDelete)) return;
    address.retain = true;
    out.send(address, out.start);
  }

  #send(kind: Kind, change: Change, address: Address, out: MessageWriter): boolean {
    const fits = this.#encoderOf(kind, change.transaction.id !== undefined).encode(change, address, out);
    if (!fits) renderError(this.#entry, this.#origin, this.#eventsTopic, change, TOO_LARGE, out);
    return fits;
  }

  #isUnchanged({ before, after }: Change): boolean {
    for (const { index } of this.#fields) if (!sameValue(before, after, index)) return false;
    return true;
  }

  #encoderOf(kind: Kind, hasTransactionId: boolean): MessageEncoder {
    const known = hasTransactionId ? kind.withId : kind.withoutId;
    if (known) return known;
    const { operation, images, isExisting } = kind;
    const content = { operation, images, isExisting, fields: this.#fields, hasTransactionId };
    const { template } = templateWithMetadata(this.#entry, this.#origin, content);
    const encoder = new MessageEncoder(template, this.#entry.numberFormat);
    kind[hasTransactionId ? 'withId' : 'withoutId'] = encoder;
    return encoder;
  }
}
