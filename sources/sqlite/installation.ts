import type { Database } from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import { CHANGES, FORMAT_VERSION, META, type SchemaObject, SHAPES, TABLES } from './layout.js';

export interface StoredObject extends SchemaObject {
  readonly table: string;
}

/** What a file holds of ours. Any part may be missing. */
export interface Installation {
  /** Every table and trigger, the application's too, oldest first. */
  readonly objects: readonly StoredObject[];
  readonly has: (table: string) => boolean;
  /** Undefined without a row in the meta table, and null until a host claims the file. */
  readonly owner: string | null | undefined;
  /** Each captured table's shape id, or null while the table is gone. */
  readonly tables: ReadonlyMap<string, number | null>;
  readonly shapes: ReadonlyMap<number, string>;
  /** How many value columns the change table has. */
  readonly width: number;
  readonly hasChanges: boolean;
}

/** Throws if the file is in a format that this version does not know. Call it in a transaction. */
export function readInstallation(db: Database): Installation {
  const objects = db
    .prepare<[], StoredObject>(
      `SELECT type, name, tbl_name AS "table", sql FROM sqlite_master WHERE type IN ('table', 'trigger') ORDER BY rowid`,
    )
    .all();
  const has = (table: string) => objects.some((object) => object.type === 'table' && object.name === table);
  const pairs = <Key, Value>(columns: string, table: string) =>
    new Map(has(table) ? db.prepare<[], [Key, Value]>(`SELECT ${columns} FROM ${table}`).raw().all() : []);
  const owner = has(META) ? readOwner(db) : undefined;
  const columns = db.pragma(`main.table_info(${CHANGES})`) as { name: string }[];
  return {
    objects,
    has,
    owner,
    tables: pairs<string, number | null>('name, shape', TABLES),
    shapes: pairs<number, string>('id, definition', SHAPES),
    width: columns.filter(({ name }) => /^v\d+$/.test(name)).length,
    hasChanges: has(CHANGES) && db.prepare(`SELECT 1 FROM ${CHANGES} LIMIT 1`).get() !== undefined,
  };
}

function readOwner(db: Database): string | null | undefined {
  const meta = db.prepare<[], { format?: unknown; owner?: string | null }>(`SELECT * FROM ${META}`).get();
  if (meta === undefined || meta.format === FORMAT_VERSION) return meta?.owner;
  throw new NotifyError({
    code: 'SQLITE_FORMAT_NEWER',
    message: `${db.name} was set up in format ${meta.format}, and this dbnotify knows only format ${FORMAT_VERSION}`,
    remedy: 'Upgrade dbnotify, or run "dbnotify detach" with the version that set the file up.',
  });
}

export function otherOwnerError(path: string, owner: string): NotifyError {
  return new NotifyError({
    code: 'SQLITE_OTHER_OWNER',
    message: `${path} is captured by a host with another state folder (${owner})`,
    remedy: 'Use that state folder, or stop that host and run with --take-over, which reports a gap.',
  });
}
