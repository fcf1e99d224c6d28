import { NotifyError } from '../../../base/notify-error.js';
import { sqlStateOf } from '../../../clients/postgres/explain-failure.js';
import { quoteName } from '../../../clients/postgres/quote.js';
import type { Database } from './database.js';
import { type Statement, script, setupNeeded } from './plan.js';

/** The longest that the application can queue behind a statement of ours that is waiting for a lock. */
const LOCK_TIMEOUT_MS = 50;
const LOCK_NOT_AVAILABLE = '55P03';

/** Runs all of a plan, or refuses it with nothing changed. Stops early at a statement whose lock is taken, and returns that one. */
export async function runStatements({ catalog, context, server }: Database, statements: readonly Statement[]) {
  const refusal = refusalToRun(statements, server.role);
  if (refusal) throw refusal;
  for (const statement of statements) {
    checkLead(context);
    try {
      await catalog.query(`SET LOCAL lock_timeout = ${LOCK_TIMEOUT_MS}; ${statement.sql}`);
    } catch (error) {
      if (sqlStateOf(error) === LOCK_NOT_AVAILABLE) return statement;
      throw error;
    }
    context.log.info({ sql: statement.sql }, 'ran set-up statement');
  }
  return undefined;
}

/** A host that wakes may get on with its work before it hears that another leads. */
export function checkLead({ lead }: Database['context']): void {
  if (lead?.isHeld() === false) throw new Error('this host no longer leads the database');
}

/** For a caller that is called again, and so need not wait for a lock itself. */
export async function runOrDefer(database: Database, statements: readonly Statement[]): Promise<void> {
  const blocked = await runStatements(database, statements);
  if (blocked) throw lockBusy(blocked);
}

export function lockBusy({ sql }: Statement): NotifyError {
  return new NotifyError({
    code: 'POSTGRES_LOCK_BUSY',
    message: `Another transaction holds a lock that this needs: ${sql}`,
    remedy: 'None is needed: it is tried again.',
    transient: true,
  });
}

/** Why the role may not run the statements by itself, if it may not. */
export function refusalToRun(statements: readonly Statement[], role: string): NotifyError | undefined {
  const risk = statements.find((statement) => statement.risk)?.risk;
  if (risk) return setupNeeded(`${risk}. To accept that, run this yourself`, statements);
  const roles = [...new Set(statements.flatMap(({ missingRoles }) => missingRoles))];
  if (roles.length === 0) return undefined;
  const grant = `GRANT ${roles.map(quoteName).join(', ')} TO ${quoteName(role)};`;
  const byHand = statements.some(({ isRecord }) => !isRecord)
    ? `Have the owner run:\n${script(statements)}\nOr let`
    : 'Let';
  return new NotifyError({
    code: 'POSTGRES_PRIVILEGE',
    message: `Role ${role} may not alter what belongs to ${roles.join(' and ')}`,
    remedy: `${byHand} it act as the owner:\n${grant}`,
  });
}
