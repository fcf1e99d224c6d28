// The terminal uses these too. They are here because the browser can import only from this folder.

import type { Subscriber } from '../../../plugin/publisher.js';
import type { ExpectationStatus } from '../../../plugin/target.js';
import type { HeldBack } from '../../status/types.js';

const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB'];
const TOPICS_NAMED = 3;

export const formatCount = (count: number): string => count.toLocaleString('en-US', { maximumFractionDigits: 1 });

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

export function formatBytes(bytes: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${formatCount(bytes / 1000 ** power)} ${BYTE_UNITS[power]}`;
}

export function formatSeconds(seconds: number): string {
  if (seconds < 120) return `${formatCount(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function describeExpectation({ name, triggeredToday, triggeredTotal }: ExpectationStatus): string {
  return `expectation ${name}: ${counted(triggeredTotal, 'violation')}, ${formatCount(triggeredToday)} today`;
}

export const clipped = (text: string, maxLength = 100): string =>
  text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;

/** The furthest behind come first. */
export const byBacklog = (a: Subscriber, b: Subscriber): number =>
  b.backlog - a.backlog || Number(a.clientId > b.clientId) - Number(a.clientId < b.clientId);

export function describeTopics({ topics }: Subscriber): string {
  const named = topics.slice(0, TOPICS_NAMED).map((topic) => clipped(topic));
  return `${named.join(' ')}${topics.length > TOPICS_NAMED ? ` and ${formatCount(topics.length - TOPICS_NAMED)} more` : ''}`;
}

export const describeHeldBack = ({ changes, seconds, by }: HeldBack): string =>
  `${counted(changes, 'change')} of the last ${formatSeconds(seconds)}, for ${by.join(', ')}`;
