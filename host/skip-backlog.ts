import { matchName } from '../base/match-name.js';
import { nearestName } from '../base/nearest-name.js';
import { NotifyError } from '../base/notify-error.js';
import type { Backlog } from '../notifier/delivery/backlog.js';
import { DISCARD_SESSION } from '../notifier/delivery/broker-link.js';
import type { Route } from '../notifier/delivery/route.js';
import { tableOf } from './globs/roster.js';
import type { HostContext } from './host-context.js';
import type { HostParts } from './reconciler.js';

export interface SkipRequest {
  /** An entry's name, a broker's, an unnamed entry's topic, or `file/table` for one table of a glob. */
  readonly name: string;
  readonly all: boolean;
}

export interface Skipped {
  /** Of the database, whether or not they concerned these entries. */
  readonly changes: number;
  readonly entries: readonly string[];
}

/** Moves entries past the change that blocks them, or past their whole backlog, and reports the gap. */
export function skipBacklog({ name, all }: SkipRequest, parts: HostParts, { state, gaps }: HostContext): Skipped {
  const { brokers } = parts;
  const routes = findRoutes(name, parts);
  const error = new NotifyError({
    code: 'SKIPPED',
    message: 'An operator skipped changes that were waiting to be sent.',
    remedy: 'Subscribers should read the table again.',
  });
  const told = { code: error.code, message: error.message, data: {} };
  const skipped = { changes: 0, entries: [] as string[] };
  for (const backlog of brokers.backlogs) {
    const { broker } = backlog;
    const isDown = !brokers.linkOf(broker)?.connected;
    for (const feed of backlog.feeds) {
      const stuck = feed.routes.filter(
        (route) => routes.has(route) && (all || isDown || route.hold || route.refusals > 0),
      );
      const oldest = stuck.length > 0 ? backlog.oldestUnanswered(stuck) : Infinity;
      if (oldest >= feed.journal.head) continue;
      const target = all ? feed.journal.head : oldest + 1;
      if (isDown && abandon(backlog, stuck, target)) state.memory(`broker ${broker}`).set(DISCARD_SESSION, 'yes');
      const losers = feed.skip(stuck, target, told);
      if (losers.length === 0) continue;
      backlog.saveAll();
      gaps.report(error, {
        database: feed.journal.name,
        broker,
        entry: losers.length === 1 ? losers[0]?.label : undefined,
      });
      skipped.changes += target - oldest;
      skipped.entries.push(...losers.map((route) => route.label));
    }
  }
  brokers.wake();
  if (skipped.entries.length > 0) return skipped;
  throw new NotifyError({
    code: 'NOTHING_TO_SKIP',
    message: all ? `${JSON.stringify(name)} has no backlog.` : `${JSON.stringify(name)} is not stuck.`,
    remedy: 'Nothing was skipped. "dbnotify status" shows what is behind, and why.',
  });
}

/** Takes back messages that are already made. Returns whether the broker may still hold the packet id of one. */
function abandon(backlog: Backlog, routes: readonly Route[], target: number): boolean {
  const messages = backlog.window
    .unfinished()
    .filter(({ source: { route }, change }) => route && routes.includes(route) && change >= 0)
    // The rest of a batch is made again, and later batches must not overtake it.
    .filter(({ change, members }) => change < target || members);
  for (const message of messages) backlog.undelivered.takeBack(message);
  return messages.some(({ qos }) => qos === 2);
}

function findRoutes(name: string, { registry: { routes }, brokers }: HostParts): Set<Route> {
  const brokerNames = brokers.backlogs.map(({ broker }) => broker);
  const [broker] = matchName(name, brokerNames, String);
  const entries = matchName(name, routes, (route) => route.label);
  if (broker !== undefined && entries.length > 0) {
    throw new NotifyError({
      code: 'SKIP_NAME_AMBIGUOUS',
      message: `${JSON.stringify(name)} is both a broker and an entry.`,
      remedy: 'Nothing was skipped. Skip the entries of the broker one by one, or edit the entry so that it can go on.',
    });
  }
  if (broker !== undefined) return new Set(routes.filter(({ record }) => record.broker === broker));
  if (entries.length > 0) return new Set(entries);
  const members = matchName(name, routes, ({ record }) => record.file).filter(({ record }) => tableOf(record.file));
  if (members.length > 0) return new Set(members);
  const nearest = nearestName(name, [...brokerNames, ...routes.map((route) => route.label)]);
  throw new NotifyError({
    code: 'SKIP_NAME_UNKNOWN',
    message: `No entry or broker is called ${JSON.stringify(name)}.`,
    remedy: nearest
      ? `Did you mean ${JSON.stringify(nearest)}?`
      : "Give a broker's name, an entry's, or an unnamed entry's topic.",
  });
}
