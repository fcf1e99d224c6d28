import { escapeRegExp } from '../../base/escape-reg-exp.js';
import { NotifyError } from '../../base/notify-error.js';
import { filtersOf } from '../../notifier/config/parse-topic.js';
import type { EntryConfig, TopicTemplate } from '../../notifier/config/types.js';
import type { Route } from '../../notifier/delivery/route.js';
import { SENDER, senderOf } from '../../notifier/messages/header-encoder.js';
import type { Origin } from '../../notifier/messages/message-template.js';
import { MessageWriter } from '../../notifier/messages/message-writer.js';
import { topicOf } from '../../notifier/routes/fit-topic.js';
import { meansLiveView } from '../../notifier/routes/live-view.js';
import type { ExpectedRow, HeldRow } from '../../plugin/copy.js';
import type { MessageHeader } from '../../plugin/publisher.js';
import type { TableShape } from '../../plugin/table.js';
import { fileOf } from '../globs/roster.js';
import type { HostParts } from '../reconciler.js';
import type { TableFile } from '../table-file.js';
import { Upset } from './comparison.js';
import type { Follower, Replica, Subject } from './subject.js';

/** Fewer than Mosquitto queues for a client by default. */
const TOPICS_AT_ONCE = 500;
/** Before every change, so that the next sweep takes it. */
const LONG_AGO = -1;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

interface Payload extends Partial<Origin> {
  readonly after?: unknown;
  readonly data?: Payload;
  readonly source?: {
    readonly name?: string;
    readonly db?: string;
    readonly schema?: string | null;
    readonly table?: string;
  };
  readonly recordBuffer?: { readonly afterValue?: unknown };
  readonly fields?: readonly { readonly fieldName?: unknown; readonly afterValue?: unknown }[];
}

/** One for each entry of a table file, and one for each file that has yet to be applied. */
export function viewSubjects(parts: HostParts, files: Iterable<TableFile>): Subject[] {
  const applied = new Set(parts.registry.routes.map(({ record }) => record.file));
  const unapplied = [...files].flatMap(({ name, outcome }): Subject | [] => {
    if (applied.has(name) || outcome.state === 'applied') return [];
    const cause = 'errors' in outcome ? outcome.errors[0].message : 'reason' in outcome && outcome.reason;
    const obstacle = `the file is not applied${cause ? ` (${cause})` : ' yet'}`;
    return { id: `file ${name}`, label: name, names: [fileOf(name), name], obstacle };
  });
  return [...entrySubjects(parts), ...unapplied];
}

function entrySubjects(parts: HostParts): Subject[] {
  return parts.registry.routes.map((route) => {
    const { file, broker } = route.record;
    const link = parts.brokers.linkOf(broker);
    const unread = parts.snapshots.readingOf(route.record.existing?.snapshot)?.problem.error;
    const away = link?.connected ? undefined : `the broker "${broker}" is not connected`;
    return {
      id: `entry ${route.id}`,
      label: `${file}: ${route.label}`,
      names: [fileOf(file), file, route.label],
      whyNot: whyNot(route) ?? (link?.connected && !link.retainedLister ? 'its broker cannot list rows' : undefined),
      follower: route.definition && !away ? followerOf(route, parts) : undefined,
      obstacle: route.definition
        ? (away ?? (route.stop ?? route.hold?.error ?? unread)?.message)
        : 'its file is rejected',
    };
  });
}

function whyNot({ definition, record }: Route): string | undefined {
  const { entry, meaning } = definition ?? {};
  if (!record.known?.retainsOn || (entry && meaning && !meansLiveView(entry, meaning))) {
    return 'it is no live view, so the broker does not keep its rows';
  }
  return record.known.includesExisting ? undefined : 'without "includeExistingRecords" it has only some of the rows';
}

function followerOf(route: Route, parts: HostParts): Follower | undefined {
  const { definition, record } = route;
  const backlog = parts.brokers.backlogOf(record.broker);
  const journal = backlog.feedOf(record.source)?.journal;
  const isClearing = () =>
    backlog.retained.isSweepingFor(route.id) ||
    backlog.window.unfinished().some(({ clears, change }) => clears && change < 0);
  return (
    journal && {
      journal,
      table: record.table,
      position: () => backlog.oldestUnanswered([route]),
      isSettled: () => route.definition === definition && !record.existing && !isClearing(),
      open: async (shapeId, signal) => openView(route, journal.shapes.get(shapeId), parts, signal),
      disown(topics) {
        for (const topic of topics) backlog.retained.set(Buffer.from(topic), route.id, LONG_AGO);
        if (topics.length > 0) backlog.saveAll();
      },
      resync() {
        route.resync();
        backlog.saveAll();
      },
    }
  );
}

function openView(route: Route, shape: TableShape, { brokers }: HostParts, signal: AbortSignal): Replica {
  const { broker } = route.record;
  const list = brokers.linkOf(broker)?.retainedLister;
  if (!route.fit || !list) throw new Upset('it was edited');
  const compiled = route.fit.compile(shape);
  if (compiled instanceof NotifyError) throw compiled;
  const { entry, origin, meaning } = route.fit.definition;
  const template = topicOf(entry, origin, meaning);
  const ours = patternOf(template);
  const { routes, retained } = brokers.backlogOf(broker);
  const others = routes
    .flatMap((other) => (other !== route && other.definition?.entry.retain ? other.definition : []))
    .map((other) => patternOf(topicOf(other.entry, other.origin, other.meaning)));
  const mark = senderOf(origin);
  let sender = namesOf(origin);
  // A flat row's payload names no sender, and over MQTT 3.1.1 it has no header either.
  const isOurFlatRow = (topic: string, headers: readonly MessageHeader[] = []) => {
    const given = headers.find(([name]) => name === SENDER)?.[1];
    return given === undefined ? retained.isSetBy(topic, route.id) : given === mark;
  };
  let [rows, record, shown, unlisted]: [ExpectedRow[], number, number, number] = [[], 0, 0, 0];
  let isWanted = false;
  const writer = new MessageWriter(({ topic, retain }, bytes, start, end) => {
    if (!retain || start === end) return;
    const message = parse(bytes.subarray(start, end), entry);
    // Metadata may overwrite the names.
    if (!isWanted) sender = message.sender;
    isWanted = true;
    rows.push({ record, key: topic.toString(), content: message.content });
  });
  const read = (filters: readonly string[], found: (row: HeldRow) => void) => {
    const take = (key: string, payload: Buffer, headers?: readonly MessageHeader[]) => {
      if (!ours.test(key)) return;
      const message = parse(payload, entry);
      shown++;
      const isSigned = entry.recordFormat === 'flat' ? isOurFlatRow(key, headers) : message.sender === sender;
      found({ key, content: message.content, isOwn: isSigned && !others.some((it) => it.test(key)) });
    };
    return list(filters, take, signal);
  };
  return {
    get notes() {
      if (isWanted && shown === 0)
        return ['The broker showed no row at all. Check that our user may read these topics.'];
      return unlisted > 0
        ? ['The broker gave some rows only for their exact topics, so extra rows may go unseen.']
        : [];
    },
    take(row, number) {
      record = number;
      compiled.render(row, writer);
      writer.reclaim(0);
    },
    expected: async () => rows.splice(0),
    read: (found) => read([filtersOf(template)[0]], found),
    async lookUp(topics, found) {
      const before = shown;
      for (let at = 0; at < topics.length; at += TOPICS_AT_ONCE)
        await read(topics.slice(at, at + TOPICS_AT_ONCE), found);
      unlisted += shown - before;
    },
    close: async () => {},
  };
}

function patternOf({ texts }: TopicTemplate): RegExp {
  return new RegExp(`^${texts.map(escapeRegExp).join('[^/]*')}$`);
}

function namesOf({ serverName, databaseName, ownerName, tableName }: Partial<Origin>): string {
  return JSON.stringify([serverName, databaseName, ownerName, tableName]);
}

/** A message's row, which is the same in an insert and an update. Numbers become strings first, to keep their digits. */
function parse(payload: Buffer, { recordFormat }: EntryConfig): { content: string; sender: string } {
  if (recordFormat === 'flat') return { content: payload.toString('latin1'), sender: '' };
  const text = payload.toString();
  try {
    const whole: Payload = JSON.parse(text.replace(STRING_OR_NUMBER, (it) => (it[0] === '"' ? it : `"#${it}"`)));
    const message = (recordFormat === 'cloudevents' && whole.data) || whole;
    const { name: serverName, db: databaseName, schema, table: tableName } = message.source ?? {};
    const names =
      recordFormat === 'debezium' && message.source
        ? { serverName, databaseName, ownerName: schema ?? '', tableName }
        : message;
    const fields = Array.isArray(message.fields) && message.fields.map((it) => [it?.fieldName, it?.afterValue]);
    const content = JSON.stringify([message.after, message.recordBuffer?.afterValue, fields]);
    return { content, sender: namesOf(names) };
  } catch {
    return { content: text, sender: '' };
  }
}
