import { readMessage, type ShownField, type ShownMessage } from './read-message.js';
import { clockTime, printable, type Style, type Tone } from './style.js';

const OPERATIONS = new Map<string, { readonly mark: string; readonly tone: Tone }>([
  ['insert', { mark: '+', tone: 'green' }],
  ['update', { mark: '~', tone: 'yellow' }],
  ['delete', { mark: '-', tone: 'red' }],
  ['truncate', { mark: '-', tone: 'red' }],
  ['error', { mark: '!', tone: 'red' }],
]);

/** One line for a person, for any payload: what is not a message of ours is shown as it is. */
export function formatDiff(topic: string, payload: Buffer, style: Style): string {
  const text = payload.toString();
  const message = readMessage(text);
  const kind = message && OPERATIONS.get(message.operation);
  const line = (time: Date, label: string, body: string) =>
    `${style('dim', clockTime(time))} ${label} ${style('cyan', printable(topic))}  ${body}`.trimEnd();
  if (text === '') return line(new Date(), '- clear ', 'an empty payload, which removes a retained message');
  if (!message || !kind) return line(new Date(), '? other ', printable(text));
  const label = style(kind.tone, `${kind.mark} ${message.operation.padEnd(6)}`);
  const extras = message.extras.map(([name, json]) => style('dim', printable(`[${name}=${json}]`)));
  return line(message.time, label, [...bodyOf(message, kind.tone, style), ...extras].join(' '));
}

function bodyOf({ operation, fields, error }: ShownMessage, tone: Tone, style: Style): string[] {
  if (operation === 'truncate') return ['every row is gone'];
  if (operation === 'error') return [style(tone, printable(`${error.message} [${error.code}]`))];
  return fields.map((field) => formatField(field, tone, style));
}

function formatField({ name, before, after }: ShownField, tone: Tone, style: Style): string {
  const label = `${printable(name)}=`;
  if (before === undefined || after === undefined) return label + style(tone, printable(before ?? after ?? ''));
  if (before === after) return style('dim', label + printable(after));
  return `${label}${style('red', printable(before))} → ${style('green', printable(after))}`;
}
