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

/** Each level of a template: its text, or the text before and after its field. */
export type Levels = readonly (readonly string[])[];

export function levelsOf({ texts }: TopicTemplate): Levels {
  const levels = texts.join('+').split('/');
  return levels.map((level) => level.split('+'));
}

/** Whether some values give two templates the same topic. */
export function canMeet(a: Levels, b: Levels): boolean {
  return a.length === b.length && a.every((level, at) => canSpell(level, b[at] ?? []) || canSpell(b[at] ?? [], level));
}

/** Whether a value in the first level can make it the other. No value is empty, or starts with `_` or `$`. */
function canSpell([start = '', end]: readonly string[], [otherStart = '', otherEnd]: readonly string[]): boolean {
  if (end === undefined) return otherEnd === undefined && start === otherStart;
  if (!otherStart.startsWith(start) || /^[_$]/.test(otherStart.slice(start.length))) return false;
  if (otherEnd !== undefined) return end.endsWith(otherEnd) || otherEnd.endsWith(end);
  return otherStart.length > start.length + end.length && otherStart.endsWith(end);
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
