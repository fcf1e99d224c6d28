import type { HostStatus } from '../../status/types.js';
import { type View, view } from './dom.js';
import { moment } from './figures.js';
import type { Problem } from './problems.js';
import { counted } from './quantities.js';
import type { Tone } from './widgets.js';

/** Its words change only with the situation, since a screen reader announces each change. */
export interface Verdict {
  readonly tone: Tone;
  readonly headline: string;
  readonly detail: string;
}

const FRESH_GAP_MS = 3_600_000;
const LATE_SECONDS = 60;
const SIGNS = { good: '✓', warn: '!', bad: '✕', quiet: '…' };

export function judge(status: HostStatus, problems: readonly Problem[]): Verdict {
  const { ready, healthy, databases, brokers, files, jobs, gaps, now } = status;
  const entries = files.flatMap((file) => file.entries);
  const concerns = [
    ...[...databases, ...brokers]
      .filter(({ state }) => state === 'connecting')
      .map(({ name }) => `${name}: connecting`),
    ...problems.map(({ subject, state }) => `${subject}: ${state}`),
    ...(gaps.some(({ at }) => Date.parse(now) - Date.parse(at) < FRESH_GAP_MS) ? ['A gap in the last hour'] : []),
    ...(brokers.some(({ lagSeconds }) => lagSeconds > LATE_SECONDS) ? ['Over a minute behind'] : []),
  ];
  const detail = [...concerns.slice(0, 3), ...(concerns.length > 3 ? [`${concerns.length - 3} more`] : [])].join(' · ');
  if (!ready) return { tone: 'quiet', headline: 'Starting or stopping', detail };
  const isLoading = !jobs.some(({ state }) => state === 'failed' || state === 'retrying');
  const failure = isLoading ? 'Some changes are not being delivered' : 'Some records are not being loaded';
  if (!healthy) return { tone: 'bad', headline: failure, detail };
  if (concerns.length > 0) return { tone: 'warn', headline: 'Running, but needs attention', detail };
  if (databases.length > 0 && databases.every(({ state }) => state === 'standby'))
    return { tone: 'good', headline: 'Standing by', detail: 'Other hosts of the group lead its databases.' };
  if (entries.length + jobs.length === 0)
    return {
      tone: 'quiet',
      headline: 'Nothing to publish yet',
      detail: 'Add a table file or a job file to the config folder.',
    };
  const [from, to] = [counted(databases.length, 'database'), counted(brokers.length, 'broker')];
  const stopped = jobs.filter(({ state }) => state === 'stopped').length;
  const work = [
    entries.length > 0 && `${counted(entries.length, 'entry', 'entries')} from ${from} to ${to}`,
    jobs.length > 0 && `${counted(jobs.length, 'job')}${stopped > 0 ? `, ${stopped} stopped` : ''}`,
  ];
  return { tone: 'good', headline: 'All is well', detail: work.filter(Boolean).join(' · ') };
}

export function silence(cause: string, last: HostStatus | undefined): Verdict {
  const shown = last ? ` What you see is from ${moment(last.now)}.` : '';
  return { tone: 'bad', headline: 'The host is not answering', detail: `${cause}${shown} This page keeps trying.` };
}

export const verdictView = ({ tone, headline, detail }: Verdict): View =>
  view(`div.verdict.${tone}`, [
    view('span.sign', SIGNS[tone], { 'aria-hidden': 'true' }),
    view('p', [view('strong', headline), detail]),
  ]);
