import { nameField } from '../../base/config/schema.js';

/** The items of `publishMqttMessages` are checked one by one, against `entrySchema`. */
export const tableFileSchema = {
  type: 'object',
  description: 'One table or all that match a glob, and the messages that their changes give.',
  required: ['publishMqttMessages'],
  properties: {
    databaseName: nameField('An entry of "databases" in dbnotifyconnections.json.'),
    ownerName: {
      ...nameField('The PostgreSQL schema; empty means "public". For SQLite it is only repeated in messages.'),
      minLength: 0,
      default: '',
    },
    tableName: nameField('The table to watch, or a glob with "*" and "?" for all that match, later ones too.'),
    excludedTables: {
      type: 'array',
      items: nameField('The name of a table, or a glob.'),
      description: 'The tables that a glob leaves out.',
    },
    dataFilePath: {
      type: 'string',
      minLength: 1,
      description: 'A SQLite file, followed by "#" and the table or a glob if it has more than one.',
    },
    publishMqttMessages: { type: 'array', description: 'A list with one entry for each topic and broker.' },
  },
} as const;
