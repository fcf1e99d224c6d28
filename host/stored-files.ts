import type Database from 'better-sqlite3';
import { storedTables } from '../notifier/mirror/mirror-reader.js';
import type { StoredMirror } from '../notifier/mirror/survey-mirror.js';
import type { ReaderRecord } from '../notifier/readers/reader-record.js';
import type { Meaning } from '../notifier/routes/meaning.js';
import type { StateStore } from '../notifier/state/state-store.js';
import type { TableName, TableShape } from '../plugin/table.js';
import type { Roster } from './globs/roster.js';
import type { GoodVersion, TableFile } from './table-file.js';

interface FileRow {
  readonly name: string;
  readonly schema: string;
  readonly table_name: string;
  readonly bytes: Buffer;
  readonly meaning: string | null;
}

function readVersions(db: Database.Database): Map<string, GoodVersion> {
  const files = db.prepare<[], FileRow>('SELECT * FROM table_files ORDER BY name').all();
  return new Map(
    files.map(({ name, schema, table_name, bytes, meaning }) => [
      name,
      {
        bytes,
        table: { schema, name: table_name },
        config: undefined,
        meaning: meaning ? (JSON.parse(meaning) as Meaning) : undefined,
      },
    ]),
  );
}

/** The last good version of a file with a glob. Its members' versions are among those of the files. */
export interface StoredGlob {
  readonly file: string;
  readonly base64: string;
  readonly roster: Roster | undefined;
}

export function readGlobs(db: Database.Database): StoredGlob[] {
  const select = db.prepare<[], string>(`SELECT value FROM memory WHERE scope = 'globs'`).pluck();
  return select.all().map((json) => JSON.parse(json) as StoredGlob);
}

/** The last good versions in the state folder, and each table as it was last seen. It writes only what has changed. */
export class StoredFiles {
  readonly #state: StateStore;
  readonly #seen: Map<string, TableShape>;
  readonly #unsavedShapes = new Map<string, TableShape | undefined>();
  #versions: ReadonlyMap<string, GoodVersion>;

  constructor(state: StateStore) {
    this.#state = state;
    this.#versions = readVersions(state.db);
    const shapes = state.db.prepare<[], [string, string]>(`SELECT key, value FROM memory WHERE scope = 'shapes'`);
    this.#seen = new Map(
      shapes
        .raw()
        .all()
        .map(([key, json]) => [key, JSON.parse(json) as TableShape]),
    );
  }

  get versions(): ReadonlyMap<string, GoodVersion> {
    return this.#versions;
  }

  lastSeen(key: string): TableShape | undefined {
    return this.#seen.get(key);
  }

  see(key: string, shape: TableShape | undefined): void {
    const before = this.#seen.get(key);
    if (before === shape) return;
    if (shape) this.#seen.set(key, shape);
    else this.#seen.delete(key);
    if (JSON.stringify(before) !== JSON.stringify(shape)) this.#unsavedShapes.set(key, shape);
  }

  /** On disk when it returns, in one transaction with `alongside`. */
  saveVersions(files: readonly TableFile[], alongside: () => void): void {
    const { db } = this.#state;
    const versions = new Map(files.flatMap(({ name, good }) => (good ? [[name, good] as const] : [])));
    const remove = db.prepare('DELETE FROM table_files WHERE name = ?');
    const replace = db.prepare('REPLACE INTO table_files VALUES (?, ?, ?, ?, ?)');
    this.#state.writeDurably(() => {
      for (const name of this.#versions.keys()) if (!versions.has(name)) remove.run(name);
      for (const [name, good] of versions) {
        const { table, bytes, meaning } = good;
        if (good === this.#versions.get(name)) continue;
        replace.run(name, table.schema, table.name, bytes, meaning ? JSON.stringify(meaning) : null);
      }
      db.exec(`DELETE FROM memory WHERE scope = 'globs'`);
      for (const { name: file, glob, roster } of files) {
        if (!glob) continue;
        const stored: StoredGlob = { file, base64: glob.bytes.toString('base64'), roster };
        db.prepare(`INSERT INTO memory VALUES ('globs', ?, ?)`).run(file, JSON.stringify(stored));
      }
      alongside();
    });
    this.#versions = versions;
  }

  /** Call it after `saveVersions`, since a version from format 2 takes its meaning from the shape that this replaces. */
  saveShapes(): void {
    if (this.#unsavedShapes.size === 0) return;
    const replace = this.#state.db.prepare(`REPLACE INTO memory VALUES ('shapes', ?, ?)`);
    const remove = this.#state.db.prepare(`DELETE FROM memory WHERE scope = 'shapes' AND key = ?`);
    this.#state.write(() => {
      for (const [key, shape] of this.#unsavedShapes) {
        if (shape) replace.run(key, JSON.stringify(shape));
        else remove.run(key);
      }
    });
    this.#unsavedShapes.clear();
  }
}

interface Meant {
  /** A base name. */
  readonly file: string;
  readonly table: TableName;
  readonly meaning: Meaning | undefined;
}

/** What `check` needs of a state folder to read names as its host does. */
export interface StoredNames {
  readonly files: readonly (Meant & { readonly base64: string })[];
  readonly globs?: readonly StoredGlob[];
  readonly jobs: readonly Meant[];
  readonly mirrors?: readonly (StoredMirror & { readonly job: string })[];
  /** Where sources keep the ids of columns. */
  readonly memories: readonly { readonly identity: string; readonly key: string; readonly value: string }[];
}

export function readStoredNames(db: Database.Database): StoredNames {
  const readers = db.prepare<[], { name: string; json: string }>('SELECT * FROM readers').all();
  const memories = db.prepare<[], StoredNames['memories'][number]>(
    `SELECT identity, key, value FROM sources JOIN memory ON scope = 'source ' || id`,
  );
  return {
    files: [...readVersions(db)].map(([file, { bytes, table, meaning }]) => ({
      file,
      table,
      meaning,
      base64: bytes.toString('base64'),
    })),
    globs: readGlobs(db),
    jobs: readers.flatMap(({ name, json }) => {
      const record = JSON.parse(json) as ReaderRecord;
      const tables = record.mirrorFormat ? storedTables(db, name) : [record];
      return tables.map(({ table, meaning }) => ({ file: record.terms.file, table, meaning }));
    }),
    mirrors: readers.flatMap(({ name, json }) => {
      const { mirrorFormat, held = [] } = JSON.parse(json) as ReaderRecord;
      return mirrorFormat ? { job: name, held, tables: storedTables(db, name) } : [];
    }),
    memories: memories.all(),
  };
}
