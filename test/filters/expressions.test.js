import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { FunctionTable } from '../../dist/filters/functions/function-table.js';
import { Float, parseDecimal } from '../../dist/filters/index.js';
import { evaluate, matches, shown } from './table.js';

const r = String.raw;

/** Each case is an expression, its value, and any columns that differ from the usual row. */
// biome-ignore format: a table reads best with several cases on a line
const BEHAVIOURS = {
  'numbers are read in every form': [
    ['12', 12], ['0xff', 255], ['0XE+1', 15], ['010', 10], ['1.50', 'Decimal 1.50'], ['2e3', 'Decimal 2000'],
    ['.5', 'Decimal 0.5'], ['5.', 'Decimal 5'], ['15E-1', 'Decimal 1.5'], ['0xffffffffffffffff', 2n ** 64n - 1n],
    ['TRUE', 1], ['false', 0], ['Null', null],
  ],
  'strings take C escapes': [
    [r`"\a\b\f\n\r\t\v\\\'\"\?"`, '\x07\b\f\n\r\t\v\\\'"?'], [r`"\x41\101\0\xe9"`, 'AA\0é'], ["'CA'", 'CA'], ["''", ''],
    [r`"\u00e9\ud83d\ude00\U0001F600"`, 'é😀😀'],
  ],
  'a character is a code beside a number and text beside text': [
    ["'a' + 1", 98], ["n == '\\a'", 1], ["left(state, 1) == 'C'", 1], ["'😀' == 0x1f600", 1], ["'a' < 'b'", 1],
    ["state == '5'", 0], ["chr('a')", 'a'], ["in('A', state, 65)", 1], ["coalesce(missing, 'a')", 97],
  ],
  'operators bind as in C': [
    ['1 + 2 * 3', 7], ['10 - 3 - 2', 5], ['1 << 2 + 1', 8], ['1 < 1 << 1', 1], ['2 == 1 < 2', 0], ['2 & 2 == 2', 0],
    ['1 ^ 3 & 2', 3], ['1 | 1 ^ 1', 1], ['0 && 0 | 1', 0], ['1 || 0 && 0', 1], ['1 || 0 ? 5 : 6', 5], ['!0 + 1', 2],
    ['1 ? 2 : 0 ? 3 : 4', 2], ['1 ? 0 ? 2 : 3 : 4', 3], ['- -n', 7], ['+n', 7], ['~n', -8], ['3 > 2 > 1', 0],
    ['n + missing IS NULL', 1], ['missing == 1 is null', 1], ['2 & missing IS NULL', 0], ['n Is Not Null', 1],
    ['5 < n', 1], ['7 <= n', 1], ['5 > n', 0], ['7 >= n', 1], ['7 != n', 0],
  ],
  'NULL follows SQL': [
    ['missing + 1', null], ['!missing', null], ['-missing', null], ['missing != 1', null], ['missing && 0', 0],
    ['missing && 1', null], ['missing || 1', 1], ['0 || missing', null], ['missing ? 1 : 2', 2],
    ['!stricmp(blank, "CA")', null], ['concat("a", null)', null], ['least(1, missing)', null], ['null is null', 1],
    ['in(missing, 1)', null], ['in(n, 1, missing)', null], ['in(n, null, 7)', 1], ['coalesce(missing, null, n)', 7],
    ['coalesce(blank)', null],
  ],
  'integers and decimals are exact': [
    ['big == 9007199254740993', 1], ['big == 9007199254740992', 0], ['9007199254740991 + 2', 9007199254740993n],
    ['big - big + n', 7], ['price * 3 == 0.30', 1], ['price - 1', 'Decimal -0.90'], ['-7 / 2', -3], ['-7 % 2', -1],
    ['2 / 3.0', 'Decimal 0.66666666666666666667'], ['-5.5 % 2', 'Decimal -1.5'], ['zero * -1', 0], ['active + active', 2],
    ['(active ? 1 : 0.5) / 2 == 0.5', 1], ['coalesce(n, price) / 2 == 3.5', 1], ['1 << 63', 2n ** 63n], ['-7 >> 1', -4],
    ['0x1ffffffff & 0x100000001', 0x100000001], ['~big', -9007199254740994n], ['big >> 53', 1],
  ],
  'a float makes an operation a double one': [
    ['ratio * 3', 'Float 0.30000000000000004'], ['ratio == 0.1', 1], ['ratio + price', 'Float 0.2'], ['-ratio', 'Float -0.1'],
    ['ratio - 1', 'Float -0.9'], ['1 / ratio', 'Float 10'], ['nan == nan', 1], ['nan > 1e308', 1], ['active ? n : ratio', 'Float 7'],
  ],
  'what has no answer is NULL': [
    ['n / zero', null], ['n % zero', null], ['price / 0.0', null], ['price % 0', null], ['ratio / 0', null], ['ratio % 0', null],
    ['1 << 64', null], ['1 >> -1', null], ['1 << big', null], ['sqrt(-1)', null], ['power(0, -1)', null], ['power(-8, 0.5)', null],
  ],
  'text compares by code point, without padding': [
    ['state == "CA"', 1], ['state != "ca"', 1], ['"Z" < "a"', 1], ['"C" < state', 1], [r`"\uffff" < "😀"`, 1],
    ['code == "AB  "', 1], ['in(code, "AB ")', 1], ['state == "CA "', 0], ['STATE == `state`', 1],
  ],
  'dates compare as instants': [
    ...["{d'2026-3-1'}", '"2026/3/1"', '"3-1-2026"', '"03/01/2026"', '"1-mar-2026"', "'01/MAR/2026'", '"2026-03-01T01:00+01:00"']
      .map((date) => [`\`Order Date\` == ${date}`, 1]),
    ['at == "2026-03-01T12:30:15.000001Z"', 1], ['at > "3/1/2026 12:30:15"', 1], ['at > `Order Date`', 1],
    ['never > "294276-12-31"', 1], ['never == "infinity"', 1], ['at > "-infinity"', 1], ['opens < "9:31"', 1],
    ["opens == {t'10:30+01'}", 1], ["at < {ts '2026-03-01 13:00:00'}", 1], ['in(`Order Date`, "2026-3-2", "2026-3-1")', 1],
    ['greatest(at, "2027-1-1")', 'Instant 2027-01-01'],
  ],
  'a column typed by value follows each value': [
    ['loose == 5', 1, { loose: new Float(5) }], ['loose == 5', null, { loose: '5' }], ['loose != "x"', null, { loose: 5 }],
    ['loose + 1', null, { loose: '5' }], ['loose / 2', 3, { loose: 7 }], ['loose / 2', 'Float 3.5', { loose: new Float(7) }],
    ['loose & 1', null, { loose: new Float(1) }], ['!loose', null, { loose: 'x' }], ['lower(loose)', null, { loose: 1 }],
    ["loose == 'A'", 1, { loose: 65 }], ["'A' == loose", 1, { loose: 'A' }], ["loose == '5'", null, { loose: 53 }],
    ["loose > {d'2026-3-1'}", 1, { loose: '2026-03-01 00:00:01' }], ["loose > {d'2026-3-1'}", null, { loose: 'soon' }],
    ["loose > {d'2026-3-1'}", null, { loose: 5 }], ['year(loose)', 2026, { loose: '2026-03-01' }], ['hour(loose)', 9, { loose: '09:30' }],
    ['loose == opens', 1, { loose: '09:30' }], ['in(loose, 1, 2)', null, { loose: 'x' }], ['in(loose, 1, "x")', 1, { loose: 'x' }],
    ['in(loose, 1, 2)', 1, { loose: new Float(2) }], ['greatest(loose, 1)', null, { loose: 'x' }],
  ],
  'the C functions behave as in C': [
    ['atoi(" -12px")', -12], ['atoi("x")', 0], ['atol("+9007199254740993")', 9007199254740993n], ['atof("1.5e2x")', 'Float 150'],
    ['atof("")', 'Float 0'], ['cabs(-3)', 3], ['labs(-big)', 9007199254740993n], ['fabs(-5) / 2 == 2.5', 1],
    ['ceil(-1.5)', 'Decimal -1'], ['ceil(ratio)', 'Float 1'], ['floor(-1.5)', 'Decimal -2'], ['floor(ratio)', 'Float 0'],
    ['fmod(7.5, 2)', 'Decimal 1.5'], ['fmod(1, 0)', null], ['strlen("é😀")', 2], ['strcmp("a", "c")', -1], ['STRCMP("c", "a")', 1],
    ['u_strcmp("é", "é")', 0], ['stricmp("ÉI", "éi")', 0], ['strncmp("😀a", "😀b", 1)', 0], ['strncmp("😀a", "😀b", 2)', -1],
    ['strncmp("a", "b", -1)', null], ['strnicmp("ABx", "aby", 2)', 0], ['memcmp("é", "è", 1)', 0], ['memcmp("é", "è", 2)', 1],
    [r`memcmp(data, "\xff\0", 2)`, 0], [r`data == "\xff\0A"`, 1], ['memcmp(state, "CAT", 9)', -1], ['length(data)', 3],
  ],
  'wildcards match the whole string': [
    ['match(state, "C.")', 1], ['match(state, "C")', 0], ['match("😀", ".")', 1], ['match("", "*")', 1], ['match("a", "a*a")', 0],
    [r`match("a.b", "a\\.b")`, 1], [r`match("axb", "a\.b")`, 0], [r`match("a*", "a\*")`, 1], [r`match("a\\", "a\\")`, 1],
    [r`match("a\nb", "a.b")`, 1], ['match("a+", "a+")', 1], ['match("CA", state)', 1], ['match(state, "c*")', 0],
    ['matchi(state, "c*")', 1], ['matchi("ΟΔΟΣΑ", "ΟΔΟΣ*")', 1],
  ],
  'text functions count characters': [
    ['locate("😀abab", "b")', 3], ['locate("😀abab", "b", 4)', 5], ['locate("a", "z")', 0], ['locate("a", "", 9)', 0],
    ['substring("😀abc", 2)', 'abc'], ['substring("😀abc", 1, 2)', '😀a'], ['substring("abc", 0, 2)', 'a'], ['substring("abc", big)', ''],
    ['substring("abc", 1, -1)', null], ['left("😀ab", 2.9)', '😀a'], ['left("a", -1)', null], ['right("a😀b", 2)', '😀b'],
    ['right("ab", big)', 'ab'], ['right("ab", 0)', ''], ['lower("ÀB")', 'àb'], ['upper("àb")', 'ÀB'], ['ascii("😀")', 0x1f600],
    ['concat(state, n, price, " ", at)', 'CA70.10 2026-03-01T12:30:15.000001Z'], ['ascii("")', 0], ['chr(233)', 'é'],
    ['chr(-1)', null], ['chr(0xd800)', null], ['insert("😀bcd", 2, 2, "X")', '😀Xd'], ['insert("ab", 3, 0, "c")', 'abc'],
    ['insert("ab", 9, 1, "c")', 'ab'], ['length("😀")', 1], ['trim(" a b ")', 'a b'], ['ltrim(" a ")', 'a '], ['rtrim(" a ")', ' a'],
    ['replace("a.a", "a", "$&")', '$&.$&'], ['replace("a", "", "x")', 'a'],
    ['replace(state, "a", "xy")', 'xyb'.repeat(9000), { state: 'ab'.repeat(9000) }],
  ],
  'date functions work in UTC': [
    ['year(at)', 2026], ['quarter(at)', 1], ['month(at)', 3], ['dayofmonth(at)', 1], ['dayofweek(at)', 1], ['dayofyear(at)', 60],
    ['hour(at)', 12], ['minute(opens)', 30], ['second(at)', 15], ['hour("14:30")', 14], ['hour("2026-3-1")', 0],
    ['dayofweek("1969-12-27")', 7], ['year("0001-01-01 BC")', -1], ['year(never) > 9999', 1], ['month(never)', null], ['hour(never)', null],
    ['timet2ctdate(-1)', 'Instant 1969-12-31'], ['timet2cttime(86461)', 'Instant 00:01:01'], ['timet2cttimes(nan)', null],
    ['timet2cttimes(253402300799.000001)', 'Instant 9999-12-31T23:59:59.000001Z'], ['timet2ctdate(1e99)', null],
  ],
  'maths functions keep the type of their argument': [
    ['abs(-price)', 'Decimal 0.10'], ['abs(-ratio)', 'Float 0.1'], ['sign(-price)', -1], ['sign(zero)', 0], ['round(2.5)', 'Decimal 3'],
    ['round(-2.5)', 'Decimal -3'], ['round(1.245, 2)', 'Decimal 1.25'], ['round(1250, -2)', 1300], ['round(n, big)', 7],
    ['round(atof("1.005"), 2)', 'Float 1.01'], ['round(nan)', 'Float NaN'], ['power(2, 10)', 'Float 1024'], ['sqrt(6.25)', 'Float 2.5'],
    ['mod(-7, 4)', -3], ['least(n, 3, 9)', 3], ['greatest(n, price)', 'Decimal 7'], ['least("b", state)', 'CA'],
    ['in(n, 1, 7)', 1], ['in(n, 1, 2)', 0], ['in(price, 1, 2)', 1, { price: parseDecimal('2.00') }],
  ],
  'json finds a scalar and keeps its digits': [
    ['json(doc, "a.b[0]")', 5], ['json(doc, "$.a.b[1]")', 'x'], ['json(doc, "a.b[2]")', 1], ['json(doc, "a.b[3]")', null],
    ['json(doc, "a.b[4]")', 'Decimal 1.25'], ['json(doc, "a")', null], ['json(doc, "a.b.length")', null], ['json(doc, "a.b[1][0]")', null],
    ['json(doc, "constructor.name")', null], [`json(doc, "['k.k']")`, 1], ['json(state, "a")', null], ['json(doc, state)', 1, { doc: '{"CA":1}' }],
    ['json(doc, "[1]")', 9007199254740993n, { doc: r`["1\"2\\",9007199254740993]` }], ['json(doc, "$")', 'Decimal 5.0', { doc: '5.0' }],
    ['json(doc, "a")', 'Decimal 0.10000000000000000001', { doc: '{"a":0.10000000000000000001}' }],
    ['json(doc, "a")', 'Float Infinity', { doc: '{"a":1e999999999}' }], ['json(doc, "a")', 2, { doc: '{"a":1,"a":2}' }],
  ],
};

for (const [behaviour, cases] of Object.entries(BEHAVIOURS)) {
  test(behaviour, () => {
    for (const [source, expected, row] of cases) {
      assert.deepEqual([source, shown(evaluate(source, row))], [source, expected]);
    }
  });
}

test('a row matches when the result is neither zero nor NULL', () => {
  for (const source of ['', ' \r\n', '\ufeffn\u00a0>\r\n1', '-1', 'price', 'ratio', 'big'])
    assert.ok(matches(source), source);
  for (const source of ['zero', '0.00', 'ratio * 0', 'missing', 'null']) assert.ok(!matches(source), source);
});

test('every function has a case above and a place in the manual', () => {
  const sources = Object.values(BEHAVIOURS).flatMap((cases) => cases.map(([source]) => source));
  const manual = readFileSync(new URL('../../docs/filters.md', import.meta.url), 'utf8');
  for (const name of new FunctionTable().names) {
    assert.match(sources.join(' '), new RegExp(`\\b${name}\\(`));
    assert.ok(manual.includes(`\`${name}(`), name);
  }
});
