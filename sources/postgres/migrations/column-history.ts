import { movedIds } from '../../../plugin/moved-columns.js';
import { newColumnId } from '../../../plugin/table.js';
import type { ColumnFacts } from '../catalog/table-facts.js';
import type { Relation } from '../stream/pgoutput-parser.js';

/** Follows columns through renames. No I/O. */

const NAMES_KEPT = 4;

export interface KnownColumn {
  /** `attnum`, which a rename leaves alone and which is never used again. */
  readonly number: number;
  readonly id: string;
  /** The latest first. */
  readonly names: readonly string[];
  readonly typeOid: number;
  readonly isDropped?: boolean;
  /** Of an enum: its labels now, and before one was last renamed. */
  readonly labels?: readonly string[];
  readonly formerLabels?: readonly string[];
}

/** What is known once `present` has been seen. A table in another's place inherits its ids by name, but for `movedIds`. */
export function trackColumns(
  known: readonly KnownColumn[],
  present: readonly (ColumnFacts & Pick<KnownColumn, 'labels'>)[],
  isSameTable: boolean,
): KnownColumn[] {
  const pasts = present.map(({ number, name }) =>
    known.find((old) => (isSameTable ? old.number === number : !old.isDropped && old.names[0] === name)),
  );
  const replaced = isSameTable ? [] : known.filter(({ isDropped }) => !isDropped);
  const moved = movedIds(
    replaced.map(({ id, names: [name = ''], typeOid }) => ({ id, name, type: typeOid })),
    present.map(({ name, typeOid }) => ({ name, type: typeOid })),
  );
  const taken = new Set(pasts.flatMap((past) => past?.id ?? []));
  const live = present.map(({ number, name, typeOid, labels }, index): KnownColumn => {
    const past = pasts[index];
    const id = moved.get(name) ?? past?.id ?? newColumnId(name, taken);
    taken.add(id);
    const names = [...new Set([name, ...(past?.names ?? [])])].slice(0, NAMES_KEPT);
    const formerLabels = past?.labels?.some((label) => !labels?.includes(label)) ? past.labels : past?.formerLabels;
    return { number, id, names, typeOid, labels, formerLabels };
  });
  const dropped = isSameTable ? known.filter((old) => !pasts.includes(old)) : [];
  return [...live, ...dropped.map((old) => ({ ...old, isDropped: true }))].sort((a, b) => a.number - b.number);
}

/** A column that a change may have been written with. One that was dropped before we saw it is not `known`. */
export interface Candidate {
  readonly known: KnownColumn | undefined;
  /** Whether the stream has sent it ever since it was added. */
  readonly isAlwaysSent: boolean;
}

/**
 * Which column each of a change's is. The stream gives names and types in the order of their numbers, but no numbers,
 * and it may be from before several migrations. So the best fit in that order is taken. Where fits tie, a column goes
 * by its name, or else counts as unknown: a wrong guess could give a hidden column the id of one that is shown.
 */
export function alignColumns(sent: Relation['columns'], candidates: readonly Candidate[]): (KnownColumn | undefined)[] {
  const [skipCost, strayCost] = [3, 100];
  const gainOf = ({ name, typeOid }: Relation['columns'][number], { known }: Candidate) =>
    (known?.names.includes(name) ? 2 : 0) + (known?.typeOid === typeOid ? 1 : 0);
  // The best score for the columns from `i` on, among the candidates from `j` on. The last ones may have come later.
  const best = Array.from({ length: sent.length + 1 }, () => new Int32Array(candidates.length + 1));
  const scoreAt = (i: number, j: number) => best[i]?.[j] ?? 0;
  const moves = (i: number, j: number) => {
    const [column, candidate] = [sent[i], candidates[j]];
    return [
      { i: 1, j: 1, score: column && candidate ? gainOf(column, candidate) + scoreAt(i + 1, j + 1) : -Infinity },
      { i: 0, j: 1, score: candidate ? scoreAt(i, j + 1) - (candidate.isAlwaysSent ? skipCost : 0) : -Infinity },
      { i: 1, j: 0, score: scoreAt(i + 1, j) - strayCost },
    ];
  };
  for (let i = sent.length - 1; i >= 0; i--) {
    for (let j = candidates.length; j >= 0; j--) best[i]?.set([Math.max(...moves(i, j).map(({ score }) => score))], j);
  }
  const follow = (prefersLater: boolean) => {
    const found: (KnownColumn | undefined)[] = [];
    for (let [i, j] = [0, 0]; i < sent.length; ) {
      const ties = moves(i, j).filter(({ score }) => score === scoreAt(i, j));
      const move = (prefersLater && ties.find((tie) => tie.i === 0)) || ties[0] || { i: 1, j: 0 };
      if (move.i > 0) found.push(move.j > 0 ? candidates[j]?.known : undefined);
      [i, j] = [i + move.i, j + move.j];
    }
    return found;
  };
  const [early, late] = [follow(false), follow(true)];
  return sent.map(({ name }, i) => (early[i] === late[i] || late[i]?.names.includes(name) ? late[i] : undefined));
}
