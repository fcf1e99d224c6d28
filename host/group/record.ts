// A group's record of one database is a copy of the small tables of a state folder, a row to an item. It holds no change,
// no message and nothing that is made from rows: no batch, outbox, retained topic, ledger or place in a snapshot.
// More people may read it than the config folder, so of a table file that may have a secret it holds only a digest.

import { createHash } from 'node:crypto';
import type Database from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import { restoreReaders } from '../../notifier/readers/restore-readers.js';
import type { GroupSession } from '../../plugin/group.js';
import { STATE_FORMAT } from '../state/layout.js';
import type { StoredGlob } from '../stored-files.js';

const FORMAT = 1;
/** The name of the leader's lock, and of the one item that is no row. */
export const LEAD = 'lead';

export type Items = Map<string, string>;
export type Row = Readonly<Record<string, unknown>>;

export interface LeadItem {
  readonly format: number;
  /** The layout that the rows have. */
  readonly stateFormat: number;
  /** The state folder's id, which is the same in every term. */
  readonly owner: string;
  readonly term: number;
  readonly turn: number;
  readonly host: string;
  /** Where the single host had stopped, if the record was made from its state folder. */
  readonly seed?: string | undefined;
  /** Whether that folder still has changes that the database has forgotten. */
  readonly isSeeding?: boolean | undefined;
  /** Until every broker and job has had the gap for a folder that was given up, each leader begins with it. */
  readonly owesGap?: true | undefined;
}

export const leadItem = (item: Omit<LeadItem, 'format' | 'stateFormat'>): string =>
  toAscii({ ...item, format: FORMAT, stateFormat: STATE_FORMAT });

/** Nothing if there is no record. Throws if this version cannot use it. */
export async function readLead(session: GroupSession): Promise<LeadItem | undefined> {
  const json = (await session.read(LEAD)).get(LEAD);
  const item: LeadItem | undefined = json === undefined ? undefined : JSON.parse(json);
  if (!item || (item.format <= FORMAT && item.stateFormat <= STATE_FORMAT)) return item;
  throw new NotifyError({
    code: 'GROUP_RECORD_NEWER',
    message: `A newer dbnotify, on ${item.host}, wrote the group's record`,
    remedy: 'Upgrade this host. The record was not changed.',
  });
}

/** For each table that is copied as it is at the write: its key, and its rows without their places in the journal. */
export const COPIED = {
  memory: {
    key: ['scope', 'key'],
    select: `SELECT * FROM memory WHERE (scope NOT GLOB 'broker *' OR key IN ('host.views', 'kafkaProducer')
      OR key GLOB 'host.unseenView *') AND scope NOT GLOB 'source *'
      AND NOT (scope = 'host' AND key IN ('runningSinceBoot', 'spare', 'impliedDatabases'))`,
  },
  table_files: { key: ['name'], select: 'SELECT * FROM table_files' },
  routes: {
    key: ['id'],
    select: `SELECT id, json_replace(json_remove(json, '$.toldAt', '$.sweptBefore'), '$.from', 0, '$.apart', json('false'),
      '$.redo', json('[]'), '$.existing', json('{"snapshot":0}')) AS json FROM routes`,
  },
  brokers: {
    key: ['id'],
    select: `SELECT id, name, '{}' AS cursors, 0 AS done, 0 AS released, 0 AS next FROM brokers`,
  },
  sweeps: { key: ['broker', 'route'], select: 'SELECT * FROM sweeps' },
  readers: { key: ['name'], select: 'SELECT * FROM readers' },
} as const;

export function itemsOf(table: string, key: readonly string[], rows: readonly Row[]): Items {
  const digestOf = (row: Row) => createHash('sha256').update(JSON.stringify(key.map((name) => row[name])));
  return new Map(
    rows.map((row) => {
      const shown = withFile(table, row, (bytes) => (mayHaveHeaders(bytes) ? Buffer.from(standIn(bytes)) : bytes));
      const cells = mapCells(shown, (it) => (Buffer.isBuffer(it) ? [it.toString('base64')] : it));
      return [`${table} ${digestOf(row).digest('hex').slice(0, 24)}`, toAscii(cells)];
    }),
  );
}

/**
 * Fills a new state.db, whose journal is then empty and ends where the record's position is. A digest that none of
 * `files` has is left as a version that cannot be read, so its entries keep their backlog until a good file comes.
 */
export function restoreRecord(db: Database.Database, items: Items, files: readonly Buffer[]): void {
  const known = new Map(files.map((bytes) => [standIn(bytes), bytes]));
  const quote = (name: string) => `"${name.replaceAll('"', '""')}"`;
  for (const [item, json] of items) {
    if (item === LEAD) continue;
    const table = item.slice(0, item.indexOf(' '));
    const stored = mapCells(JSON.parse(json), (cell) => (Array.isArray(cell) ? Buffer.from(cell[0], 'base64') : cell));
    const row = withFile(table, stored, (bytes) => known.get(bytes.toString()) ?? bytes);
    const [names, cells] = [Object.keys(row).map(quote), Object.values(row)];
    db.prepare(`REPLACE INTO ${quote(table)} (${names}) VALUES (${cells.map(() => '?')})`).run(cells);
  }
  const head = db.prepare<[], number>('SELECT head FROM sources').pluck().get() ?? 0;
  restoreReaders(db, head);
}

const standIn = (file: Buffer) => `sha256 ${createHash('sha256').update(file).digest('hex')}`;

/** However the key is spelt or encoded. */
const mayHaveHeaders = (file: Buffer) => /\bheaders\b|\\u/i.test(file.toString('latin1').replaceAll('\0', ''));

/** Replaces the contents of a table file, if the row has any. */
function withFile(table: string, row: Row, replace: (bytes: Buffer) => Buffer): Row {
  if (table === 'table_files') return { ...row, bytes: replace(row.bytes as Buffer) };
  if (row.scope !== 'globs') return row;
  const glob: StoredGlob = JSON.parse(row.value as string);
  const base64 = replace(Buffer.from(glob.base64, 'base64')).toString('base64');
  return { ...row, value: JSON.stringify({ ...glob, base64 }) };
}

function mapCells(row: Row, map: (cell: unknown) => unknown): Row {
  return Object.fromEntries(Object.entries(row).map(([name, cell]) => [name, map(cell)]));
}

/** It then fits a database of any encoding. */
function toAscii(value: object): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
