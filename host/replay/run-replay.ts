import { randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import { didYouMean } from '../../base/config/config-errors.js';
import { groupBy } from '../../base/group-by.js';
import { matchName } from '../../base/match-name.js';
import { NotifyError } from '../../base/notify-error.js';
import { pause } from '../../base/waiting.js';
import { Replay, type ReplayPlan } from '../../notifier/delivery/replay.js';
import type { Route } from '../../notifier/delivery/route.js';
import type { Journal } from '../../notifier/journal/journal.js';
import { findChangeAt, findRecord, JournalCursor, stampAt } from '../../notifier/journal/journal-cursor.js';
import { changeIdOf } from '../../notifier/messages/stamp.js';
import { tableLabel } from '../../plugin/table.js';
import { fileOf } from '../globs/roster.js';
import type { HostContext } from '../host-context.js';
import type { HostParts } from '../reconciler.js';
import { findClash, invalid, replayDefinition } from './replay-entry.js';

const POLL_MS = 50;

export interface ReplayRequest {
  readonly name: string;
  /** A `changeId`, or milliseconds since 1970. Both ends are included. */
  readonly from: string | number;
  readonly to?: string | number | undefined;
  readonly topic?: string | undefined;
}

export interface Replayed {
  readonly sent: number;
  /** Changes that were left out, and why the first was. */
  readonly unfit: number;
  readonly unfitCause: string | undefined;
  /** What the journal never had of the range. */
  readonly notes: readonly string[];
}

/** Resolves when the brokers have taken it all. It ends when `signal` aborts, so no replay outlives its command. */
export async function runReplay(
  request: ReplayRequest,
  parts: HostParts,
  context: HostContext,
  signal: AbortSignal,
): Promise<Replayed> {
  const id = randomBytes(6).toString('hex');
  const notes = new Set<string>();
  const plans: [broker: string, ReplayPlan][] = [];
  const found = findRoutes(request.name, parts.registry.routes);
  for (const [source, ofJournal] of groupBy(found, ({ record }) => record.source)) {
    const journal = context.journals.get(source);
    const search = { oldestNeeded: journal.oldest };
    journal.replays.add(search);
    const range = await findRange(request, journal, ofJournal, notes).finally(() => journal.replays.delete(search));
    for (const [broker, routes] of groupBy(ofJournal, ({ record }) => record.broker))
      plans.push([broker, { journal, ...range, ...planRoutes(broker, routes, { id, ...request }, parts, context) }]);
  }
  const replays = plans.map(([broker, plan]) => new Replay(plan, parts.brokers.backlogOf(broker), context));
  const total = (count: (replay: Replay) => number) => replays.reduce((sum, replay) => sum + count(replay), 0);
  context.log.info({ entry: request.name, from: request.from, to: request.to }, 'replay started');
  try {
    while (!signal.aborted && !replays.every(({ isDone }) => isDone)) {
      const reason = replays.find(({ isDone, whyStopped }) => !isDone && whyStopped)?.whyStopped;
      if (reason)
        throw stopped(
          reason,
          replays,
          total(({ sent }) => sent),
        );
      parts.brokers.wake();
      await pause(POLL_MS, signal);
    }
  } finally {
    for (const replay of replays) replay.close();
    const isWhole = replays.every(({ isDone }) => isDone);
    context.log.info({ entry: request.name, sent: total(({ sent }) => sent), isWhole }, 'replay ended');
  }
  if (total(({ gaps }) => gaps) > 0) notes.add('Capture had a gap in this range, so changes may be missing.');
  const unfitCause = replays.find(({ unfit }) => unfit.cause)?.unfit.cause?.message;
  return { sent: total(({ sent }) => sent), unfit: total(({ unfit }) => unfit.count), unfitCause, notes: [...notes] };
}

function findRoutes(given: string, routes: readonly Route[]): Route[] {
  const files = [given, `${given}.json`, basename(given)];
  const found = [
    matchName(given, routes, ({ label }) => label),
    matchName(given, routes, ({ record }) => record.file),
    ...files.map((file) => matchName(file, routes, ({ record }) => fileOf(record.file))),
  ].find(({ length }) => length > 0);
  if (found) return found;
  const names = routes.flatMap(({ label, record }) => [label, record.file]);
  const remedy = `${didYouMean(given, names)}For a job, use "dbnotify jobs reset --timestamp".`;
  const message = `No entry or table file called ${JSON.stringify(given)} is running.`;
  throw new NotifyError({ code: 'FILE_NOT_RUNNING', message, remedy });
}

async function findRange({ from, to }: ReplayRequest, journal: Journal, routes: readonly Route[], notes: Set<string>) {
  const { head, horizon } = journal;
  const sinceMs = () => Math.min(...routes.map(({ record }) => horizon.sinceMsOf(record.table)));
  const findId = async (id: string) => {
    const position = await findRecord(journal, (change) => !change.isOfSnapshot && changeIdOf(change) === id);
    if (position === journal.head || position < journal.oldest) throw horizon.notKept(`the change ${id}`, sinceMs());
    return position;
  };
  // A gap that was found since then may have taken the first changes of the range, so it belongs to it.
  const findTime = (timeMs: number) =>
    findRecord(journal, (it) => !it.isOfSnapshot && it.transaction.committedAtMs >= timeMs);
  const start = await (typeof from === 'string' ? findId(from) : findTime(from));
  const fromMs = typeof from === 'string' ? stampAt(journal, start).transaction.committedAtMs : from;
  // A change that was found is whole, even if one of the same millisecond has gone.
  const lacks = (timeMs: number) => fromMs < timeMs && (typeof from === 'number' || timeMs > horizon.sinceMs);
  if (lacks(sinceMs())) throw horizon.notKept(`all changes since ${new Date(fromMs).toISOString()}`, sinceMs());
  for (const { record } of routes) {
    const tableMs = horizon.sinceMsOf(record.table);
    if (lacks(tableMs))
      notes.add(`${tableLabel(record.table)} is captured only since ${new Date(tableMs).toISOString()}.`);
  }
  let end = Math.max(head, start);
  if (typeof to === 'string') end = (await findId(to)) + 1;
  else if (to !== undefined) end = await findChangeAt(journal, to + 1, start);
  if (typeof to === 'string' ? end <= start : to !== undefined && to < Math.floor(fromMs))
    throw invalid('--to is before --from.', 'Swap them.');
  return { start, end };
}

function planRoutes(
  broker: string,
  routes: readonly Route[],
  { id, topic }: { readonly id: string; readonly topic?: string | undefined },
  { brokers, registry }: HostParts,
  { publishers }: HostContext,
): Pick<ReplayPlan, 'definitions' | 'whyOutdated'> {
  const link = brokers.linkOf(broker);
  const plugin = publishers.find(({ type }) => type === link?.config.type);
  if (!link?.features || !plugin)
    throw invalid(`The broker "${broker}" is not connected.`, 'Try again once "dbnotify status" shows that it is.');
  const terms = { id, topic, plugin, features: link.features };
  const definitions = new Map(routes.map((route) => [route, replayDefinition(route, terms)]));
  const clash = findClash([...definitions.values()], registry.routes, terms);
  if (clash) throw clash;
  const originals = routes.map(({ definition }) => definition);
  let checked: readonly Route[] | undefined;
  let reason: string | undefined;
  const whyOutdated = () => {
    if (brokers.linkOf(broker) !== link) return `The broker "${broker}" was edited.`;
    if (checked === registry.routes) return reason;
    checked = registry.routes;
    const present = new Set(checked);
    const isEdited = routes.some((route, index) => !present.has(route) || route.definition !== originals[index]);
    reason ??= isEdited
      ? 'The entry was edited or removed.'
      : findClash([...definitions.values()], checked, terms)?.message;
    return reason;
  };
  return { definitions, whyOutdated };
}

function stopped(reason: string, replays: readonly Replay[], sent: number): NotifyError {
  const [first] = replays.filter(({ isDone }) => !isDone).sort((a, b) => a.oldestNeeded - b.oldestNeeded);
  const [journal, next = -1] = [first?.feed.journal, first?.oldestNeeded];
  const change = journal && next >= journal.oldest && next < journal.head && new JournalCursor(journal, next).next();
  const isChange = change && !change.isOfSnapshot;
  return new NotifyError({
    code: 'REPLAY_STOPPED',
    message: `The replay stopped after ${sent} messages. ${reason}`,
    remedy: `Live messages go on. ${isChange ? `To send the rest, run it with --from ${changeIdOf(change)}.` : 'Run it again.'}`,
  });
}
