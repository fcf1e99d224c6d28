import type { Gap } from '../../plugin/source.js';

/** Every way in which subscribers can miss changes to a MySQL database. */

const RELOAD = 'Subscribers that keep a copy of the rows should read them again.';

export const Gaps = {
  purged: {
    code: 'MYSQL_LOG_PURGED',
    message: 'The server purged a part of its binary log that had not been read, so changes were missed',
    remedy: `${RELOAD} Raise binlog_expire_logs_seconds, or shorten outages.`,
  },
  takenOver: {
    code: 'MYSQL_TAKEN_OVER',
    message:
      'A new state folder starts at the end of the binary log, so what an earlier one had not delivered was missed',
    remedy: RELOAD,
  },
  diverged: {
    code: 'MYSQL_LOG_DIVERGED',
    message:
      'The binary log was reset, or the server was restored or replaced by one that lacks what was read, so changes may have been missed, repeated or undone',
    remedy: RELOAD,
  },
  statement: {
    code: 'MYSQL_STATEMENT_LOGGED',
    message: 'A write was logged as a statement and not as rows, so its changes were missed',
    remedy: `${RELOAD} Let no session set binlog_format to STATEMENT or MIXED.`,
  },
  incident: {
    code: 'MYSQL_INCIDENT',
    message: 'The server says that it left changes out of its binary log',
    remedy: `${RELOAD} The server's own log has the cause.`,
  },
  preparedUnread: {
    code: 'MYSQL_XA_UNREAD',
    message:
      'An XA transaction committed whose rows are in a part of the log that was purged, or from before capture began',
    remedy: RELOAD,
  },
  incomplete: {
    code: 'MYSQL_ROW_INCOMPLETE',
    message: 'Changes to the table were logged without the whole row or without column names, and were not sent',
    remedy: `${RELOAD} Keep binlog_row_image and binlog_row_metadata at FULL, in every session and through restarts.`,
  },
  cascade: {
    code: 'MYSQL_CASCADE',
    message: "A foreign key's action may have changed rows of the table, and the server does not log those",
    remedy: `${RELOAD} To avoid this, change the rows in the application and make the key RESTRICT, or use MySQL 9.6 or later.`,
  },
  /** It names no column, since subscribers may not be meant to know of that. */
  altered: {
    code: 'MYSQL_TABLE_ALTERED',
    message: 'A migration changed or replaced the table, and the server logs no changes for what that did to its rows',
    remedy: RELOAD,
  },
  gone: {
    code: 'MYSQL_TABLE_GONE',
    message: 'The table was dropped or renamed',
    remedy: 'Capture goes on when a table of that name is back. If it has a new name, put that in the table file.',
  },
} as const satisfies Record<string, Gap>;

export type GapKind = keyof typeof Gaps;

export const gapOf = (kind: GapKind, name?: string): Gap =>
  name ? { ...Gaps[kind], table: { schema: '', name } } : Gaps[kind];

/** Longer than the host waits after a gap before it reads a table's rows again. */
const QUIET_MS = 5000;
const STALLED_READING_MS = 300_000;

/**
 * Gaps whose cause can recur with every transaction. Each gap starts a resync anew, which would then never end. So the
 * first is told at once, and the next when the table has been left alone for a while. No I/O.
 */
export class OwedGaps {
  readonly #owed: Set<string>;
  readonly #told = new Set<string>();
  readonly #quietFromMs = new Map<string, number>();

  constructor(owed: readonly string[]) {
    this.#owed = new Set(owed);
  }

  get keys(): string[] {
    return [...this.#owed];
  }

  get isEmpty(): boolean {
    return this.#owed.size === 0;
  }

  add(kind: GapKind, table = ''): void {
    this.#owed.add(`${kind} ${table}`);
  }

  noteChunk(table: string, isLast: boolean, nowMs: number): void {
    this.#quietFromMs.set(table, nowMs + (isLast ? QUIET_MS : STALLED_READING_MS));
  }

  /** Each is no longer owed by the time that it is given. */
  *due(nowMs: number): Generator<Gap> {
    for (const key of this.#owed) {
      const [, kind, table = ''] = /^(\w+) (.*)$/s.exec(key) ?? [];
      const waits = table ? [this.#quietFromMs.get(table) ?? 0] : this.#quietFromMs.values();
      if (this.#told.has(key) && Math.max(...waits) > nowMs) continue;
      this.#owed.delete(key);
      this.#told.add(key);
      this.#quietFromMs.set(table, nowMs + QUIET_MS);
      yield gapOf(kind as GapKind, table);
    }
  }
}
