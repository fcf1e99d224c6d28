// A file means its table's columns as they were when its contents were first applied. Its names are tied to column ids
// then, so that a migration can neither turn a name to another column nor move a hidden column out from under it.
import { matchName } from '../../base/match-name.js';
import { type Expression, operandsOf, type ParsedFilter } from '../../filters/index.js';
import { type Column, columnId, type TableShape } from '../../plugin/table.js';

export type KnownColumn = Required<Pick<Column, 'name' | 'id' | 'keyPosition'>>;

export interface Meaning {
  /** In table order. */
  readonly columns: readonly KnownColumn[];
  /** Names that the table did not have then: those of earlier contents of the file, and those that a job has met since. */
  readonly former: readonly KnownColumn[];
  /** Earlier names that other columns have taken since. Only hiding goes by them. */
  readonly displaced?: readonly KnownColumn[];
}

/** What contents mean that are applied while the table has `shape`. */
export function meaningOf(shape: TableShape, earlier?: Meaning): Meaning {
  const columns = shape.columns.map((column) => ({
    name: column.name,
    id: columnId(column),
    keyPosition: column.keyPosition,
  }));
  const names = new Set(columns.map(({ name }) => name));
  const known = earlier ? [...earlier.columns, ...earlier.former] : [];
  const all = [...known.filter(({ name }) => names.has(name)), ...(earlier?.displaced ?? [])];
  const displaced = all.filter((old) => !columns.some(({ name, id }) => name === old.name && id === old.id));
  return { columns, former: known.filter(({ name }) => !names.has(name)), ...(displaced.length > 0 && { displaced }) };
}

export function meantBy(name: string, { columns, former }: Meaning): KnownColumn | undefined {
  const present = matchName(name, columns, (column) => column.name);
  const matches = present.length > 0 ? present : matchName(name, former, (column) => column.name);
  return matches.length === 1 ? matches[0] : undefined;
}

/** The one of `columns` that a name means, whatever it is called there. */
export function follow<C extends Column>(name: string, meaning: Meaning, columns: readonly C[]): C | undefined {
  const id = meantBy(name, meaning)?.id;
  return columns.find((column) => columnId(column) === id);
}

/** Whether a column came to its table under this name, which `newColumnId` keeps in its id. */
export function wasAddedAs(column: Pick<Column, 'id' | 'name'>, name: string): boolean {
  const id = columnId(column);
  return id === name || id.replace(/#\d+$/, '') === name;
}

/** Whether only its place says that a column may not be the one that had its name. See `movedIds`. */
export const isInDoubt = (column: Column): boolean => /#moved(#\d+)?$/.test(columnId(column));

/** The names of the fields that a filter reads, each with a place where it is written. */
export function namesIn(filter: ParsedFilter | undefined): Map<string, number> {
  const names = new Map<string, number>();
  const nodes: Expression[] = filter ? [filter.root] : [];
  for (const node of nodes) {
    if (node.kind === 'field') names.set(node.name, node.offset);
    for (const operand of operandsOf(node)) nodes.push(operand);
  }
  return names;
}
