// The limit for any reader in Node: counts the slot's row messages, and decodes, stores and sends nothing.
// It prints its count at each of `marks`, and for any change past the last.
import pg from 'pg';

const XLOG_DATA = 'w'.charCodeAt(0);
const XLOG_HEADER_BYTES = 25;
const [INSERT, UPDATE, DELETE] = Buffer.from('IUD');

const { url, slot, publication, marks } = JSON.parse(process.argv[2]);
const client = new pg.Client({ connectionString: url, replication: 'database' });
await client.connect();

let count = 0;
let nextMark = marks.shift();
client.connection.on('replicationStart', () => console.log('ready'));
client.connection.on('copyData', ({ chunk }) => {
  const tag = chunk[XLOG_HEADER_BYTES];
  if (chunk[0] !== XLOG_DATA || (tag !== INSERT && tag !== UPDATE && tag !== DELETE)) return;
  if (++count < nextMark) return;
  console.log(String(count));
  nextMark = marks.shift() ?? count + 1;
});
await client.query(
  `START_REPLICATION SLOT ${slot} LOGICAL 0/0 (proto_version '1', publication_names '${publication}')`,
);
