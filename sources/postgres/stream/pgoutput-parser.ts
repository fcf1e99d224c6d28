import { NotifyError } from '../../../base/notify-error.js';
import { ValueTag } from '../../../plugin/batch/format.js';
import type { TableName } from '../../../plugin/table.js';

/** Reads the messages of pgoutput's protocol version 1. Rows are only measured, never decoded. */

export const MessageTag = {
  begin: 0x42,
  commit: 0x43,
  origin: 0x4f,
  relation: 0x52,
  type: 0x59,
  insert: 0x49,
  update: 0x55,
  delete: 0x44,
  truncate: 0x54,
  logical: 0x4d,
} as const;

/** The protocol's times count from here. */
export const YEAR_2000_MS = Date.UTC(2000, 0, 1);

const NEW_ROW = 0x4e;
const OLD_ROW = 0x4f;
const OLD_KEY = 0x4b;
const IDENTITY_FULL = 0x66;

export interface Begin {
  readonly commitLsn: bigint;
  /** Since the start of 2000. */
  readonly committedAtUs: bigint;
  readonly xid: number;
}

export interface Relation extends TableName {
  readonly oid: number;
  readonly hasFullIdentity: boolean;
  readonly columns: readonly {
    readonly name: string;
    readonly typeOid: number;
    readonly typeModifier: number;
    readonly inIdentity: boolean;
  }[];
}

/** For a domain, the name is its base type's. The schema is empty for a built-in type. */
export interface TypeName extends TableName {
  readonly oid: number;
}

export function malformed(what: string): NotifyError {
  return new NotifyError({
    code: 'POSTGRES_PROTOCOL',
    message: `The replication stream holds ${what}`,
    remedy: 'Check that "url" names PostgreSQL 14 or later, with nothing in between that alters the stream.',
    transient: true,
  });
}

class Fields {
  readonly #bytes: Buffer;
  #at = 1;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  uint(size: 1 | 2 | 4): number {
    return this.#bytes.readUIntBE(this.skip(size), size);
  }

  uint64(): bigint {
    return this.#bytes.readBigUInt64BE(this.skip(8));
  }

  text(): string {
    const end = this.#bytes.indexOf(0, this.#at);
    if (end < 0) throw malformed('a name without an end');
    return this.#bytes.toString('utf8', this.skip(end + 1 - this.#at), end);
  }

  skip(size: number): number {
    const at = this.#at;
    this.#at += size;
    if (this.#at > this.#bytes.length) throw malformed('a message that is cut short');
    return at;
  }
}

export function parseBegin(bytes: Buffer): Begin {
  const fields = new Fields(bytes);
  return { commitLsn: fields.uint64(), committedAtUs: BigInt.asIntN(64, fields.uint64()), xid: fields.uint(4) };
}

/** The LSN just past the commit record. */
export function parseCommit(bytes: Buffer): bigint {
  const fields = new Fields(bytes);
  fields.skip(9);
  return fields.uint64();
}

export function parseType(bytes: Buffer): TypeName {
  const fields = new Fields(bytes);
  return { oid: fields.uint(4), schema: fields.text(), name: fields.text() };
}

export function parseRelation(bytes: Buffer): Relation {
  const fields = new Fields(bytes);
  const table = { oid: fields.uint(4), schema: fields.text() || 'pg_catalog', name: fields.text() };
  const hasFullIdentity = fields.uint(1) === IDENTITY_FULL;
  const columns = Array.from({ length: fields.uint(2) }, () => {
    const column = { inIdentity: (fields.uint(1) & 1) === 1, name: fields.text(), typeOid: fields.uint(4) };
    return { ...column, typeModifier: fields.uint(4) | 0 };
  });
  return { ...table, hasFullIdentity, columns };
}

/** The OIDs of the truncated tables. */
export function parseTruncate(bytes: Buffer): number[] {
  const fields = new Fields(bytes);
  const count = fields.uint(4);
  fields.skip(1);
  const oids: number[] = [];
  while (oids.length < count) oids.push(fields.uint(4));
  return oids;
}

/** The table of an insert, update or delete. */
export function relationOidOf(bytes: Buffer): number {
  if (bytes.length < 6) throw malformed('a message that is cut short');
  return bytes.readUInt32BE(1);
}

/** Where the rows of an insert, update or delete lie. One object serves every message. */
export class RowBounds {
  /** Equal to `oldEnd` when there is no old row, and likewise for the new. */
  oldStart = 0;
  oldEnd = 0;
  newStart = 0;
  newEnd = 0;
  /** Whether the message holds every value of each row that its operation has. */
  complete = false;
  #sawUnchanged = false;

  measure(bytes: Buffer, columnCount: number): void {
    const tag = bytes[0];
    const first = bytes[5];
    let at = 5;
    this.oldStart = this.oldEnd = this.newStart = this.newEnd = 0;
    this.complete = tag === MessageTag.insert;
    if (tag !== MessageTag.insert && (first === OLD_ROW || first === OLD_KEY)) {
      this.oldStart = at + 1;
      at = this.oldEnd = this.#endOfRow(bytes, at + 1, columnCount);
      this.complete = first === OLD_ROW && !this.#sawUnchanged;
    }
    if (tag !== MessageTag.delete) {
      if (bytes[at] !== NEW_ROW) throw malformed('a change without its new row');
      this.newStart = at + 1;
      at = this.newEnd = this.#endOfRow(bytes, at + 1, columnCount);
      if (tag === MessageTag.insert && this.#sawUnchanged) this.complete = false;
    }
    if (at !== bytes.length) throw malformed('a change of the wrong length');
  }

  #endOfRow(bytes: Buffer, start: number, columnCount: number): number {
    const { length } = bytes;
    if (start + 2 > length || bytes.readUInt16BE(start) !== columnCount) throw malformed('a row of the wrong width');
    this.#sawUnchanged = false;
    let at = start + 2;
    for (let column = 0; column < columnCount; column++) {
      const tag = bytes[at++];
      if (tag === ValueTag.text && at + 4 <= length) at += 4 + bytes.readUInt32BE(at);
      else if (tag === ValueTag.unchanged) this.#sawUnchanged = true;
      else if (tag !== ValueTag.null) throw malformed('a value of an unknown kind');
    }
    if (at > length) throw malformed('a value that is cut short');
    return at;
  }
}

/** The text of each value of a measured row, or the tag of one that has none. For rare cases: it allocates. */
export function splitRow(bytes: Buffer, start: number): (Buffer | number)[] {
  let at = start + 2;
  return Array.from({ length: bytes.readUInt16BE(start) }, () => {
    const tag = bytes.readUInt8(at++);
    if (tag !== ValueTag.text) return tag;
    const from = at + 4;
    at = from + bytes.readUInt32BE(at);
    return bytes.subarray(from, at);
  });
}

/** A copy of a measured row, or of some `columns` of it, in which bytes that are not UTF-8 have become U+FFFD. */
export function rebuildRow(bytes: Buffer, start: number, columns?: readonly number[]): Buffer {
  const all = splitRow(bytes, start);
  const values = columns?.map((index) => all[index] ?? ValueTag.null) ?? all;
  const parts = values.flatMap((value) => {
    if (typeof value === 'number') return [Buffer.of(value)];
    const text = Buffer.from(value.toString());
    const header = Buffer.of(ValueTag.text, 0, 0, 0, 0);
    header.writeUInt32BE(text.length, 1);
    return [header, text];
  });
  return Buffer.concat([Buffer.of(values.length >> 8, values.length), ...parts]);
}
