import type { NotifyError } from '../../base/notify-error.js';
import { quoteTable } from '../../clients/postgres/quote.js';
import type { Memory } from '../../plugin/connector.js';
import type { Gap } from '../../plugin/source.js';
import { type TableName, tableLabel } from '../../plugin/table.js';

/** Every way in which subscribers can miss changes to a PostgreSQL database. */

const RELOAD = 'Subscribers that keep a copy of the rows should read them again.';

export const databaseGaps = {
  slotMissing: {
    code: 'POSTGRES_SLOT_LOST',
    message: 'The replication slot was gone, so changes made before its replacement were missed',
    remedy: RELOAD,
  },
  slotInvalid: {
    code: 'POSTGRES_SLOT_INVALIDATED',
    message: 'The replication slot could no longer be read, so changes made before its replacement were missed',
    remedy: `${RELOAD} If the server invalidated it, raise max_slot_wal_keep_size or shorten outages.`,
  },
  slotAhead: {
    code: 'POSTGRES_SLOT_AHEAD',
    message: 'The replication slot is past the stored position, so the changes in between were missed',
    remedy: `${RELOAD} Let nothing else read or recreate the slot, and do not put back an old state folder.`,
  },
  restored: {
    code: 'POSTGRES_RESTORED',
    message: 'The database was restored or replaced, so changes may have been missed, repeated or undone',
    remedy: RELOAD,
  },
  promoted: {
    code: 'POSTGRES_PROMOTED',
    message:
      'A standby was promoted to primary, so changes around the failover may have been missed, repeated or undone',
    remedy: RELOAD,
  },
  publicationMissing: {
    code: 'POSTGRES_PUBLICATION_LOST',
    message: 'The publication was missing, so changes made before its replacement were missed',
    remedy: RELOAD,
  },
  takenOver: {
    code: 'POSTGRES_TAKEN_OVER',
    message:
      'The slot was taken over from another state folder, so what that had read and not delivered was missed, and its last changes may repeat',
    remedy: RELOAD,
  },
} as const satisfies Record<string, Gap>;

export type DatabaseGap = keyof typeof databaseGaps;

const nameOf = ({ schema, name }: TableName): TableName => ({ schema, name });

export function oldRowMissing(table: TableName): Gap {
  return {
    code: 'POSTGRES_OLD_ROW_MISSING',
    message: `Updates or deletes of ${tableLabel(table)} were logged without the whole old row, and were not sent`,
    remedy: `${RELOAD} Keep this in force, on every partition too:\nALTER TABLE ${quoteTable(table)} REPLICA IDENTITY FULL;`,
    table: nameOf(table),
  };
}

export function writtenUnderOtherName(table: TableName, other: TableName): Gap {
  return {
    code: 'POSTGRES_TABLE_RENAMED',
    message: `Changes to ${tableLabel(table)} were missed while it was called ${tableLabel(other)}`,
    remedy: RELOAD,
    table: nameOf(table),
  };
}

export function columnsUnknown(table: TableName): Gap {
  return {
    code: databaseGaps.takenOver.code,
    message: `Changes to ${tableLabel(table)} from before the take-over were left out, since its columns have changed`,
    remedy: RELOAD,
    table: nameOf(table),
  };
}

export function tableStopped(table: TableName, cause: NotifyError): Gap {
  return {
    code: 'POSTGRES_TABLE_STOPPED',
    message: `Capture of ${tableLabel(table)} has stopped: ${cause.message}`,
    remedy: cause.remedy,
    data: { cause: cause.code },
    table: nameOf(table),
  };
}

export function tableResumed(table: TableName): Gap {
  return {
    code: 'POSTGRES_TABLE_INTERRUPTED',
    message: `${tableLabel(table)} was replaced, or was not wholly published for a time, so changes to it may have been missed`,
    remedy: `It is captured again. ${RELOAD}`,
    table: nameOf(table),
  };
}

/** It names no column, since subscribers may not be meant to know of that. */
export function tableAltered(table: TableName): Gap {
  return {
    code: 'POSTGRES_TABLE_ALTERED',
    message: `A migration changed ${tableLabel(table)}, and PostgreSQL sends no changes for what that did to its rows`,
    remedy: RELOAD,
    table: nameOf(table),
  };
}

const PENDING_KEY = 'pending gap';

/**
 * A gap that the next start must report. It is noted before the database is repaired, since the repair removes the
 * evidence, and a crash in between would make the gap silent.
 */
export function notePendingGap(memory: Memory, gap: DatabaseGap | undefined): void {
  memory.set(PENDING_KEY, gap);
}

export function pendingGap(memory: Memory): DatabaseGap | undefined {
  const noted = memory.get(PENDING_KEY);
  return noted !== undefined && Object.hasOwn(databaseGaps, noted) ? (noted as DatabaseGap) : undefined;
}
