import type { ChangeStamp, Transaction } from '../journal/batch-reader.js';
import { copyBytes, isDigit, QUOTE, writeAscii } from '../values/byte-writer.js';

const HEX_DIGITS = Buffer.from('0123456789abcdef');
const ZERO = 0x30;
const LETTER_Z = 0x5a;
const ORDINAL_HALF = 2 ** 20;

/** Changes come in commit order, so remembering the last second's text saves nearly every `Date`. */
let cachedSecond = Number.NaN;
let cachedSecondText = Buffer.alloc(0);

let cachedMs = Number.NaN;
let cachedMsText = Buffer.alloc(0);

/** At least as much as a timestamp, a transaction's id and a change's id take together. */
export function stampBound({ id, changeIdPrefix }: Transaction): number {
  return 48 + changeIdPrefix.length + 6 * (id === undefined ? 0 : id.length);
}

export function writeTimestamp({ committedAtMs }: Transaction, target: Buffer, at: number): number {
  const second = Math.floor(committedAtMs / 1000);
  if (second !== cachedSecond) {
    const iso = new Date(second * 1000).toJSON() ?? new Date(0).toJSON();
    cachedSecondText = Buffer.from(`"${iso.slice(0, -'000Z'.length)}`);
    cachedSecond = second;
  }
  const ms = (committedAtMs - second * 1000) | 0;
  at = copyBytes(cachedSecondText, 0, cachedSecondText.length, target, at);
  target[at] = ZERO + ((ms / 100) | 0);
  target[at + 1] = ZERO + (((ms / 10) | 0) % 10);
  target[at + 2] = ZERO + (ms % 10);
  target[at + 3] = LETTER_Z;
  target[at + 4] = QUOTE;
  return at + 5;
}

export function writeMillis({ committedAtMs }: Transaction, target: Buffer, at: number): number {
  if (committedAtMs !== cachedMs) {
    // More digits may follow it, and JSON has no number that starts with 0.
    cachedMsText = Buffer.from(String(Math.floor(committedAtMs) || 1));
    cachedMs = committedAtMs;
  }
  return copyBytes(cachedMsText, 0, cachedMsText.length, target, at);
}

export function writeTransactionId({ id = '' }: Transaction, target: Buffer, at: number): number {
  target[at] = QUOTE;
  for (let i = 0; i < id.length; i++) {
    const code = id.charCodeAt(i);
    if (!isDigit(code)) return at + target.write(JSON.stringify(id), at);
    target[at + 1 + i] = code;
  }
  target[at + 1 + id.length] = QUOTE;
  return at + 2 + id.length;
}

export function changeIdOf({ transaction, ordinal }: ChangeStamp): string {
  return transaction.changeIdPrefix + ordinal.toString(16).padStart(10, '0');
}

export function writeChangeId({ transaction, ordinal }: ChangeStamp, target: Buffer, at: number): number {
  target[at] = QUOTE;
  at = writeAscii(transaction.changeIdPrefix, target, at + 1);
  // An ordinal has 40 bits, and shifts work on 32.
  at = writeFiveHexDigits(Math.floor(ordinal / ORDINAL_HALF), target, at);
  at = writeFiveHexDigits(ordinal % ORDINAL_HALF, target, at);
  target[at] = QUOTE;
  return at + 1;
}

function writeFiveHexDigits(value: number, target: Buffer, at: number): number {
  for (let shift = 16; shift >= 0; shift -= 4) target[at++] = HEX_DIGITS[(value >> shift) & 0xf] as number;
  return at;
}
