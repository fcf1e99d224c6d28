import { NotifyError } from '../../base/notify-error.js';
import type { TopicTemplate } from '../../notifier/config/types.js';

/** The fewest filters that hear these topics. A broker may send a message once for each filter that it matches. */
export function topicFilters(templates: readonly TopicTemplate[]): string[] {
  const all = [...new Set(templates.flatMap((template) => [wildcardOf(template), template.eventsTopic]))];
  const wide = all.filter((filter) => filter.includes('+'));
  return all.filter((filter) => !wide.some((other) => other !== filter && covers(other, filter)));
}

function wildcardOf({ texts }: TopicTemplate): string {
  const levels = texts.join('+').split('/');
  return levels.map((level) => (level.includes('+') ? '+' : level)).join('/');
}

function covers(wide: string, narrow: string): boolean {
  const [wider, levels] = [wide.split('/'), narrow.split('/')];
  if (narrow.startsWith('$') && wide.startsWith('+')) return false;
  return wider.length === levels.length && wider.every((level, index) => level === '+' || level === levels[index]);
}

export function checkFilter(filter: string): void {
  const isGood = (level: string, index: number, { length }: string[]) =>
    level === '+' || (level === '#' && index === length - 1) || !/[+#\p{Cc}]/u.test(level);
  if (filter !== '' && Buffer.byteLength(filter) <= 65_535 && filter.split('/').every(isGood)) return;
  throw new NotifyError({
    code: 'TAIL_TOPIC_INVALID',
    message: 'This is not an MQTT topic filter',
    remedy: 'Write "+" for one whole level, or "#" as the last level for all the rest, as in \'shop/+/large/#\'.',
  });
}
