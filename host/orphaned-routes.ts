import type { Log } from '../base/log.js';
import { isGlob } from '../notifier/config/read-table-keys.js';
import type { Route } from '../notifier/delivery/route.js';
import { fileOf } from './globs/roster.js';
import type { Outcome, TableFile } from './table-file.js';

/**
 * Entries whose file went as another came that cannot run yet. That may be the same file, renamed and with a mistake or
 * with its database down, so they keep their backlog. It may as well be a deletion, so they send nothing.
 */
export class OrphanedRoutes {
  readonly #heirs = new Map<Route, readonly TableFile[]>();
  readonly #logged = new WeakSet<Route>();

  get all(): Route[] {
    return [...this.#heirs.keys()];
  }

  /** `newFiles` have just been read for the first time. */
  note(routes: readonly Route[], newFiles: readonly TableFile[], isPresent: (file: string) => boolean): void {
    if (newFiles.length === 0) return;
    for (const route of routes) {
      const known = this.#heirs.get(route);
      if (known || !isPresent(fileOf(route.record.file))) this.#heirs.set(route, [...(known ?? []), ...newFiles]);
    }
  }

  /** Lets go of those that no file can continue any more, and says whether there were any. */
  review(files: ReadonlyMap<string, TableFile>, outcomes: ReadonlyMap<TableFile, Outcome>, log: Log): boolean {
    const { size } = this.#heirs;
    for (const [route, heirs] of this.#heirs) {
      const heir = heirs.find((file) => files.get(file.name) === file && mayContinue(file, route));
      if (!heir) {
        this.#heirs.delete(route);
        this.#logged.delete(route);
      } else if ((outcomes.get(heir) ?? heir.outcome).state !== 'checking' && !this.#logged.has(route)) {
        this.#logged.add(route);
        const fields = { file: heir.name, entry: route.label, was: route.record.file };
        log.warn(fields, 'an entry of a removed file keeps its backlog until this file is applied or removed');
      }
    }
    return this.#heirs.size < size;
  }

  /** Call it after the routes are made anew. Those that a file has taken up have a definition again. */
  forgetClaimed(kept: readonly Route[]): void {
    for (const route of this.all) if (route.definition || !kept.includes(route)) this.#heirs.delete(route);
  }
}

function mayContinue(file: TableFile, { record }: Route): boolean {
  const name = file.candidate?.tableName;
  const mayBeSameTable = name === undefined || isGlob(name) || name.toLowerCase() === record.table.name.toLowerCase();
  return !(file.good ?? file.glob) && mayBeSameTable;
}
