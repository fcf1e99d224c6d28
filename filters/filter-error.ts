export type FilterErrorKind = 'syntax' | 'unknown-field' | 'type' | 'limit';

export interface Problem {
  readonly message: string;
  readonly remedy: string;
}

const CONTEXT_CHARACTERS = 50;
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const DOUBLE_WIDTH = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\uff01-\uff60]/gu;

/** A mistake in a filter, found before any row is read. */
export class FilterError extends Error {
  readonly kind: FilterErrorKind;
  /** An index into the filter's text. */
  readonly offset: number;
  readonly remedy: string;
  /** Two lines: the expression, or the part of it around `offset`, and a caret. */
  readonly excerpt: string;

  constructor(kind: FilterErrorKind, source: string, offset: number, { message, remedy }: Problem) {
    super(message);
    this.name = 'FilterError';
    this.kind = kind;
    this.offset = offset;
    this.remedy = remedy;
    this.excerpt = excerptOf(source, offset);
  }
}

/** A piece of the filter, short enough to stand in a message. */
export function quote(text: string): string {
  const shown = [...text.slice(0, 130)].slice(0, 64).join('');
  return `"${shown.replace(INVISIBLE, ' ')}${shown.length < text.length ? '…' : ''}"`;
}

function excerptOf(source: string, offset: number): string {
  const reach = 2 * CONTEXT_CHARACTERS + 1;
  const before = [...source.slice(Math.max(0, offset - reach), offset)].slice(-CONTEXT_CHARACTERS).join('');
  const after = [...source.slice(offset, offset + reach)].slice(0, CONTEXT_CHARACTERS).join('');
  const lead = (before.length < offset ? `…${before}` : before).replace(INVISIBLE, ' ');
  const rest = (offset + after.length < source.length ? `${after}…` : after).replace(INVISIBLE, ' ');
  const columns = [...lead.replace(/\p{M}/gu, '').replace(DOUBLE_WIDTH, '  ')].length;
  return `${lead}${rest}\n${' '.repeat(columns)}^`;
}
