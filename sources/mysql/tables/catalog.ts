import { matchName } from '../../../base/match-name.js';
import { NotifyError } from '../../../base/notify-error.js';
import { errnoOf, NO_SUCH_TABLE } from '../../../clients/mysql/explain-failure.js';
import { RowBuilder } from '../../../plugin/batch/row-builder.js';
import type { TableRequest } from '../../../plugin/source.js';
import type { TableName, TableShape } from '../../../plugin/table.js';
import { Batcher } from '../../batcher.js';
import { EventType, queryContext, queryText, typeOf } from '../binlog/events.js';
import type { LogSource } from '../binlog/read-log.js';
import { readTransactions } from '../binlog/transactions.js';
import type { Place } from '../position.js';
import { type Charsets, loadCharsets } from '../rows/charsets.js';
import type { ColumnDefinition, Query } from '../rows/columns.js';
import { type DescribedTable, describeTable } from '../rows/describe-table.js';
import { GROUP_TABLE, type Server } from '../server.js';
import { type Effect, effectsOf } from './statements.js';
import type { TableTracker } from './table-tracker.js';
import { namesOf, type TrackedTable, withIds, withTrackedIds } from './tracked-table.js';

/** Only a migration needs to be read to its end. */
const WRITE = /^\s*(INSERT|REPLACE|UPDATE|DELETE)\b.{0,1000}/is;
const UNLOGGED_FAMILIES = ['uuid', 'inet4', 'inet6', 'vector', 'jsonText'];

/** Says what the tables are now, with the column ids that the stream will have given them when it gets there. */
export class Catalog {
  /** Where the stream is, once there is one. */
  streamPlace: () => Promise<Place | undefined> = async () => undefined;
  readonly #server: Server;
  readonly #source: LogSource;
  readonly #tracker: TableTracker;
  readonly #query: Query;
  readonly #lookAhead = Batcher.shared(() => this.#tablesAtEnd());
  readonly #listing = Batcher.shared(() =>
    this.#server.sql.query<{ name: string; type: string }>(
      'SELECT TABLE_NAME AS name, TABLE_TYPE AS type FROM information_schema.TABLES WHERE TABLE_SCHEMA = database() AND TABLE_NAME <> ? ORDER BY 1',
      [GROUP_TABLE],
    ),
  );
  #charsets: Promise<Charsets> | undefined;

  constructor(server: Server, source: LogSource, tracker: TableTracker) {
    this.#server = server;
    this.#source = source;
    this.#tracker = tracker;
    this.#query = (sql, values) => server.sql.query(sql, values);
  }

  charsets(): Promise<Charsets> {
    this.#charsets ??= loadCharsets(this.#query);
    return this.#charsets;
  }

  async list(): Promise<TableName[]> {
    return (await this.#listing.call()).flatMap(({ name, type }) =>
      type === 'BASE TABLE' ? { schema: '', name } : [],
    );
  }

  present(name: string): Promise<DescribedTable | undefined> {
    return describeTable(this.#query, { schema: this.#server.schema, name }).catch((error: unknown) => {
      if (errnoOf(error) !== NO_SUCH_TABLE) throw error;
      return undefined;
    });
  }

  async describe(request: TableRequest): Promise<TableShape | undefined> {
    const name = await this.#find(request);
    if (name === undefined) return undefined;
    const tracked = this.#tracker.get(name) ?? (await this.track(name));
    const present = await this.present(name);
    if (!present || namesOf(present.shape) === namesOf(tracked.shape))
      return present && withIds(present.shape, tracked.shape);
    const ahead = (await this.#lookAhead.call()).get(name);
    const isSame = namesOf(present.shape) === namesOf(((await this.present(name)) ?? tracked).shape);
    return isSame ? withTrackedIds(present.shape, ahead) : this.describe(request);
  }

  /** Starts to follow a table from the end of the log, unless it is followed already. */
  async track(name: string): Promise<TrackedTable> {
    const present = await this.present(name);
    // Without a readable log there is no stream either, and `plan` says why.
    const end = await this.#server
      .end()
      .catch((error: NotifyError) => (error.transient ? Promise.reject(error) : undefined));
    const table = this.#tracker.get(name) ?? {
      shape: withIds(present?.shape ?? { schema: '', name, columns: [] }, undefined),
      declared: unloggedTypes(present?.columns ?? []),
      isGone: !present,
      from: end,
    };
    this.#tracker.set(table);
    return table;
  }

  /** With folded names. */
  effectsOf(event: Buffer, charsets: Charsets): Effect[] {
    const { database, collation = 0, hasBackslashEscapes } = queryContext(event);
    const text = decode(queryText(event), charsets, collation);
    const sql = WRITE.exec(text)?.[0] ?? text;
    return effectsOf(hasBackslashEscapes ? sql : sql.replaceAll('\\', '\\\\'), database).map((effect) => {
      if (!effect.table) return effect;
      const table = this.#server.folded(effect.table);
      return effect.kind === 'rename' ? { ...effect, table, to: this.#server.folded(effect.to) } : { ...effect, table };
    });
  }

  async #find({ schema, name }: TableRequest): Promise<string | undefined> {
    const refuse = (message: string, remedy: string) => new NotifyError({ code: 'MYSQL_TABLE_NAME', message, remedy });
    if (!name) throw refuse('A MySQL table needs a name', 'Give "tableName".');
    if (schema && schema.toLowerCase() !== this.#server.schema.toLowerCase()) {
      const message = `"ownerName" is ${JSON.stringify(schema)}, but "url" names the database ${JSON.stringify(this.#server.schema)}`;
      throw refuse(message, 'Leave out "ownerName". Each MySQL database needs its own entry in "databases".');
    }
    const matches = matchName(name, await this.#listing.call(), (table) => table.name).map((table) => table.name);
    if (matches.length <= 1) return matches[0];
    throw refuse(
      `${name} could be any of ${matches.join(', ')}`,
      'Spell the name with the same case as the database does.',
    );
  }

  /** Reads the backlog's migrations on a connection of its own, since a full journal may keep the stream from them. */
  async #tablesAtEnd(): Promise<TableTracker> {
    if (!(await this.streamPlace())) return this.#tracker;
    const charsets = await this.charsets();
    // The place is taken as it is asked for, and so belongs with this copy.
    const [asking, tables] = [this.streamPlace(), this.#tracker.copy()];
    for await (const transaction of readTransactions(this.#source, (await asking) as Place)) {
      const [first] = transaction.events;
      if (!first || (typeOf(first) !== EventType.query && typeOf(first) !== EventType.compressedQuery)) continue;
      for (const table of tables.changedBy(this.effectsOf(first, charsets), transaction)) {
        tables.set(table);
      }
    }
    return tables;
  }
}

export const unloggedTypes = (columns: readonly ColumnDefinition[]): ColumnDefinition[] =>
  columns.filter(({ family, scale }) => UNLOGGED_FAMILIES.includes(family) || scale !== undefined);

function decode(bytes: Buffer, charsets: Charsets, collation: number): string {
  const write = charsets.writerOf(charsets.nameOf(collation) ?? 'binary');
  if (!write) return bytes.toString();
  const text = new RowBuilder(bytes.length);
  const start = text.open(0);
  write(bytes, 0, bytes.length, text);
  return text.bytes.toString('utf8', start, text.length);
}
