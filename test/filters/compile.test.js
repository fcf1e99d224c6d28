import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  compileFilter,
  defineFunction,
  equalityKey,
  Float,
  parseDecimal,
  parseFilter,
  parseInstant,
} from '../../dist/filters/index.js';
import { COLUMNS, compile, evaluate, shown } from './table.js';

const columnsNamed = (...names) => names.map((name, index) => ({ name, type: 'integer', read: (row) => row[index] }));

test('a name matches exactly, else the only column that differs in case', () => {
  const columns = columnsNamed('id', 'ID', 'Total', 'a`b', 'größe', 'null');
  const used = (source) => compileFilter(parseFilter(source), columns).columns;
  assert.deepEqual(['id', 'ID', 'total', '`a``b`', 'GRÖßE', '`null`'].flatMap(used), [0, 1, 2, 3, 4, 5]);
  assert.deepEqual(used('total + id + total'), [0, 2]);
  assert.throws(() => used('Id'), { kind: 'unknown-field', message: /"id" or "ID"/ });
});

test('one parsed filter serves tables of different shapes', () => {
  const parsed = parseFilter('a + 1 + 1 == 3 || b || b');
  assert.ok(compileFilter(parsed, columnsNamed('a', 'b')).matches([1, 0]));
  assert.ok(!compileFilter(parsed, columnsNamed('b', 'a')).matches([0, 0]));
});

test('a column is read only when the answer needs it, and its failure is not hidden', () => {
  const unread = { name: 'b', type: 'integer', read: () => assert.fail('read b') };
  const run = (source) => compileFilter(parseFilter(source), [...columnsNamed('a'), unread]).matches([1]);
  for (const source of ['a || b', '!(!a && b)', 'a ? a : b', 'coalesce(a, b)', 'in(1, a, b)']) assert.ok(run(source));
  assert.throws(() => run('abs(b)'), /read b/);
});

test('an equality is reported only when a match needs it', () => {
  const cases = {
    'n == 5': ['n', 5],
    '-5 == n': ['n', -5],
    'in(state, "a", "b", "a", null)': ['state', 'a', 'b'],
    'n == 1 || n == 2.0 || in(n, 3)': ['n', 1, 2, 3],
    'active == true && price > 1 && in(n, 1, 2)': ['n', 1, 2],
    '(zero == 0 && n == 1) || (n == 2 && state == "a")': ['n', 1, 2],
    '!strcmp(state, "CA") || strcmp("NY", state) == 0': ['state', 'CA', 'NY'],
    "loose == 'A'": ['loose', 'A', 65],
  };
  for (const [source, expected] of Object.entries(cases)) {
    const { column, keys } = compile(source).equality;
    assert.deepEqual([COLUMNS[column].name, ...keys], expected);
  }
  const free = ['', 'n != 5', '!(n == 5)', 'n == 5 == 0', 'n == 1 || zero == 0', 'n == zero', 'in(n, 1, zero)'];
  free.push('n + 1 == 5', '!stricmp(state, "a")', 'strcmp(state, "a") == 1', "loose == {d'2026-3-1'}");
  for (const source of free) assert.equal(compile(source).equality, undefined, source);
});

test('equal values share a key', () => {
  const groups = [
    [5, parseDecimal('5.000'), new Float(5)],
    [0, new Float(-0), parseDecimal('-0.0')],
    [parseDecimal('0.1'), parseDecimal('0.10000000000000000000'), new Float(0.1)],
    [2n ** 60n, parseDecimal(`${2n ** 60n}.0`), new Float(2 ** 60)],
    [parseDecimal('NaN'), new Float(Number.NaN)],
    [parseInstant('2026-03-01'), parseInstant('2026-02-28 23:00:00-01')],
    [Uint8Array.of(1, 2), Buffer.of(0, 1, 2).subarray(1)],
  ];
  for (const group of groups) assert.equal(new Set(group.map(equalityKey)).size, 1);
  assert.equal(new Set(groups.flat().map(equalityKey)).size, groups.length);
});

test('an added function is checked like a built-in one and its failure is not NULL', () => {
  const functions = [
    defineFunction('Half', ['count'], 'float', (count) => count / 2),
    defineFunction('odd', ['count'], 'boolean', (count) => count % 2 === 1),
    defineFunction('broken', [], 'integer', () => assert.fail()),
    defineFunction('silent', [], 'integer', () => undefined),
  ];
  const sources = ['half(n)', 'HALF(2) / 2', 'odd(n)', 'half(missing)'];
  const results = sources.map((source) => shown(evaluate(source, {}, functions)));
  assert.deepEqual(results, ['Float 3.5', 'Float 0.5', 1, null]);
  assert.throws(() => evaluate('broken()', {}, functions), assert.AssertionError);
  assert.throws(() => evaluate('silent()', {}, functions), /no value/);
  assert.throws(() => compile('half(state)', { functions }), { kind: 'type' });
  assert.throws(() => parseFilter('', { functions: [{ ...functions[0], name: 'ABS' }] }), /already/);
});
