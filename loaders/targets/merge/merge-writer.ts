import type { NotifyError } from '../../../base/notify-error.js';
import type { TableEvent } from '../../../plugin/chunk.js';
import { type RowSet, sameFields } from '../../../plugin/row-set.js';
import type { ColumnTypes } from '../../../plugin/target.js';
import type { Field } from '../../../plugin/values.js';
import { BEFORE_FIELD, LACKING_FIELD, type MappedSettings } from '../../../plugin/write/merge.js';
import type { TableWriter, WriterContext } from '../database/table-writer.js';
import { Copies } from './copies.js';
import { type MemberCopy, memberCopy } from './member-copy.js';
import { planPath } from './plan-path.js';
import { type ResolvedTable, resolveTable } from './resolve-table.js';
import { ResyncKeys } from './resync-keys.js';
import { refuseRetyped, sourceTypes } from './source-types.js';
import type { RowPath, Tracking } from './table-load.js';
import { WholeSets } from './whole-sets.js';

export class MergeWriter implements TableWriter {
  /** As they were at the opening. */
  columnTypes: [ColumnTypes[number]] = [new Map()];
  readonly #settings: MappedSettings;
  readonly #context: WriterContext;
  readonly #wholeSets: WholeSets;
  readonly #copies: Copies;
  #tables: readonly ResolvedTable[] = [];
  #planned: { readonly fields: readonly Field[]; readonly path: RowPath } | undefined;
  #memberCopy: MemberCopy | undefined;
  #tracking: readonly Tracking[] = [];

  private constructor(settings: MappedSettings, context: WriterContext) {
    this.#settings = settings;
    this.#context = context;
    this.#copies = new Copies(settings, context);
    this.#wholeSets = new WholeSets(context.connection, (rows, whole) => this.#writePart(rows, whole));
  }

  static async open(settings: MappedSettings, context: WriterContext): Promise<MergeWriter> {
    const writer = new MergeWriter(settings, context);
    await writer.#resolve();
    writer.columnTypes = [sourceTypes(settings, writer.#tables)];
    if (settings.fields) await writer.#plan(settings.fields);
    writer.#memberCopy = await memberCopy(settings, writer.#tables, context.connection);
    return writer;
  }

  get members() {
    return this.#memberCopy?.members;
  }

  /** What a batch runs, once the fields are known. */
  get statements(): readonly string[] | undefined {
    const [usual, direct] = [this.#planned?.path.statements, this.#memberCopy?.statements];
    return usual && direct
      ? ['-- Records whose members are plain values', ...direct, '-- Any others', ...usual]
      : usual;
  }

  async prepare({ fields }: RowSet): Promise<void> {
    const isPlanned = this.#memberPath(fields) || (this.#planned && sameFields(this.#planned.fields, fields));
    if (!isPlanned || (await this.#gainedColumn(fields))) {
      // When a source table gains a column, the target has often gained it too.
      await this.#resolve();
      if (!this.#settings.isChanges)
        refuseRetyped(fields, this.columnTypes[0], sourceTypes(this.#settings, this.#tables));
      await this.#plan(fields);
    }
    await this.#copies.begin();
    // Asked each time, since another host may have begun or ended a resync.
    const tracking: Tracking[] = [];
    for (const table of this.#tables) {
      const keys = this.#settings.ownsTables ? this.#keysOf(table) : undefined;
      tracking.push({ copy: this.#copies.of(table), resync: (await keys?.isUnderWay()) ? keys : undefined });
    }
    this.#tracking = tracking;
  }

  write(rows: RowSet, whole: RowSet): Promise<number> {
    const hasKeys = this.#tables.some(({ keys }) => keys.length > 0);
    return hasKeys ? this.#wholeSets.write(rows, whole) : this.#writePart(rows, whole);
  }

  #writePart(rows: RowSet, whole: RowSet): Promise<number> {
    if (!this.#planned) throw new Error('Rows were written before they were prepared for');
    return (this.#memberPath(rows.fields) ?? this.#planned.path).write(rows, whole, this.#tracking);
  }

  #memberPath(fields: readonly Field[]): RowPath | undefined {
    return this.#memberCopy && sameFields(this.#memberCopy.members, fields) ? this.#memberCopy : undefined;
  }

  async apply({ kind }: TableEvent): Promise<void> {
    if (this.#settings.tracksRows) return this.#copies.sweep(kind);
    if (!this.#settings.ownsTables) return;
    await this.#copies.begin();
    const ended = new Set<string>();
    // Backwards, since a table that refers to another is listed after it.
    for (const table of this.#tables.toReversed()) {
      const keys = this.#keysOf(table);
      const copy = this.#copies.of(table);
      const remove = (run: (action: string) => Promise<void>) =>
        copy?.isReferredTo ? copy.remove(table.target.sql, run) : run(`delete from ${table.target.sql}`);
      if (kind !== 'resyncEnd') await copy?.dropWaitingWrites();
      if (kind === 'truncate' || (kind === 'resyncStart' && !keys)) {
        await remove((action) => this.#context.connection.execute(action));
      } else if (keys && !ended.has(keys.name)) {
        ended.add(keys.name);
        await (kind === 'resyncStart' ? keys.start() : remove((action) => keys.end(action)));
      }
    }
  }

  writeWaiting(
    isLast: boolean,
    inTransaction: (work: () => Promise<void>) => Promise<void>,
  ): Promise<NotifyError | undefined> {
    return this.#copies.writeWaiting(isLast, inTransaction);
  }

  /** Whether a table that is mapped by name now has a column for a field that had none. */
  async #gainedColumn(fields: readonly Field[]): Promise<boolean> {
    for (const { target, mapping, settings } of this.#tables) {
      if (mapping) continue;
      const known = new Set([BEFORE_FIELD, LACKING_FIELD, ...target.columns].map(({ name }) => name.toLowerCase()));
      const unused = new Set(fields.map(({ name }) => name.toLowerCase()).filter((name) => !known.has(name)));
      const now = unused.size > 0 ? await this.#context.connection.findTable(settings.name) : undefined;
      if (now?.columns.some(({ name }) => unused.has(name.toLowerCase()))) return true;
    }
    return false;
  }

  #keysOf(table: ResolvedTable): ResyncKeys | undefined {
    return table.keys.length > 0 ? new ResyncKeys(this.#context, table) : undefined;
  }

  async #resolve(): Promise<void> {
    const tables: ResolvedTable[] = [];
    for (const table of this.#settings.tables) tables.push(await resolveTable(this.#context.connection, table));
    this.#tables = tables;
    this.#copies.follow(tables);
  }

  async #plan(fields: readonly Field[]): Promise<void> {
    this.#planned = { fields, path: await planPath(this.#settings, this.#tables, fields, this.#context.connection) };
  }
}
