import { unlessAborted } from '../../../base/waiting.js';
import type { JobContext } from '../../../plugin/input.js';
import { type Driver, type DriverFactory, TIMEOUTS, type Timeouts } from '../../../plugin/sql/driver.js';
import { tableLabel } from '../../../plugin/table.js';
import type { RejectStore, Target, TargetEntry } from '../../../plugin/target.js';
import { DatabaseSession } from './database-session.js';
import { OwnTables, PROGRESS, REJECTS } from './own-tables.js';
import { ProgressStore } from './progress-store.js';
import { RejectsTable } from './rejects-table.js';
import { explainingFaults, runStatement } from './run-sql.js';
import type { TablesPlan, WriterContext } from './table-writer.js';

export interface DatabaseTargetOptions {
  readonly database: TargetEntry;
  readonly factory: DriverFactory;
  /** Where our tables go. By default, the first table's schema. */
  readonly ownSchema: string | undefined;
  readonly tables: TablesPlan;
  /** Whether a batch brings streams of its own, as a rule, rather than moving known ones. Only `explain` asks. */
  readonly hasNewStreams?: boolean;
  readonly timeouts?: Partial<Timeouts>;
}

const NO_REJECTS = { count: async () => 0, list: async () => [], after: async () => [], clear: async () => 0 };

function writerContext(context: JobContext, driver: Driver, own: OwnTables): WriterContext {
  return {
    ...context,
    connection: driver,
    ownTable: (name) => own.sqlOf(name),
    hasOwnTable: (name) => own.exists(name),
    createOwnTable: (table) => own.create(table, context.log),
    installOwnTables: () => own.install(context.log),
  };
}

export function databaseTarget(options: DatabaseTargetOptions): WholeTarget {
  const { database, ownSchema, tables, factory, hasNewStreams = false } = options;
  const labels = tables.tables.map(tableLabel);

  async function locate(driver: Driver): Promise<OwnTables> {
    const own = await OwnTables.locate(driver, ownSchema, tables);
    await own.checkFormat();
    return own;
  }

  /** The signal ends only this work. A session outlives it, so that a job that is stopping can still commit. */
  async function connected<Result>(context: JobContext, work: (driver: Driver) => Promise<Result>): Promise<Result> {
    const driver = await factory.createDriver(database, context, { ...TIMEOUTS, ...options.timeouts });
    try {
      const working = explainingFaults("the job's setup", () => driver.connect().then(() => work(driver)));
      return await unlessAborted(context.signal, working);
    } catch (error) {
      await driver.close();
      throw error;
    }
  }

  function reading<Subject, Reader>(open: (subject: Subject, context: WriterContext) => Promise<Reader>) {
    return (subject: Subject, context: JobContext) =>
      connected(context, async (driver) => open(subject, writerContext(context, driver, await locate(driver))));
  }

  function onTrial<Result>(context: JobContext, work: (writer: WriterContext, own: OwnTables) => Promise<Result>) {
    return connected(context, async (driver) => {
      await driver.beginTrial();
      const own = await locate(driver);
      const result = await work(writerContext(context, driver, own), own);
      if (driver.inTransaction) await driver.query('ROLLBACK');
      await driver.close();
      return result;
    });
  }

  return {
    label: `${database.name}: ${labels.join(', ')}`,
    identity: JSON.stringify([database.type, ...[...new Set(labels)].sort()]),
    settings: { database, ownSchema, tables: tables.settings },
    wantsTags: factory.wantsTags,
    copies: tables.copies?.map((copy) => ({ ...copy, open: reading(copy.open) })),
    openMirrored: tables.openMirrored && reading(tables.openMirrored),

    open: (context, prepare) =>
      connected(context, async (driver) => {
        let own = await locate(driver);
        if (prepare) {
          await runStatement(driver, prepare.sql, 'prepare_statement');
          prepare.done();
          own = await locate(driver);
        }
        // The writer may need a schema of ours. Otherwise it goes first, so that a mistyped table leaves nothing behind.
        if (ownSchema) await own.install(context.log);
        const writer = await tables.open(writerContext(context, driver, own));
        if (!ownSchema) await own.install(context.log);
        const rejects = new RejectsTable(
          driver,
          own.sqlOf(REJECTS),
          context.job,
          await own.addRetryColumns(context.log),
        );
        return new DatabaseSession(driver, writer, own, context.job, rejects);
      }),

    openRejects: (context) =>
      connected(context, async (driver): Promise<RejectStore> => {
        const own = await locate(driver);
        const missing = await own.missingRetryColumns();
        if (!missing) return { ...NO_REJECTS, close: () => driver.close() };
        await own.checkRejectsAccess();
        return new RejectsTable(driver, own.sqlOf(REJECTS), context.job, missing.length === 0);
      }),

    openForUpkeep: (context) =>
      connected(context, async (driver) => {
        const own = await locate(driver);
        return {
          runStatement: (sql, key) => runStatement(driver, sql, key),
          replaceProgress: (positions, kept = []) =>
            explainingFaults('the new positions', async () => {
              await own.install(context.log);
              const progress = new ProgressStore(driver, own.sqlOf(PROGRESS), context.job);
              await progress.begin();
              await tables.forget?.(writerContext(context, driver, own));
              await progress.commitOnly(new Map([...(await progress.positions(kept)), ...positions]));
            }),
          close: () => driver.close(),
        };
      }),

    check: (context) =>
      onTrial(context, async (writer, own) => {
        const warnings = await own.check();
        return [...warnings, ...(await tables.check(writer))];
      }),

    explain: (context) =>
      onTrial(context, async (writer, own) => {
        const progress = new ProgressStore(writer.connection, own.sqlOf(PROGRESS), context.job);
        return progress.explain(await tables.explain(writer), hasNewStreams);
      }),
  };
}

export type WholeTarget = Target & Required<Pick<Target, 'openForUpkeep' | 'openRejects' | 'check' | 'explain'>>;
