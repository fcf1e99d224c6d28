/**
 * Follows columns through renames. RENAME COLUMN rewrites the triggers that name the column, so our insert trigger
 * lists the columns of its shape under their present names, whatever was renamed and whether or not a host saw it.
 */

import { groupBy } from '../../base/group-by.js';
import { movedIds } from '../../plugin/moved-columns.js';
import { columnId, newColumnId, type TableShape } from '../../plugin/table.js';
import type { Installation } from './installation.js';
import { foldName, objectPrefix } from './layout.js';
import { newColumnsIn } from './schema-text.js';

interface Logged {
  /** Its place in the shape. */
  readonly at: number;
  readonly id: string;
  readonly isText: boolean;
  /** Whether the trigger is still there to give its present name. */
  readonly isFollowed: boolean;
  readonly isRenamed: boolean;
  readonly presentName: string;
}

/** A dropped column's place in a shape, and that of the column which took its name and is now logged in both. */
export type Shadow = readonly [dropped: number, heir: number];

/** The columns of the table's last shape by their present names, folded. The last of a name is the one that has it. */
function loggedColumns({ tables, shapes, find }: Installation, table: string): Map<string, Logged[]> {
  const text = shapes.get(tables.get(table)?.shapeId ?? -1);
  if (text === undefined) return new Map();
  const trigger = find('trigger', `${objectPrefix(table)}insert`);
  const names = trigger && foldName(trigger.table) === foldName(table) ? newColumnsIn(trigger.sql) : [];
  const logged = (JSON.parse(text) as TableShape).columns.map((column, at) => {
    const presentName = names[at] ?? foldName(column.name);
    const isRenamed = presentName !== foldName(column.name);
    const isText = column.prefersText === true;
    return { at, id: columnId(column), isText, isFollowed: names.length > 0, isRenamed, presentName };
  });
  logged.sort((left, right) => Number(left.isRenamed) - Number(right.isRenamed));
  return new Map(groupBy(logged, ({ presentName }) => presentName));
}

export function withColumnIds<Column extends { readonly name: string; readonly affinity: string | undefined }>(
  installation: Installation,
  table: string,
  columns: readonly Column[],
): (Column & { id?: string })[] {
  const logged = loggedColumns(installation, table);
  const replaced = [...logged.values()].flat().filter(({ isFollowed }) => !isFollowed);
  const moved = movedIds(
    replaced.map(({ id, presentName, isText }) => ({ id, name: presentName, type: isText })),
    columns.map(({ name, affinity }) => ({ name: foldName(name), type: affinity === 'TEXT' })),
  );
  const known = columns.map(({ name }) => moved.get(foldName(name)) ?? logged.get(foldName(name))?.at(-1)?.id);
  const taken = new Set(known.filter((id) => id !== undefined));
  return columns.map((column, at) => {
    const id = known[at] ?? newColumnId(column.name, taken);
    taken.add(id);
    return id === column.name ? column : { ...column, id };
  });
}

export const hasRenamed = (installation: Installation, table: string): boolean =>
  [...loggedColumns(installation, table).values()].flat().some(({ isRenamed }) => isRenamed);

export function shadowsOf(installation: Installation, table: string): Shadow[] {
  return [...loggedColumns(installation, table).values()].flatMap((namesakes) => {
    const heir = namesakes.pop();
    return heir ? namesakes.map(({ at }): Shadow => [at, heir.at]) : [];
  });
}
