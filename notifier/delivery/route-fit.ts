import { NotifyError } from '../../base/notify-error.js';
import type { TableShape } from '../../plugin/table.js';
import type { EntryConfig } from '../config/types.js';
import type { Publication } from '../messages/error-message.js';
import type { Origin } from '../messages/message-template.js';
import { type CompiledRoute, tryCompileRoute } from '../routes/compile-route.js';
import { headersOf } from '../routes/fit-entry.js';
import { topicOf } from '../routes/fit-topic.js';
import type { Meaning } from '../routes/meaning.js';
import { meaningForChanges } from '../routes/suspects.js';

export interface RouteDefinition {
  readonly entry: EntryConfig;
  readonly origin: Origin;
  /** Absent until the table has been seen, if an older state folder did not say. */
  readonly meaning: Meaning | undefined;
  /** Asks for `RouteFit.present` to be brought up to date. */
  describeAgain(): void;
}

export function publicationOf({ entry, origin, meaning }: RouteDefinition): Publication {
  return { entry, origin, topic: topicOf(entry, origin, meaning), headers: headersOf(entry, origin, meaning) };
}

/** A table as its database last described it. */
export interface PresentTable {
  /** Absent if the table is gone, or the database could not say. */
  readonly shape: TableShape | undefined;
  /** Changes before this one were written with that shape or an earlier one. */
  readonly head: number;
}

/** How one version of an entry fits the shapes of its table. */
export class RouteFit {
  readonly definition: RouteDefinition;
  /** What the log last gave as the reason why it has stopped. */
  loggedStop: string | undefined;
  #present: PresentTable | undefined;
  #whole = new WeakMap<TableShape, CompiledRoute | NotifyError>();
  #partial = new WeakMap<TableShape, CompiledRoute | NotifyError>();

  constructor(definition: RouteDefinition) {
    this.definition = definition;
  }

  get present(): PresentTable | undefined {
    return this.#present;
  }

  set present(present: PresentTable | undefined) {
    // Which columns are suspects then depends on it.
    if (this.definition.meaning?.former.length) [this.#whole, this.#partial] = [new WeakMap(), new WeakMap()];
    this.#present = present;
  }

  /** Why it does not fit its table as that is now, whether or not a change has come to show it. */
  get mismatch(): NotifyError | undefined {
    const cause = this.present?.shape && this.compile(this.present.shape);
    if (!(cause instanceof NotifyError)) return undefined;
    return cause.with({
      code: 'ENTRY_DOES_NOT_FIT',
      message: `The entry has stopped, because its table has changed: ${cause.message}`,
      remedy: `${cause.remedy} Its backlog is kept until the entry fits the table.`,
    });
  }

  /** The route for changes of this shape, or why the entry does not fit it. See `compileRoute` for `partial`. */
  compile(shape: TableShape, partial = false): CompiledRoute | NotifyError {
    const { entry, origin, meaning } = this.definition;
    const known = partial ? this.#partial : this.#whole;
    const meant = () => meaning && meaningForChanges(entry, meaning, shape, this.present?.shape);
    const compiled = known.get(shape) ?? tryCompileRoute(entry, origin, shape, meant(), partial);
    known.set(shape, compiled);
    return compiled;
  }

  /**
   * What to do with a change that it did not fit: send it after all, pass over it, stop, or wait to hear of the table.
   * No edit is due from an entry that fits its table as it is now, so it gets past the change if that is safe.
   */
  actionFor(shape: TableShape, position: number): CompiledRoute | 'pass' | 'stop' | 'wait' {
    // The journal adds to a shape what it learns of its types.
    const whole = this.compile(shape);
    if (!(whole instanceof NotifyError)) return whole;
    if (!this.present || this.present.head <= position) return 'wait';
    if (!this.present.shape || this.mismatch) return 'stop';
    if (this.definition.entry.includeExistingRecords && !this.definition.entry.replay) return 'pass';
    const partial = this.compile(shape, true);
    return partial instanceof NotifyError ? 'stop' : partial;
  }
}

// What is said when an entry meets a change that was written with columns which it does not fit. Subscribers are never
// given the cause, which may name columns that they are not meant to know of.

export const STOPPED = {
  code: 'ENTRY_DOES_NOT_FIT',
  message: "The table's columns have changed. No more changes come until this entry fits them.",
};

export const PASSED_OVER = {
  code: 'CHANGES_PASSED_OVER',
  message: 'Changes that were written with other columns were left out. The existing rows are sent again.',
};

export function passedOver(cause: NotifyError): NotifyError {
  return cause.with({
    code: PASSED_OVER.code,
    message: `Changes that were written with other columns were left out: ${cause.message}`,
    remedy: 'None is needed: the existing rows are sent again.',
  });
}

export function stoppedAtChange(cause: NotifyError): NotifyError {
  return cause.with({
    code: STOPPED.code,
    message: `The entry has stopped at a change that was written with other columns: ${cause.message}`,
    remedy:
      'Edit the entry to fit both those columns and the present ones until its backlog is sent. Or set ' +
      '"includeExistingRecords", which sends the rows in place of such changes, or drop the backlog with "dbnotify skip --all".',
  });
}
