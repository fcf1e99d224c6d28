// A job that appends cannot take a row twice, nor a change to a row that it lacks. The host cannot tell whether a
// reading has passed a row, since only the database knows its order. So while the reading lasts, the rows that the job
// has are counted here: by key, or without one by all their values.
//
// Identical rows cannot be told apart. Their count is never too high, and where it may be too low it is marked as in doubt.

import { hash } from 'node:crypto';
import { ValueTag } from '../../plugin/batch/format.js';
import type { TableShape } from '../../plugin/table.js';
import type { RowImage } from '../journal/row-image.js';
import type { StateStore } from '../state/state-store.js';

/** The start of an identity is kept as it is, so that rows in the order of their key are written to the same few pages. */
const PLAIN_LENGTH = 24;
const DIGEST_LENGTH = 22;

/** A row's identity is empty or has a space. */
const RESTARTED = 'restarted';
const TRUNCATED = 'truncated';

/** A page has the entries that changed, each as a digest, a mark and a count. Redshift stores up to 64 KiB of text. */
const KEY_LENGTH = 16;
const PAGE_ENTRIES = 2000;

const Mark = { none: 0, written: 1, inDoubt: 2 } as const;

/** `held` is how many such rows the job has, and `passed` how many of them this pass of the reading cannot meet again. */
type Entry = readonly [change: number, held: number, passed: number, mark: number];
const NO_ENTRY: Entry = [-1, 0, 0, Mark.none];

export type Identify = (row: RowImage) => string;

export function hasUniqueKey({ columns, hasDeferrableKey }: TableShape): boolean {
  return !hasDeferrableKey && columns.some(({ keyPosition }) => keyPosition > 0);
}

/** The indexes of the columns that tell rows apart: the key's, or without one all. */
export function identityColumns(shape: TableShape): number[] {
  const isKeyed = hasUniqueKey(shape);
  return shape.columns.flatMap(({ keyPosition }, index) => (keyPosition > 0 || !isKeyed ? index : []));
}

/** NULLs at the end do not count, so that a row stays the same when a column is added. */
export function identifier(shape: TableShape): Identify {
  const columns = identityColumns(shape);
  return ({ bytes, tags, starts, ends }) => {
    let text = '';
    let nulls = '';
    for (const column of columns) {
      if (tags[column] === ValueTag.null) {
        nulls += '-';
        continue;
      }
      const value = bytes.toString('latin1', starts[column], ends[column]);
      text += `${nulls}${String.fromCharCode(tags[column] as number)}${value.length} ${value}`;
      nulls = '';
    }
    if (text.length < PLAIN_LENGTH + DIGEST_LENGTH) return text;
    return text.slice(0, PLAIN_LENGTH) + hash('sha256', text, 'base64').slice(0, DIGEST_LENGTH);
  };
}

/** Each entry has the number of the journal's record that made it, so that the ledger can go back to the target's position. */
export class RowLedger {
  readonly id: number;
  readonly #sql: ReturnType<typeof prepare>;
  readonly #state: StateStore;
  readonly #salt: string | undefined;
  readonly #unshared: string[] = [];
  #restartedAt = -1;
  #isTruncated: boolean;

  /** Forgets what the records from `next` on did. With a `salt` it also makes pages, which show nothing of a row. */
  constructor(state: StateStore, id: number, next: number, salt?: string) {
    this.id = id;
    this.#state = state;
    this.#salt = salt;
    this.#sql = prepare(state, id);
    state.write(() => this.#sql.rollBack.run(next));
    [this.#restartedAt] = this.#get(RESTARTED);
    this.#isTruncated = this.#get(this.#keyOf(TRUNCATED)) !== NO_ENTRY;
  }

  /** The reading has come to this row. Says whether the job lacks it. */
  meet(identity: string, change: number): boolean {
    if (this.#isTruncated) return false;
    const key = this.#keyOf(identity);
    const [, held, passed, mark] = this.#get(key);
    const isNew = passed >= held;
    const isInDoubt = !isNew && mark === Mark.written;
    this.#put(key, [change, isNew ? held + 1 : held, passed + 1, isInDoubt ? Mark.inDoubt : mark], isNew || isInDoubt);
    return isNew;
  }

  add(identity: string, change: number, count = 1): void {
    if (this.#isTruncated) return;
    const key = this.#keyOf(identity);
    const [, held, passed, mark] = this.#get(key);
    this.#put(key, [change, held + count, passed, Math.max(mark, Mark.written)]);
  }

  /** Says whether the job had the row. */
  remove(identity: string, change: number): boolean {
    if (this.#isTruncated) return true;
    const key = this.#keyOf(identity);
    const [, held, passed] = this.#get(key);
    this.#put(key, [change, Math.max(0, held - 1), Math.max(0, passed - 1), Mark.inDoubt]);
    return held > 0;
  }

  /** The reading starts again from the first row. */
  restart(change: number): void {
    this.#sql.put.run(RESTARTED, change, 0, 0, Mark.none);
    this.#restartedAt = change;
  }

  /** From here on, every row of the table comes as a change. */
  truncate(change: number): void {
    this.#put(this.#keyOf(TRUNCATED), [change, 0, 0, Mark.none]);
    this.#isTruncated = true;
  }

  /** How many the job has of each row of which the table may have more, unless it has a key. */
  doubts(): Pick<ReadonlyMap<string, number>, 'size' | 'get'> {
    const held = new Map(this.#isTruncated ? [] : this.#sql.doubts.all());
    return { size: held.size, get: (identity) => held.get(this.#keyOf(identity)) };
  }

  /** What has changed since the last call. All pages together say which rows the job has, but not which were passed. */
  takePages(): string[] {
    const pages = [];
    while (this.#unshared.length > 0) pages.push(this.#unshared.splice(0, PAGE_ENTRIES).join(' '));
    return pages;
  }

  /** Takes another ledger's pages, in order. The reading must then start from the first row. */
  restore(page: string): void {
    this.#state.write(() => {
      for (const entry of page.split(' '))
        this.#sql.put.run(
          entry.slice(0, KEY_LENGTH),
          -1,
          Number(entry.slice(KEY_LENGTH + 1)),
          0,
          Number(entry[KEY_LENGTH]),
        );
    });
    this.#isTruncated = this.#get(this.#keyOf(TRUNCATED)) !== NO_ENTRY;
  }

  #keyOf(identity: string): string {
    return this.#salt === undefined
      ? identity
      : hash('sha256', this.#salt + identity, 'base64url').slice(0, KEY_LENGTH);
  }

  #put(key: string, [change, held, passed, mark]: Entry, isNews = true): void {
    this.#sql.put.run(key, change, held, passed, mark);
    if (isNews && this.#salt !== undefined) this.#unshared.push(`${key}${mark}${held}`);
  }

  #get(key: string): Entry {
    const entry = this.#sql.latest.get(key) ?? NO_ENTRY;
    const [change, held, , mark] = entry;
    return entry === NO_ENTRY || change >= this.#restartedAt ? entry : [change, held, 0, mark];
  }
}

export function keepOnlyLedgers(state: StateStore, wanted: ReadonlySet<number | undefined>): void {
  const after = state.db.prepare<[number], number | null>('SELECT min(ledger) FROM ledgers WHERE ledger > ?').pluck();
  for (let id = after.get(0); id; id = after.get(id)) {
    if (!wanted.has(id)) state.write(() => state.db.prepare('DELETE FROM ledgers WHERE ledger = ?').run(id));
  }
}

function prepare({ db }: StateStore, id: number) {
  const ours = `FROM ledgers WHERE ledger = ${id}`;
  return {
    put: db.prepare(`REPLACE INTO ledgers VALUES (${id}, ?, ?, ?, ?, ?)`),
    rollBack: db.prepare(`DELETE ${ours} AND change >= ?`),
    latest: db
      .prepare<[string], Entry>(
        `SELECT change, held, passed, mark ${ours} AND identity = ? ORDER BY change DESC LIMIT 1`,
      )
      .raw(),
    doubts: db
      .prepare<[], [string, number]>(
        `SELECT identity, held ${ours} AND mark = ${Mark.inDoubt} ORDER BY identity, change`,
      )
      .raw(),
  };
}
