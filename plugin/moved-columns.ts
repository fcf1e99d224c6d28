// A table that takes another's place shows only its columns' names, order and types. A rename keeps a column's place and
// type, so a name that has gone to another column's may hold that one's values, and that one may be hidden. No I/O.
import { newColumnId } from './table.js';

interface Placed {
  readonly name: string;
  /** Compared with `===`. */
  readonly type: unknown;
}

/**
 * A new id for each name that may have passed to another column, so that no file takes it for the one that it knew.
 * Adding, dropping and retyping columns gives none, nor does moving one while no name goes.
 */
export function movedIds(
  before: readonly (Placed & { readonly id: string })[],
  after: readonly Placed[],
): Map<string, string> {
  const places = new Map(after.map(({ name, type }, at) => [name, { type, at }]));
  const all = before.map((column, at) => ({ ...column, at, now: places.get(column.name) }));
  const gone = all.filter(({ now }) => !now);
  const kept = all.flatMap(({ now, ...column }) => (now ? { ...column, now } : []));
  const reordered = kept.toSorted((a, b) => a.now.at - b.now.at);

  const moved = kept.filter((column, rank) => {
    const { at, type, now } = column;
    const isRetyped = now.type !== type;
    const other = reordered[rank] ?? column;
    const otherRank = kept.indexOf(other);
    const isSwapped = reordered[otherRank] === column && other.type === now.type && other.now.type === type;
    // Neighbours of one type also change places when one of them is moved.
    if (isSwapped && (isRetyped || Math.abs(otherRank - rank) > 1)) return true;
    return gone.some((lost) => {
      const between = kept.filter((it) => it !== column && it.at < at !== it.at < lost.at);
      const hasCrossed = between.some((it) => it.at < at !== it.now.at < now.at);
      const isPushedThere = now.at === lost.at && now.at > at;
      return lost.type === now.type && (hasCrossed || isPushedThere || (isRetyped && between.length === 0));
    });
  });
  const taken = new Set(before.map(({ id }) => id));
  return new Map(moved.map(({ name }) => [name, newColumnId(`${name}#moved`, taken)]));
}
