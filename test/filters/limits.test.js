import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compile, evaluate, matches, ROW, refusal } from './table.js';

const fill = (unit, end) => unit.repeat(Math.floor((65_000 - end.length) / unit.length)) + end;
const nest = (open, inner, close, levels) => open.repeat(levels) + inner + close.repeat(levels);

test('a filter may have 65,000 bytes and no more', () => {
  const source = `state != "${'é'.repeat(32_494)}" `;
  assert.equal(Buffer.byteLength(source), 65_000);
  assert.ok(matches(source));
  assert.equal(refusal(`${source} `).kind, 'limit');
});

test('brackets, calls and the middles of ?: nest 200 deep and no more', () => {
  for (const [open, close] of Object.entries({ '(': ')', 'abs(': ')', 'n ? ': ' : 0' })) {
    assert.ok(matches(nest(open, 'n', close, 200)));
    assert.equal(refusal(nest(open, 'n', close, 201)).kind, 'limit');
  }
  assert.equal(refusal('('.repeat(65_000)).kind, 'limit');
});

test('200 levels may each use every precedence', () => {
  const level = 'zero?0:zero||n&&n|n^n&n==n<n<<n+n*-least(1,1,';
  assert.ok(matches(nest(level, `least(n${',n'.repeat(27_000)})`, '*1+0)*1+0<9==1', 99)));
  assert.ok(matches(nest(level, 'n', ')*1+0<9==1', 200)));
});

test('a flat run of any operator may fill the whole filter', () => {
  const runs = [
    ['zero||', 'n', 'zero'],
    ['n&&', 'n', 'zero'],
    ['n-n+', 'n', 'zero'],
    ['1==', 'active', 'zero'],
    ['!!', 'n', 'zero'],
    ['-~', 'n>0', 'n<0'],
    ['zero?0:', 'n', 'zero'],
    ['zero?0.5:zero?1:', 'n', 'zero'],
    ['n IS NULL IS NULL==', '0', '1'],
  ];
  for (const [unit, matching, failing] of runs) {
    assert.ok(matches(fill(unit, matching)), unit);
    assert.ok(!matches(fill(unit, failing)), unit);
  }
});

test('a chain of equalities that fills the filter keeps every key', () => {
  const keys = Array.from({ length: 6500 }, (_, index) => index);
  assert.deepEqual(compile(keys.map((key) => `n==${key}`).join('||')).equality.keys, keys);
});

test('a call may have as many arguments as fit', () => {
  assert.ok(matches(`in(n${',1'.repeat(32_000)},7)`));
  assert.ok(matches(`greatest(1${',1'.repeat(32_000)},n)==7`));
});

test('an exponent may reach 1000 and no further', () => {
  assert.ok(matches('1e1000 * 1e-1000 == 1'));
  for (const source of ['1e1001', '1e-1001']) assert.equal(refusal(source).kind, 'limit');
});

test('a number that grows without end becomes NULL', () => {
  assert.ok(matches(`${'1e1000*'.repeat(300)}n > 0`));
  assert.ok(matches(fill('1e1000*', 'n IS NULL')));
  assert.ok(matches(fill('1e-1000*', 'n IS NULL')));
  assert.ok(matches('power(1e1000, 1e1000) > 1e308'));
  assert.equal(evaluate('round(n, -big)'), null);
  assert.equal(evaluate('atoi(state)', { state: '9'.repeat(1e6) }), null);
});

test('replace may add 1 Mi characters and no more', () => {
  const source = 'length(replace(state, "a", "aa"))';
  assert.equal(evaluate(source, { state: 'a'.repeat(2 ** 20) }), 2 ** 21);
  assert.equal(evaluate(source, { state: 'a'.repeat(2 ** 20 + 1) }), null);
  assert.equal(evaluate(nest('replace(', 'state', ', "A", "AAAAAAAAAA")', 150)), null);
});

test('functions may make 128 Mi characters for each row and no more', () => {
  const row = { ...ROW, state: 'a'.repeat(2 ** 20) };
  const copies = (count) => compile(`concat(state${',state'.repeat(count - 1)}) IS NOT NULL`);
  const atLimit = copies(128);
  assert.deepEqual([atLimit.matches(row), atLimit.matches(row)], [true, true]);
  assert.ok(!copies(129).matches(row));
  assert.ok(!copies(10_000).matches(row));
  assert.equal(evaluate(`least(upper(state)${',upper(state)'.repeat(4000)})`, row), null);
});

test('a pattern with many stars does not backtrack', () => {
  assert.ok(!matches(`match(state, "${'*a.'.repeat(5000)}*b*")`, { state: 'a'.repeat(100_000) }));
});

test('deeply nested JSON is read', () => {
  assert.ok(matches('json(doc, "b") == 1.0', { doc: `{"a":${nest('[', '', ']', 100_000)},"b":1.0}` }));
});
