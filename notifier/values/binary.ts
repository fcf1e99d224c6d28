import { type ByteWriter, QUOTE } from './byte-writer.js';

const ALPHABET = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/');
const PADDING = 0x3d;
const HEX_PREFIX_BYTES = 2;

/**
 * Where to put `length` bytes so that `writeBase64String` can encode them in place into a string that starts at `at`:
 * its output gains one byte on its input for every three. This saves a second buffer of the value's size.
 */
export function base64StagingOffset(at: number, length: number): number {
  return at + 1 + Math.ceil(length / 3);
}

export function base64StringLength(length: number): number {
  return 2 + 4 * Math.ceil(length / 3);
}

export const writeBase64String: ByteWriter = (source, start, end, target, at) => {
  target[at++] = QUOTE;
  for (let i = start; i < end; i += 3) {
    const left = end - i;
    const second = left > 1 ? (source[i + 1] as number) : 0;
    const third = left > 2 ? (source[i + 2] as number) : 0;
    const bits = ((source[i] as number) << 16) | (second << 8) | third;
    target[at++] = ALPHABET[bits >> 18] as number;
    target[at++] = ALPHABET[(bits >> 12) & 63] as number;
    target[at++] = left > 1 ? (ALPHABET[(bits >> 6) & 63] as number) : PADDING;
    target[at++] = left > 2 ? (ALPHABET[bits & 63] as number) : PADDING;
  }
  target[at] = QUOTE;
  return at + 1;
};

/** Letters of either case have bit 6 set and count from 1 in their low four bits. */
function hexDigitValue(byte: number): number {
  return (byte & 0xf) + 9 * (byte >> 6);
}

/** Decodes `\x00ff`. */
export const writeHexAsBytes: ByteWriter = (source, start, end, target, at) => {
  for (let i = start + HEX_PREFIX_BYTES; i + 1 < end; i += 2) {
    target[at++] = (hexDigitValue(source[i] as number) << 4) | hexDigitValue(source[i + 1] as number);
  }
  return at;
};

export const writeHexAsBase64String: ByteWriter = (source, start, end, target, at) => {
  const staged = base64StagingOffset(at, (end - start) / 2);
  return writeBase64String(target, staged, writeHexAsBytes(source, start, end, target, staged), target, at);
};
