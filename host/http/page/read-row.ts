/** A row's values as text, by column. SQL NULL is `null`. */
export type Row = ReadonlyMap<string, string | null>;

interface Message {
  readonly operation?: string;
  readonly op?: string;
  readonly specversion?: string;
  readonly data?: Message;
  readonly fields?: readonly { readonly fieldName: string; readonly afterValue?: unknown }[];
  readonly after?: object;
  readonly recordBuffer?: { readonly afterValue: string };
}

/** In browsers, and not yet in the compiler's library. */
const json = JSON as unknown as {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): Message;
  rawJSON(text: string): unknown;
};

const textOf = (value: unknown) => (value === null || typeof value === 'string' ? value : JSON.stringify(value));

/** The row that a message of any record format leaves in its view, if it does. Numbers keep their digits. */
export function readRow(payload: string, isFlat = false): Row | undefined {
  try {
    const whole = json.parse(payload, (_key, value, { source }) =>
      typeof value === 'number' ? json.rawJSON(source) : value,
    );
    const flat = () => ({ after: payload.trimStart().startsWith('{') ? whole : undefined });
    const { operation, op, fields, after, recordBuffer }: Message = isFlat
      ? flat()
      : (whole.specversion && whole.data) || whole;
    if (operation === 'delete' || op === 'd') return undefined;
    if (recordBuffer?.afterValue) return bufferRow(recordBuffer.afterValue);
    const pairs = after ? Object.entries(after) : fields?.map((field) => [field.fieldName, field.afterValue] as const);
    if (pairs) return new Map(pairs.map(([name, value]) => [name, textOf(value ?? null)]));
  } catch {
    // Shown as it is, below.
  }
  return new Map([['message', payload]]);
}

/** A buffer has neither names nor types, so fields are numbered, and values are read as text. */
function bufferRow(base64: string): Row {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const numbers = new DataView(bytes.buffer);
  const row = new Map<string, string | null>();
  for (let at = 2; at < bytes.length; ) {
    const length = numbers.getInt32(at);
    const start = at + 4;
    at = start + Math.max(length, 0);
    row.set(`#${row.size + 1}`, length < 0 ? null : new TextDecoder().decode(bytes.subarray(start, at)));
  }
  return row;
}
