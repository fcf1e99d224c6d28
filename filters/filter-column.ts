import type { Value, ValueType } from './values/value.js';

export interface FilterColumn<Row> {
  readonly name: string;
  readonly type: ValueType;
  /** Set for `char(n)`, so that the padding of a constant compared with the column is ignored too. */
  readonly padded?: boolean;
  /** Decodes the value, without `char(n)` padding. It is called only when the filter's answer needs the value. */
  read(row: Row): Value;
}
