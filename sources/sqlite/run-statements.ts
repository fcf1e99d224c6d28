import type { Database } from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import type { TableDefinition } from './catalog.js';
import { quoteName } from './layout.js';
import type { TablePlan } from './plan.js';
import { compiles } from './sqlite-errors.js';

/** The triggers would have made writes to a table fail. The transaction must be rolled back. */
export class HarmfulTriggers extends NotifyError {
  readonly table: string;

  constructor(table: string) {
    super({
      code: 'SQLITE_TRIGGERS_UNSAFE',
      message: `Capturing "${table}" would make writes to it fail, so its triggers were not created`,
      remedy: 'Simplify the unique indexes or generated columns of the table, and report its definition as a bug.',
    });
    this.table = table;
  }
}

/**
 * Runs a plan's statements. Call it in a write transaction. SQLite checks the body of a trigger only when it compiles
 * a write, so a fault there would first show in the application. Each kind of write is therefore compiled here.
 */
export function runStatements(db: Database, all: readonly string[], tables: Iterable<TablePlan> = []): void {
  const probes = [...tables].flatMap(({ definition, statements }) =>
    definition && statements.length > 0
      ? writesTo(definition)
          .filter((sql) => compiles(db, sql))
          .map((sql) => ({ table: definition.name, sql }))
      : [],
  );
  for (const statement of all) db.prepare(statement).run();
  const broken = probes.find(({ sql }) => !compiles(db, sql));
  if (broken) throw new HarmfulTriggers(broken.table);
}

function writesTo({ name, columns }: TableDefinition): string[] {
  const table = quoteName(name);
  const assignments = columns.filter((column) => !column.generated).map((column) => `${quoteName(column.name)} = ?`);
  return [
    `INSERT INTO ${table} DEFAULT VALUES`,
    `UPDATE ${table} SET ${assignments.join(', ')}`,
    `DELETE FROM ${table} WHERE ?`,
  ];
}
