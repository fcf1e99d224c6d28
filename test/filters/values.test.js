import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseDecimal, parseInstant, parseInteger, parseTimeOfDay } from '../../dist/filters/index.js';
import { shown } from './table.js';

test('an integer is a number exactly while it is safe', () => {
  const texts = ['-0', '9007199254740991', '-9007199254740992', '00000000000000000012'];
  assert.deepEqual(texts.map(parseInteger), [0, 9007199254740991, -9007199254740992n, 12]);
});

test('a decimal keeps its digits, and what is not finite is a float', () => {
  for (const text of ['0', '-0.05', '999999999999999', '123456789012345678901234567890.000000000000000000001']) {
    assert.equal(shown(parseDecimal(text)), `Decimal ${text}`);
  }
  for (const text of ['NaN', 'Infinity', '-Infinity']) assert.equal(shown(parseDecimal(text)), `Float ${text}`);
});

test('dates are read as PostgreSQL and ISO 8601 write them', () => {
  const cases = {
    '2024-02-29': '2024-02-29',
    '2026-03-01T00:30+0100': '2026-02-28T23:30:00Z',
    '2026-03-01 24:00:00': '2026-03-02T00:00:00Z',
    '2026-03-01t10:00:00.123456789z': '2026-03-01T10:00:00.123456Z',
    '1883-11-18 12:00:00-04:56:02': '1883-11-18T16:56:02Z',
    '0044-03-15 12:00:00+00 BC': '0044-03-15T12:00:00Z BC',
    '0001-02-29 BC': '0001-02-29 BC',
    '5874897-12-31': '5874897-12-31',
    '294276-12-31 23:59:59.999999': '294276-12-31T23:59:59.999999Z',
    '-infinity': '-infinity',
  };
  for (const [text, expected] of Object.entries(cases)) assert.equal(String(parseInstant(text)), expected);
  for (const text of ['', '1900-02-29', '2026-13-01', '2026-01-00', '2026-03-01 24:01', '0000-01-01 BC', '3/1/2026']) {
    assert.equal(parseInstant(text), null, text);
  }
});

test('a time of day keeps its order across midnight', () => {
  const times = ['00:30:00+02', '00:00', '23:59:59.999999', '24:00:00', '23:00:00-05'].map(parseTimeOfDay);
  for (const [index, time] of times.slice(1).entries()) assert.equal(times[index].compare(time), -1);
  assert.equal(parseTimeOfDay('12:60'), null);
});
