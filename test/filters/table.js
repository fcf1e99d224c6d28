import assert from 'node:assert/strict';
import {
  compileFilter,
  defineFunction,
  FilterError,
  Float,
  parseDecimal,
  parseFilter,
  parseInstant,
  parseTimeOfDay,
} from '../../dist/filters/index.js';

const TABLE = {
  n: ['integer', 7],
  zero: ['integer', 0],
  missing: ['integer', null],
  big: ['integer', 9007199254740993n],
  price: ['decimal', parseDecimal('0.10')],
  ratio: ['float', new Float(0.1)],
  nan: ['float', new Float(Number.NaN)],
  active: ['boolean', 1],
  state: ['text', 'CA'],
  blank: ['text', null],
  code: ['text', 'AB'],
  'Order Date': ['date', parseInstant('2026-03-01')],
  at: ['timestamp', parseInstant('2026-03-01 14:30:15.000001+02')],
  never: ['timestamp', parseInstant('infinity')],
  opens: ['time', parseTimeOfDay('09:30:00')],
  doc: ['json', '{"a":{"b":[5,"x",true,null,1.25]},"k.k":1}'],
  data: ['binary', Uint8Array.of(0xff, 0x00, 0x41)],
  loose: ['any', null],
};

export const COLUMNS = Object.entries(TABLE).map(([name, [type]]) => ({
  name,
  type,
  padded: name === 'code',
  read: (row) => row[name],
}));
export const ROW = Object.fromEntries(Object.entries(TABLE).map(([name, [, value]]) => [name, value]));

export function compile(source, options) {
  return compileFilter(parseFilter(source, options), COLUMNS);
}

export function matches(source, row) {
  return compile(source).matches({ ...ROW, ...row });
}

/** The value of an expression, seen by a function that is given it. */
export function evaluate(source, row, added = []) {
  let result = null;
  const capture = defineFunction('capture', ['common'], 'integer', (value) => {
    result = value;
    return 1;
  });
  compile(`capture(${source})`, { functions: [capture, ...added] }).matches({ ...ROW, ...row });
  return result;
}

/** Integers, text and NULL as they are; other values as `Decimal 0.30`, `Float 0.5` or `Instant 2026-03-01`. */
export function shown(value) {
  return typeof value === 'object' && value !== null ? `${value.constructor.name} ${value}` : value;
}

export function refusal(source) {
  try {
    compile(source);
  } catch (error) {
    if (error instanceof FilterError) return error;
    throw error;
  }
  assert.fail(`${source.slice(0, 80)} was accepted`);
}
