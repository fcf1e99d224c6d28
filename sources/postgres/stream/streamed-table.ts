import type { ChangeSink, Gap } from '../../../plugin/source.js';
import type { TableName, TableShape } from '../../../plugin/table.js';
import { columnsUnknown, oldRowMissing, writtenUnderOtherName } from '../gaps.js';
import { EnumLabels, type Label } from './enum-labels.js';
import type { Relation } from './pgoutput-parser.js';

/** A question about a table that the stream cannot answer. */
export interface Lookup {
  readonly relation: Relation;
  /** The transaction of the change at hand. */
  readonly xid: number;
  /** The partition that the change at hand was made in, at its first change. */
  readonly partition?: Relation | undefined;
  /** Those of the change at hand, if they are the cause. */
  readonly labels?: readonly Label[];
}

/** A table under whose name a change is stored. */
export interface Target {
  readonly shape: TableShape;
  /** Where its columns are in the change's rows, unless it has them all. */
  readonly columns?: readonly number[];
}

export interface ResolvedRelation extends Target {
  /** The watched tables that it inherits from. */
  readonly parents?: readonly Target[];
  /** The OIDs of the tables that inherit from it. */
  readonly children?: readonly number[] | undefined;
  /** The watched name that the table has now, if it had another when these changes were made. */
  readonly watchedAs?: TableName | undefined;
  /** Whether its rows must not be stored. */
  readonly isWithheld?: boolean;
}

export interface StoredTarget extends Target {
  readonly shapeId: number;
  readonly incomplete: Gap;
}

/** The answer to a lookup, ready for each of the table's changes. */
export class StreamedTable {
  readonly own: StoredTarget;
  /** Its own, and then its parents. */
  readonly targets: readonly StoredTarget[];
  readonly children: readonly number[];
  /** What subscribers miss with each change. */
  readonly gaps: readonly Gap[];
  readonly enums: EnumLabels | undefined;

  constructor({ labels }: Lookup, resolved: ResolvedRelation, sink: ChangeSink) {
    const { shape, parents = [], children = [], watchedAs, isWithheld } = resolved;
    const store = (target: Target) => ({
      ...target,
      shapeId: sink.shape(target.shape),
      incomplete: oldRowMissing(target.shape),
    });
    this.own = store({ shape });
    const targets = [this.own, ...parents.map(store)];
    this.targets = isWithheld ? [] : targets;
    this.children = children;
    this.gaps = [
      ...(watchedAs ? [writtenUnderOtherName(watchedAs, shape)] : []),
      ...(isWithheld ? targets.map((target) => columnsUnknown(target.shape)) : []),
    ];
    this.enums = EnumLabels.of(shape, labels);
  }
}
