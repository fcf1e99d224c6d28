import { dbnotifyLoad, HALF_PRESENT, psqlCopy, psqlMerge, rowInserts } from '../loads/loaders.js';
import { LOAD_COLUMNS, measureLoads } from '../loads/measure-loads.js';
import { ORDER_COLUMNS, ORDER_NAMES } from '../loads/order-files.js';
import { withTopics } from '../loads/with-topics.js';

const CSV = { csv: { columns: Object.entries(ORDER_COLUMNS).map(([name, type]) => ({ name, type })) } };
const JSON_COLUMN = { json: { column: { name: 'j', type: 'jsonb' } } };
const FROM_JSON = Object.fromEntries(ORDER_NAMES.map((name) => [name, `(j->>'${name}')::${ORDER_COLUMNS[name]}`]));

let runs = 0;

const streamJob =
  (topic, value, table = { mode: { insert: {} } }) =>
  ({ kafka }) => [
    `orders-${++runs}.yaml`,
    {
      version: 'v1.0',
      source: { kafka: { brokers: kafka.addresses.plain, topic, value } },
      target: { database: { connection: 'warehouse', tables: [{ table: 'orders', ...table }] } },
    },
  ];

const insert = dbnotifyLoad('dbnotify', streamJob('csv', CSV));
const mapJson = dbnotifyLoad(
  'dbnotify-json',
  streamJob('jsonl', JSON_COLUMN, { mode: { insert: {} }, mapping: FROM_JSON }),
);
const merge = dbnotifyLoad(
  'dbnotify-merge',
  streamJob('csv', CSV, { mode: { merge: { match_columns: ['id'], update_columns: ORDER_NAMES.slice(1) } } }),
  HALF_PRESENT,
);

export const kafkaLoadCases = [
  {
    name: 'load-kafka',
    title: 'Loading from Kafka',
    contenders: [insert, mapJson, merge, psqlCopy, psqlMerge, rowInserts],
    columns: LOAD_COLUMNS,
    measure: (contenders, setting) =>
      withTopics(setting, { kinds: ['csv', 'jsonl'] }, (data) => measureLoads(contenders, { ...setting, ...data })),
  },
  {
    name: 'load-tenfold-kafka',
    title: 'Loading ten times as much from Kafka',
    once: true,
    contenders: [insert, mapJson, psqlCopy],
    columns: LOAD_COLUMNS,
    measure: (contenders, setting) =>
      withTopics(setting, { kinds: ['csv', 'jsonl'], times: 10 }, (data) =>
        measureLoads(contenders, { ...setting, ...data }),
      ),
  },
];
