import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { findProgram, needs } from '../support/programs.js';
import { createRandom } from '../support/random.js';
import { createDatabase, record } from './recorder.js';

// Every table has the columns id, a, b and c.
const SCHEMAS = {
  'a rowid key and two unique columns': 'CREATE TABLE t (id INTEGER PRIMARY KEY, a UNIQUE, b TEXT UNIQUE, c REAL)',
  'no key': 'CREATE TABLE t (id, a INT, b TEXT, c REAL)',
  'a text key': 'CREATE TABLE t (id TEXT PRIMARY KEY DESC, a INT, b COLLATE NOCASE, c, UNIQUE (a, b))',
  'no rowid': `CREATE TABLE t (id INT, a INT UNIQUE, b TEXT, c, PRIMARY KEY (b COLLATE NOCASE, id)) WITHOUT ROWID`,
  'strict types': 'CREATE TABLE t (id INTEGER PRIMARY KEY, a INT UNIQUE, b TEXT, c ANY UNIQUE) STRICT',
  'collations that differ from the columns': `CREATE TABLE t (id INTEGER PRIMARY KEY, a, b TEXT COLLATE NOCASE, c);
    CREATE UNIQUE INDEX i ON t (b COLLATE RTRIM); CREATE UNIQUE INDEX j ON t (b COLLATE BINARY, a)`,
  'partial indexes': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b TEXT, c REAL);
    CREATE UNIQUE INDEX "i(" ON t (a) WHERE main.t.c > 1. AND "t"."b" <> 'x' -- ), no
    ; CREATE UNIQUE INDEX j ON t (b) /* WHERE */ WHERE [c] IS NULL OR c < .5`,
  'expression indexes': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b TEXT, c REAL);
    CREATE UNIQUE INDEX i ON t (lower(b) DESC, coalesce(a, ',)') ASC);
    CREATE UNIQUE INDEX j ON t ((b || (a % 2)) COLLATE NOCASE) WHERE c > 0`,
  'expressions that depend on affinity and collation': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b TEXT COLLATE NOCASE, c);
    CREATE UNIQUE INDEX i ON t (a = '1', b = 'X', b = 1, c)`,
  'unique generated columns': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b TEXT, c REAL,
    g AS (a || lower(b)) UNIQUE, h REAL AS (c + a) STORED UNIQUE)`,
  'constraints that replace by themselves': `CREATE TABLE t (id INTEGER PRIMARY KEY ON CONFLICT REPLACE,
    a INT NOT NULL ON CONFLICT REPLACE DEFAULT 2 UNIQUE ON CONFLICT REPLACE, b TEXT UNIQUE ON CONFLICT IGNORE, c)`,
  'a default that is an expression': `CREATE TABLE t (id INTEGER PRIMARY KEY,
    a INT NOT NULL DEFAULT (abs(-1) + 1) UNIQUE, b TEXT NOT NULL DEFAULT x UNIQUE, c)`,
  'a foreign key to itself that sets null': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b TEXT UNIQUE, c UNIQUE,
    FOREIGN KEY (a) REFERENCES t ON DELETE SET NULL, CHECK (a <> id))`,
  'a foreign key to itself that cascades': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b TEXT UNIQUE, c UNIQUE,
    FOREIGN KEY (a) REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE, CHECK (a <> id))`,
  'triggers that write to it again': `CREATE TABLE t (id INTEGER PRIMARY KEY, a INT UNIQUE, b TEXT UNIQUE, c);
    CREATE TRIGGER early BEFORE INSERT ON t BEGIN UPDATE t SET c = coalesce(c, 0) + 1 WHERE a = NEW.a; END;
    CREATE TRIGGER late AFTER INSERT ON t BEGIN UPDATE t SET c = 7 WHERE id = NEW.id; END`,
};

function randomStatement(random, hasRowid) {
  const number = () => random.integer(1, 6);
  const values = {
    id: () => random.pick([number(), number(), `'${number()}'`, 'NULL']),
    a: () => random.pick([number(), number(), `'${number()}'`, 'NULL']),
    b: () => random.pick(["'x'", "'X'", "'x '", "'y'", "'Y'", "'z'", 1, 'NULL']),
    c: () => random.pick([0, 1, 2, 2.5, 'NULL']),
  };
  const row = () => `(${Object.values(values).map((value) => value())})`;
  const rows = () => Array.from({ length: random.integer(1, 3) }, row);
  const column = () => random.pick(Object.keys(values));
  const assignment = (name = column()) => `${name} = ${values[name]()}`;
  const or = random.pick(['', 'OR REPLACE', 'OR REPLACE', 'OR REPLACE', 'OR IGNORE', 'OR FAIL', 'OR ABORT']);
  const where = random.chance(0.1) ? '' : `WHERE ${assignment()}`;
  const insert = `INSERT ${or} INTO t (id, a, b, c) VALUES ${rows()}`;
  return random.pick([
    insert,
    insert,
    insert,
    `${insert} ON CONFLICT DO NOTHING`,
    `${insert} ON CONFLICT DO UPDATE SET ${assignment()}`,
    `UPDATE ${or} t SET ${assignment()} ${where}`,
    `UPDATE ${or} t SET ${assignment()}, ${assignment()} ${where}`,
    hasRowid ? `UPDATE ${or} t SET ${random.pick(['rowid', 'oid'])} = ${number()} ${where}` : insert,
    hasRowid ? `INSERT ${or} INTO t (rowid, a, b) VALUES (${number()}, ${values.a()}, ${values.b()})` : insert,
    `DELETE FROM t ${where}`,
  ]);
}

const rowsOf = (db) => db.prepare('SELECT * FROM t').raw().safeIntegers().all().map(show).sort();
const show = (row) => inspect(row, { breakLength: Infinity });

function replay(copy, changes, { byId, context }) {
  for (const { before, after } of changes) {
    if (before) {
      const at = byId ? copy.findIndex((row) => row.startsWith(`[ ${before[0]}n,`)) : copy.indexOf(show(before));
      assert.notEqual(at, -1, `${show(before)} was reported but was not there\n${context}`);
      copy.splice(at, 1);
    }
    if (after) copy.push(show(after));
  }
  return copy.sort();
}

function attempt(db, sql) {
  try {
    return db.prepare(sql).run();
  } catch (error) {
    return error.message;
  }
}

// SQLite takes other paths for a table that has any trigger, and in a few corners they give other results.
const IDLE_TRIGGERS = ['BEFORE INSERT', 'AFTER INSERT', 'AFTER UPDATE', 'AFTER DELETE']
  .map((event, number) => `CREATE TRIGGER idle${number} ${event} ON t BEGIN SELECT 1; END;`)
  .join('');

const ROUNDS = Number(process.env.DBNOTIFY_TEST_ROUNDS ?? 15);

for (const [label, schema] of Object.entries(SCHEMAS)) {
  const hasRowid = !schema.includes('WITHOUT ROWID');
  // When an update replaces the row's own parent, SQLite gives triggers the row as it was before the SET NULL.
  const byId = schema.includes('SET NULL');

  test(`random writes to a table with ${label} have their usual result, and the changes rebuild it`, async (t) => {
    const { path, db } = createDatabase(t, schema);
    const { db: plain } = createDatabase(t, `${schema}; ${IDLE_TRIGGERS}`);
    const recorder = await record(t, path, ['t']);
    const random = createRandom();
    const copy = [];
    for (let round = 0; round < ROUNDS; round++) {
      const pragmas = `PRAGMA trusted_schema = OFF; PRAGMA recursive_triggers = ${round % 2}`;
      const statements = Array.from({ length: 12 }, () => randomStatement(random, hasRowid));
      const context = [...copy, pragmas, ...statements].join('\n');
      db.exec(pragmas);
      plain.exec(pragmas);
      const expected = statements.map((sql) => attempt(plain, sql));
      assert.deepEqual(
        statements.map((sql) => attempt(db, sql)),
        expected,
        context,
      );
      assert.deepEqual(rowsOf(db), rowsOf(plain), context);
      assert.deepEqual(replay(copy, await recorder.drain(db), { byId, context }), rowsOf(db), context);
    }
    assert.deepEqual(recorder.gaps, []);
  });

  test(`the changes rebuild a table with ${label} that the sqlite3 program writes`, needs('sqlite3'), async (t) => {
    const { path, db } = createDatabase(t, schema);
    const recorder = await record(t, path, ['t']);
    const random = createRandom();
    const script = ['PRAGMA synchronous = OFF', 'PRAGMA trusted_schema = OFF', 'PRAGMA foreign_keys = ON'];
    for (let count = 0; count < ROUNDS * 12; count++) {
      if (count % 50 === 0) script.push(`PRAGMA recursive_triggers = ${(count / 50) % 2}`);
      script.push(randomStatement(random, hasRowid));
    }
    const { stderr } = spawnSync(findProgram('sqlite3'), [path], { input: `${script.join(';\n')};`, encoding: 'utf8' });
    assert.doesNotMatch(stderr, /_dbnotify|no such|unsafe/);
    const changes = await recorder.drain(db);
    assert.ok(changes.length > 10);
    assert.deepEqual(replay([], changes, { byId, context: '' }), rowsOf(db));
  });
}
