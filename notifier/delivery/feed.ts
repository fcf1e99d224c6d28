import type { Log } from '../../base/log.js';
import { explain, type NotifyError } from '../../base/notify-error.js';
import type { GapLog } from '../capture/gap-log.js';
import type { BatchReader } from '../journal/batch-reader.js';
import type { Journal } from '../journal/journal.js';
import { JournalCursor, stampAt, stampOf } from '../journal/journal-cursor.js';
import type { CompiledRoute } from '../routes/compile-route.js';
import type { MessageMaker } from './message-maker.js';
import { ALL_PARTS, type Notice, type Route } from './route.js';
import { PASSED_OVER, passedOver, STOPPED, stoppedAtChange } from './route-fit.js';
import { RouteTable } from './route-table.js';
import { END_UNKNOWN, TransactionScout } from './transaction-scout.js';

export interface FeedContext {
  readonly log: Log;
  readonly gaps: GapLog;
  readonly maker: MessageMaker;
  /** A route's record has changed, so messages made from now on must be stored along with it. */
  changed(): void;
  /** Of a replay's feed: where it ends, and what takes the gaps and the changes that a route does not fit. */
  readonly replay?: { readonly end: number; passOver(route: Route, change: BatchReader, cause?: NotifyError): void };
}

/** The way through the journal of one route that has fallen behind. */
interface OwnCursor {
  readonly route: Route;
  readonly table: RouteTable;
  readonly cursor: JournalCursor;
}

/**
 * Makes one broker's messages from one database's journal. Its routes share a cursor, so that each change is read once
 * and messages leave in commit order. A route that cannot go on gets a cursor of its own, so that it holds up no other,
 * and joins them again when it has caught up.
 */
export class Feed {
  readonly journal: Journal;
  routes: readonly Route[] = [];
  readonly #context: FeedContext;
  readonly #maker: MessageMaker;
  readonly #cursor: JournalCursor;
  #table: RouteTable;
  /** These two follow from the routes' records, and are worked out again after any of those has changed. */
  #ownCursors: OwnCursor[] = [];
  #owing: Route[] | undefined;
  #turn = 0;
  readonly #scouts = new Map<Route, TransactionScout>();
  /** The scout of a route that cannot yet tell whether the transaction of the last change has more for it. */
  #waiting: TransactionScout | undefined;

  constructor(journal: Journal, position: number, context: FeedContext) {
    this.journal = journal;
    this.#context = context;
    this.#maker = context.maker;
    this.#cursor = new JournalCursor(journal, position);
    this.#table = new RouteTable([], journal.shapes);
  }

  get position(): number {
    return this.#cursor.position;
  }

  /** Whether a route that was refused is to try again. */
  get isRetrying(): boolean {
    return this.routes.some((route) => route.hasOwnCursor && route.hold?.retryAtMs !== undefined);
  }

  /** Whether a route is behind only because it has waited to see the rest of a transaction. */
  get isScouting(): boolean {
    return [...this.#scouts.keys()].some((route) => route.hasOwnCursor && !route.hold);
  }

  setRoutes(routes: readonly Route[]): void {
    this.routes = routes;
    this.#table = new RouteTable(routes, this.journal.shapes);
    this.#ownCursors = [];
    this.#scouts.clear();
    const onChange = () => {
      this.#owing = undefined;
      this.#context.changed();
    };
    for (const route of routes) route.onChange = onChange;
    onChange();
  }

  /** Makes messages while the maker has room. Returns whether it got anywhere. */
  fill(): boolean {
    const owing = this.#owing ?? this.#regroup();
    if (owing.length > 0 && this.#sendNotices(owing)) return true;
    const cursors = this.#ownCursors;
    for (let tried = 0; tried <= cursors.length; tried++) {
      const own = cursors[this.#turn++ % (cursors.length + 1)];
      if (own ? this.#catchUp(own) : this.#advance()) return true;
    }
    return false;
  }

  /** Gives up every change before `target` for these routes, and owes each that loses any an `error` message. */
  skip(routes: readonly Route[], target: number, error: Notice['error']): Route[] {
    const behind = routes.filter((route) => route.oldestNeeded(this.position) < target);
    for (const route of behind) {
      const stamp = stampAt(this.journal, Math.max(this.journal.tail, route.oldestNeeded(this.position)));
      route.skipTo(target, { stamp, error });
    }
    const together = this.routes.filter((route) => !route.hasOwnCursor);
    const start = together.reduce((first, { record }) => Math.min(first, record.from), this.journal.head);
    if (start > this.position) this.#cursor.seek(start);
    return behind;
  }

  #regroup(): Route[] {
    const { journal, routes } = this;
    const known = new Map(this.#ownCursors.map((own) => [own.route, own]));
    const open = (route: Route) => ({
      route,
      table: new RouteTable([route], journal.shapes),
      cursor: new JournalCursor(journal, 0),
    });
    this.#ownCursors = routes.filter((route) => route.hasOwnCursor).map((route) => known.get(route) ?? open(route));
    this.#owing = routes.filter((route) => route.owesNotices);
    return this.#owing;
  }

  #advance(): boolean {
    const cursor = this.#cursor;
    const start = cursor.position;
    const head = this.#context.replay?.end ?? this.journal.head;
    while (cursor.position < head && this.#maker.hasRoom) {
      const position = cursor.position;
      this.#dispatch(cursor.next(), position, undefined);
    }
    return cursor.position > start;
  }

  #catchUp(own: OwnCursor): boolean {
    const { route, cursor } = own;
    const maker = this.#maker;
    let moved = false;
    while (maker.hasRoom && mayMove(route)) {
      const next = route.nextOwn(this.position);
      if (!next) return true;
      const [position, part] = next;
      if (cursor.position !== position) cursor.seek(position);
      route.hold = undefined;
      const change = cursor.next();
      maker.wantPart(part);
      const waiting = this.#dispatch(change, position, own);
      maker.wantPart(ALL_PARTS);
      if (route.hold) return true;
      if (waiting) return moved || waiting.looked > 0;
      route.passOwn();
      moved = true;
    }
    return moved;
  }

  /** Gives a change to the route of `own`, or without one to the routes that share the cursor. Returns `#waiting`. */
  #dispatch(change: BatchReader, position: number, own: OwnCursor | undefined): TransactionScout | undefined {
    this.#waiting = undefined;
    const table = own?.table ?? this.#table;
    this.#maker.countChange();
    const { kind } = change;
    if (kind === 'gap' || kind === 'snapshotStart' || kind === 'snapshotEnd') {
      for (const route of table.forTable(kind === 'gap' ? change.readGap().table : undefined)) {
        if (takes(route, change, position, own)) this.#mark(route, change, position);
      }
      return undefined;
    }
    const { index, mismatches } = table.forShape(change.shapeId);
    for (const { route, compiled } of index.candidates(change)) {
      if (takes(route, change, position, own)) this.#send(route, compiled, change, position);
    }
    for (const { route, error } of mismatches) {
      if (takes(route, change, position, own)) this.#mismatch(route, error, change, position);
    }
    return this.#waiting;
  }

  #send(route: Route, compiled: CompiledRoute, change: BatchReader, position: number): void {
    try {
      const isMarked = compiled.marksTransactions && change.kind !== 'existing' && compiled.givesMessage(change);
      const isLast = isMarked && this.#isLast(route, change, position);
      if (isLast === undefined) route.useOwnCursor(position);
      else this.#maker.change(route, compiled, change, position, isLast);
    } catch (thrown) {
      // A filter function of a plugin failed. Taking that for "no match" would lose the row.
      const remedy = 'The entry keeps its backlog and tries again. This is a fault in dbnotify; report it.';
      const error = explain(thrown, { code: 'INTERNAL', message: 'A message could not be made', remedy });
      route.useOwnCursor(position);
      if (route.refuse(error, Date.now())) route.report(this.#context.log, error, 'entry stopped');
    }
  }

  #isLast(route: Route, change: BatchReader, position: number): boolean | undefined {
    let scout = this.#scouts.get(route);
    if (!scout) {
      scout = new TransactionScout(route, this.journal);
      this.#scouts.set(route, scout);
    }
    const isLast = scout.isLast(change.transaction, position);
    this.#maker.countChange(scout.looked);
    if (isLast === undefined) this.#waiting = scout;
    if (isLast !== 'unknown') return isLast;
    route.owe({ stamp: stampOf(change), error: END_UNKNOWN });
    return false;
  }

  /** Deals with a record that is about no row. */
  #mark(route: Route, change: BatchReader, position: number): void {
    if (this.#context.replay) {
      this.#context.replay.passOver(route, change);
    } else if (change.kind === 'gap') {
      this.#maker.error(route, { stamp: stampOf(change), error: change.readGap() }, position);
      route.resyncAfterGap();
    } else if (change.kind === 'snapshotStart') {
      route.setExisting({ snapshot: change.snapshot, start: position });
      route.setPassing(false);
    } else {
      // Whatever is still in the view has been published since the start.
      this.#maker.dropRowsBefore(route, route.record.existing?.start ?? 0);
    }
  }

  #mismatch(route: Route, cause: NotifyError, change: BatchReader, position: number): void {
    const { fit, record } = route;
    if (!fit) return;
    const action = fit.actionFor(this.journal.shapes.get(change.shapeId), position);
    if (typeof action === 'object') {
      this.#send(route, action, change, position);
    } else if (this.#context.replay) {
      this.#context.replay.passOver(route, change, cause);
    } else if (action === 'pass') {
      if (!record.isPassing) {
        const place = { database: this.journal.name, broker: record.broker, entry: route.label };
        this.#context.gaps.report(passedOver(cause), place);
        this.#maker.error(route, { stamp: stampOf(change), error: PASSED_OVER }, position);
        route.setPassing(true);
      }
      route.resyncAfterGap();
    } else {
      const error = fit.mismatch ?? stoppedAtChange(cause);
      route.useOwnCursor(position);
      route.hold = { error };
      if (action === 'wait') fit.definition.describeAgain();
      else route.reportStop(this.#context.log, error);
      if (action === 'stop') route.tellStopped(position, { stamp: stampOf(change), error: STOPPED });
    }
  }

  #sendNotices(owing: readonly Route[]): boolean {
    let sent = false;
    for (const route of owing) {
      while (route.definition && this.#maker.hasRoom && route.maySend) {
        const notice = route.takeNotice();
        if (!notice) break;
        this.#maker.error(route, notice);
        sent = true;
      }
    }
    return sent;
  }
}

/** Whether a record is for a route. A snapshot's are only for the routes that asked for it. */
function takes(route: Route, change: BatchReader, position: number, own: OwnCursor | undefined): boolean {
  const { record } = route;
  if (!own && (route.hasOwnCursor || record.from > position)) return false;
  const { kind } = change;
  const isOfSnapshot = kind === 'existing' || kind === 'snapshotStart' || kind === 'snapshotEnd';
  return !isOfSnapshot || record.existing?.snapshot === change.snapshot;
}

function mayMove(route: Route): boolean {
  const stopped = route.hold !== undefined && route.hold.retryAtMs === undefined;
  return route.definition !== undefined && !stopped && route.maySend;
}
