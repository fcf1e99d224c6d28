import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { decodeRecordBuffer } from '../../dist/notifier/messages/decode-record-buffer.js';
import { DATABASE_TYPES, startStack, tableFile, toYard } from './live-stack.js';

let stack;
before(async () => {
  stack = await startStack();
});
after(() => stack.close());

const CREATE = 'create table berths (berth_no char(3) primary key, quay char(2), vessel varchar(40), agent text)';
const WRITES = [
  "insert into berths values ('050', 'nw', 'Petrel', 'Saltline')",
  "insert into berths values ('300', 'NW', 'Skua', 'Keelco')",
  "update berths set quay = 'SE' where berth_no = '300'",
  "delete from berths where berth_no = '050'",
];
const ON_QUAY = '!stricmp(quay, "NW")';
const HIGH_NUMBER = 'atoi(berth_no) > 199';

/** Runs the writes under one table file, and resolves to the `count` messages that they give. */
async function messagesOf(t, type, fileOf, count, connections) {
  const database = await stack.open(t, type);
  await database.exec(CREATE);
  const file = fileOf(database);
  const { subscriber } = await stack.run(t, file.dataFilePath ? undefined : database, { file }, { connections });
  for (const sql of WRITES) await database.exec(sql);
  return subscriber.waitFor(count);
}

const summary = ({ topic, qos, json }) => `${topic} ${json.operation} QoS ${qos}`;

for (const type of DATABASE_TYPES) {
  const ownerName = type === 'postgres' ? 'public' : 'harbour';

  test(`${type}: a short file splits operations over topics, with every default`, async (t) => {
    const entries = [
      { topic: 'left', triggers: ['delete'] },
      { topic: 'moored', triggers: ['insert', 'update'] },
    ];
    const messages = await messagesOf(t, type, () => ({ ...tableFile('berths', entries), ownerName }), 4);
    assert.deepEqual(messages.map(summary), [
      'moored insert QoS 2',
      'moored insert QoS 2',
      'moored update QoS 2',
      'left delete QoS 2',
    ]);
    const { transactionTimestamp, transactionID, changeId, ...rest } = messages[2].json;
    assert.deepEqual(rest, {
      operation: 'update',
      serverName: 'dock-2',
      databaseName: 'depot',
      ownerName,
      tableName: 'berths',
      fields: [
        { fieldName: 'berth_no', beforeValue: '300', afterValue: '300', pk: 1, changed: false },
        { fieldName: 'quay', beforeValue: 'NW', afterValue: 'SE', changed: true },
        { fieldName: 'vessel', beforeValue: 'Skua', afterValue: 'Skua', changed: false },
        { fieldName: 'agent', beforeValue: 'Keelco', afterValue: 'Keelco', changed: false },
      ],
    });
    assert.match(transactionTimestamp, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/);
    assert.ok(Math.abs(Date.parse(transactionTimestamp) - Date.now()) < 600_000);
    assert.match(String(transactionID), type === 'postgres' ? /^\d+$/ : /^undefined$/);
    assert.ok(messages[1].json.changeId < changeId && changeId < messages[3].json.changeId);
  });

  test(`${type}: a full file filters, chooses fields and sends record buffers`, async (t) => {
    const chosen = { includedFields: ['vessel', 'berth_no'], recordFormat: 'fields', includePrimaryKey: 'never' };
    const packed = { recordFormat: 'buffer', includePrimaryKey: 'never', tagChanges: 'forEachField' };
    const entries = [
      { topic: 'left', triggers: ['delete'], recordFilter: ON_QUAY, ...chosen },
      { topic: 'high', triggers: ['insert', 'update'], recordFilter: HIGH_NUMBER, ...packed },
    ];
    const messages = await messagesOf(t, type, () => ({ ...tableFile('berths', entries), ownerName }), 4);
    const on = (wanted) => messages.filter(({ topic }) => topic === wanted).map(({ json }) => json);
    const gone = (number, vessel) => [
      { fieldName: 'berth_no', beforeValue: number, changed: true },
      { fieldName: 'vessel', beforeValue: vessel, changed: true },
    ];
    assert.deepEqual(
      on('left').map(({ fields }) => fields),
      [gone('300', 'Skua'), gone('050', 'Petrel')],
    );
    assert.deepEqual(
      on('high').map(({ recordBuffer }) => Object.values(recordBuffer).map((row) => `${decodeRecordBuffer(row)}`)),
      [['300,NW,Skua,Keelco'], ['300,NW,Skua,Keelco', '300,SE,Skua,Keelco']],
    );
  });

  test(`${type}: an entry may set every option at once, over the defaults of the connections file`, async (t) => {
    const entry = {
      topic: 'quay',
      Qos: 1,
      triggers: ['insert', 'update', 'delete'],
      recordFilter: ON_QUAY,
      includedFields: ['quay'],
      includeMetadata: [
        { propertyPath: 'port', propertyValue: { cranes: ['gantry'] } },
        { propertyPath: 'port.cranes[1]', propertyValue: 'mobile' },
        { propertyPath: 'port.tidal', propertyValue: true },
      ],
      fixedOutput: true,
      revealBeforeValueOnFilteredInsert: true,
      revealAfterValueOnFilteredDelete: true,
      includePrimaryKey: 'forEachField',
    };
    const defaults = { defaultIncludePrimaryKey: 'never', defaultTagChanges: 'never' };
    const messages = await messagesOf(t, type, () => tableFile('berths', [entry]), 4, defaults);
    const field = (beforeValue, afterValue) => [{ fieldName: 'quay', beforeValue, afterValue, pk: 0 }];
    assert.deepEqual(
      messages.map(({ json }) => json.fields),
      [field(null, 'nw'), field(null, 'NW'), field('NW', 'SE'), field('nw', null)],
    );
    const { qos, json } = messages[2];
    assert.deepEqual([qos, json.operation, json.error], [1, 'delete', null]);
    assert.deepEqual(json.port, { cranes: ['gantry', 'mobile'], tidal: true });
  });
}

for (const suffix of ['', '#berths']) {
  test(`a dataFilePath of depot.db${suffix} needs no database entry, and its entries may share a topic`, async (t) => {
    const publishMqttMessages = [
      { topic: 'berths', triggers: ['delete'], recordFilter: ON_QUAY, includePrimaryKey: 'never' },
      { topic: 'berths', triggers: ['insert', 'update'], QoS: 0, recordFilter: HIGH_NUMBER },
    ].map(toYard);
    const fileOf = ({ settings }) => ({ dataFilePath: settings.path + suffix, publishMqttMessages });
    const messages = await messagesOf(t, 'sqlite', fileOf, 4);
    // A subscriber may be handed a QoS 0 message while an earlier one of QoS 2 is still in its handshake.
    assert.deepEqual(messages.map(summary).sort(), [
      'berths delete QoS 2',
      'berths delete QoS 2',
      'berths insert QoS 0',
      'berths update QoS 0',
    ]);
    assert.deepEqual([messages[0].json.databaseName, messages[0].json.tableName], ['depot', 'berths']);
  });
}
