/** The text of an index's terms and of its WHERE clause, which no pragma gives. */

import { foldName, quoteText } from './layout.js';

export interface Expression {
  readonly sql: string;
  /** The table's columns that it may name. */
  readonly columns: readonly string[];
}

export interface IndexDefinition {
  readonly terms: readonly Expression[];
  readonly where: Expression | undefined;
}

const TOKEN =
  /--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|\s+|[xX]?(?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\]]*\]|[\w$\u0080-\uffff]+|[\s\S]/g;

const isBlank = (token: string): boolean => /^(?:[ \t\n\f\r]|--|\/\*)/.test(token);

export function parseIndex(createIndex: string, columns: readonly string[]): IndexDefinition {
  const tokens = (createIndex.match(TOKEN) ?? []).map((token) => (isBlank(token) ? ' ' : token));
  const terms: Expression[] = [];
  let start = tokens.indexOf('(') + 1;
  for (let at = start, depth = 1; depth > 0 && at < tokens.length; at++) {
    if (tokens[at] === '(') depth++;
    if (tokens[at] === ')') depth--;
    if (depth === 0 || (depth === 1 && tokens[at] === ',')) {
      terms.push(toExpression(withoutOrder(tokens.slice(start, at)), columns));
      start = at + 1;
    }
  }
  const where = tokens.findIndex((token, at) => at >= start && foldName(token) === 'where');
  return { terms, where: where < 0 ? undefined : toExpression(tokens.slice(where + 1), columns) };
}

function withoutOrder(term: readonly string[]): readonly string[] {
  const last = term.findLastIndex((token) => token !== ' ');
  return /^(?:asc|desc)$/i.test(term[last] ?? '') ? term.slice(0, last) : term;
}

function toExpression(tokens: readonly string[], columns: readonly string[]): Expression {
  const named = new Set<string>();
  const next = (at: number) => tokens.slice(at + 1).find((token) => token !== ' ');
  const previous = (at: number) => tokens.slice(0, at).findLast((token) => token !== ' ') ?? '';
  const parts = tokens.map((token, at) => {
    // The table may have an alias in a trigger, so a qualifier is left out.
    const isNumber = (text: string) => /^\d/.test(text);
    if (/^[\w"`[\u0080-\uffff]/.test(token) && !isNumber(token) && isQualifier(tokens, at)) return '';
    if (token === '.' && !isNumber(previous(at)) && !isNumber(next(at) ?? '')) return '';
    const name = unquote(token);
    const column = columns.find((candidate) => foldName(candidate) === foldName(name));
    if (column !== undefined) named.add(column);
    // An index may spell a string with double quotes. In a trigger, that fails for a writer built without the quirk.
    const isString =
      token.startsWith('"') &&
      column === undefined &&
      next(at) !== '(' &&
      !/^(?:collate|as)$/i.test(previous(at)) &&
      !/^(?:rowid|_rowid_|oid)$/i.test(name);
    return isString ? quoteText(name) : token;
  });
  return { sql: parts.join('').trim(), columns: [...named] };
}

/** Whether a dot and a name follow, as opposed to a number such as `.5`. */
function isQualifier(tokens: readonly string[], at: number): boolean {
  const [dot, name = ''] = tokens.slice(at + 1).filter((token) => token !== ' ');
  return dot === '.' && !/^\d/.test(name);
}

function unquote(token: string): string {
  const quote = token.charAt(0);
  if (quote === '[') return token.slice(1, -1);
  return quote === '"' || quote === '`' ? token.slice(1, -1).replaceAll(quote + quote, quote) : token;
}
