import { NotifyError } from '../../base/notify-error.js';
import type { ChangeStamp } from '../batch/batch-reader.js';
import type { Log } from '../contract/plugin.js';
import type { Journal } from '../journal/journal.js';
import { JournalCursor, stampAt, stampOf } from '../journal/journal-cursor.js';
import type { Journals } from '../journal/journals.js';
import type { StateStore } from '../state/state-store.js';
import type { GapLog } from '../status/gap-log.js';
import { Feed } from './feed.js';
import { MessageMaker } from './message-maker.js';
import { type Cursors, Outbox } from './outbox.js';
import { type PendingMessage, Stage } from './pending-message.js';
import { RetainedTopics } from './retained-topics.js';
import type { Notice, Route } from './route.js';
import type { Window } from './window.js';

export interface BacklogContext {
  readonly state: StateStore;
  readonly journals: Journals;
  readonly gaps: GapLog;
  readonly log: Log;
}

/** Everything that one broker is owed: its place in each journal, and the messages already made. It has no connection. */
export class Backlog {
  readonly broker: string;
  readonly window: Window;
  readonly maker: MessageMaker;
  readonly outbox: Outbox;
  readonly retained: RetainedTopics;
  delivered = 0;
  readonly #context: BacklogContext;
  #feeds: Feed[] = [];
  #turn = 0;

  constructor(broker: string, routes: readonly Route[], context: BacklogContext) {
    this.broker = broker;
    this.#context = context;
    this.outbox = new Outbox(context.state, broker);
    const byId = new Map(routes.map((route) => [route.id, route]));
    this.window = this.outbox.restore((id, journal) => ({ route: byId.get(id), journal }));
    this.retained = new RetainedTopics(context.state, this.outbox.brokerId);
    this.maker = new MessageMaker(this.window, this.retained);
    for (const [id, position] of Object.entries(this.outbox.cursors)) this.#addFeed(Number(id), position);
    this.#group(routes);
  }

  get feeds(): readonly Feed[] {
    return this.#feeds;
  }

  /** Whether messages may be sent only after `saveAll`. */
  get mustSave(): boolean {
    return this.retained.hasEdits || this.#feeds.some((feed) => feed.changed);
  }

  get routes(): Route[] {
    return this.#feeds.flatMap((feed) => feed.routes);
  }

  feedOf(journal: number): Feed | undefined {
    return this.#feeds.find((feed) => feed.journal.id === journal);
  }

  setRoutes(routes: readonly Route[]): void {
    for (const route of routes) {
      const feed = route.definition ? undefined : this.feedOf(route.record.source);
      if (feed) route.setApart(feed.position);
    }
    const present = new Set(routes);
    for (const route of this.routes)
      if (!present.has(route) && route.record.known?.retainsOn) this.retained.sweep(route.id);
    this.#group(routes);
    for (const feed of this.#feeds) {
      for (const route of feed.routes) if (route.noteEdit()) this.retained.sweep(route.id, feed.position);
    }
    for (const message of this.window.unfinished(this.window.unsent)) {
      const { route } = message.source;
      if (message.stage === Stage.queued && !message.resent && route && !present.has(route)) this.takeBack(message);
    }
  }

  /** Has those of `routes` that take existing rows ask for them anew. */
  resync(routes: readonly Route[]): void {
    for (const route of routes) route.resync();
    for (const feed of this.#feeds) feed.changed = true;
  }

  /** The broker has no session for us, so it has probably been started afresh, without the rows of live views. */
  refillViews(): void {
    const views = this.routes.filter((route) => route.record.known?.retainsOn && this.retained.has(route.id));
    if (views.length === 0) return;
    this.resync(views);
    this.saveAll();
  }

  /** The oldest change of which one of `routes`, all on one database, has yet to get a message through. */
  oldestUnanswered(routes: readonly Route[]): number {
    const position = this.feedOf(routes[0]?.record.source ?? 0)?.position ?? 0;
    const wanted = new Set<Route | undefined>(routes);
    const made = this.window.unfinished().filter(({ source, change }) => change >= 0 && wanted.has(source.route));
    const changes = [...made.map(({ change }) => change), ...routes.map((route) => route.oldestNeeded(position))];
    return changes.reduce((oldest, change) => Math.min(oldest, change), Infinity);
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
      feed.setMembers(ours.map((route) => ({ route, journal })));
    }
  }

  /** Makes up to about `messages` more, from each database in turn. Returns whether it got anywhere. */
  make(messages: number): boolean {
    const feeds = this.#feeds;
    this.maker.allow(messages);
    const swept = this.retained.isSweeping && this.maker.hasRoom && this.maker.sweep();
    for (let tried = 0; tried < feeds.length && this.maker.hasRoom; tried++) {
      if (feeds[this.#turn++ % feeds.length]?.fill(this.maker)) return true;
    }
    return swept;
  }

  saveAll(): void {
    const changed = this.#feeds.filter((feed) => feed.changed || this.outbox.isStale);
    const routes = changed.flatMap((feed) => feed.routes);
    this.retained.save(() => this.outbox.saveAll(this.window, this.#cursors(), routes));
    for (const feed of changed) feed.changed = false;
  }

  /** `saveAll`, after a route's record was changed from outside. */
  saveRoutes(): void {
    this.resync([]);
    this.saveAll();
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
    this.takeBack(message);
    if (!route || !feed) return;
    const error = new NotifyError({
      code: 'MESSAGE_REFUSED',
      message: `The broker "${this.broker}" refuses messages of this entry: ${reason}.`,
      remedy: "Change the broker's rules or the entry. Its backlog is kept, and other entries go on.",
      transient: true,
      place: route.definition?.entry.locate(['topic']),
    });
    route.setApart(feed.position);
    if (route.refuse(error, Date.now())) route.report(this.#context.log, error, 'message refused');
    for (const other of this.window.unfinished(this.window.unsent)) {
      if (other.source.route !== route || other.stage !== Stage.queued) continue;
      if (neverSeen || !other.resent) this.takeBack(other);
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
    this.#context.gaps.report(error, { broker: this.broker, file: route.record.file, entry: route.label });
    if (message.retain) this.retained.disown(message.topic, message.change);
    if (message.stage === Stage.queued) {
      this.maker.replace(message, route.definition, notice);
    } else {
      this.window.finish(message);
      route.owe(notice);
    }
    this.outbox.markStale();
    feed.regroup();
  }

  /** Drops a message from the window, and has its entry make it again. */
  takeBack(message: PendingMessage): void {
    this.window.finish(message);
    this.outbox.markStale();
    if (message.clears) this.retained.clearLater(message.topic);
    const { route } = message.source;
    const feed = this.#feedFor(message);
    if (route && feed) oweAgain(route, feed.journal, message);
  }

  /** Absent if the message's entry has been removed or has moved since. */
  #feedFor({ source: { route, journal } }: PendingMessage): Feed | undefined {
    const feed = this.feedOf(journal);
    return route && feed?.routes.includes(route) ? feed : undefined;
  }

  #cursors(): Cursors {
    return Object.fromEntries(this.#feeds.map((feed) => [feed.journal.id, feed.position]));
  }

  #addFeed(journal: number, position: number): Feed {
    const feed = new Feed(this.#context.journals.get(journal), position, this.#context.log);
    this.#feeds.push(feed);
    return feed;
  }
}

function stampOfChange(journal: Journal, { change, notice }: PendingMessage): ChangeStamp | undefined {
  if (change < 0) return undefined;
  return change < journal.tail ? notice?.stamp : stampAt(journal, change);
}

function oweAgain(route: Route, journal: Journal, { change, part, notice }: PendingMessage): void {
  const { notices } = route.record;
  if (change >= journal.tail) {
    route.redoLater(change, part);
  } else if (notice) {
    notices.splice(notices.findLastIndex((other) => isBefore(other.stamp, notice.stamp)) + 1, 0, notice);
  }
}

function isBefore(a: ChangeStamp, b: ChangeStamp): boolean {
  const [first, second] = [a.transaction.changeIdPrefix, b.transaction.changeIdPrefix];
  return first === second ? a.ordinal < b.ordinal : first < second;
}
