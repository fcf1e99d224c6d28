import type { Checked } from '../checker/checked.js';
import type { Value } from '../values/value.js';

export type Evaluator<Row> = (row: Row) => Value;

/** Gives the evaluator of a node that has been compiled. */
export type EvaluatorOf<Row> = (node: Checked) => Evaluator<Row>;
