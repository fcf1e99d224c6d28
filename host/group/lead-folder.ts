// A leader runs on a state folder of its own, inside the member's. It is made anew for each term: from the record, or from
// the member's own journal if that was a single host's. The member's stays whole until the record can do without it.

import { createHash } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type Database from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import { Outbox } from '../../notifier/delivery/outbox.js';
import type { Route } from '../../notifier/delivery/route.js';
import type { StateStore } from '../../notifier/state/state-store.js';
import type { FolderFiles } from '../config/read-config-folder.js';
import { JOINED_KEY, LEAD_FOLDER, STATE_FILE } from '../state/layout.js';
import { openState } from '../state/open-state.js';
import { type Items, type LeadItem, restoreRecord } from './record.js';

/** What a single host left of a database. */
export interface Seed {
  readonly id: number;
  readonly position: string;
}

export function findSeed({ db }: StateStore, identity: string): Seed | undefined {
  const sql = 'SELECT id, position FROM sources WHERE identity = ? AND position IS NOT NULL';
  return db.prepare<[string], Seed>(sql).get(identity);
}

export interface Situation {
  readonly lead: LeadItem | undefined;
  /** Whom the database is claimed for. */
  readonly owner: string | undefined;
  readonly folderId: string;
  readonly seed: Seed | undefined;
  readonly takeOver: boolean;
}

/** With `gap` it begins from the record, and gives up what only this host's folder has. */
type Start = 'seed' | 'record' | 'gap' | 'nothing';

/** What a term would begin from. Throws if that would lose changes, unless the host is to take over. No I/O. */
export function chooseStart({ lead, owner, folderId, seed, takeOver }: Situation): Start {
  const isOurs = lead?.owner === folderId;
  if (seed && (lead ? lead.isSeeding && isOurs : !owner || owner === folderId || takeOver)) return 'seed';
  if (!takeOver && (lead?.isSeeding || (!lead && owner))) throw awaitsHost(lead, owner);
  if (!lead) return 'nothing';
  if (!seed || (isOurs && lead.seed === seed.position)) return 'record';
  if (takeOver) return 'gap';
  throw otherPast();
}

export function otherPast(): NotifyError {
  return new NotifyError({
    code: 'GROUP_OTHER_PAST',
    message: "This state folder has captured the database by itself, and the group's record does not follow from that",
    remedy:
      "Stop the group's other hosts. To go on from this folder, delete the record as docs/failover.md says, and start this host first. To give up what only the folder has, run it with --take-over, which reports a gap.",
  });
}

export function awaitsHost(lead: LeadItem | undefined, owner: string | undefined): NotifyError {
  return new NotifyError({
    code: 'GROUP_AWAITS_HOST',
    message: lead
      ? `Only the state folder of ${lead.host} has the changes from before the group that are not yet delivered`
      : `The database belongs to the state folder ${owner}, whose host has not joined the group`,
    remedy:
      'Start that host with "failoverGroup", on its state folder. If that is lost, run with --take-over, which reports a gap.',
    transient: true,
  });
}

export function leadFolder(member: StateStore, database: string): string {
  // A name may have any character, and a file system may ignore case.
  return join(member.folder, LEAD_FOLDER + createHash('sha256').update(database).digest('hex').slice(0, 12));
}

export function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
}

export function openFromRecord(folder: string, items: Items, tables: FolderFiles): StateStore {
  removeFolder(folder);
  const files = tables instanceof NotifyError ? [] : [...tables.values()].filter((it) => Buffer.isBuffer(it));
  return openState(folder, (db) => restoreRecord(db, items, files));
}

export async function openFromSeed(folder: string, member: StateStore, { id }: Seed): Promise<StateStore> {
  removeFolder(folder);
  mkdirSync(folder, { mode: 0o700 });
  await member.db.backup(join(folder, STATE_FILE));
  const state = openState(folder);
  const sql = `SELECT CAST(topic AS TEXT) FROM retained WHERE -route IN (SELECT id FROM routes WHERE json ->> 'source' <> ?)`;
  const clearedByOthers = new Set(state.db.prepare<[number], string>(sql).pluck().all(id));
  state.write(() => {
    dropSources(state.db, `<> ${id}`);
    // A broker's session was the single host's, and would be shared by the leaders of all its databases.
    state.db.exec(`DELETE FROM memory WHERE (scope GLOB 'broker *' AND key <> 'host.views')
      OR (scope = 'host' AND key IN ('impliedDatabases', '${JOINED_KEY}'))`);
  });
  for (const broker of Outbox.brokers(state)) keepMessagesOf(id, clearedByOthers, new Outbox(state, broker));
  return state;
}

/** Another database's messages would be sent twice, and could follow newer ones from its own leader. A sweep's name no database. */
function keepMessagesOf(source: number, clearedByOthers: ReadonlySet<string>, outbox: Outbox): void {
  // Only a route's id is stored.
  const window = outbox.restore((id, journal) => ({ route: { id } as Route, journal }));
  const others = window
    .unfinished()
    .filter(({ source: { journal }, topic }) =>
      journal === 0 ? clearedByOthers.has(topic.toString()) : journal !== source,
    );
  for (const message of others) window.finish(message);
  outbox.markStale();
  outbox.saveAll(window, outbox.cursors, []);
}

/** From here on only the record counts, and the member's folder can no longer run a single host. */
export function leaveToGroup(member: StateStore, group: string, seed: Seed | undefined): void {
  member.memory('host').set(JOINED_KEY, group);
  if (seed) member.writeDurably(() => dropSources(member.db, `= ${seed.id}`));
}

/** Removes all that belongs to the sources whose id passes `test`. */
function dropSources(db: Database.Database, test: string): void {
  const [routes, readers] = ['routes', 'readers'].map((table) => `FROM ${table} WHERE json ->> 'source' ${test}`);
  db.exec(`
    DELETE FROM table_files WHERE name IN (SELECT json ->> 'file' ${routes});
    DELETE FROM retained WHERE abs(route) IN (SELECT id ${routes});
    DELETE FROM sweeps WHERE route IN (SELECT id ${routes});
    DELETE FROM memory WHERE CASE
      WHEN scope = 'globs' THEN value ->> '$.roster.source' ${test}
      WHEN scope = 'shapes' THEN key ->> 0 ${test}
      ELSE scope IN (SELECT 'mirror ' || name ${readers} UNION SELECT 'source ' || id FROM sources WHERE id ${test}) END;
    UPDATE brokers SET cursors =
      (SELECT json_group_object(key, value) FROM json_each(cursors) WHERE NOT CAST(key AS INTEGER) ${test});
    UPDATE memory SET value = (SELECT json_group_array(json(view.value)) FROM json_each(memory.value) AS view
      WHERE view.value ->> 'route' NOT IN (SELECT id ${routes})) WHERE key = 'host.views';
    DELETE ${routes};
    DELETE ${readers};
    DELETE FROM batches WHERE (id >> 44) ${test};
    DELETE FROM shapes WHERE source ${test};
    DELETE FROM sources WHERE id ${test};
    DELETE FROM outbox WHERE NOT EXISTS (SELECT 1 FROM sources);
    DELETE FROM snapshots WHERE NOT EXISTS (SELECT 1 FROM sources);
    DELETE FROM ledgers WHERE NOT EXISTS (SELECT 1 FROM sources);`);
}
