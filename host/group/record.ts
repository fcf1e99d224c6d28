// A group's record of one database is a copy of the small tables of a state folder, a row to an item. It holds no change,
// no message and nothing that is made from rows: no batch, outbox, retained topic, ledger or place in a snapshot.

import { createHash } from 'node:crypto';
import type Database from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import { restoreReaders } from '../../notifier/readers/restore-readers.js';
import type { GroupSession } from '../../plugin/group.js';
import { STATE_FORMAT } from '../state/layout.js';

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
      OR key GLOB 'host.unseenView *') AND scope NOT GLOB 'source *' AND NOT (scope = 'host' AND key IN ('runningSinceBoot', 'spare'))`,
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
      const cells = Object.entries(row).map(([name, it]) => [name, Buffer.isBuffer(it) ? [it.toString('base64')] : it]);
      return [`${table} ${digestOf(row).digest('hex').slice(0, 24)}`, toAscii(Object.fromEntries(cells))];
    }),
  );
}

/** Fills a new state.db, whose journal is then empty and ends where the record's position is. */
export function restoreRecord(db: Database.Database, items: Items): void {
  const quote = (name: string) => `"${name.replaceAll('"', '""')}"`;
  for (const [item, json] of items) {
    if (item === LEAD) continue;
    const row: Row = JSON.parse(json);
    const cells = Object.values(row).map((cell) => (Array.isArray(cell) ? Buffer.from(cell[0], 'base64') : cell));
    const table = quote(item.slice(0, item.indexOf(' ')));
    db.prepare(`REPLACE INTO ${table} (${Object.keys(row).map(quote)}) VALUES (${cells.map(() => '?')})`).run(cells);
  }
  const head = db.prepare<[], number>('SELECT head FROM sources').pluck().get() ?? 0;
  restoreReaders(db, head);
}

/** It then fits a database of any encoding. */
function toAscii(value: object): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
