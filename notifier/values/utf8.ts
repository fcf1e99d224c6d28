import type { ByteWriter } from './byte-writer.js';

/**
 * The length of the non-ASCII character at `at`. When the bytes are not UTF-8, which SQLite allows, the negated number
 * of them that one U+FFFD replaces, counted as `TextDecoder` does.
 */
export function characterLength(source: Buffer, at: number, end: number): number {
  const lead = source[at] as number;
  if (lead < 0xc2 || lead > 0xf4) return -1;
  const length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
  let lowest = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
  let highest = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  for (let i = 1; i < length; i++) {
    const byte = at + i < end ? (source[at + i] as number) : 0;
    if (byte < lowest || byte > highest) return -i;
    lowest = 0x80;
    highest = 0xbf;
  }
  return length;
}

export function writeReplacementCharacter(target: Buffer, at: number): number {
  target[at] = 0xef;
  target[at + 1] = 0xbf;
  target[at + 2] = 0xbd;
  return at + 3;
}

/** Copies text, with U+FFFD for what is not UTF-8. */
export const writeUtf8: ByteWriter = (source, start, end, target, at) => {
  for (let i = start; i < end; ) {
    let length = (source[i] as number) < 0x80 ? 1 : characterLength(source, i, end);
    if (length < 0) {
      at = writeReplacementCharacter(target, at);
      i -= length;
    }
    for (; length > 0; length--) target[at++] = source[i++] as number;
  }
  return at;
};
