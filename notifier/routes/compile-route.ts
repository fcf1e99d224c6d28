import { NotifyError } from '../../base/notify-error.js';
import type { TableShape } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import type { Change } from '../journal/batch-reader.js';
import { ChangeRenderer, type Kind } from '../messages/change-renderer.js';
import { SENDER, senderOf } from '../messages/header-encoder.js';
import type { Origin } from '../messages/message-template.js';
import type { MessageWriter } from '../messages/message-writer.js';
import { checkMetadata } from '../messages/property-path.js';
import { RowMasker } from '../messages/row-masker.js';
import type { Field } from '../messages/template.js';
import { sameValue } from '../values/same-value.js';
import {
  fieldsOf,
  headersOf,
  includedFieldsOf,
  shownField,
  topicFieldsOf,
  viewOf,
  watchedFieldsOf,
} from './fit-entry.js';
import { checkHiddenKey, checkHiddenNames, maskOf } from './fit-hidden.js';
import { fitMetadata, metadataTargets, overwrittenFields } from './fit-metadata.js';
import { checkTopic, textsFor, topicOf } from './fit-topic.js';
import { isLiveView } from './live-view.js';
import { type Meaning, meaningOf } from './meaning.js';
import { findSuspects } from './suspects.js';
import type { Equality, View } from './view.js';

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

/** Decides which messages a change gives. */
export class CompiledRoute {
  /** Lets `RouteIndex` find the route without running its filter. */
  readonly equality: Equality | undefined;
  /** Whether the broker holds one retained message for each row of the view. */
  readonly isLiveView: boolean;
  readonly marksTransactions: boolean;
  readonly #view: View;
  readonly #masker: RowMasker | undefined;
  readonly #renderer: ChangeRenderer;
  /** An update is sent only if it changes a field in each of these lists. */
  readonly #mustChange: readonly (readonly Field[])[];
  /** The messages of each thing that can happen to a view, less those that the triggers leave out. */
  readonly #kinds;

  constructor(entry: EntryConfig, origin: Origin, shape: TableShape, meaning: Meaning, partial: boolean) {
    this.#view = viewOf(entry, shape, meaning);
    this.equality = this.#view.equality;
    this.marksTransactions = entry.markTransactions === true;
    if (!partial) checkHiddenNames(entry, shape, meaning);
    if (entry.keyed) checkHiddenKey(entry, shape, meaning);
    const included = includedFieldsOf(entry, shape, meaning, partial);
    const suspects = findSuspects(entry, shape, meaning, included);
    if (suspects && !partial) throw suspects.error;

    const masks = new Map(
      fieldsOf(shape).flatMap((field) => {
        const mask = maskOf(entry, field, meaning);
        return mask ? [[field, mask] as const] : [];
      }),
    );
    this.#masker = masks.size > 0 ? new RowMasker(masks, shape.columns.length) : undefined;
    const asSent = (field: Field): Field =>
      maskOf(entry, field, meaning) ? { ...field, type: { kind: 'text' }, prefersText: true } : field;
    const fields = included.filter((field) => !suspects?.fields.includes(field)).map(asSent);

    const topicFields = topicFieldsOf(entry, shape, meaning, fields);
    this.isLiveView = isLiveView(entry, shape, meaning, topicFields);
    const fitted = { ...entry, includeMetadata: fitMetadata(entry, meaning, fields) };
    const [mistake] = checkMetadata(fitted, fields);
    if (mistake) throw mistake;
    const topic = topicOf(entry, origin, meaning);
    checkTopic(topic, entry, meaning);
    const overwritten = overwrittenFields(metadataTargets(entry, meaning), fields);
    const { payloadField } = entry;
    const payload =
      payloadField === undefined
        ? undefined
        : shownField(entry, ['payloadField'], { name: payloadField }, { shape, meaning, fields });
    const headers = headersOf(entry, origin, meaning, { shape, meaning, fields });
    if (this.isLiveView && entry.recordFormat === 'flat') headers.push({ name: SENDER, parts: [senderOf(origin)] });
    const renderer = new ChangeRenderer({
      entry: fitted,
      origin,
      shape: { ...shape, columns: fieldsOf(shape).map(asSent) },
      fields,
      payload,
      keyable: fields.filter((field) => !overwritten.has(field)),
      topic,
      topicFields,
      textsFor: (operation) => textsFor(topic, operation, meaning),
      headers,
      isLiveView: this.isLiveView,
    });
    this.#renderer = renderer;

    // Whether a message comes must say nothing of a value under a constant.
    const compared = payload ? [payload] : fields;
    const visible = compared.filter((field) => maskOf(entry, field, meaning)?.constant === undefined);
    const lists = [entry.skipUnchanged ? visible : undefined, watchedFieldsOf(entry, shape, meaning, partial)];
    this.#mustChange = lists.filter((list) => list !== undefined);

    const kind = (...args: Parameters<ChangeRenderer['kind']>): Kind[] =>
      entry.triggers.includes(args[0] === 'truncate' ? 'delete' : args[0]) ? [renderer.kind(...args)] : [];
    const inserted = kind('insert', ['after']);
    const deleted = kind('delete', ['before']);
    const entered = entry.revealBeforeValueOnFilteredInsert ? kind('insert', ['before', 'after']) : inserted;
    const left = entry.revealAfterValueOnFilteredDelete ? kind('delete', ['before', 'after']) : deleted;
    this.#kinds = {
      inserted,
      deleted,
      entered,
      left,
      moved: [...left, ...entered],
      updated: kind('update', ['before', 'after']),
      truncated: kind('truncate', []),
      existing: kind('insert', ['after'], true),
      none: [] as Kind[],
    };
  }

  /** It throws only what a filter function throws. */
  givesMessage(change: Change): boolean {
    return this.#kindsOf(change).length > 0;
  }

  /**
   * Emits the change's messages, four at most. It throws only what a filter function throws, and then emits none.
   * `isLast` says that no later change of its transaction gives any.
   */
  render(change: Change, out: MessageWriter, isLast = true): void {
    const kinds = this.#kindsOf(change);
    if (kinds.length === 0) return;
    const subject = this.#masker && change.kind !== 'truncate' ? this.#masker.mask(change) : change;
    for (let i = 0; i < kinds.length; i++) {
      this.#renderer.render(kinds[i] as Kind, subject, out, isLast && i === kinds.length - 1);
    }
  }

  #kindsOf(change: Change): readonly Kind[] {
    const kinds = this.#kinds;
    switch (this.#view.operationOf(change)) {
      case 'insert':
        return change.kind === 'insert' ? kinds.inserted : change.kind === 'update' ? kinds.entered : kinds.existing;
      case 'update':
        if (this.#renderer.isMovedBy(change)) return kinds.moved;
        for (const fields of this.#mustChange) if (isUnchanged(change, fields)) return kinds.none;
        return kinds.updated;
      case 'delete':
        return change.kind === 'update' ? kinds.left : kinds.deleted;
      case 'truncate':
        return kinds.truncated;
      default:
        return kinds.none;
    }
  }
}

function isUnchanged({ before, after }: Change, fields: readonly Field[]): boolean {
  for (const { index } of fields) if (!sameValue(before, after, index)) return false;
  return true;
}
