// The databases under test. Every version of a row has a token of its own, so a change is known by its tokens.
// Each keeps a history that owes nothing to dbnotify: a second decoding slot, or audit triggers.
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { waitUntil } from '../support/wait.js';

const ROWS_A_LANE = 10_000_000;
const MAX_STATEMENT_ROWS = 3000;
export const GROUPS = 4;

/** Random statements over the ids of one lane. Lanes share no rows, so their transactions never wait for each other. */
function createLane(random, index, dialect, scale = 1) {
  const first = index * ROWS_A_LANE;
  let last = first;
  return () => {
    const fullSize = random.chance(0.02) ? random.integer(500, MAX_STATEMENT_ROWS) : random.integer(1, 60);
    const size = Math.ceil(fullSize * scale);
    const start = Math.max(first, last - random.integer(0, 400) - size) + 1;
    const rows = `id between ${start} and ${start + size - 1}`;
    const roll = random.next();
    if (roll < 0.1) return `delete from things where ${rows}`;
    if (roll < 0.5) return `update things set grp = (grp + id) % ${GROUPS}, token = token + 1 where ${rows}`;
    last += size;
    return dialect.insert(last - size + 1, last);
  };
}

/**
 * Runs random transactions in each lane at once, through any outage. Resolves to how many changes they made.
 * `pace` is given each transaction's count, and resolves to whether to go on.
 */
async function writeLanes(lanes, changes, random, { connect, rowCount, isMistake, beforeEnd, pace }) {
  let total = 0;
  /** Whether a commit that was cut off took effect does not matter: the history says. */
  async function writeLane(nextStatement) {
    let written = 0;
    await waitUntil(async () => {
      let client;
      try {
        client = await connect();
        while (written < changes / lanes.length) {
          await client.query('begin');
          let count = 0;
          for (let i = random.integer(1, 3); i > 0; i--) count += rowCount(await client.query(nextStatement()));
          const keep = random.chance(0.95);
          if (beforeEnd) await client.query(beforeEnd);
          await client.query(keep ? 'commit' : 'rollback');
          if (keep) written += count;
          if (pace && !(await pace(keep ? count : 0))) break;
        }
        return true;
      } catch (error) {
        if (isMistake(error)) throw error;
        return false;
      } finally {
        await client?.end().catch(() => {});
      }
    }, 'the database to take the writes');
    total += written;
  }
  await Promise.all(lanes.map(writeLane));
  return total;
}

const rowOf = (grp, token) => (token === null ? undefined : { grp, token });
const auditedChange = (each) => ({
  before: rowOf(each.oldGroup, each.oldToken),
  after: rowOf(each.newGroup, each.newToken),
});

export async function openPostgres(server, random, scale) {
  const database = await server.createDatabase();
  await database.query(`create table things (id int primary key, grp int not null, token bigint not null);
    alter table things replica identity full`);
  await database.query("select pg_create_logical_replication_slot('history', 'test_decoding')");
  const insert = (from, to) =>
    `insert into things select g, g % ${GROUPS}, g::bigint * 1000 from generate_series(${from}, ${to}) g`;
  const lanes = [0, 1, 2].map((index) => createLane(random, index, { insert }, scale));
  const driver = {
    connect: () => database.connect(),
    rowCount: (result) => result.rowCount,
    isMistake: (error) => /^(2|42)/.test(error.code ?? ''),
  };

  return {
    name: 'pg',
    type: 'postgres',
    url: database.url,
    write: (changes, pace) => writeLanes(lanes, changes, random, { ...driver, pace }),
    run: (sql) => database.query(sql),
    select: (sql) => database.query(sql),
    async history() {
      const lines = await database.query("select data from pg_logical_slot_peek_changes('history', null, null)");
      return lines.flatMap(({ data }) => {
        const operation = /^table public\.things: (\w+)/.exec(data)?.[1];
        const rows = [...data.matchAll(/grp\[integer]:(\d+) token\[bigint]:(-?\d+)/g)].map(([, grp, token]) => ({
          grp: Number(grp),
          token: Number(token),
        }));
        if (!operation) return [];
        return {
          before: operation === 'INSERT' ? undefined : rows[0],
          after: operation === 'DELETE' ? undefined : rows.at(-1),
        };
      });
    },
  };
}

export function openSqlite(folder, random) {
  const path = join(folder, 'things.db');
  const db = new Database(path, { timeout: 30_000 });
  db.exec(`pragma journal_mode = wal; pragma synchronous = off;
    create table things (id integer primary key, grp int not null, token int not null);
    create table audit (oldGroup, oldToken, newGroup, newToken);
    create trigger audit_i after insert on things begin insert into audit values (null, null, new.grp, new.token); end;
    create trigger audit_u after update on things begin insert into audit values (old.grp, old.token, new.grp, new.token); end;
    create trigger audit_d after delete on things begin insert into audit values (old.grp, old.token, null, null); end`);
  const insert = (from, to) => `with recursive n (g) as (select ${from} union all select g + 1 from n where g < ${to})
    insert into things select g, g % ${GROUPS}, g * 1000 from n`;
  const nextStatement = createLane(random, 0, { insert });

  return {
    name: 'lite',
    type: 'sqlite',
    path,
    async write(changes) {
      let written = 0;
      while (written < changes) {
        db.exec('begin immediate');
        const count = db.prepare(nextStatement()).run().changes;
        const keep = random.chance(0.95);
        db.exec(keep ? 'commit' : 'rollback');
        if (keep) written += count;
        await nextTurn();
      }
      return written;
    },
    run: (sql) => db.exec(sql),
    select: (sql) => db.prepare(sql).all(),
    history: () => db.prepare('select * from audit order by rowid').all().map(auditedChange),
    close: () => db.close(),
  };
}

const SESSION = "use shop; set sql_mode = concat(@@sql_mode, ',PIPES_AS_CONCAT')";

/** A transaction ends by taking a turn, whose lock it holds until it has committed. So the turns are in commit order. */
export async function openMysql(pair, random, scale) {
  const run = (sql) => pair.primary.query(`${SESSION}; ${sql}`).then((results) => results.at(-1));
  const audit = (event, values) => `create trigger audit_${event} after ${event} on things for each row
    insert into audit values (null, @work, ${values})`;
  await pair.primary.query('create database shop');
  await run(`create table things (id int primary key, grp int not null, token bigint not null);
    create table audit (n serial, work char(36), oldGroup int, oldToken bigint, newGroup int, newToken bigint);
    create table turn (n int); insert into turn values (0);
    create table turns (work char(36) primary key, n int);
    create table numbers (n int primary key);
    insert into numbers values ${Array.from({ length: MAX_STATEMENT_ROWS }, (_, n) => `(${n})`)};
    ${audit('insert', 'null, null, new.grp, new.token')};
    ${audit('update', 'old.grp, old.token, new.grp, new.token')};
    ${audit('delete', 'old.grp, old.token, null, null')};
    create user app; grant all on shop.* to app`);
  const insert = (from, to) =>
    `insert into things select n + ${from}, (n + ${from}) % ${GROUPS}, (n + ${from}) * 1000 from numbers where n <= ${to - from}`;
  const lanes = [0, 1, 2].map((index) => createLane(random, index, { insert }, scale));
  const driver = {
    async connect() {
      const client = await pair.primary.connect('shop', { user: 'app' });
      // Locks on gaps would make the lanes wait for each other.
      await client.query('set session transaction isolation level read committed; set @work = uuid()');
      return client;
    },
    rowCount: ([result]) => result.affectedRows,
    isMistake: (error) => /^(2|42)/.test(error.sqlState ?? ''),
    beforeEnd: 'update turn set n = n + 1; insert into turns select @work, n from turn; set @work = uuid()',
  };

  return {
    name: 'my',
    type: 'mysql',
    write: (changes, pace) => writeLanes(lanes, changes, random, { ...driver, pace }),
    run,
    select: run,
    async history() {
      const rows = await run(
        'select audit.* from audit left join turns using (work) order by work is null, turns.n, audit.n',
      );
      return rows.map(auditedChange);
    },
  };
}
