/** Tells the retained messages that an entry could have sent from others that match its filter. No I/O. */
import { filtersOf, parseTopic } from '../config/parse-topic.js';
import { senderOf } from '../messages/header-encoder.js';
import type { RouteDefinition } from './route-fit.js';

/** No value is empty, or starts as `_events` and `$SYS` do. */
const VALUE = '(?![_$])[^/]+';

/** What an entry's messages show of where they come from. */
export interface Signature {
  /** Pieces of JSON that each payload has. */
  readonly texts?: readonly string[];
  /** Of a flat row, whose payload has none: its `SENDER` header. */
  readonly sender?: string;
}

export function signatureOf({ entry, origin }: RouteDefinition): Signature {
  const members = (values: object) => JSON.stringify(values).slice(1, -1);
  const { serverName, databaseName, ownerName, tableName } = origin;
  if (entry.recordFormat === 'flat') return { sender: senderOf(origin) };
  const [server, table] =
    entry.recordFormat === 'debezium'
      ? [{ name: serverName }, { db: databaseName, schema: ownerName || null, table: tableName }]
      : [{ serverName }, { databaseName, ownerName, tableName }];
  return { texts: [table, server].map(members) };
}

export class ViewClaim {
  readonly filter: string;
  /** Of two entries that could have sent a message, the one with more text in its template has. */
  readonly specificity: number;
  readonly #prefix: string;
  readonly #pattern: RegExp;
  readonly #signatures: readonly Signature[] | undefined;

  /** `topic` is a spelt template. Without `signatures`, any payload will do. */
  constructor(topic: string, signatures?: readonly Signature[]) {
    const parsed = parseTopic(topic);
    const template = 'texts' in parsed ? parsed : { texts: [topic], fields: [], eventsTopic: topic };
    const { texts } = template;
    [this.filter] = filtersOf(template);
    this.specificity = texts.join('').length;
    this.#prefix = texts[0] ?? '';
    this.#pattern = new RegExp(`^${texts.map((text) => text.replace(/[^\w/]/g, '\\$&')).join(VALUE)}$`);
    this.#signatures = signatures;
  }

  mayMeet(other: ViewClaim): boolean {
    return this.#prefix.startsWith(other.#prefix) || other.#prefix.startsWith(this.#prefix);
  }

  covers(topic: string, payload: Buffer, sender?: string): boolean {
    if (payload.length === 0 || !this.#pattern.test(topic)) return false;
    const isSigned = ({ texts, sender: ours }: Signature) =>
      texts?.length ? texts.every((text) => payload.includes(text)) : sender !== undefined && sender === ours;
    return this.#signatures?.some(isSigned) ?? true;
  }
}
