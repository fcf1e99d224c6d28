import { type ErrorDetails, formatError } from '../../base/notify-error.js';
import type { DatabaseStatus, EntryStatus, FileStatus, Flow, HostStatus } from '../../notifier/status/types.js';
import { counted, formatBytes, formatCount, formatSeconds } from './quantities.js';
import { printable, type Style, type Tone } from './style.js';

const GAPS_SHOWN = 5;
const TONES: Readonly<Record<string, Tone>> = {
  applied: 'green',
  capturing: 'green',
  connected: 'green',
  running: 'green',
  failing: 'red',
  paused: 'red',
  rejected: 'red',
  stopped: 'red',
};

interface Row {
  readonly name: string;
  readonly state: string;
  readonly facts: readonly (string | false | undefined)[];
  readonly errors: readonly (ErrorDetails | undefined)[];
}

export function needsAttention({ healthy, errors, files }: HostStatus): boolean {
  return !healthy || errors.length > 0 || files.some(({ state }) => state === 'rejected');
}

export function formatStatus(host: HostStatus, style: Style): string {
  const since = (time: string) => formatSeconds(Math.round((Date.parse(host.now) - Date.parse(time)) / 1000));
  const verdict = needsAttention(host) ? style('red', 'needs attention') : style('green', 'all is well');
  const sections = {
    Databases: host.databases.map(databaseRow),
    Brokers: host.brokers.map(
      ({ error, ...broker }): Row => ({ ...broker, facts: flowFacts(broker), errors: [error] }),
    ),
    Files: host.files.flatMap((file) => [fileRow(file), ...file.entries.map(entryRow)]),
    'Latest gaps': host.gaps.slice(0, GAPS_SHOWN).map(({ at, error, database, table, broker, entry }): Row => {
      const facts = [database, table, broker, entry, `${error.message} [${error.code}]`];
      return { name: `${since(at)} ago`, state: 'gap', facts, errors: [] };
    }),
  };
  const names = Object.values(sections).flatMap((rows) => rows.map(({ name }) => printable(name).length));
  const width = Math.min(
    40,
    names.reduce((widest, length) => Math.max(widest, length), 0),
  );
  const explain = (error: ErrorDetails | undefined) =>
    error
      ? formatError(error)
          .split('\n')
          .map((line) => `      ${printable(line)}`)
      : [];
  const lines = ({ name, state, facts, errors }: Row) => [
    `  ${printable(name).padEnd(width)}  ${style(TONES[state] ?? 'yellow', state.padEnd(10))}  ${printable(facts.filter(Boolean).join(', '))}`.trimEnd(),
    ...errors.flatMap(explain),
  ];
  return [
    `${style('bold', printable(host.serverName))}: ${verdict}, up ${since(host.startedAt)}${host.ready ? '' : ', not ready'}`,
    ...host.errors.flatMap(explain),
    ...Object.entries(sections).flatMap(([title, rows]) =>
      rows.length > 0 ? ['', style('bold', title), ...rows.flatMap(lines)] : [],
    ),
  ].join('\n');
}

function flowFacts({ delivered, perSecond, backlog, lagSeconds }: Flow): Row['facts'] {
  const behind = backlog > 0 && `${counted(backlog, 'change')} behind`;
  return [`${formatCount(delivered)} sent`, `${formatCount(perSecond)}/s`, `lag ${formatSeconds(lagSeconds)}`, behind];
}

function databaseRow(database: DatabaseStatus): Row {
  const { name, state, captured, perSecond, journalBytes, journalMaxBytes, heldLogBytes, heldChanges } = database;
  const facts = [
    `${formatCount(captured)} captured`,
    `${formatCount(perSecond)}/s`,
    `journal ${formatBytes(journalBytes)} of ${formatBytes(journalMaxBytes)}`,
    heldLogBytes !== undefined && `${formatBytes(heldLogBytes)} of log held`,
    heldChanges !== undefined && `${counted(heldChanges, 'row')} in the change table`,
  ];
  return { name, state, facts, errors: [database.error, ...database.warnings] };
}

function fileRow({ name, state, database, table, waitingFor, errors, entries }: FileStatus): Row {
  const isOlder = state !== 'applied' && entries.length > 0 && 'its last good version is running';
  return {
    name,
    state,
    facts: [table && `${table} of ${database ?? 'a missing database'}`, isOlder, waitingFor],
    errors,
  };
}

function entryRow(entry: EntryStatus): Row {
  const { name, topic, broker, qos, state, error, existingRows } = entry;
  const total = existingRows?.estimated ? ` of about ${formatCount(existingRows.estimated)}` : '';
  const progress = existingRows && `${formatCount(existingRows.read)}${total} existing rows read`;
  const facts = [name && topic, `to ${broker} at QoS ${qos}`, ...flowFacts(entry), progress];
  return { name: `  ${name ?? topic}`, state, facts, errors: [error] };
}
