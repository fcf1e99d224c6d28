import { setTimeout as delay } from 'node:timers/promises';
import { NotifyError } from '../../../base/notify-error.js';
import { type TableName, tableKey, tableLabel } from '../../../notifier/contract/table.js';
import { outlast, transactionsOn } from '../catalog/activity.js';
import type { TableRecord } from '../catalog/publication.js';
import { findExactly, readTableFacts, type TableFacts } from '../catalog/table-facts.js';
import { OneAtATime } from '../connection/one-at-a-time.js';
import { readOwnPublication } from './claim-database.js';
import type { Database } from './database.js';
import {
  type ClaimedPublication,
  isPublished,
  planCapture,
  planRefresh,
  planRelease,
  type Statement,
  script,
  setupNeeded,
} from './plan.js';
import { harmIn, refusalOf } from './refusals.js';

const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 2000;

export interface CaptureCall {
  readonly waiting: (reason: string) => void;
  /** Called on finding that the table's changes do not reach the stream, before that is repaired. */
  readonly unpublished: () => void;
  readonly signal: AbortSignal;
}

/**
 * Brings one table into the publication, or out of it. Each attempt plans from what the catalogue says then, and
 * attempts take turns, since all of them rewrite one record. Waiting is done between turns, with no lock held.
 */
export class TableSetup {
  readonly #database: Database;
  readonly #claimLost: (error: NotifyError) => void;
  readonly #turns = new OneAtATime();

  constructor(database: Database, claimLost: (error: NotifyError) => void) {
    this.#database = database;
    this.#claimLost = claimLost;
  }

  /** Resolves with the table once nothing is left to do. */
  async capture(name: TableName, call: CaptureCall): Promise<TableFacts> {
    const { waiting, signal } = call;
    let retryMs = FIRST_RETRY_MS;
    for (;;) {
      const { table, blocked } = await this.#turns.run(() => this.#attempt(name, call));
      if (table) return table;
      if (!blocked) continue;
      // Trying again while the holder is there would only make the application queue again.
      await outlast(
        () => transactionsOn(this.#database.catalog, blocked.locks ? [blocked.locks] : [], 'all'),
        (names) => waiting(`waiting for a lock on ${tableLabel(name)}, held by ${names}`),
        signal,
      );
      if (retryMs === LAST_RETRY_MS) waiting(`waiting for a moment when ${tableLabel(name)} can be locked`);
      await delay(retryMs, undefined, { signal });
      retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
    }
  }

  /** What a transaction wrote before the table was published is never streamed, however late it commits. */
  async outlastWriters(table: TableFacts, { waiting, signal }: CaptureCall): Promise<void> {
    const { catalog, settings, runner } = this.#database;
    const oids = [table, ...table.partitions].map(({ oid }) => oid);
    await outlast(
      () => transactionsOn(catalog, oids, 'writers'),
      (names) => waiting(`waiting for open transactions that wrote to ${tableLabel(table)}: ${names}`),
      signal,
    );
    if (settings.setup === 'manual') return;
    await this.#turns.run(async () => {
      const publication = await this.#publication();
      if (publication.isOwned && !publication.claim.adopted) await runner.runOrDefer([planRefresh(publication)]);
    });
  }

  release(name: TableName): Promise<void> {
    return this.#turns.run(async () => {
      const { settings, context, runner } = this.#database;
      const planNext = () => this.#planRelease((record) => tableKey(record) === tableKey(name), false);
      if (settings.setup === 'manual') {
        const sql = script(await planNext()) || undefined;
        context.log.info({ table: tableLabel(name), sql }, 'the table is no longer watched, and stays published');
        return;
      }
      for (let plan = await planNext(); plan.length > 0; plan = await planNext()) await runner.runOrDefer(plan);
    });
  }

  async #attempt(name: TableName, call: CaptureCall): Promise<{ table?: TableFacts; blocked?: Statement }> {
    const { catalog, server, settings, runner } = this.#database;
    call.signal.throwIfAborted();
    const publication = await this.#publication();
    const found = await findExactly(catalog, name);
    const table = found && (await readTableFacts(catalog, server.version, found.oid));
    if (!table || !isPublished(table, publication)) call.unpublished();

    if (settings.setup === 'auto') {
      // Let go of a table that has lost this name, and of one whose writes a later change of schema has broken.
      const isHarmed = table !== undefined && harmIn(table, publication.name, server.version) !== undefined;
      const release = await this.#planRelease(
        (record) => (record.oid === table?.oid ? isHarmed : tableKey(record) === tableKey(name)),
        isHarmed,
      );
      if (release.length > 0) return { blocked: await runner.run(release) };
    }
    if (!table) throw tableMissing(name);
    const refusal = refusalOf(table, publication.name, server.version);
    if (refusal) throw refusal;

    const plan = planCapture(table, publication, server.version);
    if (plan.length === 0) return { table };
    if (settings.setup === 'manual') {
      throw setupNeeded(`${tableLabel(name)} is not set up for capture, and "setup" is "manual". Run this SQL`, plan);
    }
    return { blocked: await runner.run(plan) };
  }

  /** For the first record that matches, if any. */
  async #planRelease(matches: (record: TableRecord) => boolean, urgent: boolean): Promise<Statement[]> {
    const { catalog, server } = this.#database;
    const publication = await this.#publication();
    const record = publication.claim.tables.find(matches);
    if (!record) return [];
    const present = new Map<number, TableFacts>();
    for (const oid of new Set([record, ...record.identities].map((relation) => relation.oid))) {
      const facts = await readTableFacts(catalog, server.version, oid);
      if (facts) present.set(oid, facts);
    }
    return planRelease(record, present, publication, urgent);
  }

  async #publication(): Promise<ClaimedPublication> {
    const publication = await readOwnPublication(this.#database);
    if (publication) return publication;
    const error = new NotifyError({
      code: 'POSTGRES_PUBLICATION_CHANGED',
      message: `Publication ${this.#database.settings.publicationName} was dropped, or no longer names this state folder`,
      remedy: 'Leave the publication and its comment to dbnotify. Capture now starts again.',
      transient: true,
    });
    this.#claimLost(error);
    throw error;
  }
}

function tableMissing(table: TableName): NotifyError {
  return new NotifyError({
    code: 'POSTGRES_TABLE_MISSING',
    message: `Table ${tableLabel(table)} was dropped or renamed`,
    remedy: 'Capture resumes once a table has that name. To follow a renamed table, change "tableName".',
    transient: true,
  });
}
