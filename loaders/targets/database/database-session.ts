import type { NotifyError } from '../../../base/notify-error.js';
import type { Move, Reject, TableEvent } from '../../../plugin/chunk.js';
import type { RowSet } from '../../../plugin/row-set.js';
import type { Driver } from '../../../plugin/sql/driver.js';
import type { ExpectationStatus, Tallies, TargetSession, WriteResult } from '../../../plugin/target.js';
import type { TableChanges } from '../../../plugin/write/mirror.js';
import { type OwnTables, PROGRESS } from './own-tables.js';
import { ProgressStore } from './progress-store.js';
import type { RejectsTable } from './rejects-table.js';
import { explainingFaults, runStatement } from './run-sql.js';
import type { TableWriter } from './table-writer.js';
import { writeAroundFaults } from './write-around-faults.js';

export class DatabaseSession implements TargetSession {
  readonly loadManifest?: NonNullable<TargetSession['loadManifest']>;
  readonly #driver: Driver;
  readonly #writer: TableWriter;
  readonly #progress: ProgressStore;
  readonly #rejects: RejectsTable;

  constructor(driver: Driver, writer: TableWriter, own: OwnTables, job: string, rejects: RejectsTable) {
    this.#driver = driver;
    this.#writer = writer;
    this.#progress = new ProgressStore(driver, own.sqlOf(PROGRESS), job);
    this.#rejects = rejects;
    const [{ manifests }, tableOf] = [driver, writer.manifestTable?.bind(writer)];
    if (!manifests || !tableOf) return;
    this.loadManifest = (url) =>
      this.#inTransaction('a manifest', async () => {
        const { rejects, ...counts } = await manifests.load(await tableOf(), url);
        await this.reject(rejects);
        return counts;
      });
  }

  get columnTypes() {
    return this.#writer.columnTypes;
  }

  get members() {
    return this.#writer.members;
  }

  write(rows: RowSet, maxFaults: number): Promise<WriteResult> {
    return this.#inTransaction('what the rows need before they are written', async () => {
      await this.#writer.prepare?.(rows);
      const write = (part: RowSet) => this.#driver.underSavepoint(() => this.#writer.write(part, rows));
      return writeAroundFaults(rows, maxFaults, write);
    });
  }

  apply(event: TableEvent): Promise<void> {
    const what = event.kind === 'truncate' ? 'a truncate' : 'a resync';
    return this.#inTransaction(what, async () => this.#writer.apply?.(event));
  }

  mirror(changes: readonly TableChanges[]): Promise<void> {
    return this.#inTransaction('the changes', async () => this.#writer.mirror?.(changes));
  }

  reject(rejects: readonly Reject[]): Promise<void> {
    return this.#inTransaction('the rejects', () => this.#rejects.add(rejects));
  }

  takeRejects(ids: readonly string[]): Promise<boolean> {
    return this.#inTransaction('the rejects', () => this.#rejects.take(ids));
  }

  async commit(moves: readonly Move[], tallies: Tallies = new Map()): Promise<void> {
    if (moves.length === 0 && tallies.size === 0 && !this.#driver.inTransaction) return;
    await this.#inTransaction('the commit', async () => {
      await this.#progress.commit(moves, () => this.#writer.beforeCommit?.(tallies));
      this.#writer.afterCommit?.();
    });
  }

  async writeWaiting(isLast: boolean): Promise<NotifyError | undefined> {
    return this.#writer.writeWaiting?.(isLast, async (work) => {
      await this.#inTransaction('the rows that wait', work);
      await this.commit([]);
    });
  }

  setAside(): number {
    return this.#writer.setAside?.() ?? 0;
  }

  get rollback() {
    if (!this.#writer.canRollBack) return undefined;
    return async () => {
      if (this.#driver.inTransaction) await this.#driver.query('ROLLBACK');
    };
  }

  expectations(): readonly ExpectationStatus[] {
    return this.#writer.expectations?.() ?? [];
  }

  runStatement(sql: string, key: string): Promise<void> {
    return runStatement(this.#driver, sql, key);
  }

  positions(streams: readonly string[]): Promise<ReadonlyMap<string, string>> {
    return explainingFaults("a stream's name", () => this.#progress.positions(streams));
  }

  forgetPositions(prefixes: readonly string[], beforeMs: number): Promise<void> {
    return explainingFaults('the pruning of old positions', () => this.#progress.forget(prefixes, beforeMs));
  }

  placeWith(stream: string, position: string): Promise<string | undefined> {
    return this.#progress.otherTableWith(stream, position);
  }

  jobsAt(stream: string, position: string): Promise<readonly string[]> {
    return explainingFaults("a stream's name", () => this.#progress.jobsAt(stream, position));
  }

  close(): Promise<void> {
    return this.#driver.close();
  }

  async #inTransaction<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    if (!this.#driver.inTransaction) {
      await explainingFaults(what, async () => this.#writer.beforeBegin?.());
      await this.#progress.begin();
    }
    return explainingFaults(what, work);
  }
}
