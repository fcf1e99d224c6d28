import type { ParsedFilter } from './expression.js';
import type { FunctionDefinition } from './functions/function-definition.js';

export function parseFilter(
  source: string,
  _options: { functions?: readonly FunctionDefinition[] } = {},
): ParsedFilter {
  if (source.trim() !== '') throw new Error('Only the empty filter can be parsed so far');
  return { source, root: { kind: 'literal', value: 1, offset: 0 } };
}
