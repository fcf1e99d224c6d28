// Follows a table's columns through the statements in the log. The server numbers no columns, so a rename is known only
// from its ALTER. No I/O.

import { movedIds } from '../../../plugin/moved-columns.js';
import { type Column, columnId, newColumnId, type TableName, type TableShape } from '../../../plugin/table.js';
import type { Place } from '../position.js';
import type { ColumnDefinition } from '../rows/columns.js';
import type { ColumnEdit, Effect } from './statements.js';

/** What is known of the table of some name, at a place in the log. */
export interface TrackedTable {
  /** With column ids. */
  readonly shape: TableShape;
  /** The columns whose types the log does not give in full, for changes that outlast them. */
  readonly declared: readonly ColumnDefinition[];
  /** Whether only its names are known, since a migration has come after the shape. */
  readonly isOutdated?: boolean | undefined;
  /** Whether another table has taken its name since the shape. */
  readonly isReplaced?: boolean | undefined;
  readonly isGone?: boolean | undefined;
  /** What it is called while it is gone. If it comes back, what was done to it meanwhile counts. */
  readonly alias?: TableName | undefined;
  /** The end of the log when it was first described. What comes before is in its shape already. Another log has no `file`. */
  readonly from?: Place | undefined;
  readonly isWatched?: boolean | undefined;
  readonly copies?: readonly Copy[] | undefined;
}

/** A table that may be about to take another's place, as an online schema tool's does once it has been migrated. */
interface Copy {
  readonly table: TableName;
  /** The original's when the copy was made, after the copy's own migrations. */
  readonly columns: readonly Column[];
  readonly isAltered?: boolean;
}

const MAX_COPIES = 4;

const sameName = (a: string, b: string | undefined) => a.toLowerCase() === b?.toLowerCase();

export const sameTable = (a: TableName, b: TableName | undefined): boolean =>
  a.schema === b?.schema && a.name === b.name;

/** What `ownName` stands for after the effect, which is `table` itself if that leaves its rows alone. */
export function afterEffect(table: TrackedTable, ownName: TableName, effect: Effect): TrackedTable {
  if (effect.kind === 'rename' && sameTable(ownName, effect.to)) {
    const isReplaced = table.isReplaced || !sameTable(effect.table, table.alias);
    return { ...table, isOutdated: true, isReplaced, isGone: false, alias: undefined };
  }
  const isCreated = effect.kind === 'create' || (effect.kind === 'ensure' && table.isGone);
  if (isCreated && sameTable(ownName, effect.table))
    return { ...table, isOutdated: true, isReplaced: true, isGone: false, alias: undefined };
  const name = table.isGone ? table.alias : ownName;
  if (!name || !effect.table || !sameTable(name, { ...effect.table, name: effect.table.name || name.name }))
    return table;
  if (effect.kind === 'drop') return { ...table, isGone: true, alias: undefined };
  if (effect.kind === 'rename') return { ...table, isGone: true, alias: effect.to };
  if (effect.kind !== 'alter') return table;
  return { ...table, isOutdated: true, shape: { ...table.shape, columns: edited(table.shape.columns, effect.edits) } };
}

/** Follows the table's copies, and gives it the columns of one that takes its name. */
export function withCopiesAfter(table: TrackedTable, ownName: TableName, effect: Effect): TrackedTable {
  if (!effect.table || sameTable(ownName, effect.table)) return table;
  const copy = table.copies?.find((it) => sameTable(it.table, effect.table));
  const withCopy = (...kept: Copy[]) => ({
    ...table,
    copies: [...(table.copies ?? []).filter((it) => it !== copy), ...kept].slice(-MAX_COPIES),
  });
  if (effect.kind === 'create' || (effect.kind === 'ensure' && !copy)) {
    const isNamedAfter =
      effect.table.schema === ownName.schema && `_${effect.table.name}_`.includes(`_${ownName.name}_`);
    if (isNamedAfter || sameName(ownName.name, effect.like))
      return withCopy({ table: effect.table, columns: table.shape.columns });
  }
  if (!copy) return table;
  if (effect.kind === 'drop' || effect.kind === 'create') return withCopy();
  if (effect.kind === 'alter')
    return withCopy({ ...copy, columns: edited(copy.columns, effect.edits), isAltered: true });
  if (effect.kind !== 'rename') return table;
  if (!sameTable(ownName, effect.to)) return withCopy({ ...copy, table: effect.to });
  return copy.isAltered ? { ...withCopy(), shape: { ...table.shape, columns: copy.columns } } : withCopy();
}

function edited(columns: readonly Column[], edits: readonly ColumnEdit[]): Column[] {
  const kept = columns.flatMap((column) => {
    const edit = edits.find(({ from }) => sameName(column.name, from));
    // A table that took another's place may lack a column that is listed here, and so give its name to another.
    if (!edit) return edits.some(({ from, to }) => sameName(column.name, to) && has(columns, from)) ? [] : column;
    return edit.to === undefined ? [] : withId({ ...column, name: edit.to }, columnId(column));
  });
  const taken = new Set(kept.map(columnId));
  for (const { from, to } of edits) {
    if (to === undefined || has(kept, to)) continue;
    const id = newColumnId(from ?? to, taken);
    taken.add(id);
    kept.push(withId({ name: to, type: { kind: 'text' }, keyPosition: 0 }, id));
  }
  return kept;
}

const has = (columns: readonly Column[], name: string | undefined) => columns.some((it) => sameName(it.name, name));

/** In one order of keys, since equal shapes must have equal JSON. */
function withId({ name, id: _, ...rest }: Column, id: string): Column {
  return { name, ...(id !== name && { id }), ...rest };
}

/** A shape from the server, with the ids that its names have in `known`. */
export function withIds(shape: TableShape, known: TableShape | undefined): TableShape {
  const ids = new Map(known?.columns.map((column) => [column.name.toLowerCase(), columnId(column)]));
  const taken = new Set(shape.columns.flatMap(({ name }) => ids.get(name.toLowerCase()) ?? []));
  const columns = shape.columns.map((column) => {
    const id = ids.get(column.name.toLowerCase()) ?? newColumnId(column.name, taken);
    taken.add(id);
    return withId(column, id);
  });
  return { ...shape, schema: '', name: known?.name ?? shape.name, columns };
}

/**
 * As `withIds`, but wary of a migration that was not read. Unless it can have only added columns or only dropped some, a
 * name in a new place may be a hidden column's now. That gets an id which no file takes for the name's.
 */
export function withTrackedIds(shape: TableShape, known: TrackedTable | undefined): TableShape {
  if (known?.isReplaced || known?.isGone) {
    const placed = (it: Column) => ({ id: columnId(it), name: it.name.toLowerCase(), type: it.type.kind });
    const moved = movedIds(known.shape.columns.map(placed), shape.columns.map(placed));
    const columns = known.shape.columns.map((it) => withId(it, moved.get(it.name.toLowerCase()) ?? columnId(it)));
    return withIds(shape, { ...known.shape, columns });
  }
  if (!known || known.isOutdated) return withIds(shape, known?.shape);
  const [was, is] = [known.shape.columns, shape.columns];
  const [fewer, more] = was.length < is.length ? [was, is] : [is, was];
  const shared = more.filter(({ name }) => has(fewer, name));
  if (fewer.every(({ name }, at) => sameName(name, shared[at]?.name))) return withIds(shape, known.shape);
  const taken = new Set(was.map(columnId));
  const columns = was.map((column, at) =>
    sameName(column.name, is[at]?.name) ? column : withId(column, newColumnId(`${column.name}#moved`, taken)),
  );
  return withIds(shape, { ...known.shape, columns });
}

export const namesOf = ({ columns }: TableShape): string => JSON.stringify(columns.map(({ name }) => name));

/** A difference in this that no statement explains is a migration which was not logged. */
export const outlineOf = (shape: TableShape): string => namesOf(shape) + shape.columns.map((it) => it.keyPosition);
