import { type Column, newColumnId, type TableShape, tableKey } from '../../../plugin/table.js';
import { alignColumns, type KnownColumn } from '../migrations/column-history.js';
import { type Definition, valueTypeOf } from '../migrations/definition.js';
import type { MigrationWatch } from '../migrations/migration-watch.js';
import type { Remembered, TableMemory } from '../migrations/table-memory.js';
import type { Relation, TypeName } from '../stream/pgoutput-parser.js';
import type { Lookup, ResolvedRelation, Target } from '../stream/streamed-table.js';
import type { ColumnTypes } from './column-types.js';
import type { ColumnFacts } from './table-facts.js';

export const GENERATED_COLUMNS_VERSION = 18;

/** A column as it was written, and as we know it if we do. */
interface SentColumn {
  readonly name: string;
  readonly typeOid: number;
  readonly typeModifier?: number;
  readonly known: KnownColumn | undefined;
  /** Its values in the change at hand, if it is an enum that may have changed. */
  readonly labels?: readonly string[];
}

export interface ShapeOptions {
  readonly version: number;
  readonly types: ColumnTypes;
  readonly tables: TableMemory;
  readonly migrations: MigrationWatch;
}

/**
 * Builds shapes. The stream gives the names and types that a change was written with, and the catalogue only today's
 * keys, labels and column numbers. What we remember of a table bridges the two.
 */
export class ShapeReader {
  readonly #options: ShapeOptions;

  constructor(options: ShapeOptions) {
    this.#options = options;
  }

  /** The table as it is now, if it still exists. */
  async ofTable(oid: number): Promise<TableShape | undefined> {
    const definition = await this.#options.migrations.observe(oid);
    return definition && this.#shape(definition, this.#sentNow(definition), definition);
  }

  /** The tables that a change belongs to: its own, and each watched one that this inherits from. */
  async ofRelation(
    lookup: Lookup,
    typeNames: ReadonlyMap<number, TypeName>,
    isInherited = false,
  ): Promise<ResolvedRelation> {
    const { types, tables, migrations } = this.#options;
    const { relation, partition, labels = [] } = lookup;
    const now = await migrations.observe(relation.oid);
    const parents = await Promise.all((now?.parents ?? []).map((oid) => migrations.observe(oid)));
    await types.load(
      relation.columns.map(({ typeOid }) => typeOid),
      typeNames,
    );
    const isRenamed = now !== undefined && tableKey(now) !== tableKey(relation);
    // The change goes to the entries of the name that it was written under, so it needs the column ids that they know.
    const remembered = tables.get(now && now.parents.length > 0 ? now : relation);
    const aligned = this.#align(relation, now, remembered);
    const sent = relation.columns.map((column, index) => ({
      ...column,
      known: aligned[index],
      labels: labels.filter((label) => label.index === index).map(({ text }) => text),
    }));
    const isPartGone = partition && !now?.parts.some(({ oid }) => oid === partition.oid);
    if (now && !isRenamed && (isPartGone || this.#isOutdated(sent, now))) migrations.noteAltered(now);
    return {
      shape: this.#shape(relation, sent, now, remembered),
      children: now?.parts.flatMap(({ oid, isPartition }) => (isPartition ? [] : oid)),
      parents: parents.flatMap((parent) =>
        parent && tables.get(parent).mark !== undefined ? this.#asParent(sent, parent) : [],
      ),
      // Without the history, a column that is gone or has another name may be one that a file used to hide.
      isWithheld: isInherited && sent.some(({ name, known }) => name !== known?.names[0] || known.isDropped),
      watchedAs: isRenamed && tables.get(now).mark !== undefined ? now : undefined,
    };
  }

  /** A child has each column of its parent, under the same name but perhaps in another place. */
  #asParent(ofChild: readonly SentColumn[], parent: Definition): Target {
    const columns: number[] = [];
    const sent = this.#sentNow(parent).flatMap(({ name, known }) => {
      const index = ofChild.findIndex((column) => !column.known?.isDropped && column.known?.names[0] === name);
      const column = ofChild[index];
      if (column) columns.push(index);
      return column ? [{ ...column, known }] : [];
    });
    if (this.#isOutdated(sent, parent)) this.#options.migrations.noteAltered(parent);
    return { shape: this.#shape(parent, sent, parent), columns };
  }

  #isSent({ generated }: ColumnFacts): boolean {
    return !generated || this.#options.version >= GENERATED_COLUMNS_VERSION;
  }

  #sentNow(definition: Definition): SentColumn[] {
    const known = new Map(this.#options.tables.get(definition).columns?.map((column) => [column.number, column]));
    return definition.columns
      .filter((column) => this.#isSent(column))
      .map((column) => ({ ...column, known: known.get(column.number) }));
  }

  #isOutdated(sent: readonly SentColumn[], now: Definition): boolean {
    const outline = (columns: readonly SentColumn[]) => JSON.stringify(columns.map((it) => [it.name, valueTypeOf(it)]));
    const isRelabelled = sent.some(({ labels, known }) => labels?.some((label) => !known?.labels?.includes(label)));
    return isRelabelled || outline(sent) !== outline(this.#sentNow(now));
  }

  #align(relation: Relation, now: Definition | undefined, remembered: Remembered): (KnownColumn | undefined)[] {
    const { definition, columns = [] } = remembered;
    if (definition?.oid !== relation.oid) {
      return relation.columns.map(({ name }) => columns.find((it) => !it.isDropped && it.names[0] === name));
    }
    const present = this.#sentNow(definition);
    const isPresent = (column: { readonly name: string }, index: number) => column.name === present[index]?.name;
    if (relation.columns.length === present.length && relation.columns.every(isPresent)) {
      return present.map(({ known }) => known);
    }
    const candidates = Array.from({ length: definition.columnCount }, (_, index) => {
      const known = columns.find(({ number }) => number === index + 1);
      return { known, isAlwaysSent: now !== undefined && present.some((column) => column.known === known) };
    });
    return alignColumns(relation.columns, candidates);
  }

  #shape(
    table: Relation | Definition,
    sent: readonly SentColumn[],
    now: Definition | undefined,
    remembered = this.#options.tables.get(table),
  ): TableShape {
    const taken = new Set<string>();
    const knownIds = new Set(sent.flatMap(({ known }) => known?.id ?? []));
    const ids = sent.map(({ name, known }) => {
      const id = known && !taken.has(known.id) ? known.id : newColumnId(name, new Set([...knownIds, ...taken]));
      taken.add(id);
      return id;
    });
    // Part of a key tells no rows apart, so it counts as none.
    const hasKey = now?.columns.some(({ keyPosition }) => keyPosition > 0) ?? true;
    const isKeyUnsent = now?.columns.some((column) => column.keyPosition > 0 && !this.#isSent(column));
    const keys = hasKey && !isKeyUnsent ? remembered.keys : [];
    const key = keys?.find((candidate) => candidate.every((id) => taken.has(id))) ?? [];
    const columns = sent.map((column, index): Column => {
      const { name } = column;
      const id = ids[index] ?? name;
      return { name, ...(id !== name && { id }), type: this.#typeOf(column, now), keyPosition: key.indexOf(id) + 1 };
    });
    const unavailable = (now?.columns ?? [])
      .filter((column) => column.generated && !sent.some((other) => other.known?.number === column.number))
      .map((column) => ({
        name: column.name,
        reason: `it is a generated column, which PostgreSQL sends only from version ${GENERATED_COLUMNS_VERSION}`,
      }));
    return {
      schema: table.schema,
      name: table.name,
      columns,
      ...(now?.columns.some(({ hasDeferrableKey }) => hasDeferrableKey) && { hasDeferrableKey: true }),
      ...(now?.parts.some(({ isPartition }) => !isPartition) && { hasChildren: true }),
      ...(unavailable.length > 0 && { unavailable }),
    };
  }

  #typeOf({ typeOid, typeModifier, known, labels = [] }: SentColumn, now: Definition | undefined): Column['type'] {
    const present = now?.columns.find(({ number }) => number === known?.number);
    const type = this.#options.types.typeOf(typeOid, present?.isNondeterministic, typeModifier);
    if (type.kind !== 'enum') return type;
    const fitting = [type.labels, known?.formerLabels].find((all) => labels.every((label) => all?.includes(label)));
    return { ...type, labels: fitting ?? type.labels };
  }
}
