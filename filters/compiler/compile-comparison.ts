import { type Checked, type CheckedOf, characterCode } from '../checker/checked.js';
import type { ComparisonOperator } from '../expression.js';
import { compareValues } from '../values/compare.js';
import { isNumeric, type Value } from '../values/value.js';
import type { Evaluator, EvaluatorOf } from './evaluator.js';

/** The result when the left side is less, equal and greater. */
const OUTCOMES: Readonly<Record<ComparisonOperator, readonly [number, number, number]>> = {
  '==': [0, 1, 0],
  '!=': [1, 0, 1],
  '<': [1, 0, 0],
  '<=': [1, 1, 0],
  '>': [0, 0, 1],
  '>=': [0, 1, 1],
};

export function compileComparison<Row>(
  operator: ComparisonOperator,
  left: Evaluator<Row>,
  operand: Checked,
  evaluatorOf: EvaluatorOf<Row>,
): Evaluator<Row> {
  const [less, equal, greater] = OUTCOMES[operator];
  const orderOf = compileOrder(operand, evaluatorOf);
  const general = (value: Value, row: Row) => {
    const order = value === null ? null : orderOf(value, row);
    return order === null ? null : order < 0 ? less : order > 0 ? greater : equal;
  };
  const constant = operand.kind === 'constant' ? operand.value : null;
  if (typeof constant === 'number') {
    return (row) => {
      const value = left(row);
      if (typeof value !== 'number') return general(value, row);
      return value < constant ? less : value > constant ? greater : equal;
    };
  }
  if (typeof constant === 'string' && less === greater) {
    return (row) => {
      const value = left(row);
      if (typeof value !== 'string') return general(value, row);
      return value === constant ? equal : less;
    };
  }
  return (row) => general(left(row), row);
}

/** As in SQL: 1 when a candidate is equal, else NULL when one could not be compared, else 0. */
export function compileIn<Row>(
  { subject, candidates }: CheckedOf<'in'>,
  evaluatorOf: EvaluatorOf<Row>,
): Evaluator<Row> {
  const evaluate = evaluatorOf(subject);
  const orders = candidates.map((candidate) => compileOrder(candidate, evaluatorOf));
  const constants = new Set(candidates.map((node) => (node.kind === 'constant' ? node.value : null)));
  const allAre = (test: (value: Value) => boolean) => [...constants].every(test);
  const allText = allAre((value) => typeof value === 'string');
  const allIntegers = allAre((value) => typeof value === 'number' || typeof value === 'bigint');
  return (row) => {
    const value = evaluate(row);
    if (value === null) return null;
    if (typeof value === 'string' ? allText : allIntegers && typeof value !== 'object')
      return constants.has(value) ? 1 : 0;
    let result: Value = 0;
    for (const orderOf of orders) {
      const order = orderOf(value, row);
      if (order === 0) return 1;
      if (order === null) result = null;
    }
    return result;
  };
}

/** Beside a column that is typed by value, each row decides whether a character is text or its code. */
function compileOrder<Row>(operand: Checked, evaluatorOf: EvaluatorOf<Row>): (value: Value, row: Row) => number | null {
  const right = evaluatorOf(operand);
  const code = characterCode(operand);
  if (code === undefined) return (value, row) => compareValues(value, right(row));
  return (value, row) => compareValues(value, isNumeric(value) ? code : right(row));
}
