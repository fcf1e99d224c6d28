import { NotifyError } from '../../base/notify-error.js';
import type { ChangeStamp } from '../batch/batch-reader.js';
import type { Log } from '../contract/plugin.js';
import type { Journal } from '../journal/journal.js';
import { JournalCursor, stampAt, stampOf } from '../journal/journal-cursor.js';
import type { Journals } from '../journal/journals.js';
import { errorFields } from '../problem.js';
import type { StateStore } from '../state/state-store.js';
import { Feed } from './feed.js';
import { MessageMaker } from './message-maker.js';
import { type Cursors, Outbox } from './outbox.js';
import { type OrderGroup, type PendingMessage, Stage } from './pending-message.js';
import type { Notice, Route } from './route.js';
import type { Window } from './window.js';

export interface BacklogContext {
  readonly state: StateStore;
  readonly journals: Journals;
  readonly log: Log;
}

/** Everything that one broker is owed: its place in each journal, and the messages already made. It has no connection. */
export class Backlog {
  readonly broker: string;
  readonly window: Window;
  readonly maker: MessageMaker;
  readonly outbox: Outbox;
  readonly #context: BacklogContext;
  readonly #groups = new Map<string, OrderGroup>();
  #feeds: Feed[] = [];
  #turn = 0;

  constructor(broker: string, routes: readonly Route[], context: BacklogContext) {
    this.broker = broker;
    this.#context = context;
    this.outbox = new Outbox(context.state, broker);
    const byId = new Map(routes.map((route) => [route.id, route]));
    this.window = this.outbox.restore((id, journal) => {
      const route = byId.get(id);
      return { route, journal, group: this.#groupOf(route) };
    });
    this.maker = new MessageMaker(this.window);
    for (const [id, position] of Object.entries(this.outbox.cursors)) this.#addFeed(Number(id), position);
    this.#group(routes);
  }

  get feeds(): readonly Feed[] {
    return this.#feeds;
  }

  /** Whether messages may be sent only after `saveAll`. */
  get mustSave(): boolean {
    return this.#feeds.some((feed) => feed.changed);
  }

  feedOf(journal: number): Feed | undefined {
    return this.#feeds.find((feed) => feed.journal.id === journal);
  }

  setRoutes(routes: readonly Route[]): void {
    for (const route of routes) {
      const feed = route.definition ? undefined : this.feedOf(route.record.source);
      if (feed) route.setApart(feed.position);
    }
    this.#group(routes);
    const present = new Set(routes);
    for (const message of this.window.unfinished(this.window.unsent)) {
      const { route } = message.source;
      if (message.stage === Stage.queued && !message.resent && route && !present.has(route)) this.#takeBack(message);
    }
  }

  /** Makes the record of a route that is leaving for another broker name all that this one has not answered for. */
  handOver(route: Route): void {
    const feed = this.feedOf(route.record.source);
    if (!feed) return;
    route.setApart(feed.position);
    for (const message of this.window.unfinished()) {
      if (message.source.route === route) oweAgain(route, feed.journal, message);
    }
  }

  /** Call before a journal drops the changes below `target`: a message of theirs that is then refused gives `error`. */
  outlive(journal: Journal, target: number, error: Notice['error']): void {
    const cursor = new JournalCursor(journal, journal.tail);
    for (const message of this.window.unfinished()) {
      const { source, change, notice } = message;
      if (notice || source.journal !== journal.id || change < journal.tail || change >= target) continue;
      if (cursor.position !== change) cursor.seek(change);
      message.notice = { stamp: stampOf(cursor.next()), error };
      this.outbox.markStale();
    }
  }

  #group(routes: readonly Route[]): void {
    const sources = new Set(routes.map(({ record }) => record.source));
    this.#feeds = this.#feeds.filter((feed) => sources.has(feed.journal.id));
    for (const journal of sources) {
      const feed = this.feedOf(journal) ?? this.#addFeed(journal, this.#context.journals.get(journal).head);
      const ours = routes.filter(({ record }) => record.source === journal);
      feed.setMembers(ours.map((route) => ({ route, journal, group: this.#groupOf(route) })));
    }
  }

  /** Makes up to about `messages` more, from each database in turn. Returns whether it got anywhere. */
  make(messages: number): boolean {
    const feeds = this.#feeds;
    this.maker.allow(messages);
    for (let tried = 0; tried < feeds.length && this.maker.hasRoom; tried++) {
      if (feeds[this.#turn++ % feeds.length]?.fill(this.maker)) return true;
    }
    return false;
  }

  saveAll(): void {
    const changed = this.#feeds.filter((feed) => feed.changed || this.outbox.isStale);
    this.outbox.saveAll(
      this.window,
      this.#cursors(),
      changed.flatMap((feed) => feed.routes),
    );
    for (const feed of changed) feed.changed = false;
  }

  /** Stores how far it has got, and returns the oldest change that it still needs of each journal. */
  checkpoint(): Cursors {
    if (this.mustSave || this.outbox.isStale) this.saveAll();
    const needed = this.outbox.saveProgress(this.window, this.#cursors());
    const need = (journal: number, change: number) => {
      if (change < (needed[journal] ?? 0)) needed[journal] = change;
    };
    for (const { source, change } of this.window.unfinished()) if (change >= 0) need(source.journal, change);
    for (const feed of this.#feeds) {
      for (const route of feed.routes) need(feed.journal.id, route.oldestNeeded(feed.position));
    }
    return needed;
  }

  /**
   * Takes back a message that the broker will not have, and holds its entry until it is time to try again. With
   * `neverSeen`, the entry's other unsent messages are known not to be with the broker, and are taken back too.
   */
  refuse(message: PendingMessage, reason: string, neverSeen: boolean): void {
    const { route } = message.source;
    const feed = this.#feedFor(message);
    this.#takeBack(message);
    if (!route || !feed) return;
    const error = new NotifyError({
      code: 'MESSAGE_REFUSED',
      message: `The broker "${this.broker}" refuses messages of this entry: ${reason}.`,
      remedy: "Change the broker's rules or the entry. Its backlog is kept, and other entries go on.",
      transient: true,
      place: route.definition?.entry.locate(['topic']),
    });
    route.setApart(feed.position);
    if (route.refuse(error, Date.now())) this.#logFor(route, error, 'message refused');
    for (const other of this.window.unfinished(this.window.unsent)) {
      if (other.source.route !== route || other.stage !== Stage.queued) continue;
      if (neverSeen || !other.resent) this.#takeBack(other);
    }
    feed.regroup();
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
    this.#logFor(route, error, 'gap');
    if (message.stage === Stage.queued) {
      this.maker.replace(message, route.definition, notice);
    } else {
      this.window.finish(message);
      route.owe(notice);
    }
    this.outbox.markStale();
    feed.regroup();
  }

  #takeBack(message: PendingMessage): void {
    this.window.finish(message);
    this.outbox.markStale();
    const { route } = message.source;
    const feed = this.#feedFor(message);
    if (route && feed) oweAgain(route, feed.journal, message);
  }

  /** Absent if the message's entry has been removed or has moved since. */
  #feedFor({ source: { route, journal } }: PendingMessage): Feed | undefined {
    const feed = this.feedOf(journal);
    return route && feed?.routes.includes(route) ? feed : undefined;
  }

  #logFor(route: Route, error: NotifyError, message: string): void {
    this.#context.log.error({ file: route.record.file, entry: route.label, ...errorFields(error) }, message);
  }

  #cursors(): Cursors {
    return Object.fromEntries(this.#feeds.map((feed) => [feed.journal.id, feed.position]));
  }

  #addFeed(journal: number, position: number): Feed {
    const feed = new Feed(this.#context.journals.get(journal), position, this.#context.log);
    this.#feeds.push(feed);
    return feed;
  }

  #groupOf(route: Route | undefined): OrderGroup {
    const topic = route?.definition?.entry.topic ?? '';
    const group = this.#groups.get(topic) ?? { qos: 0, inFlight: 0 };
    this.#groups.set(topic, group);
    return group;
  }
}

function stampOfChange(journal: Journal, { change, notice }: PendingMessage): ChangeStamp | undefined {
  if (change < 0) return undefined;
  return change < journal.tail ? notice?.stamp : stampAt(journal, change);
}

function oweAgain({ record: { redo, notices } }: Route, journal: Journal, { change, notice }: PendingMessage): void {
  if (change >= journal.tail) {
    if (!redo.includes(change)) redo.splice(redo.findLastIndex((other) => other < change) + 1, 0, change);
  } else if (notice) {
    notices.splice(notices.findLastIndex((other) => isBefore(other.stamp, notice.stamp)) + 1, 0, notice);
  }
}

function isBefore(a: ChangeStamp, b: ChangeStamp): boolean {
  const [first, second] = [a.transaction.changeIdPrefix, b.transaction.changeIdPrefix];
  return first === second ? a.ordinal < b.ordinal : first < second;
}
