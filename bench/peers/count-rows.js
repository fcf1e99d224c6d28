import pg from 'pg';

const XLOG_DATA = 'w'.charCodeAt(0);
const XLOG_HEADER_BYTES = 25;
const [INSERT, UPDATE, DELETE] = Buffer.from('IUD');

/** Reads a slot, prints "ready", and calls `counted` with the total after each row message, which it does not decode. */
export async function countRows({ url, slot, publication }, counted) {
  const client = new pg.Client({ connectionString: url, replication: 'database' });
  await client.connect();
  let count = 0;
  client.connection.on('replicationStart', () => console.log('ready'));
  client.connection.on('copyData', ({ chunk }) => {
    const tag = chunk[XLOG_HEADER_BYTES];
    if (chunk[0] === XLOG_DATA && (tag === INSERT || tag === UPDATE || tag === DELETE)) counted(++count);
  });
  await client.query(
    `START_REPLICATION SLOT ${slot} LOGICAL 0/0 (proto_version '1', publication_names '${publication}')`,
  );
}
