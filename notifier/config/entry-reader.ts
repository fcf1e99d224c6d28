import { invalidValue, repeatedName } from '../../base/config/config-errors.js';
import type { ConfigFile, Locate } from '../../base/config/config-file.js';
import type { Infer, InferValid } from '../../base/config/schema.js';
import type { SchemaReader } from '../../base/config/schema-reader.js';
import type { JsonPath } from '../../base/located-document.js';
import { NotifyError } from '../../base/notify-error.js';
import { type BrokerConfig, type DatabaseConfig, findConnection } from '../../plugin/connection.js';
import { hasOwnEnvelope } from '../messages/message-template.js';
import { checkMetadata } from '../messages/property-path.js';
import { readOptions } from './entry-options.js';
import { entrySchema } from './entry-schema.js';
import { parseTopic, variableNamed } from './parse-topic.js';
import { readFilter } from './read-filter.js';
import type { ConfigContext, ConnectionsConfig, EntryConfig, MetadataConfig, TopicTemplate } from './types.js';

/** Reads the items of one file's `publishMqttMessages`. */
export class EntryReader {
  readonly #file: ConfigFile;
  readonly #reader: SchemaReader;
  readonly #connections: ConnectionsConfig;
  readonly #context: ConfigContext;
  readonly #named = new Map<string, JsonPath>();

  constructor(file: ConfigFile, reader: SchemaReader, connections: ConnectionsConfig, context: ConfigContext) {
    this.#file = file;
    this.#reader = reader;
    this.#connections = connections;
    this.#context = context;
  }

  /** Returns nothing once the file has a mistake. */
  read(index: number, database: DatabaseConfig | undefined): EntryConfig | undefined {
    const path = ['publishMqttMessages', index];
    const read = this.#reader.read(path, entrySchema);
    const mentions = (key: string) => this.#reader.mentions([...path, key]);
    const isOutbox = read.payloadField !== undefined;
    const written: typeof read = isOutbox && !mentions('triggers') ? { ...read, triggers: ['insert'] } : read;
    const locate = locateWithin(this.#file.locate, path);
    this.#claimName(path, written.name);
    if (written.includeExistingRecords && written.triggers?.includes('insert') === false) {
      this.#file.report(locate(['includeExistingRecords']), existingNeedsInserts());
    }
    const topicTemplate = this.#topic(written.topic, locate);
    const broker = this.#broker(written.brokerConnectionName, locate);
    const filter = readFilter(this.#file, written.recordFilter, locate, this.#connections);
    const layout = {
      ...readOptions(written, {
        maskKey: this.#connections.maskKey,
        source: this.#context.sources.find(({ type }) => type === database?.type),
        json: () => this.#file.json.compact(this.#file.nodeAt(path) ?? this.#file.json.root),
        mentions,
        report: (at, error, offset) => this.#file.report(locate(at, offset), error),
      }),
      includeMetadata: this.#metadata(written.includeMetadata ?? [], path),
      includePrimaryKey: written.includePrimaryKey ?? this.#connections.defaultIncludePrimaryKey,
      tagChanges: written.tagChanges ?? this.#connections.defaultTagChanges,
      fixedOutput: written.fixedOutput ?? false,
      includeExistingRecords: written.includeExistingRecords ?? false,
      recordFormat: isOutbox ? 'flat' : (written.recordFormat ?? 'fields'),
      locate,
    };
    for (const error of checkMetadata(layout)) this.#file.report(locate(['includeMetadata']), error);
    if (!topicTemplate || !broker || this.#file.errorCount > 0) return undefined;
    const valid = written as InferValid<typeof entrySchema>;
    const publisher = this.#context.publishers.find(({ type }) => type === broker.type);
    const entry: EntryConfig = {
      name: valid.name,
      topic: valid.topic,
      topicTemplate,
      broker: broker.name,
      keyed: publisher?.keyed === true,
      qos: valid.QoS,
      retain: valid.retain,
      triggers: [...new Set(valid.triggers)],
      filter,
      includedFields: valid.includedFields,
      revealBeforeValueOnFilteredInsert: valid.revealBeforeValueOnFilteredInsert,
      revealAfterValueOnFilteredDelete: valid.revealAfterValueOnFilteredDelete,
      skipUnchanged: valid.skipUnchanged,
      numberFormat: valid.numberFormat,
      ...layout,
    };
    const needsKeys = entry.keyed && (!publisher?.keysOnlyOrder || broker.plugin !== undefined);
    const clash = entry.batchSize && batchClash(entry, needsKeys);
    if (!clash) return entry;
    const [what, remedy] = clash;
    this.#file.report(locate(['batchSize']), invalidValue(`"batchSize" cannot be used with ${what}`, remedy));
    return undefined;
  }

  #claimName(path: JsonPath, name: string | undefined): void {
    if (name === undefined) return;
    const earlier = this.#named.get(name);
    if (earlier) this.#file.reportAt([...path, 'name'], repeatedName('name', this.#file.locate(earlier).line));
    else this.#named.set(name, path);
  }

  #topic(written: string | undefined, locate: Locate): TopicTemplate | undefined {
    if (written === undefined) return undefined;
    const topic = parseTopic(written);
    if (!('error' in topic)) return topic;
    this.#file.report(locate(['topic'], topic.index), topic.error);
    return undefined;
  }

  #broker(name: string | undefined, locate: Locate): BrokerConfig | undefined {
    if (name === undefined) return undefined;
    const broker = findConnection(name, this.#connections.brokers, 'brokers');
    if (!(broker instanceof NotifyError)) return broker;
    this.#file.report(locate(['brokerConnectionName']), broker);
    return undefined;
  }

  #metadata(items: Infer<typeof entrySchema.properties.includeMetadata>, path: JsonPath): MetadataConfig[] {
    return items.flatMap(({ propertyPath }, index) => {
      const node = this.#file.nodeAt([...path, 'includeMetadata', index, 'propertyValue']);
      return node && propertyPath ? { propertyPath, json: this.#file.json.compact(node) } : [];
    });
  }
}

/** What keeps an entry's messages from being the elements of an array, and the remedy. */
export function batchClash(entry: EntryConfig, needsKeys: boolean): [what: string, remedy: string] | undefined {
  const either = 'Remove one of the two.';
  if (entry.retain) return ['"retain", since the broker would keep the last batch in place of the last row', either];
  if (needsKeys) return [`the broker "${entry.broker}", where each message needs the key of its row`, 'Remove it.'];
  if (entry.payloadField !== undefined) return ['"payloadField", whose value need not be JSON', either];
  if (entry.headers?.some(({ parts }) => parts.some((part) => typeof part !== 'string' && !variableNamed(part.name)))) {
    return ['a header that holds a field, since a batch has one set of headers', either];
  }
  if (entry.markTransactions && !hasOwnEnvelope(entry)) {
    const what = `"markTransactions" in the ${entry.recordFormat} format, whose marks are headers of each message`;
    return [what, 'Use the "row" format, or remove one of the two.'];
  }
  const namesOperation = entry.topicTemplate.fields.some(({ name }) => variableNamed(name) === '$operation');
  if (entry.recordFormat !== 'flat' || !entry.triggers.includes('delete') || namesOperation) return undefined;
  const remedy = 'Put "{$operation}" in the topic, leave "delete" out of "triggers", or use the "row" format.';
  return ['deletes in the flat format, which are empty payloads', remedy];
}

export function existingNeedsInserts(): NotifyError {
  return invalidValue(
    '"includeExistingRecords" sends rows as inserts, but "triggers" leaves those out',
    'Add "insert" to "triggers", or remove "includeExistingRecords".',
  );
}

function locateWithin(locate: Locate, base: JsonPath): Locate {
  return (path, offset) => locate([...base, ...path], offset);
}
