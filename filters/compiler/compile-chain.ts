import type { CheckedOf, Step } from '../checker/checked.js';
import { ARITHMETIC } from '../values/arithmetic.js';
import { UNARY } from '../values/unary.js';
import type { Value } from '../values/value.js';
import { compileComparison } from './compile-comparison.js';
import type { Evaluator, EvaluatorOf } from './evaluator.js';

/** Steps pass their result through one variable. If each called the one before, a long chain would fill the stack. */
export function compileChain<Row>({ first, steps }: CheckedOf<'chain'>, evaluatorOf: EvaluatorOf<Row>): Evaluator<Row> {
  const start = evaluatorOf(first);
  const [only] = steps;
  if (only && steps.length === 1) return compileStep(start, only, evaluatorOf);
  let result: Value = null;
  const resultSoFar = () => result;
  const stages = steps.map((step) => compileStep(resultSoFar, step, evaluatorOf));
  return (row) => {
    result = start(row);
    for (const stage of stages) result = stage(row);
    return result;
  };
}

function compileStep<Row>(left: Evaluator<Row>, step: Step, evaluatorOf: EvaluatorOf<Row>): Evaluator<Row> {
  if (step.kind === 'comparison') return compileComparison(step.operator, left, step.operand, evaluatorOf);
  if (step.kind === 'unary') {
    const operate = UNARY[step.operator];
    return (row) => operate(left(row));
  }
  const operate = ARITHMETIC[step.operator];
  const right = evaluatorOf(step.operand);
  return (row) => {
    const value = left(row);
    return value === null ? null : operate(value, right(row));
  };
}
