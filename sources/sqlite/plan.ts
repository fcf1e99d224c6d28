/**
 * Compares a file with what capture needs, and lists the statements that make up the difference. Nothing here writes.
 *
 * A gap is itself a statement, which adds a row to the change table. It so commits with the repair that it belongs
 * to, whoever runs that, and is read in its place among the changes. Reported directly, a crash could lose it.
 */

import type { Database } from 'better-sqlite3';
import { NotifyError } from '../../base/notify-error.js';
import type { Gap } from '../../notifier/contract/source.js';
import { captureObjects, LOGGING_TRIGGERS } from './capture-objects.js';
import { Catalog, shapeOf, type TableDefinition } from './catalog.js';
import { Gaps } from './gaps.js';
import { type Installation, otherOwnerError, readInstallation, type StoredObject } from './installation.js';
import {
  CHANGES,
  digest,
  FORMAT_VERSION,
  foldName,
  isOurs,
  META,
  MIN_WIDTH,
  NOW,
  Op,
  objectPrefix,
  prefixOf,
  quoteText,
  type SchemaObject,
  SHAPES,
  TABLES,
  valueColumns,
} from './layout.js';

export interface CaptureRequest {
  /** Tables to capture, besides those that the file already lists. */
  readonly add?: Iterable<string>;
  readonly remove?: ReadonlySet<string>;
  /** Tables to treat as if they could not be captured. */
  readonly refused?: ReadonlyMap<string, NotifyError>;
  /** Without it, the plan neither checks the owner nor claims the file. */
  readonly owner?: { readonly id: string; readonly takeOver: boolean };
  /** Changes up to here are known to come from triggers that fitted their tables. */
  readonly soundSeq?: bigint;
  /** Where the numbering goes on if the change table is empty. */
  readonly lastSeq?: bigint;
}

export interface TablePlan {
  readonly statements: readonly string[];
  /** Absent when the table is not to be captured, or cannot be. */
  readonly definition?: TableDefinition;
  readonly error?: NotifyError;
  /** What subscribers may be missing until the statements are run. */
  readonly gap?: Gap;
}

export interface CapturePlan {
  /** What changes the schema, to be run in order in one transaction. */
  readonly statements: readonly string[];
  /** What follows, and changes only rows of our own tables. */
  readonly claim: readonly string[];
  /** Whether the tables that all captured tables share are there. */
  readonly installed: boolean;
  readonly owned: boolean;
  readonly tables: ReadonlyMap<string, TablePlan>;
}

/** Call it in a transaction. Throws if the file has another owner or a newer format. */
export function planCapture(db: Database, request: CaptureRequest): CapturePlan {
  const installation = readInstallation(db);
  const claim = planClaim(db.name, installation, request);
  const planner = new TablePlanner(new Catalog(db), installation, request);
  const names = new Set([...installation.tables.keys(), ...(request.add ?? [])]);
  const tables = new Map([...names].map((name) => [name, planner.plan(name)]));
  const plans = [...tables.values()];
  const width = Math.max(MIN_WIDTH, ...plans.map((plan) => plan.definition?.columns.length ?? 0));
  const prefixes = new Set<string | undefined>([undefined, ...[...names].map(objectPrefix)]);
  const strays = installation.objects.filter((object) => !prefixes.has(prefixOf(object.name)));
  return {
    statements: [
      ...planShared(installation, width, request),
      ...drop(strays),
      ...plans.flatMap((plan) => plan.statements),
    ],
    claim,
    installed: [TABLES, SHAPES, CHANGES].every(installation.has) && installation.owner !== undefined,
    owned: installation.owner === request.owner?.id,
    tables,
  };
}

/** The statements that remove every trace of capture, to be run in one transaction. */
export function planDetach(db: Database): string[] {
  return drop(readInstallation(db).objects.filter((object) => isOurs(object.name)));
}

/** Statements as a person runs them. */
export function toScript(statements: readonly string[]): string {
  return ['BEGIN IMMEDIATE', ...statements, 'COMMIT'].map((statement) => `${statement};`).join('\n');
}

function drop(objects: readonly SchemaObject[]): string[] {
  const ofType = (type: string) => objects.filter((object) => object.type === type);
  return [...ofType('trigger'), ...ofType('table')].map(({ type, name }) => `DROP ${type.toUpperCase()} "${name}"`);
}

function insertGap({ code, table }: Gap, condition = ''): string {
  const name = table ? quoteText(table.name) : 'NULL';
  return `INSERT INTO ${CHANGES} (at, op, v1, v2) SELECT ${NOW}, ${Op.gap}, '${code}', ${name}${condition}`;
}

function insertMarker({ lastSeq = 0n }: CaptureRequest): string {
  return `INSERT INTO ${CHANGES} (seq, at, op) VALUES (${lastSeq}, ${NOW}, ${Op.marker})`;
}

function planShared({ has, owner, width }: Installation, wanted: number, request: CaptureRequest): string[] {
  const statements: string[] = [];
  const columns = valueColumns(wanted);
  if (!has(META)) statements.push(`CREATE TABLE ${META} (format INTEGER, owner TEXT)`);
  if (owner === undefined) statements.push(`INSERT INTO ${META} (format) VALUES (${FORMAT_VERSION})`);
  if (!has(TABLES)) statements.push(`CREATE TABLE ${TABLES} (name TEXT, shape INTEGER)`);
  if (!has(SHAPES)) statements.push(`CREATE TABLE ${SHAPES} (id INTEGER PRIMARY KEY, definition TEXT)`);
  if (has(CHANGES)) {
    return [...statements, ...columns.slice(width).map((column) => `ALTER TABLE ${CHANGES} ADD COLUMN ${column}`)];
  }
  const create = `CREATE TABLE ${CHANGES} (seq INTEGER PRIMARY KEY, at, op, shape, ${columns.join(', ')})`;
  return [...statements, create, insertMarker(request)];
}

function planClaim(path: string, { has, hasChanges, owner }: Installation, request: CaptureRequest): string[] {
  const statements = has(CHANGES) && !hasChanges ? [`${insertMarker(request)} ON CONFLICT DO NOTHING`] : [];
  if (!request.owner || owner === request.owner.id) return statements;
  if (typeof owner === 'string') {
    if (!request.owner.takeOver) throw otherOwnerError(path, owner);
    statements.push(insertGap(Gaps.takenOver));
  }
  return [...statements, `UPDATE ${META} SET owner = ${quoteText(request.owner.id)}`];
}

class TablePlanner {
  readonly #catalog: Catalog;
  readonly #installation: Installation;
  readonly #request: CaptureRequest;
  readonly #shapes: Map<number, string>;

  constructor(catalog: Catalog, installation: Installation, request: CaptureRequest) {
    this.#catalog = catalog;
    this.#installation = installation;
    this.#request = request;
    this.#shapes = new Map(installation.shapes);
  }

  plan(name: string): TablePlan {
    const prefix = objectPrefix(name);
    const present = this.#installation.objects.filter((object) => object.name.startsWith(prefix));
    if (this.#request.remove?.has(name)) return { statements: [...drop(present), ...this.#unlist(name)] };
    const definition = this.#request.refused?.get(name) ?? this.#define(name);
    if (!(definition instanceof NotifyError)) return this.#renew(definition, present);
    if (typeof this.#installation.tables.get(name) !== 'number')
      return { statements: drop(present), error: definition };
    const gap = { ...Gaps.tableGone, table: { schema: '', name } };
    return { statements: [...drop(present), ...this.#list(name, null), insertGap(gap)], error: definition, gap };
  }

  #define(name: string): TableDefinition | NotifyError {
    try {
      return (
        this.#catalog.define(name) ??
        new NotifyError({
          code: 'SQLITE_TABLE_MISSING',
          message: `There is no table "${name}"`,
          remedy: 'Capture starts when it is created.',
          transient: true,
        })
      );
    } catch (error) {
      if (error instanceof NotifyError) return error;
      throw error;
    }
  }

  #renew(definition: TableDefinition, present: readonly StoredObject[]): TablePlan {
    const { name } = definition;
    const listed = this.#installation.tables.get(name);
    const [shapeId, storeShape] = this.#shape(definition);
    const fits = typeof listed === 'number' && this.#fits(definition, listed, present);
    if (fits && listed === shapeId) return { statements: storeShape, definition };
    const statements = [
      ...drop(present),
      ...storeShape,
      ...captureObjects(definition, shapeId).map((object) => object.sql),
      ...this.#list(name, shapeId),
    ];
    // Triggers that fit under another shape id are what RENAME COLUMN leaves. They have missed nothing.
    if (listed === undefined || fits) return { statements, definition };
    const logsEveryWrite = LOGGING_TRIGGERS.every((suffix) =>
      present.some((object) => object.name === objectPrefix(name) + suffix && isOn(object, name)),
    );
    const gap = { ...(logsEveryWrite ? Gaps.triggersOutdated : Gaps.triggersLost), table: { schema: '', name } };
    const written = `SELECT 1 FROM ${CHANGES} WHERE seq > ${this.#request.soundSeq ?? 0n} AND shape = ${listed}`;
    statements.push(insertGap(gap, logsEveryWrite ? ` WHERE EXISTS (${written})` : ''));
    return { statements, definition, gap };
  }

  /** Whether the objects are the right ones, in the right order, and newer than the application's own triggers. */
  #fits(definition: TableDefinition, shapeId: number, present: readonly StoredObject[]): boolean {
    const sqlOf = (objects: readonly SchemaObject[]) =>
      // Git and editors may change the line ends of a script that was run by hand.
      objects.map((object) => object.sql.replaceAll('\r\n', '\n')).join(';');
    const byType = (type: string) => present.filter((object) => object.type === type);
    if (sqlOf([...byType('table'), ...byType('trigger')]) !== sqlOf(captureObjects(definition, shapeId))) return false;
    const triggers = this.#installation.objects.filter(
      (object) => object.type === 'trigger' && isOn(object, definition.name),
    );
    return triggers.slice(triggers.findIndex((object) => present.includes(object))).every(({ name }) => isOurs(name));
  }

  /** An id comes from the content, so that scripts made at different times agree. */
  #shape(definition: TableDefinition): [id: number, statements: string[]] {
    const text = JSON.stringify(shapeOf(definition));
    let id = digest(text).readUIntBE(0, 3) >>> 1;
    while (this.#shapes.has(id) && this.#shapes.get(id) !== text) id++;
    if (this.#shapes.has(id)) return [id, []];
    this.#shapes.set(id, text);
    return [id, [`INSERT INTO ${SHAPES} (id, definition) VALUES (${id}, ${quoteText(text)})`]];
  }

  #unlist(name: string): string[] {
    return this.#installation.tables.has(name) ? [`DELETE FROM ${TABLES} WHERE name = ${quoteText(name)}`] : [];
  }

  #list(name: string, shapeId: number | null): string[] {
    const values = `${quoteText(name)}, ${shapeId ?? 'NULL'}`;
    return [...this.#unlist(name), `INSERT INTO ${TABLES} (name, shape) VALUES (${values})`];
  }
}

const isOn = (object: StoredObject, table: string): boolean => foldName(object.table) === foldName(table);
