import { randomUUID } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import { tableKey } from '../../plugin/table.js';
import { scopeOf, storedTables } from '../mirror/mirror-reader.js';
import type { ReaderRecord } from './reader-record.js';

/**
 * Fits the readers of a state folder that was made from a group's record to its empty journal, which ends at `head`.
 * The former leader's numbers mean nothing from there on, and the existing rows that it had read are gone.
 */
export function restoreReaders(db: Database, head: number): void {
  const forget = db.prepare('DELETE FROM snapshots WHERE id = ?');
  for (const { name, json } of db.prepare<[], { name: string; json: string }>('SELECT * FROM readers').all()) {
    const record = JSON.parse(json) as ReaderRecord;
    // It was set back to changes that the database has forgotten.
    if (record.cursor < head) record.salt = randomUUID();
    record.knownResync ??= record.lastResync ?? '';
    if (record.existing) {
      const { snapshot, ledger } = record.existing;
      forget.run(snapshot);
      record.existing = { snapshot, ledger };
    }
    const restored = JSON.stringify({ ...record, cursor: head, gapsFrom: 0 });
    db.prepare('UPDATE readers SET json = ? WHERE name = ?').run(restored, name);
    for (const { existing, ...table } of storedTables(db, name)) {
      if (!existing) continue;
      forget.run(existing.snapshot);
      const owed = JSON.stringify({ ...table, isOwed: true });
      db.prepare('REPLACE INTO memory VALUES (?, ?, ?)').run(scopeOf(name), tableKey(table.table), owed);
    }
  }
}
