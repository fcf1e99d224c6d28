/** Tells the retained messages that an entry could have sent from others that match its filter. No I/O. */
import { filtersOf, parseTopic } from '../config/parse-topic.js';
import type { RouteDefinition } from './route-fit.js';

/** No value is empty, or starts as `_events` and `$SYS` do. */
const VALUE = '(?![_$])[^/]+';

/** What an entry's payloads show of where they come from. */
export interface Signature {
  /** Pieces of JSON that each has. */
  readonly texts: readonly string[];
  /** Of a flat row, which names no sender. Most of its keys are among these. */
  readonly columns?: readonly string[] | undefined;
}

export function signatureOf({ entry, origin, meaning }: RouteDefinition): Signature {
  const members = (values: object) => JSON.stringify(values).slice(1, -1);
  const { serverName, databaseName, ownerName, tableName } = origin;
  if (entry.payloadField) return { texts: [] };
  if (entry.recordFormat === 'flat') return { texts: [], columns: meaning?.columns.map(({ name }) => name) };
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

  covers(topic: string, payload: Buffer): boolean {
    if (payload.length === 0 || !this.#pattern.test(topic)) return false;
    return this.#signatures?.some((signature) => isSigned(payload, signature)) ?? true;
  }
}

function isSigned(payload: Buffer, { texts, columns }: Signature): boolean {
  if (!columns) return texts.every((text) => payload.includes(text));
  try {
    const keys = Object.keys(JSON.parse(payload.toString()));
    return 2 * keys.filter((key) => columns.includes(key)).length > keys.length;
  } catch {
    return false;
  }
}
