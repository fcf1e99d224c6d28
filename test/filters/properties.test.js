import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import Database from 'better-sqlite3';
import fc from 'fast-check';
import { FunctionTable } from '../../dist/filters/functions/function-table.js';
import { equalityKey, FilterError, Float, parseDecimal, parseInstant } from '../../dist/filters/index.js';
import { COLUMNS, compile, evaluate, matches, ROW } from './table.js';

const sqlite = new Database(':memory:');
after(() => sqlite.close());

const check = (numRuns, ...property) => fc.assert(fc.property(...property), { seed: 20260301, numRuns });
const ask = (sql, parameters) => sqlite.prepare(`SELECT ${sql}`).pluck().get(parameters);
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });

/** Pairs of one expression as a filter and as SQL. */
const { expression } = fc.letrec((tie) => {
  const form = (count, build) =>
    fc.tuple(...Array(count).fill(tie('expression'))).map((parts) => {
      const filter = build(...parts.map((part) => part[0])).at(0);
      const sql = build(...parts.map((part) => part[1])).at(-1);
      return [`(${filter})`, `(${sql})`];
    });
  const infix = (operator, sql = operator) => form(2, (a, b) => [`${a} ${operator} ${b}`, `${a} ${sql} ${b}`]);
  const leaf = fc.oneof(
    fc.constantFrom('n', 'zero', 'loose').map((name) => [name, `:${name}`]),
    fc.integer({ min: -3, max: 3 }).map((value) => [`(${value})`, `(${value})`]),
  );
  const branch = fc.oneof(
    ...'+ - * / % & | == != < <= > >='.split(' ').map((operator) => infix(operator)),
    infix('&&', 'AND'),
    infix('||', 'OR'),
    form(1, (a) => [`!${a}`, `NOT ${a}`]),
    form(1, (a) => [`~${a}`]),
    form(1, (a) => [`-${a}`]),
    form(1, (a) => [`${a} IS NULL`]),
    form(1, (a) => [`abs(${a})`]),
    form(2, (a, b) => [`coalesce(${a}, ${b})`]),
    form(2, (a, b) => [`least(${a}, ${b})`, `min(${a}, ${b})`]),
    form(3, (a, b, c) => [`in(${a}, ${b}, ${c})`, `${a} IN (${b}, ${c})`]),
    form(3, (a, b, c) => [`${a} ? ${b} : ${c}`, `CASE WHEN ${a} THEN ${b} ELSE ${c} END`]),
  );
  return { expression: fc.oneof({ maxDepth: 4 }, leaf, { arbitrary: branch, weight: 4 }) };
});

test('integer and NULL logic agrees with SQLite', () => {
  const cell = fc.option(fc.integer({ min: -4, max: 4 }), { freq: 4 });
  check(2000, expression, fc.record({ n: cell, zero: cell, loose: cell }), ([filter, sql], row) => {
    const integers = Object.entries(row).map(([name, value]) => [name, value === null ? null : BigInt(value)]);
    assert.equal(evaluate(filter, row), ask(sql, Object.fromEntries(integers)));
  });
});

test('wildcards and text functions agree with SQLite', () => {
  const text = textOf('a', 'b', '😀', '\ue000', ' ');
  check(
    2000,
    text,
    textOf('a', 'b', '😀', '.', '*', '*'),
    text,
    fc.integer({ min: 1, max: 8 }),
    (state, doc, blank, n) => {
      const pairs = {
        'match(state, doc)': `:state GLOB replace(:doc, '.', '?')`,
        [`match(state, "${doc}")`]: `:state GLOB replace(:doc, '.', '?')`,
        'state < blank': ':state < :blank',
        'locate(state, left(blank, 2))': 'instr(:state, substr(:blank, 1, 2))',
        'substring(state, n, 2)': 'substr(:state, :n, 2)',
        'right(state, n)': 'substr(:state, -:n)',
        'replace(state, left(blank, 1), doc)': 'replace(:state, substr(:blank, 1, 1), :doc)',
        'length(trim(state))': 'length(trim(:state))',
      };
      const row = { state, doc, blank, n };
      for (const [filter, sql] of Object.entries(pairs)) assert.equal(evaluate(filter, row), ask(sql, row), filter);
    },
  );
});

test('integer arithmetic agrees with BigInt on both sides of every boundary', () => {
  const integer = fc
    .tuple(fc.constantFrom(0n, 26n, 31n, 32n, 53n, 63n, 99n), fc.bigInt(-3n, 3n), fc.constantFrom(1n, -1n))
    .map(([bits, distance, sign]) => sign * 2n ** bits + distance);
  check(1000, integer, integer, fc.bigInt(0n, 63n), (a, b, count) => {
    const expected = { [`+ ${b}`]: a + b, [`- ${b}`]: a - b, [`* ${b}`]: a * b, [`& ${b}`]: a & b, [`| ${b}`]: a | b };
    Object.assign(expected, { [`^ ${b}`]: a ^ b, [`<< ${count}`]: a << count, [`>> ${count}`]: a >> count });
    if (b !== 0n) Object.assign(expected, { [`/ ${b}`]: a / b, [`% ${b}`]: a % b });
    for (const [rest, value] of Object.entries(expected)) {
      assert.equal(evaluate(`${a} ${rest}`), Number.isSafeInteger(Number(value)) ? Number(value) : value);
    }
  });
});

test('decimal arithmetic agrees with fractions', () => {
  const decimal = fc.tuple(fc.oneof(fc.bigInt(-999n, 999n), fc.bigInt(-(10n ** 25n), 10n ** 25n)), fc.bigInt(0n, 24n));
  const abs = (value) => (value < 0n ? -value : value);
  check(1000, decimal, decimal, ([a, p], [b, q]) => {
    const holds = (rest) => assert.ok(matches(`price ${rest}`, { price: parseDecimal(`${a}e-${p}`) }), rest);
    const [x, y] = [a * 10n ** q, b * 10n ** p];
    holds(`+ ${b}e-${q} == ${x + y}e-${p + q}`);
    holds(`* ${b}e-${q} == ${a * b}e-${p + q}`);
    holds(`< ${b}e-${q} == ${x < y}`);
    if (b === 0n) return;
    const rounded = ((abs(x) * 10n ** 21n) / abs(y) + 5n) / 10n;
    holds(`/ ${b}e-${q} == ${x * y < 0n ? -rounded : rounded}e-20`);
    holds(`% ${b}e-${q} == ${x % y}e-${p + q}`);
  });
});

test('dates agree with Date', () => {
  check(1000, fc.date({ noInvalidDate: true }), (date) => {
    const at = parseInstant(date.toISOString());
    assert.equal(at.days * 86_400_000 + at.micros / 1000, date.getTime());
    const parts = evaluate('concat(month(at), " ", dayofmonth(at), " ", dayofweek(at), " ", hour(at))', { at });
    assert.equal(
      parts,
      [date.getUTCMonth() + 1, date.getUTCDate(), date.getUTCDay() + 1, date.getUTCHours()].join(' '),
    );
  });
});

test('a matching row always has one of the equality keys', () => {
  const constant = fc.constantFrom('1', '1.0', '65', "'A'", '"A"', '0.1', '9007199254740993', "{d'2026-3-1'}");
  const atom = fc.oneof(
    constant.map((value) => `loose == ${value}`),
    fc.tuple(constant, constant).map((values) => `in(loose, ${values})`),
    fc.constantFrom('n == 7', 'n == 1', '!(loose == 1)', "!strcmp(loose, 'A')", 'active'),
  );
  const values = [1, 65, 'A', new Float(1), new Float(0.1), new Float(2 ** 53), 9007199254740993n, '2026-03-01', null];
  const joined = (part) => fc.tuple(part, fc.constantFrom('&&', '||'), part).map((parts) => `(${parts.join(' ')})`);
  let indexed = 0;
  check(1000, fc.oneof(atom, joined(atom), joined(joined(atom))), (source) => {
    const filter = compile(source);
    for (const row of values.map((loose) => ({ ...ROW, loose }))) {
      if (!filter.equality || !filter.matches(row)) continue;
      indexed++;
      assert.ok(filter.equality.keys.includes(equalityKey(COLUMNS[filter.equality.column].read(row))));
    }
  });
  assert.ok(indexed > 300);
});

test('any text is refused with a FilterError or evaluates without throwing', () => {
  const operands = COLUMNS.map(({ name }) => `\`${name}\``);
  operands.push('0', '-1', '1e1000', '0.5', '""', '"*."', "'a'", '"2026-3-1"', 'null', "{t'1:00'}");
  const operators = '+ - * / % << >> & | ^ == < && ||'.split(' ');
  const { wellFormed } = fc.letrec((tie) => ({
    wellFormed: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(...operands),
      fc
        .tuple(tie('wellFormed'), fc.constantFrom(...operators), tie('wellFormed'))
        .map((parts) => `(${parts.join(' ')})`),
      fc
        .tuple(
          fc.constantFrom(...new FunctionTable().names),
          fc.array(tie('wellFormed'), { minLength: 1, maxLength: 3 }),
        )
        .map(([name, args]) => `${name}(${args})`),
    ),
  }));
  const debris = fc.constantFrom(...operands, ...operators, ...'()?:,!~\\"\'`{}.e\ud800\0', ' is ', ' not ', 'abs(');
  const sources = fc.oneof(
    wellFormed.map((source) => `${source} IS NULL`),
    fc.string({ unit: debris }),
  );
  const outcomes = new Set();
  check(10_000, sources, fc.constantFrom(...Object.values(ROW)), (source, loose) => {
    try {
      outcomes.add(matches(source, { loose }));
    } catch (error) {
      if (!(error instanceof FilterError)) throw error;
      assert.ok(error.offset >= 0 && error.offset <= source.length);
      assert.match(error.excerpt, /^.*\n *\^$/);
      outcomes.add(error.kind);
    }
  });
  for (const outcome of [true, false, 'syntax', 'type']) assert.ok(outcomes.has(outcome), String(outcome));
});
