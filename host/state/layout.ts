/** The version of everything in the state folder: these tables, the batch format and the outbox format. */
export const STATE_FORMAT = 5;

/** "dbnf", which tells our file from any other SQLite database. */
export const APPLICATION_ID = 0x64626e66;

export const STATE_FILE = 'state.db';
export const LOCK_FILE = 'lock';
/** Starts the name of each publisher's own folder. */
export const BROKER_FOLDER = 'broker-';
/** Starts the name of the state folder of each database that a member of a failover group leads. */
export const LEAD_FOLDER = 'lead-';
/** In the host's memory of a folder that has left a database to a group. */
export const JOINED_KEY = 'failoverGroup';

const READERS = 'CREATE TABLE readers (name TEXT PRIMARY KEY, json TEXT NOT NULL);';
/** What the file's names mean, as JSON. Where format 2 left none, the memory scope `shapes` has the table as last seen. */
const MEANINGS = 'ALTER TABLE table_files ADD meaning TEXT;';
/** `last_change` is the id of the last change before any snapshot records at the journal's end, also once it is trimmed. */
const LEDGERS = `
  ALTER TABLE sources ADD last_change TEXT;
  CREATE TABLE ledgers (
    ledger INTEGER, identity TEXT, change INTEGER, held INTEGER NOT NULL, passed INTEGER NOT NULL, mark INTEGER NOT NULL,
    PRIMARY KEY (ledger, identity, change)
  ) WITHOUT ROWID;`;
/** The last id before an upgrade may be gone from the journal, so existing rows sort at the start of a new epoch. */
const NEW_EPOCH = 'UPDATE sources SET epoch = epoch + 1;';
const FORMAT_5 = '-- Stored messages may have headers and ids. Older ones are read as they are.\n';

/** What turns format 1 into 2, and so on. */
export const UPGRADES: readonly string[] = [READERS, MEANINGS, LEDGERS + NEW_EPOCH, FORMAT_5];

export const STATE_TABLES = `
  CREATE TABLE memory (scope TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (scope, key)) WITHOUT ROWID;

  -- head is the number of changes ever stored, and position is where the source goes on.
  CREATE TABLE sources (
    id INTEGER PRIMARY KEY, identity TEXT NOT NULL, name TEXT NOT NULL,
    epoch INTEGER NOT NULL, head INTEGER NOT NULL, position TEXT
  );
  CREATE TABLE shapes (id INTEGER PRIMARY KEY, source INTEGER NOT NULL, json TEXT NOT NULL);
  -- id is (source << 44) + the number of the first change, which saves an index write for each batch.
  CREATE TABLE batches (id INTEGER PRIMARY KEY, count INTEGER NOT NULL, crc INTEGER NOT NULL, bytes BLOB NOT NULL);

  CREATE TABLE table_files (name TEXT PRIMARY KEY, schema TEXT NOT NULL, table_name TEXT NOT NULL, bytes BLOB NOT NULL);
  -- An id is never reused, since stored messages name their route.
  CREATE TABLE routes (id INTEGER PRIMARY KEY, json TEXT NOT NULL);

  -- cursors is a JSON object from source id to the next change to read.
  CREATE TABLE brokers (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, cursors TEXT NOT NULL,
    done INTEGER NOT NULL, released INTEGER NOT NULL, next INTEGER NOT NULL
  );
  -- id is (broker << 44) + the sequence number of the last message.
  CREATE TABLE outbox (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);

  CREATE TABLE snapshots (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
  CREATE TABLE retained (
    broker INTEGER, topic BLOB, route INTEGER NOT NULL, change INTEGER NOT NULL, PRIMARY KEY (broker, topic)
  ) WITHOUT ROWID;
  CREATE INDEX retained_by_route ON retained (broker, route, change);
  CREATE TABLE sweeps (broker INTEGER, route INTEGER, before INTEGER NOT NULL, PRIMARY KEY (broker, route));

  ${READERS}
  ${MEANINGS}
  ${LEDGERS}
`;
