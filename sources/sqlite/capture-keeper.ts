/**
 * Keeps the triggers in step with the schema and with the tables that the host wants.
 *
 * The schema is checked in the transaction that reads changes. So every change is known either to come from triggers
 * that fitted, or to be in doubt. Where the doubt begins is stored before any such change is passed on, since a
 * restart could otherwise no longer tell that a gap is due.
 */

import { NotifyError } from '../../base/notify-error.js';
import type { Gap, SourceContext } from '../../notifier/contract/source.js';
import type { TableDefinition } from './catalog.js';
import type { DatabaseFile } from './database-file.js';
import { CHANGES, META } from './layout.js';
import { type CapturePlan, planCapture, toScript } from './plan.js';
import { HarmfulTriggers, runStatements } from './run-statements.js';

export type Setup = 'auto' | 'manual';

const SOUND_SEQ = 'sqlite.soundSeq';

export class CaptureKeeper {
  readonly #file: DatabaseFile;
  readonly #setup: Setup;
  readonly #context: SourceContext;
  readonly #wanted = new Set<string>();
  readonly #released = new Set<string>();
  readonly #refused = new Map<string, NotifyError>();
  /** Under `manual`, the tables whose need of renewal has been announced. */
  readonly #announced = new Set<string>();
  /** Under `manual`, released tables for which the SQL is yet to be logged. */
  readonly #leftBehind = new Set<string>();
  #wasInstalled = false;
  #plan: CapturePlan | undefined;
  #schemaVersion: unknown;
  #takeOver: boolean;
  #soundSeq: bigint;
  #isDoubtStored: boolean;
  #lastSeq: bigint;

  constructor(file: DatabaseFile, setup: Setup, context: SourceContext, lastSeq: bigint) {
    this.#file = file;
    this.#setup = setup;
    this.#context = context;
    this.#takeOver = context.takeOver;
    const stored = context.memory.get(SOUND_SEQ);
    this.#isDoubtStored = stored !== undefined;
    this.#soundSeq = stored === undefined ? lastSeq : BigInt(stored);
    this.#lastSeq = lastSeq;
  }

  want(table: string): void {
    this.#wanted.add(table);
    if (this.#released.delete(table) || !this.#plan?.tables.has(table)) this.#plan = undefined;
  }

  release(table: string): void {
    this.#wanted.delete(table);
    this.#refused.delete(table);
    this.#released.add(table);
    this.#plan = undefined;
    if (this.#setup === 'manual') this.#leftBehind.add(table);
  }

  /** Makes the next `inspect` trust nothing that was read before. */
  forget(): void {
    this.#file.forgetSchema();
    this.#plan = undefined;
  }

  get isInstalled(): boolean {
    return this.#plan?.installed === true;
  }

  /** The last number in the change table, as of `inspect`. */
  get lastSeq(): bigint {
    return this.#lastSeq;
  }

  /** After `inspect`, the table's definition if its triggers fit it. */
  captured(table: string): TableDefinition | undefined {
    const planned = this.#plan?.tables.get(table);
    return planned?.statements.length === 0 && !planned.error ? planned.definition : undefined;
  }

  get hasWork(): boolean {
    return !this.#plan || this.#permitted(this.#plan).length > 0;
  }

  /** Call it first in each transaction. Returns whether the change table is ours, and can be read and trimmed. */
  inspect(): boolean {
    const file = this.#file;
    const version = file.value('PRAGMA schema_version');
    if (version !== this.#schemaVersion) {
      this.#plan = undefined;
      this.#refused.clear();
    }
    this.#schemaVersion = version;
    let head = this.#plan?.installed ? this.#headIfOurs() : undefined;
    if (head === undefined) {
      this.#plan = this.#makePlan();
      head = this.#plan.installed ? this.#headIfOurs() : undefined;
    }
    this.#logLeftBehind();
    if (head === undefined) return false;
    this.#wasInstalled = true;
    this.#takeOver = false;
    this.#lastSeq = head;
    this.#noteDoubt(head);
    return true;
  }

  /** Runs what is missing, as far as `setup` allows. */
  repair(): void {
    const { db } = this.#file;
    try {
      const statements = this.#file.write(() => {
        this.#file.forgetSchema();
        const plan = this.#makePlan();
        const permitted = this.#permitted(plan);
        runStatements(db, permitted, this.#setup === 'auto' ? plan.tables.values() : []);
        return permitted;
      });
      for (const statement of statements) this.#context.log.info({ sql: statement }, 'ran set-up statement');
    } catch (error) {
      if (!(error instanceof HarmfulTriggers)) throw error;
      this.#refused.set(error.table, error);
    }
    this.#plan = undefined;
  }

  /** How a `watch` or `unwatch` of the table stands after `inspect`: over, failed, or waiting for `repair`. */
  outcome(table: string): 'done' | 'pending' | NotifyError {
    const plan = this.#plan;
    if (!plan) return 'pending';
    const { statements = [], error } = plan.tables.get(table) ?? {};
    if (!this.#wanted.has(table)) return this.#setup === 'auto' && statements.length > 0 ? 'pending' : 'done';
    if (error && !error.transient) this.#wanted.delete(table);
    if (error) return error;
    if (plan.installed && statements.length === 0) return plan.owned ? 'done' : 'pending';
    if (this.#setup === 'auto') return 'pending';
    return new NotifyError({
      code: 'SQLITE_SETUP_MISSING',
      message: `Capture of "${table}" is not set up in ${this.#file.path}, and setup is manual`,
      remedy: toScript(plan.statements),
      transient: true,
    });
  }

  /** Under `manual` nothing is renewed, so a table whose triggers no longer fit is announced at once. */
  *announcements(): Generator<Gap> {
    if (this.#setup === 'auto' || !this.#plan) return;
    for (const [table, { statements, gap }] of this.#plan.tables) {
      if (statements.length === 0) this.#announced.delete(table);
      if (!gap || this.#announced.has(table) || this.#released.has(table)) continue;
      this.#announced.add(table);
      const remedy = toScript(this.#plan.statements);
      yield { ...gap, message: `${gap.message}. Setup is manual, so that lasts until it is renewed by hand`, remedy };
    }
  }

  #permitted({ installed, statements, claim, tables }: CapturePlan): readonly string[] {
    if (this.#setup === 'manual') return installed ? claim : [];
    // A file without any of the tables may be the wrong one, or one that is still being copied.
    return installed || [...tables.values()].some((table) => table.definition) ? [...statements, ...claim] : [];
  }

  #makePlan(): CapturePlan {
    const plan = planCapture(this.#file.db, {
      add: this.#wanted,
      remove: this.#setup === 'auto' ? this.#released : undefined,
      refused: this.#refused,
      owner: { id: this.#context.ownerId, takeOver: this.#takeOver },
      soundSeq: this.#soundSeq,
      lastSeq: this.#lastSeq,
    });
    // Triggers without their change table fail every write, so that is mended on the spot.
    if (plan.installed || !this.#wasInstalled || this.#permitted(plan).length > 0) return plan;
    throw new NotifyError({
      code: 'SQLITE_SETUP_REMOVED',
      message: `The tables that capture needs are gone from ${this.#file.path}`,
      remedy: 'Capture goes on, and reports a gap, when it has been set up again.',
      transient: true,
    });
  }

  #logLeftBehind(): void {
    if (this.#leftBehind.size === 0) return;
    const { tables } = planCapture(this.#file.db, { remove: this.#leftBehind });
    for (const table of this.#leftBehind) {
      const statements = tables.get(table)?.statements;
      if (!statements) continue;
      const remedy = toScript(statements);
      this.#context.log.warn(
        { table, remedy },
        'setup is manual, so a table that is no longer wanted keeps its triggers',
      );
    }
    this.#leftBehind.clear();
  }

  /** The last number in the change table, unless that is empty or the file has changed hands. */
  #headIfOurs(): bigint | undefined {
    const sql = `SELECT (SELECT max(seq) FROM ${CHANGES}) FROM ${META} WHERE owner = ?`;
    return this.#file.value<bigint | null>(sql, this.#context.ownerId) ?? undefined;
  }

  #noteDoubt(head: bigint): void {
    const plan = this.#plan;
    const inDoubt = plan?.statements.length !== 0 && [...(plan?.tables.values() ?? [])].some((table) => table.gap);
    if (!inDoubt) this.#soundSeq = head;
    if (inDoubt === this.#isDoubtStored) return;
    this.#context.memory.set(SOUND_SEQ, inDoubt ? String(this.#soundSeq) : undefined);
    this.#isDoubtStored = inDoubt;
  }
}
