import type { ParsedFilter } from './expression.js';
import type { FilterColumn } from './filter-column.js';
import type { EqualityKey } from './values/equality-key.js';

export interface CompiledFilter<Row> {
  matches(row: Row): boolean;
  readonly columns: readonly number[];
  readonly equality: { column: number; keys: readonly EqualityKey[] } | undefined;
}

export function compileFilter<Row>(parsed: ParsedFilter, _columns: readonly FilterColumn<Row>[]): CompiledFilter<Row> {
  if (parsed.root.kind !== 'literal') throw new Error('Only the empty filter can be compiled so far');
  return { matches: () => true, columns: [], equality: undefined };
}
