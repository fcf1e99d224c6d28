import type { ParsedFilter } from './expression.js';
import { FilterError } from './filter-error.js';
import type { FunctionDefinition } from './functions/function-definition.js';
import { FunctionTable } from './functions/function-table.js';
import { Parser } from './syntax/parser.js';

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
