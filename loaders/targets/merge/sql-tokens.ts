import { tokenizeSql } from '../../../base/sql-tokens.js';
import type { ExpressionToken } from '../../../plugin/sql/dialect.js';

export function sqlTokens(sql: string): ExpressionToken[] {
  return tokenizeSql(sql, 'postgres').flatMap(({ kind, written, text }, index, tokens) => {
    if (kind === 'blank') return [];
    const name = kind === 'word' || kind === 'quoted' ? text : undefined;
    return { text: written, gap: tokens[index - 1]?.kind === 'blank' ? ' ' : '', name };
  });
}

export function joinTokens(tokens: readonly ExpressionToken[]): string {
  return tokens
    .map(({ gap, text }) => gap + text)
    .join('')
    .trim();
}

const KEYWORD =
  /^(and|as|between|case|distinct|else|end|false|from|ilike|in|is|like|not|null|or|select|then|true|when|where)$/i;

/** Words that are a column elsewhere. A word straight after a string is the unit of an interval. */
const PHRASE = /^(at time|time zone|double precision|'.*' (year|month|day|hour|minute|second))$/i;

export function isKeyword(token: ExpressionToken | undefined): boolean {
  return KEYWORD.test(token?.text ?? '');
}

/** The name at `index`, if it may be an unqualified column: not a keyword, a function, a table or a type. */
export function columnAt(tokens: readonly ExpressionToken[], index: number): string | undefined {
  if (isKeyword(tokens[index]) || /^(\.|::|as)$/i.test(tokens[index - 1]?.text ?? '')) return undefined;
  const isPair = (at: number) => PHRASE.test(`${tokens[at]?.text} ${tokens[at + 1]?.text}`);
  if (isPair(index - 1) || isPair(index)) return undefined;
  return /^[.(']/.test(tokens[index + 1]?.text ?? '') ? undefined : tokens[index]?.name;
}

const STEP = /- >(?: >)? '([^']*)'(?: |$)/gy;

/** The keys that follow the token at `index`, as in `doc->'a'->>'b'`, up to the first that is not a plain string. */
export function keysAfter(tokens: readonly ExpressionToken[], index: number): string[] {
  const rest = tokens.slice(index + 1).map(({ text }) => text);
  return Array.from(rest.join(' ').matchAll(STEP), ([, key = '']) => key);
}
