import { flagField, includePrimaryKeyField, nameField, tagChangesField } from '../../base/config/schema.js';
import { MAX_TOPIC_BYTES } from './parse-topic.js';

const TRIGGERS = ['insert', 'update', 'delete'] as const;
const FIELD_NAME = { type: 'string', minLength: 1 } as const;

export const entrySchema = {
  type: 'object',
  description: 'Sends the changes of a view of the table to one topic on one broker.',
  required: ['topic', 'brokerConnectionName'],
  properties: {
    name: { type: 'string', minLength: 1, description: 'Lets the entry keep its backlog when its topic changes.' },
    topic: {
      type: 'string',
      minLength: 1,
      maxBytes: MAX_TOPIC_BYTES,
      description:
        'The topic to publish to. "{id}" stands for the value of the field id, as "{$table}", "{$schema}" and "{$operation}" do for theirs.',
    },
    brokerConnectionName: nameField('An entry of "brokers" in dbnotifyconnections.json.'),
    QoS: {
      type: 'integer',
      enum: [0, 1, 2],
      description: 'The MQTT quality of service. By default 2, or 1 on a broker that has no QoS 2.',
    },
    triggers: {
      type: 'array',
      items: { type: 'string', enum: TRIGGERS },
      minItems: 1,
      maxItems: 3,
      default: TRIGGERS,
      description: 'The operations to send, as seen through the filter. With "payloadField", by default only inserts.',
    },
    recordFilter: {
      type: 'string',
      maxBytes: 65_000,
      default: '',
      description: 'A C-style expression that selects the rows of the view. Empty selects all.',
    },
    includedFields: {
      type: 'array',
      items: FIELD_NAME,
      default: [],
      description: 'The fields to send. Empty sends all.',
    },
    excludedFields: { type: 'array', items: FIELD_NAME, description: 'The fields to leave out.' },
    maskedFields: {
      type: 'array',
      description: 'The fields to send as a keyed hash or a constant, in place of their values.',
      items: {
        type: 'object',
        required: ['fieldName'],
        properties: {
          fieldName: { ...FIELD_NAME, description: 'The field to mask.' },
          constant: { type: 'string', description: 'The text to send. Without it, a hash under "maskKey" is sent.' },
        },
      },
    },
    reviewedFields: {
      type: 'array',
      items: FIELD_NAME,
      description: 'New fields that may be sent, although a hidden one has gone and they could hold its values.',
    },
    payloadField: { ...FIELD_NAME, description: 'The field whose value is the whole payload, as in an outbox table.' },
    headers: {
      type: 'object',
      additionalProperties: { type: 'string', maxBytes: MAX_TOPIC_BYTES },
      description:
        'Headers to send with each message, by name. In a value, "{id}" stands for the value of the field id.',
    },
    includeMetadata: {
      type: 'array',
      default: [],
      description: 'Properties to add to each message, in order.',
      items: {
        type: 'object',
        required: ['propertyPath', 'propertyValue'],
        properties: {
          propertyPath: { type: 'string', minLength: 1, description: 'Where to put the value, as in "site.lines[0]".' },
          propertyValue: { description: 'Any JSON value.' },
        },
      },
    },
    includePrimaryKey: includePrimaryKeyField,
    tagChanges: tagChangesField,
    fixedOutput: flagField('Writes every property in every message, as null where it has no value.'),
    recordFormat: {
      type: 'string',
      enum: ['fields', 'buffer', 'row', 'flat', 'debezium', 'cloudevents'],
      default: 'fields',
      description:
        'How a message holds the row: a list of fields, base64, "before" and "after" objects, the row alone, or as Debezium or CloudEvents do.',
    },
    revealBeforeValueOnFilteredInsert: flagField('Shows the old values of a row that an update brings into the view.'),
    revealAfterValueOnFilteredDelete: flagField('Shows the new values of a row that an update takes out of the view.'),
    skipUnchanged: flagField('Drops an update in which no included field changed.'),
    whenChanged: {
      type: 'array',
      items: FIELD_NAME,
      minItems: 1,
      description: 'Sends an update only if one of these fields changed.',
    },
    markTransactions: flagField("Gives each message its place in its transaction, and marks the entry's last."),
    numberFormat: {
      type: 'string',
      enum: ['number', 'string'],
      default: 'number',
      description: '"string" quotes 64-bit integers and decimals, for readers that would round them.',
    },
    includeExistingRecords: flagField('First sends the rows that are now in the view.'),
    batchSize: {
      type: 'integer',
      minimum: 1,
      maximum: 10_000,
      description: 'Sends JSON arrays of up to this many messages. It never waits to fill one.',
    },
    retain: flagField('Asks the broker to keep the last message of the topic.'),
  },
} as const;
