import { NotifyError } from '../../base/notify-error.js';
import { notSupported } from './config-errors.js';

export interface TopicMistake {
  readonly index: number;
  readonly error: NotifyError;
}

// MQTT lets a broker close the connection over a control character or a non-character, and Mosquitto does.
const SPECIAL = /\{\{|\}\}|\{[^{}]+\}|[{}+#\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/gu;

/** The topic to publish to, with each doubled brace made single, or the first mistake in it. */
export function parseTopic(written: string): string | TopicMistake {
  for (const { 0: text, index } of written.matchAll(SPECIAL)) {
    if (text !== '{{' && text !== '}}') return { index, error: refuse(text) };
  }
  return written.replace(/([{}])\1/g, '$1');
}

function refuse(text: string): NotifyError {
  const invalid = (message: string, remedy: string) =>
    new NotifyError({ code: 'CONFIG_INVALID_TOPIC', message, remedy });
  if (text === '+' || text === '#') {
    return invalid(`The topic holds the wildcard "${text}"`, 'Remove it. Wildcards are for subscribers.');
  }
  if (text === '{' || text === '}') {
    return invalid(`The topic holds a lone "${text}"`, `Write "${text}${text}" for the brace itself.`);
  }
  if (text.startsWith('{')) {
    return notSupported('A {field} in a topic', 'Use a fixed topic. For the braces themselves, write "{{" and "}}".');
  }
  const code = text.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
  return invalid(`The topic holds the character U+${code}, which brokers refuse`, 'Remove it.');
}
