import type { Log } from '../../base/log.js';
import { NotifyError } from '../../base/notify-error.js';
import type { ChangeStamp } from '../journal/batch-reader.js';
import type { Journal } from '../journal/journal.js';
import { JournalCursor, stampAt, stampOf } from '../journal/journal-cursor.js';
import type { Feed } from './feed.js';
import type { LeftOutLog } from './left-out-log.js';
import type { MessageMaker } from './message-maker.js';
import type { Outbox } from './outbox.js';
import { type PendingMessage, Stage } from './pending-message.js';
import { messageRefused } from './refusals.js';
import type { RetainedTopics } from './retained-topics.js';
import type { Notice, Route } from './route.js';
import type { Window } from './window.js';

interface BacklogParts {
  readonly broker: string;
  readonly window: Window;
  readonly maker: MessageMaker;
  readonly outbox: Outbox;
  readonly retained: RetainedTopics;
  readonly replays: Iterable<{ readonly feed: Feed }>;
  feedOf(journal: number): Feed | undefined;
  changed(): void;
}

/** Deals with messages that were made but will not reach this broker. Each is made again, or told of by an `error`. */
export class Undelivered {
  readonly #backlog: BacklogParts;
  readonly #leftOut: LeftOutLog;
  readonly #log: Log;

  constructor(backlog: BacklogParts, leftOut: LeftOutLog, log: Log) {
    this.#backlog = backlog;
    this.#leftOut = leftOut;
    this.#log = log;
  }

  /** Makes the record of a route that is leaving for another broker name all that this one has not answered for. */
  handOver(route: Route): void {
    const feed = this.#backlog.feedOf(route.record.source);
    if (!feed) return;
    route.useOwnCursor(feed.position);
    for (const message of this.#backlog.window.unfinished()) {
      if (message.source.route === route) oweAgain(route, feed.journal, message);
    }
  }

  /** Call before a journal drops the changes below `target`: a message of theirs that is then refused gives `error`. */
  beforeTrim(journal: Journal, target: number, error: Notice['error']): void {
    const cursor = new JournalCursor(journal, journal.tail);
    for (const message of this.#backlog.window.unfinished()) {
      const { source, change, notice } = message;
      if (notice || source.journal !== journal.id || change < journal.tail || change >= target) continue;
      if (cursor.position !== change) cursor.seek(change);
      message.notice = { stamp: stampOf(cursor.next()), error };
      this.#backlog.outbox.markStale();
    }
  }

  /**
   * Takes back a message that the broker will not have, and holds its entry until it is time to try again. The entry's
   * other unsent messages go back too, or they would overtake it. One that was sent before at QoS 2 must stay, since
   * the broker may hold its packet id, unless `idsAreFree`.
   */
  refuse(message: PendingMessage, reason: string, idsAreFree: boolean): void {
    const { route } = message.source;
    const feed = this.#feedFor(message);
    this.takeBack(message);
    if (!route || !feed) return;
    const error = messageRefused(this.#backlog.broker, reason, route.definition?.entry.locate(['topic']));
    if (route.refusals === 0 || route.maySend) route.refusedCount = message.count;
    if (route.refuse(error, Date.now())) route.report(this.#log, error, 'message refused');
    this.#takeBackUnsent(route, feed, idsAreFree);
  }

  /** Has a batch that is too large made again at once, as smaller ones. */
  split(message: PendingMessage, idsAreFree: boolean): void {
    const { route } = message.source;
    const feed = this.#feedFor(message);
    this.takeBack(message);
    if (!route || !feed) return;
    route.maxBatchBytes = Math.min(route.maxBatchBytes, (message.end - message.start) / 2);
    this.#takeBackUnsent(route, feed, idsAreFree);
  }

  #takeBackUnsent(route: Route, feed: Feed, idsAreFree: boolean): void {
    route.useOwnCursor(feed.position);
    for (const other of this.#backlog.window.unfinished(this.#backlog.window.unsent)) {
      if (other.source.route !== route || other.stage !== Stage.queued) continue;
      if (idsAreFree || other.qos < 2 || !other.resent) this.takeBack(other);
    }
    this.#backlog.changed();
  }

  /** Puts an `error` message in the place of one that is too large: at once if it is unsent, else as the next. */
  replace(message: PendingMessage, reason: string): void {
    const { route } = message.source;
    const feed = this.#feedFor(message);
    const stamp = feed && stampOfChange(feed.journal, message);
    if (!route?.definition || !feed || !stamp || message.standIn) {
      this.refuse(message, reason, false);
      return;
    }
    const error = new NotifyError({
      code: 'MESSAGE_TOO_LARGE',
      message: `A message of ${message.size} bytes was too large for the broker, and was not sent.`,
      remedy: "Raise the broker's size limit, or leave the large fields out with includedFields.",
    });
    const notice: Notice = {
      stamp,
      error: { code: error.code, message: error.message, data: { bytes: message.size } },
    };
    this.#leftOut.report(route, error);
    if (message.retain) this.#backlog.retained.disown(message.topic, message.change);
    if (message.stage === Stage.queued) {
      this.#backlog.maker.replace(message, route.definition, notice);
    } else {
      this.#backlog.window.finish(message);
      route.owe(notice);
    }
    this.#backlog.outbox.markStale();
    this.#backlog.changed();
  }

  /** Drops a message from the window, and has its entry make it again. */
  takeBack(message: PendingMessage): void {
    this.#backlog.window.finish(message);
    this.#backlog.outbox.markStale();
    if (message.clears) this.#backlog.retained.clearLater(message.topic);
    const { route } = message.source;
    const feed = this.#feedFor(message);
    if (!route || !feed) return;
    if (message.members) route.useOwnCursor(feed.position);
    oweAgain(route, feed.journal, message);
  }

  /** Absent if the message's entry has been removed or has moved since. */
  #feedFor({ source: { route, journal } }: PendingMessage): Feed | undefined {
    const feeds = [this.#backlog.feedOf(journal), ...[...this.#backlog.replays].map(({ feed }) => feed)];
    return route && feeds.find((feed) => feed?.routes.includes(route));
  }
}

function stampOfChange(journal: Journal, { source, change, notice }: PendingMessage): ChangeStamp | undefined {
  if (change < 0) return undefined;
  return change < (source.route?.definition?.entry.replay ? journal.oldest : journal.tail)
    ? notice?.stamp
    : stampAt(journal, change);
}

function oweAgain(route: Route, journal: Journal, message: PendingMessage): void {
  const { change, part, topic, notice, members = [0, part] } = message;
  const oldest = route.definition?.entry.replay ? 0 : journal.tail;
  if (change < oldest && notice) route.oweAgain(notice);
  for (let at = 0; at < members.length; at += 2) {
    const position = change + (members[at] as number);
    if (position >= oldest) route.redoLater(position, members[at + 1] as number, topic);
  }
}
