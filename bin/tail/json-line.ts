import { printable } from '../terminal/style.js';

export interface Heard {
  readonly broker: string;
  readonly topic: string;
  readonly payload: Buffer;
  readonly retained: boolean;
}

/** The payload goes in as its own text, since parsing and writing it again would round its numbers. */
export function jsonLine({ broker, topic, payload, retained }: Heard): string {
  const text = payload.toString();
  const body = isJson(text)
    ? `"message":${text.replace(/[\t\r\n]/g, ' ')}`
    : `"message":null,"text":${JSON.stringify(text)}`;
  return printable(`${JSON.stringify({ broker, topic, retained }).slice(0, -1)},${body}}`);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
