import { isUtf8 } from 'node:buffer';
import { NotifyError } from './notify-error.js';

/** The text of a file in UTF-8 or UTF-16, without its byte-order mark. Other encodings are refused, never guessed. */
export function decodeText(file: string, bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes);
  const damaged = encoding === 'utf-8' ? !isUtf8(bytes) : text.includes('\uFFFD') || text.startsWith('\0');
  if (!damaged) return text;
  const lines = text.slice(0, Math.max(0, text.indexOf('\uFFFD'))).split(/\r\n?|\n/);
  throw new NotifyError({
    code: 'CONFIG_ENCODING',
    message: 'The file has bytes that are not UTF-8 or UTF-16 text',
    remedy: 'Save it as UTF-8. It may be in an older encoding, such as Windows-1252.',
    place: { file, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 },
  });
}

// A config begins with an ASCII character, so a zero byte gives away UTF-16 that has no mark.
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  return 'utf-8';
}
