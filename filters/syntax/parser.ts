// Runs of binary operators, of unary operators and of `?:` are all read by loops. The parser recurses only into
// brackets, whose depth is limited, so no filter can overflow the stack.

import type { BinaryOperator, Expression, ParsedFilter, UnaryOperator } from '../expression.js';
import { FilterError, quote } from '../filter-error.js';
import type { FunctionDefinition } from '../functions/function-definition.js';
import { FunctionTable } from '../functions/function-table.js';
import { Lexer, type Token } from './lexer.js';

const MAX_DEPTH = 200;
const LOOSEST_FIRST = ['||', '&&', '|', '^', '&', '== != is', '< <= > >=', '<< >>', '+ -', '* / %'];
const PRECEDENCE = new Map(LOOSEST_FIRST.flatMap((group, level) => group.split(' ').map((text) => [text, level])));
const PREFIXES = new Set(['!', '~', '-', '+']);
const CONSTANTS = new Map(Object.entries({ true: 1, false: 0, null: null }));

/** What to write for an operator of another language, by its lower-case spelling. */
const FOREIGN_OPERATORS: ReadonlyMap<string, string> = new Map([
  ['=', 'Write == to compare.'],
  ['===', 'Write == to compare.'],
  ['!==', 'Write != for "not equal".'],
  ['<>', 'Write != for "not equal".'],
  ['=<', 'Write <= for "at most".'],
  ['=>', 'Write >= for "at least".'],
  ['and', 'Write && for AND.'],
  ['or', 'Write || for OR.'],
  ['not', 'Write ! before the condition for NOT, as in !in(field, a, b) or !match(field, "abc*").'],
  ['like', 'Write match(field, "abc*") for LIKE: * is any run of characters and . is any one.'],
  ['ilike', 'Write matchi(field, "abc*") for ILIKE: * is any run of characters and . is any one.'],
  ['in', 'Write in(field, a, b) for IN.'],
  ['between', 'Write field >= low && field <= high for BETWEEN.'],
]);

class Parser {
  readonly #source: string;
  readonly #functions: FunctionTable;
  readonly #lexer: Lexer;
  #token: Token;
  #previous: Token | undefined;
  #depth = 0;

  constructor(source: string, functions: FunctionTable) {
    this.#source = source;
    this.#functions = functions;
    this.#lexer = new Lexer(source);
    this.#token = this.#lexer.next();
  }

  parse(): Expression {
    if (this.#at('')) return { kind: 'literal', value: 1, offset: 0 };
    const root = this.#conditional();
    if (this.#at('')) return root;
    const remedy = this.#at(')')
      ? 'Remove it, or add the ( that it closes.'
      : 'Join two conditions with && or ||. Put a name that has spaces in backticks.';
    throw this.#unexpected('an operator', remedy);
  }

  #conditional(): Expression {
    const branches: { test: Expression; ifTrue: Expression; offset: number }[] = [];
    let last = this.#binary();
    while (this.#at('?')) {
      const offset = this.#open();
      branches.push({ test: last, ifTrue: this.#conditional(), offset });
      this.#close(':', 'Write condition ? value : otherwise.');
      last = this.#binary();
    }
    return branches.reduceRight<Expression>(
      (otherwise, branch) => ({ kind: 'conditional', ...branch, otherwise }),
      last,
    );
  }

  #binary(): Expression {
    const waiting: { left: Expression; operator: BinaryOperator; offset: number; level: number }[] = [];
    let right = this.#unary();
    for (;;) {
      const level = PRECEDENCE.get(this.#token.text.toLowerCase()) ?? -1;
      for (let top = waiting.at(-1); top && top.level >= level; top = waiting.at(-1)) {
        right = { kind: 'binary', operator: top.operator, left: top.left, right, offset: top.offset };
        waiting.pop();
      }
      if (level < 0) return right;
      const { kind, text, offset } = this.#advance();
      if (kind === 'name') {
        right = { kind: 'unary', operator: this.#nullTest(), operand: right, offset };
      } else {
        waiting.push({ left: right, operator: text as BinaryOperator, offset, level });
        right = this.#unary();
      }
    }
  }

  #nullTest(): UnaryOperator {
    const negated = this.#accept('not');
    if (!this.#accept('null'))
      throw this.#unexpected('NULL', 'Write IS NULL or IS NOT NULL. Compare other values with ==.');
    return negated ? 'is not null' : 'is null';
  }

  #unary(): Expression {
    const prefixes: Token[] = [];
    while (PREFIXES.has(this.#token.text)) prefixes.push(this.#advance());
    return prefixes.reduceRight<Expression>(
      (operand, { text, offset }) => ({ kind: 'unary', operator: text as UnaryOperator, operand, offset }),
      this.#primary(),
    );
  }

  #primary(): Expression {
    if (this.#at('(')) {
      this.#open();
      const inner = this.#conditional();
      this.#close(')', 'Close the bracket, or join two conditions with && or ||.');
      return inner;
    }
    if (this.#token.kind === 'symbol' || this.#token.kind === 'end') {
      throw this.#unexpected('a value', 'Write a field, a number, a string or a function call here.');
    }
    const token = this.#advance();
    const { text, offset } = token;
    if (token.kind === 'literal') return { ...token.literal, offset };
    if (token.kind === 'field') return { kind: 'field', name: text.slice(1, -1).replaceAll('``', '`'), offset };
    if (this.#at('(')) return this.#call(token);
    const value = CONSTANTS.get(text.toLowerCase());
    return value === undefined ? { kind: 'field', name: text, offset } : { kind: 'literal', value, offset };
  }

  #call({ text, offset }: Token): Expression {
    this.#open();
    const args = this.#at(')') ? [] : [this.#conditional()];
    while (this.#accept(',')) args.push(this.#conditional());
    this.#close(')', 'Separate arguments with commas, and close the call.');
    const call = this.#functions.resolve(text, args, offset);
    if ('remedy' in call) throw new FilterError('syntax', this.#source, offset, call);
    return call;
  }

  #open(): number {
    if (++this.#depth <= MAX_DEPTH) return this.#advance().offset;
    throw new FilterError('limit', this.#source, this.#token.offset, {
      message: `The filter nests more than ${MAX_DEPTH} levels deep`,
      remedy: 'Remove brackets: a chain of || or && needs none.',
    });
  }

  #close(text: string, remedy: string): void {
    if (!this.#accept(text)) throw this.#unexpected(quote(text), remedy);
    this.#depth--;
  }

  /** Literals and backticked names keep their quotes in `text`, so they never pass for a symbol or a keyword. */
  #at(text: string): boolean {
    return this.#token.text.toLowerCase() === text;
  }

  #accept(text: string): boolean {
    const found = this.#at(text);
    if (found) this.#advance();
    return found;
  }

  #advance(): Token {
    this.#previous = this.#token;
    this.#token = this.#lexer.next();
    return this.#previous;
  }

  #unexpected(wanted: string, remedy: string): FilterError {
    // `NOT a` has been read as a field named NOT, and the mistake shows only at the token after it.
    const afterNot = wanted !== 'NULL' && this.#previous?.text.toLowerCase() === 'not';
    const { kind, text, offset } = (afterNot && this.#previous) || this.#token;
    const equivalent = FOREIGN_OPERATORS.get(text.toLowerCase());
    const found = kind === 'end' ? 'the filter ends' : `found ${quote(text)}`;
    return new FilterError('syntax', this.#source, offset, {
      message: equivalent ? `${quote(text)} is not an operator in a filter` : `Expected ${wanted}, but ${found}`,
      remedy: equivalent ?? remedy,
    });
  }
}

const MAX_BYTES = 65_000;

/** Checks what needs no table: syntax, limits, and the names and argument counts of functions. Throws FilterError. */
export function parseFilter(source: string, options: { functions?: readonly FunctionDefinition[] } = {}): ParsedFilter {
  const bytes = Buffer.byteLength(source);
  if (bytes > MAX_BYTES) {
    const fitting = new TextEncoder().encodeInto(source, new Uint8Array(MAX_BYTES)).read;
    throw new FilterError('limit', source, fitting, {
      message: `The filter is ${bytes.toLocaleString('en-US')} bytes long, and the limit is ${MAX_BYTES.toLocaleString('en-US')}`,
      remedy: 'Shorten it: in(field, a, b, …) takes less room than a chain of ||.',
    });
  }
  return { source, root: new Parser(source, new FunctionTable(options.functions)).parse() };
}
