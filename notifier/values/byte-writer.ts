/**
 * Converts `source` from `start` up to `end` into `target` at `at`, and returns where it stopped writing. The caller
 * has made room (see `size-bound.ts`), so no writer checks for it. Going from bytes to bytes saves a string for each
 * value and its two conversions.
 */
export type ByteWriter = (source: Buffer, start: number, end: number, target: Buffer, at: number) => number;

export const QUOTE = 0x22;
export const BACKSLASH = 0x5c;
export const SPACE = 0x20;

/** Below this, a loop is faster than the call into Node that `Buffer.copy` makes. */
const NATIVE_COPY_BYTES = 96;

export const copyBytes: ByteWriter = (source, start, end, target, at) => {
  if (end - start >= NATIVE_COPY_BYTES) return at + source.copy(target, at, start, end);
  for (let i = start; i < end; i++) target[at++] = source[i] as number;
  return at;
};

/** The first `length` bytes, for keeps. A short copy is only a view into Node's pool, which is never written twice. */
export function copyOf(source: Buffer, length: number): Buffer {
  const copy = Buffer.allocUnsafe(length);
  copyBytes(source, 0, length, copy, 0);
  return copy;
}

/** Writes a short ASCII string, without the call into Node that `Buffer.write` makes. */
export function writeAscii(text: string, target: Buffer, at: number): number {
  for (let i = 0; i < text.length; i++) target[at++] = text.charCodeAt(i);
  return at;
}

export function isDigit(byte: number | undefined): boolean {
  return byte !== undefined && byte >= 0x30 && byte <= 0x39;
}
