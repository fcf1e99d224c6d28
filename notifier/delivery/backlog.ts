import type { Log } from '../../base/log.js';
import type { GapLog } from '../capture/gap-log.js';
import type { Journals } from '../journal/journals.js';
import type { StateStore } from '../state/state-store.js';
import { Feed } from './feed.js';
import { LeftOutLog } from './left-out-log.js';
import { MessageMaker } from './message-maker.js';
import { type Cursors, Outbox } from './outbox.js';
import { Stage } from './pending-message.js';
import { RetainedTopics } from './retained-topics.js';
import type { Route } from './route.js';
import { Undelivered } from './undelivered.js';
import { ViewRegister } from './view-register.js';
import type { Window } from './window.js';

export interface BacklogContext {
  readonly state: StateStore;
  readonly journals: Journals;
  readonly gaps: GapLog;
  readonly log: Log;
  readonly takeOver: boolean;
}

/** Everything that one broker is owed: its place in each journal, and the messages already made. It has no connection. */
export class Backlog {
  readonly broker: string;
  readonly window: Window;
  readonly maker: MessageMaker;
  readonly outbox: Outbox;
  readonly retained: RetainedTopics;
  readonly register: ViewRegister;
  readonly undelivered: Undelivered;
  readonly replays = new Set<{ readonly feed: Feed; fill(): boolean }>();
  delivered = 0;
  onCheckpoint = (): void => {};
  readonly #context: BacklogContext;
  #feeds: Feed[] = [];
  #turn = 0;
  #hasChanges = false;

  constructor(broker: string, routes: readonly Route[], context: BacklogContext) {
    this.broker = broker;
    this.#context = context;
    this.outbox = new Outbox(context.state, broker);
    const byId = new Map(routes.map((route) => [route.id, route]));
    this.window = this.outbox.restore((id, journal) => ({ route: byId.get(id), journal }));
    this.retained = new RetainedTopics(context.state, this.outbox.brokerId);
    this.register = new ViewRegister(broker, this.retained, routes, context);
    const leftOut = new LeftOutLog(broker, context.gaps);
    this.maker = new MessageMaker(this.window, this.retained, leftOut);
    this.undelivered = new Undelivered(this, leftOut, context.log);
    for (const [id, position] of Object.entries(this.outbox.cursors)) this.#addFeed(Number(id), position);
    this.#group(routes);
  }

  get feeds(): readonly Feed[] {
    return this.#feeds;
  }

  /** Whether messages may be sent only after `saveAll`. */
  get mustSave(): boolean {
    return this.retained.hasEdits || this.#hasChanges;
  }

  get routes(): Route[] {
    return this.#feeds.flatMap((feed) => feed.routes);
  }

  feedOf(journal: number): Feed | undefined {
    return this.#feeds.find((feed) => feed.journal.id === journal);
  }

  setRoutes(routes: readonly Route[]): void {
    for (const route of routes) {
      const feed = this.feedOf(route.record.source);
      if (feed && !route.definition) route.useOwnCursor(feed.position);
      else if (feed?.journal.isInherited && !feed.routes.includes(route)) route.useOwnCursor(route.record.from);
    }
    const present = new Set(routes);
    for (const route of this.routes)
      if (!present.has(route) && route.record.known?.retainsOn) this.retained.sweep(route.id);
    this.#group(routes);
    const isInGroup = this.#context.state.lead !== undefined;
    for (const feed of this.#feeds) {
      for (const route of feed.routes) if (route.noteEdit(isInGroup)) this.retained.sweep(route.id, feed.position);
    }
    this.register.setRoutes(routes);
    for (const message of this.window.unfinished(this.window.unsent)) {
      const { route } = message.source;
      if (message.stage === Stage.queued && !message.resent && route && !present.has(route))
        this.undelivered.takeBack(message);
    }
  }

  /** The live views that have, or lately had, rows on the broker. */
  get views(): Route[] {
    const hasRows = (id: number) => this.register.inherited.has(id) || this.retained.has(id);
    return this.routes.filter(({ id, record }) => record.known?.retainsOn && hasRows(id));
  }

  /** The broker may have lost the rows of these, or with `wentBack` have those of an earlier time. */
  refill(views: readonly Route[], wentBack: boolean): void {
    if (views.length === 0) return;
    for (const { id, record } of views) if (wentBack && record.known?.includesExisting) this.retained.unclear(id);
    for (const view of views) view.resync();
    this.saveAll();
  }

  /** Some of the rows that a former leader left in this view are stale, and there is no telling which. */
  renew(view: Route): void {
    if (!view.record.known?.includesExisting) this.retained.sweep(view.id, 0);
    else if (!view.record.existing) this.refill([view], false);
  }

  /** The oldest change of which one of `routes`, all on one database, has yet to get a message through. */
  oldestUnanswered(routes: readonly Route[]): number {
    const position = this.feedOf(routes[0]?.record.source ?? 0)?.position ?? 0;
    const wanted = new Set<Route | undefined>(routes);
    const made = this.window.unfinished().filter(({ source, change }) => change >= 0 && wanted.has(source.route));
    const changes = [...made.map(({ change }) => change), ...routes.map((route) => route.oldestNeeded(position))];
    return changes.reduce((oldest, change) => Math.min(oldest, change), Infinity);
  }

  #group(routes: readonly Route[]): void {
    const sources = new Set(routes.map(({ record }) => record.source));
    this.#feeds = this.#feeds.filter((feed) => sources.has(feed.journal.id));
    for (const journal of sources) {
      const feed = this.feedOf(journal) ?? this.#addFeed(journal, this.#context.journals.get(journal).firstForNew);
      feed.setRoutes(routes.filter(({ record }) => record.source === journal));
    }
  }

  /** Makes up to about `messages` more, from each database in turn. Returns whether it got anywhere. */
  make(messages: number): boolean {
    this.maker.allow(messages);
    try {
      return this.#fill();
    } finally {
      this.maker.closeBatches();
    }
  }

  #fill(): boolean {
    const feeds = this.#feeds;
    const swept = this.retained.isSweeping && this.maker.hasRoom && this.maker.sweep();
    for (let tried = 0; tried < feeds.length && this.maker.hasRoom; tried++) {
      if (feeds[this.#turn++ % feeds.length]?.fill()) return true;
    }
    return swept || [...this.replays].some((replay) => replay.fill());
  }

  saveAll(): void {
    const routes = this.#hasChanges || this.outbox.isStale ? this.routes : [];
    this.retained.save(() => this.outbox.saveAll(this.window, this.#cursors(), routes));
    this.#hasChanges = false;
  }

  /** Has all that is made be stored before any more is sent. */
  readonly changed = (): void => {
    this.#hasChanges = true;
  };

  /** Stores how far it has got, and returns the oldest change that it still needs of each journal. */
  checkpoint(): Cursors {
    this.window.isDiskLow = this.#context.state.disk.isLow;
    this.register.tidy();
    this.onCheckpoint();
    if (this.mustSave || this.outbox.isStale) this.saveAll();
    const needed = this.outbox.saveProgress(this.window, this.#cursors());
    const need = (journal: number, change: number) => {
      if (change < (needed[journal] ?? 0)) needed[journal] = change;
    };
    for (const { source, change } of this.window.unfinished()) if (change >= 0) need(source.journal, change);
    for (const feed of this.#feeds) {
      for (const route of feed.routes) need(feed.journal.id, route.oldestNeeded(feed.position));
    }
    if (this.#context.state.lead) this.#needTruncates(need);
    return needed;
  }

  /** A view that cannot be sent again would lose its newer rows to `renew`, unless the next leader reads them again. */
  #needTruncates(need: (journal: number, change: number) => void): void {
    const { views, failures } = this.register;
    for (const view of views) {
      const before = failures.has(view) ? undefined : this.retained.sweepOf(view.route);
      const record = before === undefined ? undefined : this.routes.find(({ id }) => id === view.route)?.record;
      if (before === undefined || !record || record.known?.includesExisting) continue;
      need(record.source, Math.max(before, this.#context.journals.get(record.source).tail));
    }
  }

  #cursors(): Cursors {
    return Object.fromEntries(this.#feeds.map((feed) => [feed.journal.id, feed.position]));
  }

  #addFeed(journal: number, position: number): Feed {
    const feed = new Feed(this.#context.journals.get(journal), position, {
      ...this.#context,
      maker: this.maker,
      changed: this.changed,
    });
    this.#feeds.push(feed);
    return feed;
  }
}
