import { type ColumnType, columnId, type TableShape } from '../../plugin/table.js';
import type { StateStore } from '../state/state-store.js';

/** A stored shape without a format is of the first, which called enums, money, uuids and the like text. */
const FORMAT = 2;

/** Tables that come and go leave their shapes behind. Up to here they are not worth a write at the start. */
const MAX_UNUSED = 1000;

const toJson = (shape: TableShape) => JSON.stringify({ format: FORMAT, ...shape });

/** Every table shape that one database's changes were written with, by id. */
export class ShapeCatalog {
  readonly #state: StateStore;
  readonly #source: number;
  readonly #ids = new Map<string, number>();
  readonly #shapes = new Map<number, TableShape>();
  readonly #coarse = new Set<number>();

  /** Only a journal's changes refer to shapes, so none is in use if it `isEmpty`. */
  constructor(state: StateStore, source: number, isEmpty: boolean) {
    this.#state = state;
    this.#source = source;
    const select = state.db.prepare<[number], { id: number; json: string }>(
      'SELECT id, json FROM shapes WHERE source = ?',
    );
    const stored = select.all(source);
    if (isEmpty && stored.length > MAX_UNUSED) {
      state.write(() => state.db.prepare('DELETE FROM shapes WHERE source = ?').run(source));
    } else {
      for (const { id, json } of stored) this.#remember(id, json);
    }
  }

  idOf(shape: TableShape): number {
    const json = toJson(shape);
    let id = this.#ids.get(json) ?? 0;
    if (id) return id;
    const insert = this.#state.db.prepare('INSERT INTO shapes (source, json) VALUES (?, ?)');
    this.#state.write(() => {
      id = Number(insert.run(this.#source, json).lastInsertRowid);
    });
    this.#remember(id, json);
    return id;
  }

  get(id: number): TableShape {
    const shape = this.#shapes.get(id);
    if (!shape) throw new RangeError(`the journal has no table shape ${id}`);
    return shape;
  }

  /** Brings a table's stored shapes up to what its database says of their types now. */
  refine(present: TableShape): void {
    for (const [id, shape] of this.#shapes) {
      if (shape.name !== present.name || shape.schema !== present.schema) continue;
      const refined = refineShape(shape, present, this.#coarse.has(id));
      const json = toJson(refined);
      if (!this.#coarse.has(id) && json === toJson(shape)) continue;
      this.#state.write(() => this.#state.db.prepare('UPDATE shapes SET json = ? WHERE id = ?').run(json, id));
      this.#coarse.delete(id);
      // New changes must not get this id, under which routes may have been compiled without the new labels.
      this.#shapes.set(id, refined);
    }
  }

  #remember(id: number, json: string): void {
    const { format, ...shape } = JSON.parse(json) as TableShape & { format?: number };
    if (format === undefined) this.#coarse.add(id);
    this.#ids.set(json, id);
    this.#shapes.set(id, shape);
  }
}

/**
 * Gives an earlier shape what its table's `present` one knows about the same types, so that a filter which fits the table
 * fits its backlog too: labels that an enum has gained, and with `isCoarse` the types that it could only call text.
 */
function refineShape(shape: TableShape, present: TableShape, isCoarse: boolean): TableShape {
  const types = new Map(present.columns.map((column) => [columnId(column), column.type]));
  const columns = shape.columns.map((column) => {
    const type = types.get(columnId(column));
    if (!type) return column;
    const isSame = isCoarse ? coarseKind(type) === coarseKind(column.type) : hasGainedLabels(column.type, type);
    return isSame ? { ...column, type } : column;
  });
  return { ...shape, columns };
}

function coarseKind(type: ColumnType): string {
  if (type.kind === 'array') return `${coarseKind(type.element)}[]`;
  return type.kind === 'enum' || type.kind === 'money' ? 'text' : type.kind;
}

function hasGainedLabels(before: ColumnType, after: ColumnType): boolean {
  if (before.kind !== 'enum' || after.kind !== 'enum') return false;
  const known = new Set(before.labels);
  return JSON.stringify(after.labels.filter((label) => known.has(label))) === JSON.stringify(before.labels);
}
