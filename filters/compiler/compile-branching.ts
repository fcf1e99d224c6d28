// The nodes that stop as soon as they know their answer, and so leave later columns undecoded.

import type { CheckedOf } from '../checker/checked.js';
import { truthOf, type Value } from '../values/value.js';
import type { Evaluator, EvaluatorOf } from './evaluator.js';

export function compileLogic<Row>(node: CheckedOf<'logic'>, evaluatorOf: EvaluatorOf<Row>): Evaluator<Row> {
  const operands = node.operands.map(evaluatorOf);
  const decisive = node.operator === '||' ? 1 : 0;
  return (row) => {
    let result: Value = 1 - decisive;
    for (const operand of operands) {
      const truth = truthOf(operand(row));
      if (truth === decisive) return truth;
      if (truth === null) result = null;
    }
    return result;
  };
}

export function compileChoice<Row>(node: CheckedOf<'choice'>, evaluatorOf: EvaluatorOf<Row>): Evaluator<Row> {
  const branches = node.branchesLastFirst
    .map(({ test, result }) => ({ test: evaluatorOf(test), result: evaluatorOf(result) }))
    .reverse();
  const otherwise = evaluatorOf(node.otherwise);
  return (row) => {
    for (const { test, result } of branches) if (truthOf(test(row))) return result(row);
    return otherwise(row);
  };
}

export function compileCoalesce<Row>(node: CheckedOf<'coalesce'>, evaluatorOf: EvaluatorOf<Row>): Evaluator<Row> {
  const operands = node.operands.map(evaluatorOf);
  return (row) => {
    for (const operand of operands) {
      const value = operand(row);
      if (value !== null) return value;
    }
    return null;
  };
}
