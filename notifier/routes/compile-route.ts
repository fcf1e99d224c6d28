import type { Change } from '../batch/batch-reader.js';
import type { EntryConfig } from '../config/types.js';
import type { RowOperation } from '../contract/source.js';
import type { TableShape } from '../contract/table.js';
import { renderError } from '../messages/error-message.js';
import { MessageEncoder } from '../messages/message-encoder.js';
import type { Origin } from '../messages/message-template.js';
import type { Address, MessageWriter } from '../messages/message-writer.js';
import { checkMetadata, templateWithMetadata } from '../messages/property-path.js';
import type { Field, Image } from '../messages/template.js';
import { sameValue } from '../values/same-value.js';
import { includedFieldsOf, viewOf } from './fit-entry.js';
import type { Equality, View } from './view.js';

export type { Origin };

export interface CompiledRoute {
  /** Lets `RouteIndex` find the route without running its filter. */
  readonly equality?: Equality;
  /** Whether the broker holds one retained message for each row of the view. */
  readonly isLiveView: boolean;
  /** Emits the change's message, if it has one. It never throws. */
  render(change: Change, out: MessageWriter): void;
}

/** One kind of message. Its encoders are made on first use, since most routes never send most kinds. */
interface Kind {
  readonly operation: RowOperation;
  readonly images: readonly Image[];
  withId: MessageEncoder | undefined;
  withoutId: MessageEncoder | undefined;
}

const BOTH: readonly Image[] = ['before', 'after'];
const TOO_LARGE = { code: 'MESSAGE_TOO_LARGE', message: 'A change was left out: its message does not fit in memory' };

/** Fits an entry to one shape of its table. Throws a `NotifyError` that points into the entry's file. */
export function compileRoute(entry: EntryConfig, origin: Origin, shape: TableShape): CompiledRoute {
  return new Route(entry, origin, shape);
}

class Route implements CompiledRoute {
  readonly equality: Equality | undefined;
  readonly isLiveView = false;
  readonly #entry: EntryConfig;
  readonly #origin: Origin;
  readonly #address: Address;
  readonly #view: View;
  readonly #fields: readonly Field[];
  /** Undefined for what the triggers leave out. */
  readonly #kinds: Record<RowOperation | 'entered' | 'left', Kind | undefined>;

  constructor(entry: EntryConfig, origin: Origin, shape: TableShape) {
    this.#entry = entry;
    this.#origin = origin;
    this.#address = { topic: Buffer.from(entry.topicTemplate.eventsTopic), qos: entry.qos, retain: false };
    this.#view = viewOf(entry, shape);
    this.equality = this.#view.equality;
    this.#fields = includedFieldsOf(entry, shape);
    const [mistake] = checkMetadata(entry, this.#fields);
    if (mistake) throw mistake;

    const kind = (operation: RowOperation, images: readonly Image[]): Kind | undefined =>
      entry.triggers.includes(operation === 'truncate' ? 'delete' : operation)
        ? { operation, images, withId: undefined, withoutId: undefined }
        : undefined;
    const inserted = kind('insert', ['after']);
    const deleted = kind('delete', ['before']);
    this.#kinds = {
      insert: inserted,
      update: kind('update', BOTH),
      delete: deleted,
      truncate: kind('truncate', []),
      entered: entry.revealBeforeValueOnFilteredInsert ? kind('insert', BOTH) : inserted,
      left: entry.revealAfterValueOnFilteredDelete ? kind('delete', BOTH) : deleted,
    };
  }

  render(change: Change, out: MessageWriter): void {
    const kind = this.#kindOf(change);
    if (!kind) return;
    if (!this.#encoderOf(kind, change.transaction.id !== undefined).encode(change, this.#address, out)) {
      renderError(this.#entry, this.#origin, change, TOO_LARGE, out);
    }
  }

  #kindOf(change: Change): Kind | undefined {
    const kinds = this.#kinds;
    switch (this.#view.operationOf(change)) {
      case 'insert':
        return change.kind === 'update' ? kinds.entered : kinds.insert;
      case 'update':
        return this.#entry.skipUnchanged && this.#isUnchanged(change) ? undefined : kinds.update;
      case 'delete':
        return change.kind === 'update' ? kinds.left : kinds.delete;
      case 'truncate':
        return kinds.truncate;
      default:
        return undefined;
    }
  }

  #isUnchanged({ before, after }: Change): boolean {
    for (const { index } of this.#fields) if (!sameValue(before, after, index)) return false;
    return true;
  }

  #encoderOf(kind: Kind, hasTransactionId: boolean): MessageEncoder {
    const known = hasTransactionId ? kind.withId : kind.withoutId;
    if (known) return known;
    const content = { operation: kind.operation, images: kind.images, fields: this.#fields, hasTransactionId };
    const { template } = templateWithMetadata(this.#entry, this.#origin, content);
    const encoder = new MessageEncoder(template, this.#entry.numberFormat);
    kind[hasTransactionId ? 'withId' : 'withoutId'] = encoder;
    return encoder;
  }
}
