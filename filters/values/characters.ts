// Lengths and positions in characters (code points), over strings that JavaScript indexes by UTF-16 unit.

const SURROGATE = /[\ud800-\udfff]/;

/** How many UTF-16 units the character at `index` takes. */
export function widthAt(text: string, index: number): number {
  return (text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1;
}

export function countCharacters(text: string): number {
  if (!SURROGATE.test(text)) return text.length;
  let count = 0;
  for (let index = 0; index < text.length; index += widthAt(text, index)) count++;
  return count;
}

/** The index that lies `count` characters after `from`, or the length when the text ends sooner. */
export function skipCharacters(text: string, from: number, count: number): number {
  if (count >= text.length - from) return text.length;
  let index = from;
  for (let left = count; left > 0 && index < text.length; left--) index += widthAt(text, index);
  return index;
}

/** The index at which the last `count` characters start; negative when there are fewer. */
export function startOfLast(text: string, count: number): number {
  let index = text.length;
  for (let left = count; left > 0 && index >= 0; left--) index -= widthAt(text, index - 2);
  return index;
}

export function firstCharacters(text: string, count: number): string {
  return text.slice(0, skipCharacters(text, 0, count));
}

export function trimLeadingSpaces(text: string): string {
  let start = 0;
  while (text[start] === ' ') start++;
  return text.slice(start);
}

export function trimTrailingSpaces(text: string): string {
  let end = text.length;
  while (text[end - 1] === ' ') end--;
  return text.slice(0, end);
}
