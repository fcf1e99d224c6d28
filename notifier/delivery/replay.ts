import type { NotifyError } from '../../base/notify-error.js';
import type { BatchReader } from '../journal/batch-reader.js';
import type { Journal } from '../journal/journal.js';
import type { Backlog, BacklogContext } from './backlog.js';
import { Feed } from './feed.js';
import { Route } from './route.js';
import type { RouteDefinition } from './route-fit.js';

/** After so many in a row it gives up, since someone is waiting for the command. */
const MAX_REFUSALS = 3;

/** Counts down, so that it meets no stored route's id. A restart takes a stored message with one for nobody's. */
let lastId = 2 ** 32;

export interface ReplayPlan {
  readonly journal: Journal;
  readonly start: number;
  readonly end: number;
  /** Each live route, and the definition that its changes are sent again by. */
  readonly definitions: ReadonlyMap<Route, RouteDefinition>;
  /** Why the config no longer allows it. It is asked before any message is made. */
  whyOutdated(): string | undefined;
}

/** Sends a range of one journal to one broker again. Nothing of it is stored but the messages in flight. */
export class Replay {
  readonly feed: Feed;
  readonly backlog: Backlog;
  /** Changes that an entry does not fit, and the first reason. */
  readonly unfit: { count: number; cause?: NotifyError } = { count: 0 };
  readonly #plan: ReplayPlan;
  readonly #gaps = new Set<string>();

  constructor(plan: ReplayPlan, backlog: Backlog, { gaps, log }: Pick<BacklogContext, 'gaps' | 'log'>) {
    const { journal, start, end, definitions } = plan;
    this.#plan = plan;
    this.backlog = backlog;
    const passOver = (_: Route, change: BatchReader, cause?: NotifyError) => {
      if (!cause) return void this.#gaps.add(change.transaction.changeIdPrefix + change.ordinal);
      this.unfit.count++;
      this.unfit.cause ??= cause;
    };
    this.feed = new Feed(journal, start, { gaps, log, maker: backlog.maker, changed() {}, replay: { end, passOver } });
    const routes = [...definitions].map(([{ record, fit }, definition]) => {
      const { identity, file, broker, table, twin } = record;
      // With no journal's id, its unanswered messages set no stored cursor back and hold up no trim.
      const route = Route.start(--lastId, { identity, file, broker, table, source: 0, from: start });
      if (twin) route.setTwin(twin);
      route.define(definition);
      route.setPresent({ shape: fit?.present?.shape, head: Infinity }, log);
      return route;
    });
    this.feed.setRoutes(routes);
    backlog.replays.add(this);
    journal.replays.add(this);
  }

  get sent(): number {
    return this.feed.routes.reduce((sum, route) => sum + route.delivered, 0);
  }

  get gaps(): number {
    return this.#gaps.size;
  }

  /** The first change of which the broker has yet to take a message. */
  get oldestNeeded(): number {
    const routes = new Set<Route | undefined>(this.feed.routes);
    const made = this.backlog.window
      .unfinished()
      .filter(({ source, change }) => change >= 0 && routes.has(source.route));
    return made.reduce((oldest, { change }) => Math.min(oldest, change), this.#oldestUnmade);
  }

  get #oldestUnmade(): number {
    const { routes, position } = this.feed;
    return routes.reduce((oldest, route) => Math.min(oldest, route.oldestNeeded(position)), position);
  }

  get isDone(): boolean {
    const isSettled = this.feed.routes.every((route) => route.pending === 0 && !route.owesNotices);
    return isSettled && this.#oldestUnmade >= this.#plan.end;
  }

  get whyStopped(): string | undefined {
    if (this.#oldestUnmade < Math.min(this.#plan.end, this.feed.journal.oldest))
      return 'The journal needed the room of changes that were yet to be sent.';
    const refused = this.feed.routes.find(({ refusals }) => refusals >= MAX_REFUSALS);
    return refused?.lastRefusal?.message ?? this.#plan.whyOutdated();
  }

  /** Call it only when the live feeds have nothing to make. */
  fill(): boolean {
    return this.whyStopped === undefined && this.feed.fill();
  }

  /** Messages that are already made still go out. */
  close(): void {
    this.backlog.replays.delete(this);
    this.feed.journal.replays.delete(this);
  }
}
