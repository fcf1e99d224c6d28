/**
 * Keeps the triggers in step with the schema and with the tables that the host wants.
 *
 * The schema is checked in the transaction that reads changes. So every change is known either to come from triggers
 * that fitted, or to be in doubt. Where the doubt begins is stored before any such change is passed on, since a
 * restart could otherwise no longer tell that a gap is due.
 */

import { NotifyError } from '../../base/notify-error.js';
import type { Gap, Inspection, RowValue, SourceContext } from '../../plugin/source.js';
import { columnId, type TableShape } from '../../plugin/table.js';
import type { TableDefinition } from './catalog.js';
import type { Shadow } from './column-ids.js';
import type { DatabaseFile } from './database-file.js';
import { CHANGES, META } from './layout.js';
import { hasDropped } from './logged-shapes.js';
import { ManualNotices } from './manual-notices.js';
import { type CapturePlan, planCapture, toScript } from './plan.js';
import { ReaddedColumns } from './readded-columns.js';
import { HarmfulTriggers, runSlice, type Slice } from './run-statements.js';
import type { TablePlan } from './table-plan.js';

export type Setup = 'auto' | 'manual';

const SOUND_SEQ = 'sqlite.soundSeq';
const INHERITED_UNTIL = 'sqlite.inheritedUntil';

export class TriggerManager {
  readonly #file: DatabaseFile;
  readonly #setup: Setup;
  readonly #context: SourceContext;
  readonly #wanted = new Set<string>();
  readonly #released = new Set<string>();
  readonly #refused = new Map<string, NotifyError>();
  readonly #notices: ManualNotices | undefined;
  readonly readded: ReaddedColumns;
  /** By shape id, for the tables that have any. */
  shadows: ReadonlyMap<number, readonly Shadow[]> = new Map();
  /** The tables of the plan that are yet to be renewed, once some have been. */
  #unfinished: readonly TablePlan[] = [];
  /** Whether a new plan is due as soon as this one is finished. */
  #isStale = false;
  #wasInstalled = false;
  #plan: CapturePlan | undefined;
  #schemaVersion = -1;
  #migratedAtMs = -Infinity;
  #takeOver: boolean;
  #soundSeq: bigint;
  #isDoubtStored: boolean;
  #lastSeq: bigint;
  /** The time of the last change that a take-over found in the file. */
  #inheritedUntil: number;

  constructor(file: DatabaseFile, setup: Setup, context: SourceContext, lastSeq: bigint) {
    this.#file = file;
    this.#setup = setup;
    this.#context = context;
    this.#notices = setup === 'manual' ? new ManualNotices(file, context.log) : undefined;
    this.readded = new ReaddedColumns(file, context.memory);
    this.#takeOver = context.takeOver;
    const stored = context.memory.get(SOUND_SEQ);
    this.#isDoubtStored = stored !== undefined;
    this.#soundSeq = stored === undefined ? lastSeq : BigInt(stored);
    this.#lastSeq = lastSeq;
    this.#inheritedUntil = Number(context.memory.get(INHERITED_UNTIL) ?? 0);
  }

  want(table: string): void {
    this.#wanted.add(table);
    if (this.#released.delete(table) || !this.#plan?.tables.has(table)) this.#isStale = true;
  }

  release(table: string): void {
    this.#wanted.delete(table);
    this.#refused.delete(table);
    this.#released.add(table);
    this.#isStale = true;
    this.#notices?.noteReleased(table);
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
    return planned && this.#isCaptured(planned) ? planned.definition : undefined;
  }

  /**
   * Whether a change from before a take-over has a column that is gone. The lost state folder's files may have hidden that,
   * and today's cannot. The take-over's gap follows, and stands for the change.
   */
  isWithheld(shape: TableShape, at: number, row: readonly RowValue[], first: number): boolean {
    if (at > this.#inheritedUntil) return false;
    const present = this.#plan?.tables.get(shape.name)?.definition?.columns ?? [];
    const ids = new Set(present.map(columnId));
    return shape.columns.some(
      (column, index) => !ids.has(columnId(column)) && !hasDropped([row[first + index] ?? null]),
    );
  }

  /** When another program last changed the schema, unless our triggers could fail it until they are renewed. */
  get migratedAtMs(): number {
    const isUrgent = !this.#plan?.installed || [...this.#plan.tables.values()].some((table) => table.isUrgent);
    return isUrgent ? -Infinity : this.#migratedAtMs;
  }

  /** The wanted tables that are gone, or whose triggers only a person may renew. */
  get problems(): Inspection['problems'] {
    return [...this.#wanted].flatMap((name) => {
      const { error, gap } = this.#plan?.tables.get(name) ?? {};
      const problem = error ?? (gap && this.#setup === 'manual' ? this.#setupMissing(name) : undefined);
      return problem ? { table: { schema: '', name }, error: problem } : [];
    });
  }

  get hasWork(): boolean {
    return !this.#plan || this.#hasWork(this.#plan);
  }

  /** Call it first in each transaction. Returns whether the change table is ours, and can be read and trimmed. */
  inspect(): boolean {
    if (this.#file.othersChangedSchemaSince(this.#schemaVersion)) {
      if (this.#plan) this.#migratedAtMs = performance.now();
      this.#plan = undefined;
      this.#refused.clear();
    }
    this.#schemaVersion = this.#file.schemaVersion;
    const isKept = this.#plan?.installed && (!this.#isStale || this.#unfinished.length > 0);
    const head =
      (isKept ? this.#headIfOurs() : undefined) ?? (this.#makePlan().installed ? this.#headIfOurs() : undefined);
    this.#notices?.logLeftBehind();
    if (head === undefined) return false;
    this.#wasInstalled = true;
    this.#takeOver = false;
    this.#lastSeq = head;
    if (!this.#isDoubtStored) this.#soundSeq = head;
    return true;
  }

  /** Runs a slice of what is missing, as far as `setup` allows. The plan is not made again for each slice. */
  repair(): void {
    try {
      const { ran, left, version } = this.#file.write(() => ({
        ...this.#runSlice(),
        version: this.#file.schemaVersion,
      }));
      this.#unfinished = left;
      this.#file.setLargeCache(left.length > 0);
      this.#isStale = true;
      if (ran.length > 0) this.readded.noteOwnChange(version);
      for (const statement of ran) this.#context.log.info({ sql: statement }, 'ran set-up statement');
    } catch (error) {
      if (!(error instanceof HarmfulTriggers)) throw error;
      this.#refused.set(error.table, error);
      this.#plan = undefined;
    }
  }

  /** How a `watch` or `unwatch` of the table stands after `inspect`: over, failed, or waiting for `repair`. */
  outcome(table: string): 'done' | 'pending' | NotifyError {
    const plan = this.#plan;
    if (!plan || this.#isStale) return 'pending';
    const planned = plan.tables.get(table) ?? { statements: [] };
    const { statements, error } = planned;
    if (!this.#wanted.has(table)) return this.#setup === 'auto' && statements.length > 0 ? 'pending' : 'done';
    if (error && !error.transient) this.#wanted.delete(table);
    if (error) return error;
    if (plan.installed && this.#isCaptured(planned)) return plan.owned ? 'done' : 'pending';
    if (this.#setup === 'auto') return 'pending';
    return this.#setupMissing(table);
  }

  #setupMissing(table: string): NotifyError {
    return new NotifyError({
      code: 'SQLITE_SETUP_MISSING',
      message: `Capture of "${table}" is not set up in ${this.#file.path}, and setup is manual`,
      remedy: toScript(this.#plan?.statements ?? []),
      transient: true,
    });
  }

  /** The gaps that are not in the change table. Call it when that has been read to its end. */
  *announcements(): Generator<Gap> {
    if (!this.#plan) return;
    yield* this.readded.gaps(this.#plan);
    yield* this.#notices?.gaps(this.#plan, this.#released) ?? [];
  }

  /** A plan that another program has outdated is made again by the next read, which holds no write lock. */
  #runSlice(): Slice {
    const { db } = this.#file;
    const plan = this.#plan;
    if (!plan || this.#file.othersChangedSchemaSince(this.#schemaVersion)) return { ran: [], left: [] };
    if (
      plan.installed &&
      this.#file.value(`SELECT owner FROM ${META}`) !==
        (this.#unfinished.length > 0 ? this.#context.ownerId : plan.installation.owner)
    )
      return { ran: [], left: [] };
    if (this.#unfinished.length > 0) return runSlice(db, [], this.#unfinished);
    if (this.#setup === 'manual') return runSlice(db, plan.claim, []);
    return runSlice(db, [...plan.shared, ...plan.claim], [...plan.tables.values()]);
  }

  #isCaptured({ statements, error, isSound }: TablePlan): boolean {
    return !error && (statements.length === 0 || (isSound === true && this.#setup === 'manual'));
  }

  #hasWork({ installed, statements, claim, tables }: CapturePlan): boolean {
    if (this.#setup === 'manual') return installed && claim.length > 0;
    // A file without any of the tables may be the wrong one, or one that is still being copied.
    return (
      statements.length + claim.length > 0 && (installed || [...tables.values()].some((table) => table.definition))
    );
  }

  #makePlan(): CapturePlan {
    this.#plan = undefined;
    const plan = planCapture(this.#file.db, {
      add: this.#wanted,
      remove: this.#setup === 'auto' ? this.#released : undefined,
      refused: this.#refused,
      owner: { id: this.#context.ownerId, takeOver: this.#takeOver },
      soundSeq: this.#soundSeq,
      lastSeq: this.#lastSeq,
    });
    // Triggers without their change table fail every write, so that is mended on the spot.
    if (!plan.installed && this.#wasInstalled && !this.#hasWork(plan)) {
      throw new NotifyError({
        code: 'SQLITE_SETUP_REMOVED',
        message: `The tables that capture needs are gone from ${this.#file.path}`,
        remedy: 'Capture goes on, and reports a gap, when it has been set up again.',
        transient: true,
      });
    }
    const tables = [...plan.tables.values()];
    if (plan.installed) {
      if (plan.installation.owner && !plan.owned && this.#lastSeq === 0n) {
        this.#inheritedUntil = this.#file.value<number>(`SELECT at FROM ${CHANGES} ORDER BY seq DESC LIMIT 1`) ?? 0;
        this.#context.memory.set(INHERITED_UNTIL, String(this.#inheritedUntil));
      }
      this.readded.notePlan(plan, this.#soundSeq, this.#isDoubtStored);
      this.#noteDoubt(tables.some(({ gap }) => gap));
    }
    this.shadows = new Map(
      tables.flatMap(({ logged }) => (logged?.shadows.length ? [[logged.shapeId, logged.shadows]] : [])),
    );
    this.#unfinished = [];
    this.#isStale = false;
    this.#plan = plan;
    return plan;
  }

  /** The last number in the change table, unless that is empty or the file has changed hands. */
  #headIfOurs(): bigint | undefined {
    const sql = `SELECT (SELECT max(seq) FROM ${CHANGES}) FROM ${META} WHERE owner = ?`;
    return this.#file.value<bigint | null>(sql, this.#context.ownerId) ?? undefined;
  }

  #noteDoubt(inDoubt: boolean): void {
    if (inDoubt === this.#isDoubtStored) return;
    this.#context.memory.set(SOUND_SEQ, inDoubt ? String(this.#soundSeq) : undefined);
    this.#isDoubtStored = inDoubt;
  }
}
