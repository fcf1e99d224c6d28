import type { TableShape } from '../contract/table.js';
import type { StateStore } from '../state/state-store.js';

/** Every table shape that one database's changes were written with, by id. */
export class ShapeCatalog {
  readonly #state: StateStore;
  readonly #source: number;
  readonly #ids = new Map<string, number>();
  readonly #shapes = new Map<number, TableShape>();

  constructor(state: StateStore, source: number) {
    this.#state = state;
    this.#source = source;
    const select = state.db.prepare<[number], { id: number; json: string }>(
      'SELECT id, json FROM shapes WHERE source = ?',
    );
    for (const { id, json } of select.all(source)) this.#remember(id, json);
  }

  idOf(shape: TableShape): number {
    const json = JSON.stringify(shape);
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

  #remember(id: number, json: string): void {
    this.#ids.set(json, id);
    this.#shapes.set(id, JSON.parse(json) as TableShape);
  }
}
