import { NotifyError } from '../../base/notify-error.js';
import type { TopicField, TopicTemplate } from './types.js';

export interface TopicMistake {
  readonly index: number;
  readonly error: NotifyError;
}

export const MAX_TOPIC_BYTES = 65_535;

export const TWO_FIELDS = {
  code: 'CONFIG_INVALID_TOPIC',
  message: 'The topic has two fields in one level',
  remedy: 'Put a "/" between them, or different rows could get the same topic.',
};

const VARIABLES = ['$table', '$schema', '$operation'] as const;
export type Variable = (typeof VARIABLES)[number];

export const variableNamed = (name: string) => VARIABLES.find((variable) => variable === name.toLowerCase());

// MQTT lets a broker close the connection over a control character or a non-character, and Mosquitto does.
const SPECIAL = /\{\{|\}\}|\{[^{}]+\}|[{}+#\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/gu;

/** A topic split at its fields, with each doubled brace made single, or the first mistake in it. */
export function parseTopic(written: string): TopicTemplate | TopicMistake {
  const texts: string[] = [];
  const fields: TopicField[] = [];
  let text = '';
  let at = 0;
  let isLevelTaken = false;
  for (const { 0: token, index } of written.matchAll(SPECIAL)) {
    text += written.slice(at, index);
    at = index + token.length;
    if (token === '{{' || token === '}}') {
      text += token.charAt(0);
      continue;
    }
    if (token === '{' || !token.startsWith('{')) return { index, error: refuse(token) };
    const name = token.slice(1, -1);
    if (text.includes('/')) isLevelTaken = false;
    if (isLevelTaken && !variableNamed(name)) return { index, error: new NotifyError(TWO_FIELDS) };
    isLevelTaken ||= !variableNamed(name);
    texts.push(text);
    fields.push({ name, offset: index });
    text = '';
  }
  texts.push(text + written.slice(at));
  const eventsTopic = fields.length > 0 ? `${texts[0]}_events` : texts.join('');
  if (Buffer.byteLength(eventsTopic) <= MAX_TOPIC_BYTES) return { texts, fields, eventsTopic };
  return { index: 0, error: invalid('The text before the first field leaves no room for "_events"', 'Shorten it.') };
}

/** The MQTT filters that cover an entry's topics. */
export function filtersOf({ texts, eventsTopic }: TopicTemplate): [rows: string, events: string] {
  const widen = (topic: string) =>
    topic
      .split('/')
      .map((level) => (level.includes('+') ? '+' : level))
      .join('/');
  return [widen(texts.join('+')), widen(eventsTopic)];
}

/** A level of a template: its text, or the text before and after its field. */
export interface Level {
  readonly start: string;
  readonly end: string | undefined;
  /** Whether its field can spell words, as a number cannot. */
  readonly hasWords: boolean;
}

export function levelsOf({ texts, fields }: TopicTemplate, hasWords: (field: TopicField) => boolean): Level[] {
  const ahead = [...fields];
  const levels = texts.join('+').split('/');
  return levels.map((level) => {
    const [start = '', ...rest] = level.split('+');
    return { start, end: rest.at(-1), hasWords: ahead.splice(0, rest.length).some(hasWords) };
  });
}

/** Whether some values give two templates the same topic. */
export function canMeet(a: readonly Level[], b: readonly Level[]): boolean {
  return (
    a.length === b.length && a.every((level, at) => canSpell(level, b[at] as Level) || canSpell(b[at] as Level, level))
  );
}

const canHold = ({ hasWords }: Level, text: string) => hasWords || /^[-.\d]*$/.test(text);

/** Whether a value in the first level can make it the other. No value is empty, or starts with `_` or `$`. */
function canSpell(level: Level, other: Level): boolean {
  const { start, end } = level;
  if (end === undefined) return other.end === undefined && start === other.start;
  const rest = other.start.slice(start.length);
  if (!other.start.startsWith(start) || /^[_$]/.test(rest)) return false;
  const fills = (filler: Level, text: string, tail: string) =>
    text.endsWith(tail) && canHold(filler, text.slice(0, text.length - tail.length));
  if (other.end === undefined) return rest.length > end.length && fills(level, rest, end);
  return canHold(level, rest) && (fills(level, other.end, end) || fills(other, end, other.end));
}

/** The reverse of `parseTopic`. */
export function spellTopic({ texts, fields }: TopicTemplate): string {
  return texts.map((text, at) => text.replace(/[{}]/g, '$&$&') + (fields[at] ? `{${fields[at].name}}` : '')).join('');
}

function invalid(message: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'CONFIG_INVALID_TOPIC', message, remedy });
}

function refuse(text: string): NotifyError {
  if (text === '+' || text === '#') {
    return invalid(`The topic holds the wildcard "${text}"`, 'Remove it. Wildcards are for subscribers.');
  }
  if (text === '{' || text === '}') {
    const remedy = `Write "${text}${text}" for the brace itself, or "{name}" for a field's value.`;
    return invalid(`The topic holds a lone "${text}"`, remedy);
  }
  const code = text.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
  return invalid(`The topic holds the character U+${code}, which brokers refuse`, 'Remove it.');
}
