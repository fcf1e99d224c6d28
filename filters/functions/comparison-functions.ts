import { firstCharacters } from '../values/characters.js';
import { compareText, compareValues } from '../values/compare.js';
import type { Value } from '../values/value.js';
import { defineFunction } from './function-definition.js';

const compareIgnoringCase = (a: string, b: string) => compareText(a.toLowerCase(), b.toLowerCase());

export const COMPARISON_FUNCTIONS = [
  defineFunction('strcmp', ['text', 'text'], 'integer', compareText),
  defineFunction('u_strcmp', ['text', 'text'], 'integer', compareText),
  defineFunction('stricmp', ['text', 'text'], 'integer', compareIgnoringCase),
  defineFunction('strncmp', ['text', 'text', 'count'], 'integer', onPrefixes(compareText)),
  defineFunction('strnicmp', ['text', 'text', 'count'], 'integer', onPrefixes(compareIgnoringCase)),
  defineFunction('memcmp', ['bytes', 'bytes', 'count'], 'integer', (a, b, count) =>
    count < 0 ? null : Buffer.compare(a.subarray(0, count), b.subarray(0, count)),
  ),
  defineFunction('least', ['common'], 'widest', extreme(-1), { variadic: true }),
  defineFunction('greatest', ['common'], 'widest', extreme(1), { variadic: true }),
];

function onPrefixes(compare: (a: string, b: string) => number) {
  return (a: string, b: string, count: number) =>
    count < 0 ? null : compare(firstCharacters(a, count), firstCharacters(b, count));
}

function extreme(direction: number) {
  return (...values: Value[]) =>
    values.reduce((best, value) => {
      const order = compareValues(value, best);
      return order === null ? null : order === direction ? value : best;
    });
}
