import type { UnaryOperator } from '../expression.js';
import { ARITHMETIC, negate } from './arithmetic.js';
import { Decimal } from './decimal.js';
import { Float } from './float.js';
import { isInteger } from './integer.js';
import { isNumeric, toDouble, truthOf, type Value } from './value.js';

/** The operators that a filter can spell, and the conversions that the checker adds. */
export type UnaryOperation = UnaryOperator | 'to decimal' | 'to float';

export const UNARY: Readonly<Record<UnaryOperation, (value: Value) => Value>> = {
  '!': (value) => {
    const truth = truthOf(value);
    return truth === null ? null : 1 - truth;
  },
  '~': (value) => ARITHMETIC['^'](value, -1),
  '-': negate,
  '+': (value) => (isNumeric(value) ? value : null),
  'is null': (value) => (value === null ? 1 : 0),
  'is not null': (value) => (value === null ? 0 : 1),
  'to decimal': (value) => (isInteger(value) ? new Decimal(value, 0) : value),
  'to float': (value) => (isNumeric(value) ? new Float(toDouble(value)) : value),
};
