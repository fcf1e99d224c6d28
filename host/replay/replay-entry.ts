// A replay goes by a copy of its entry that is marked, retains nothing, and keeps off the topics that stand for rows.
import { NotifyError } from '../../base/notify-error.js';
import { batchClash } from '../../notifier/config/entry-reader.js';
import { filtersOf, MAX_TOPIC_BYTES, parseTopic } from '../../notifier/config/parse-topic.js';
import type { EntryConfig, TopicTemplate } from '../../notifier/config/types.js';
import type { Route } from '../../notifier/delivery/route.js';
import type { RouteDefinition } from '../../notifier/delivery/route-fit.js';
import { hasOwnEnvelope } from '../../notifier/messages/message-template.js';
import { compileRoute } from '../../notifier/routes/compile-route.js';
import { topicOf } from '../../notifier/routes/fit-topic.js';
import type { BrokerFeatures, PublisherPlugin } from '../../plugin/publisher.js';
import { columnId } from '../../plugin/table.js';

const MARK = { name: 'dbnotify-replayed', parts: ['true'] };
const OPTION = { file: '--topic' };

export interface ReplayTerms {
  readonly id: string;
  readonly topic: string | undefined;
  readonly plugin: PublisherPlugin;
  readonly features: BrokerFeatures;
}

export function invalid(message: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'REPLAY_INVALID', message, remedy });
}

const takesHeaders = ({ plugin, features }: ReplayTerms) => plugin.carriesHeaders === true && !features.whyNoHeaders;

export function replayDefinition(route: Route, terms: ReplayTerms): RouteDefinition {
  const { definition, fit, label } = route;
  const shape = fit?.present?.shape;
  const columns = shape?.columns ?? definition?.meaning?.columns;
  if (!definition || !columns || fit?.mismatch) {
    const remedy = '"dbnotify status" shows why. Mend that first.';
    throw invalid(`${JSON.stringify(label)} is not running, or does not fit its table.`, remedy);
  }
  const { entry: own, origin, meaning } = definition;
  const { id, topic } = terms;
  const entry: EntryConfig = {
    ...own,
    retain: false,
    replay: { id, columnIds: new Set(columns.map(columnId)) },
    ...(!hasOwnEnvelope(own) && takesHeaders(terms) && { headers: [...(own.headers ?? []), MARK] }),
    ...(topic !== undefined && {
      topic,
      topicTemplate: readTopic(topic),
      locate: (path, offset) => (path[0] === 'topic' ? OPTION : own.locate(path, offset)),
    }),
  };
  const clash = entry.batchSize && batchClash(entry, false);
  if (clash) throw invalid(`A batch cannot hold ${clash[0]}.`, 'Put "{$operation}" in --topic.');
  if (shape) compileRoute(entry, origin, shape, meaning);
  return { entry, origin, meaning, describeAgain() {} };
}

function readTopic(written: string): TopicTemplate {
  if (written === '' || Buffer.byteLength(written) > MAX_TOPIC_BYTES)
    throw invalid('--topic is empty, or over 65,535 bytes.', 'Give a topic such as again/{id}.');
  const topic = parseTopic(written);
  if ('error' in topic) throw topic.error.at(OPTION);
  return topic;
}

/** Why one broker's replayed messages could be taken for the present state of the rows of one of `routes`. */
export function findClash(
  definitions: readonly RouteDefinition[],
  routes: readonly Route[],
  terms: ReplayTerms,
): NotifyError | undefined {
  const { plugin, features } = terms;
  const broker = definitions[0]?.entry.broker;
  const isUnmarked = !takesHeaders(terms) && definitions.some(({ entry }) => !hasOwnEnvelope(entry));
  const mayCompact = plugin.keyed && !plugin.keysOnlyOrder;
  const forAll = mayCompact
    ? 'which may keep only the last message of each key, so rows would be set back'
    : isUnmarked && 'where neither its format nor a header can mark it as replayed';
  const ours = definitions.flatMap(({ entry, origin, meaning }) => patternsOf(topicOf(entry, origin, meaning)));
  const wanted = [...new Set(ours)].map((pattern) => pattern.split('/'));
  for (const { record, definition, label } of routes) {
    // Two connections may lead to one broker.
    const isView = record.known?.retainsOn !== undefined && (record.broker === broker || features.retain);
    const reason = isView ? 'which are retained, so subscribers would be set back' : record.broker === broker && forAll;
    if (!reason) continue;
    const topic = definition
      ? topicOf(definition.entry, definition.origin, definition.meaning)
      : parseTopic(record.known?.retainsOn ?? '');
    if ('error' in topic) continue;
    // A view's subscribers hear all that its filters match.
    const theirs = (isView ? filtersOf(topic) : patternsOf(topic)).map((pattern) => pattern.split('/'));
    if (!theirs.some((a) => wanted.some((b) => a.length === b.length && a.every((it, at) => meet(it, b[at] ?? '')))))
      continue;
    return new NotifyError({
      code: 'REPLAY_NEEDS_TOPIC',
      message: `The replay could land on the topics of ${JSON.stringify(label)}, ${reason}.`,
      remedy: 'Give --topic a topic that no entry has.',
    });
  }
  return undefined;
}

/** With "+" for each field. */
function patternsOf({ texts, eventsTopic }: TopicTemplate): string[] {
  return [texts.join('+'), eventsTopic];
}

/** Whether some values could make two levels equal. It goes by their starts, and so errs towards yes. */
function meet(a: string, b: string): boolean {
  const startOf = (level: string) => level.slice(0, level.indexOf('+'));
  return a === b || (a.includes('+') && b.startsWith(startOf(a))) || (b.includes('+') && a.startsWith(startOf(b)));
}
