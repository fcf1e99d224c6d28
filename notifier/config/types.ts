import type { KeyObject } from 'node:crypto';
import type { Locate } from '../../base/config/config-file.js';
import type { FunctionDefinition, ParsedFilter } from '../../filters/index.js';
import type { BrokerConfig, DatabaseConfig } from '../../plugin/connection.js';
import type { Connector } from '../../plugin/connector.js';
import type { PublisherPlugin, Qos } from '../../plugin/publisher.js';
import type { SourcePlugin } from '../../plugin/source.js';

export interface ConfigContext {
  readonly configDir: string;
  readonly env: NodeJS.ProcessEnv;
  readonly sources: readonly SourcePlugin[];
  readonly publishers: readonly PublisherPlugin[];
  readonly functions?: readonly FunctionDefinition[];
  readonly targets?: readonly Connector[];
}

export type TagRule = 'forEachField' | 'forPrimaryKeyFields' | 'never';
export type Trigger = 'insert' | 'update' | 'delete';

export interface ConnectionsConfig {
  readonly serverName: string;
  readonly failoverGroup?: string;
  /** A pino level. */
  readonly logLevel: string;
  readonly defaultIncludePrimaryKey: TagRule;
  readonly defaultTagChanges: TagRule;
  readonly journal: { readonly maxBytes: number; readonly keepHours: number; readonly whenFull: 'pause' | 'skip' };
  /** For the hashes of `maskedFields`. In this form, neither JSON nor a log shows it. */
  readonly maskKey?: KeyObject;
  /** The filter functions that plugins add. */
  readonly functions?: readonly FunctionDefinition[];
  readonly databases: readonly DatabaseConfig[];
  readonly brokers: readonly BrokerConfig[];
}

export interface MetadataConfig {
  readonly propertyPath: string;
  /** The value as compact JSON text, with the digits that the file has. */
  readonly json: string;
}

export interface TopicField {
  readonly name: string;
  /** Where its `{` is in the topic as written. */
  readonly offset: number;
}

export interface TopicTemplate {
  /** The text before each field, and the text after the last. */
  readonly texts: readonly string[];
  /** Empty for a literal topic. */
  readonly fields: readonly TopicField[];
  /** Where messages without a row go: a literal topic itself, else the text before the first field and `_events`. */
  readonly eventsTopic: string;
}

export type MaskConfig = { readonly fieldName: string } & (
  | { readonly constant: string }
  | { readonly constant?: undefined; readonly key: KeyObject }
);

export interface HeaderConfig {
  readonly name: string;
  readonly parts: readonly (string | TopicField)[];
}

export interface EntryOptions {
  /** Its entry's `recordFormat` is `flat`. */
  readonly payloadField?: string | undefined;
  readonly excludedFields?: readonly string[];
  readonly maskedFields?: readonly MaskConfig[];
  readonly reviewedFields?: readonly string[] | undefined;
  readonly whenChanged?: readonly string[] | undefined;
  readonly headers?: readonly HeaderConfig[] | undefined;
  readonly markTransactions?: true;
  readonly batchSize?: number;
  /** Of the `debezium` format alone: what Debezium calls the kind of database. */
  readonly connector?: string | undefined;
  /** Of the `cloudevents` format alone: tells the entry's ids from those of the table's other entries. */
  readonly eventTag?: string;
}

/** One item of `publishMqttMessages`, with its defaults filled in. */
export interface EntryConfig extends EntryOptions {
  readonly name: string | undefined;
  /** As written, so that `{{id}}` and `{id}` identify different entries. */
  readonly topic: string;
  /** With variables among its fields. `topicOf` gives it for a table. */
  readonly topicTemplate: TopicTemplate;
  /** As the connections file spells it. */
  readonly broker: string;
  /** Whether that broker's plugin wants a key with each message. */
  readonly keyed: boolean;
  /** Absent if the entry leaves it open: then 2, or 1 on a broker that has no QoS 2. */
  readonly qos: Qos | undefined;
  readonly retain: boolean;
  readonly includeExistingRecords: boolean;
  readonly triggers: readonly Trigger[];
  readonly filter: ParsedFilter | undefined;
  /** Empty for all. */
  readonly includedFields: readonly string[];
  readonly includeMetadata: readonly MetadataConfig[];
  readonly includePrimaryKey: TagRule;
  readonly tagChanges: TagRule;
  readonly fixedOutput: boolean;
  readonly recordFormat: 'fields' | 'buffer' | 'row' | 'flat' | 'debezium' | 'cloudevents';
  readonly revealBeforeValueOnFilteredInsert: boolean;
  readonly revealAfterValueOnFilteredDelete: boolean;
  readonly skipUnchanged: boolean;
  readonly numberFormat: 'number' | 'string';
  /** Its file names tables by a glob, so a table need not have the fields that it hides. */
  readonly isOfGlob?: true | undefined;
  /** Only on the copy of an entry that a replay sends by. It shows no columns but these, which its table has now. */
  readonly replay?: { readonly id: string; readonly columnIds: ReadonlySet<string> };
  /** Takes a path inside the entry, such as `['includedFields', 2]`. */
  readonly locate: Locate;
}

export interface TableFileConfig {
  /** An entry of `databases`, or one made from `dataFilePath`: type `sqlite`, settings `{ path }`. */
  readonly database: DatabaseConfig;
  readonly ownerName: string;
  /** Absent for a `dataFilePath` without `#table`. */
  readonly tableName: string | undefined;
  /** Only if `tableName` has a wildcard. It is then a glob, unless the database has a table of that very name. */
  readonly excludedTables?: readonly string[] | undefined;
  readonly entries: readonly EntryConfig[];
  readonly locate: Locate;
}
