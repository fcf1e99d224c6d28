import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { describe, test } from 'node:test';
import { findProgram, needs } from '../support/programs.js';
import { createDatabase, record, summarize } from './recorder.js';

const T = { schema: '', name: 't' };
const SCHEMA = "CREATE TABLE t (id INTEGER PRIMARY KEY, a, b); INSERT INTO t VALUES (1, 'a1', 'b1'), (2, 'a2', 'b2')";
const ALTERED = 'SQLITE_TABLE_ALTERED';
const LOST = 'SQLITE_TRIGGERS_LOST';
const OUTDATED = 'SQLITE_TRIGGERS_OUTDATED';

const alter = (...clauses) => clauses.map((clause) => `ALTER TABLE t ${clause};`).join(' ');
const ELSEWHERE = 'CREATE TABLE u (x); ALTER TABLE u ADD y; DROP TABLE u;';
const DJANGO_REBUILD = `CREATE TABLE new__t (id INTEGER PRIMARY KEY, a, b TEXT); INSERT INTO new__t SELECT * FROM t;
  DROP TABLE t; ALTER TABLE new__t RENAME TO t; PRAGMA foreign_key_check;`;
const RAILS_REBUILD = `CREATE TEMPORARY TABLE at (id INTEGER PRIMARY KEY, a, b); INSERT INTO at SELECT * FROM t; DROP TABLE t;
  CREATE TABLE t (id INTEGER PRIMARY KEY, a); INSERT INTO t SELECT id, a FROM at; DROP TABLE at;`;

/** Each has a migration, the changes that it sends, its gap if any, and the columns afterwards as `name` or `name:id`. */
const CASES = {
  'a new column': [alter('ADD c DEFAULT 7'), [], ALTERED, 'id a b c'],
  'a dropped column': [
    `UPDATE t SET b = 0 WHERE id = 2; ${alter('DROP a')} REPLACE INTO t VALUES (1, 3); UPDATE t SET b = 4 WHERE id = 1;
     DELETE FROM t WHERE id = 2`,
    ['update id=2 a=a2 b=0', 'delete id=1 b=b1', 'insert id=1 b=3', 'update id=1 b=4', 'delete id=2 b=0'],
    ALTERED,
    'id b',
  ],
  'a drop and a rename under legacy_alter_table': [
    `PRAGMA legacy_alter_table = ON; ${alter('DROP a', 'RENAME b TO c')} INSERT INTO t VALUES (3, 3)`,
    ['insert id=3 b=3'],
    ALTERED,
    'id c:b',
  ],
  'a column that is dropped and added again': [
    `${alter('DROP a')} INSERT INTO t VALUES (3, 3); ${alter('ADD a')} INSERT INTO t VALUES (4, 4, 5)`,
    ['insert id=3 b=3', 'insert id=4 a=5 b=4'],
    ALTERED,
    'id b a',
  ],
  'a last column that is dropped and added again': [alter('DROP b', 'ADD b'), [], ALTERED, 'id a b'],
  'a last column that is away while every row is written': [
    `DELETE FROM t WHERE id = 2; ${alter('DROP b')} UPDATE t SET a = 0; ${alter('ADD b')} UPDATE t SET b = 1`,
    ['delete id=2 a=a2 b=b2', 'update id=1 a=0', 'update id=1 a=0 b=1'],
    ALTERED,
    'id a b',
  ],
  'a last column that is replaced by a new one': [
    `${alter('ADD c')} UPDATE t SET c = 5; ${alter('DROP b', 'RENAME c TO b')}`,
    ['update id=1 a=a1 b=b1', 'update id=2 a=a2 b=b2'],
    ALTERED,
  ],
  'a column that takes the name of a dropped one': [
    `INSERT INTO t VALUES (3, 4, 5); ${alter('DROP a', 'RENAME b TO a')} INSERT INTO t VALUES (6, 'secret')`,
    ['insert id=3 a=4 b=5', 'insert id=6 b=secret'],
    ALTERED,
    'id a:b',
  ],
  'a swap of names': [
    `${alter('RENAME a TO x', 'RENAME b TO a', 'RENAME x TO b')} INSERT INTO t (id, a, b) VALUES (3, 'B', 'A')`,
    ['insert id=3 a=A b=B'],
    ALTERED,
    'id b:a a:b',
  ],
  'a new column with the old name of another': [alter('RENAME a TO "x y"', 'ADD a'), [], ALTERED, 'id x y:a b a:a#2'],
  'a renamed key': [
    `${alter('RENAME id TO n')} DELETE FROM t WHERE n = 1`,
    ['delete id=1 a=a1 b=b1'],
    ALTERED,
    'n:id a b',
  ],
  'a column that comes back generated': [alter('DROP b', 'ADD b AS (a || 1)'), [], ALTERED, 'id a b'],
  "Django's rebuild": [DJANGO_REBUILD, [], LOST, 'id a b'],
  "Rails's rebuild": [RAILS_REBUILD, [], LOST, 'id a'],
  'a rebuild that renames the old table under legacy_alter_table': [
    `PRAGMA legacy_alter_table = ON; ${alter('RENAME TO old')} CREATE TABLE t (id, b);
     INSERT INTO t SELECT id, b FROM old; DROP TABLE old`,
    [],
    LOST,
    'id b',
  ],
  'the loading of a dumped schema': [
    'DROP TABLE t; CREATE TABLE t (id INTEGER PRIMARY KEY, a, b); DELETE FROM _dbnotify_tables',
    [],
    LOST,
  ],
  'a rename that is undone': [
    `${alter('RENAME a TO x')} UPDATE t SET x = 0 WHERE id = 1; ${alter('RENAME x TO a')}`,
    ['update id=1 a=0 b=b1'],
  ],
  'harmless changes, and then a write': [
    `CREATE INDEX i ON t (a); CREATE VIEW w AS SELECT * FROM t; ${ELSEWHERE} CREATE TABLE audit (x);
     CREATE TRIGGER own AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (NEW.a); END; INSERT INTO t VALUES (3, 3, NULL)`,
    ['insert id=3 a=3 b=null'],
  ],
  'a unique index with no write after it': ['CREATE UNIQUE INDEX i ON t (a)', []],
  'a REPLACE through a new unique index': [
    "CREATE UNIQUE INDEX i ON t (a); REPLACE INTO t VALUES (3, 'a1', 3)",
    ['insert id=3 a=a1 b=3'],
    OUTDATED,
  ],
  'a write through a new trigger that writes the row again': [
    'CREATE TRIGGER own AFTER INSERT ON t BEGIN UPDATE t SET a = 0 WHERE id = NEW.id; END; INSERT INTO t VALUES (3, 3, 3)',
    ['update id=3 a=0 b=3', 'insert id=3 a=3 b=3'],
    OUTDATED,
  ],
};

const columnsOf = ({ columns }) => columns.map(({ name, id }) => (id ? `${name}:${id}` : name)).join(' ');
const codesOf = ({ gaps }) => gaps.map(({ code }) => code);

async function start(t, schema = SCHEMA, options) {
  const { path, db } = createDatabase(t, schema);
  return { path, db, recorder: await record(t, path, ['t'], options) };
}

describe('a migration of a SQLite table', () => {
  for (const [label, [sql, sent, code, columns = 'id a b']] of Object.entries(CASES)) {
    for (const state of ['running', 'stopped']) {
      test(`${label}, with the source ${state}`, async (t) => {
        let { db, recorder } = await start(t);
        if (state === 'stopped') recorder = await recorder.restart(() => db.exec(sql));
        else db.exec(sql);
        assert.equal(columnsOf(await recorder.session.describe(T)), columns);
        assert.deepEqual((await recorder.settle(db)).map(summarize), sent);
        db.exec('INSERT INTO t DEFAULT VALUES');
        assert.equal(columnsOf((await recorder.settle(db)).at(-1).shape), columns);
        assert.equal(columnsOf((await recorder.session.readRows(T, undefined)).shape), columns);
        assert.deepEqual(
          recorder.gaps.map((gap) => [gap.code, gap.table, gap.after]),
          code ? [[code, T, sent.length]] : [],
        );
      });
    }
  }

  test('ids outlast further renames, VACUUM, and a rebuild during which the table is gone', async (t) => {
    const { db, recorder } = await start(t);
    for (const sql of [alter('RENAME a TO x'), 'VACUUM', alter('RENAME x TO y')]) {
      db.exec(sql);
      await recorder.settle(db);
    }
    db.exec('DROP TABLE t');
    await recorder.until(() => recorder.gaps.length === 3);
    db.exec('CREATE TABLE t (a, y, id)');
    await recorder.settle(db);
    // "id" stands where "b" stood, which is gone.
    assert.equal(columnsOf(await recorder.session.describe(T)), 'a:a#2 y:a id:id#moved');
    assert.deepEqual(codesOf(recorder), [ALTERED, ALTERED, 'SQLITE_TABLE_GONE', LOST]);
  });

  test('a rebuild that puts our triggers back is still a gap', async (t) => {
    const { db, recorder } = await start(t);
    const triggers = db.prepare("SELECT sql FROM sqlite_master WHERE type = 'trigger'").pluck().all();
    db.exec(`${DJANGO_REBUILD.replace('b TEXT', 'b')} ${triggers.join(';')}`);
    await recorder.settle(db);
    assert.deepEqual(codesOf(recorder), [LOST]);
  });

  test("another table's migration is no gap for an empty last column, but its reset is once it was used", async (t) => {
    let { db, recorder } = await start(t, `${SCHEMA}; ${alter('ADD c DEFAULT 0')}`);
    recorder = await recorder.restart(() => db.exec(`${ELSEWHERE} VACUUM`));
    await recorder.settle(db);
    assert.deepEqual(codesOf(recorder), []);
    recorder = await recorder.restart(() => db.exec(`UPDATE t SET c = 1; ${alter('DROP c', 'ADD c DEFAULT 0')}`));
    await recorder.settle(db);
    assert.deepEqual(codesOf(recorder), [ALTERED]);
  });

  test('a column that is reset is noticed behind a last column that was never used', async (t) => {
    const { db, recorder } = await start(t, `${SCHEMA}; ${alter('ADD c')}`);
    db.exec(alter('DROP b', 'DROP c', 'ADD b', 'ADD c'));
    await recorder.settle(db);
    assert.deepEqual(codesOf(recorder), [ALTERED]);
  });

  test('a dropped unique index is no gap, and inserts do not read the whole table for it', async (t) => {
    const { path, db } = createDatabase(t, '');
    let calls = 0;
    db.function('counted', { deterministic: true }, (value) => ++calls && value);
    db.exec(`${SCHEMA}; CREATE UNIQUE INDEX i ON t (counted(a))`);
    const recorder = await record(t, path, ['t']);
    calls = 0;
    db.exec("DROP INDEX i; INSERT INTO t VALUES (3, 'a3', 3)");
    assert.equal(calls, 0);
    assert.equal((await recorder.settle(db)).length, 1);
    assert.deepEqual(codesOf(recorder), []);
  });

  test('an older SQLite drops indexed and generated columns of a table without rowids', needs('sqlite3'), async (t) => {
    const { path, db, recorder } = await start(
      t,
      `CREATE TABLE t (id TEXT PRIMARY KEY, a, b UNIQUE, c, g AS (c + 1)) WITHOUT ROWID; INSERT INTO t VALUES ('k', 1, 2, 3);
       CREATE UNIQUE INDEX i ON t (a, lower(c)) WHERE c > 0; CREATE UNIQUE INDEX j ON t (g)`,
    );
    const input = `DROP INDEX i; DROP INDEX j; ${alter('DROP g', 'DROP a', 'RENAME TO u')} ALTER TABLE u DROP c;
      ALTER TABLE u RENAME TO t; REPLACE INTO t VALUES ('l', 2); UPDATE t SET b = 5; PRAGMA foreign_key_check;`;
    assert.equal(spawnSync(findProgram('sqlite3'), [path], { input, encoding: 'utf8' }).stderr, '');
    assert.deepEqual((await recorder.settle(db)).map(summarize), [
      'delete id=k b=2',
      'insert id=l b=2',
      'update id=l b=5',
    ]);
    assert.deepEqual(codesOf(recorder), [ALTERED]);
  });

  test('many tables are set up, described and watched with a few readings of the schema', async (t) => {
    const names = Array.from({ length: 150 }, (_, at) => `t${at}`);
    const { path, db } = createDatabase(t, names.map((name) => `CREATE TABLE ${name} (a, b);`).join(''));
    const { mock } = t.mock.method(Object.getPrototypeOf(db), 'prepare');
    const recorder = await record(t, path, names);
    for (const name of names) await recorder.session.describe({ schema: '', name });
    db.exec(`${names.map((name) => `INSERT INTO ${name} VALUES (1, 2);`).join('')} ALTER TABLE t7 DROP b`);
    await recorder.until(() => recorder.gaps.length > 0);
    assert.equal((await recorder.settle(db)).length, names.length);
    assert.deepEqual(
      recorder.gaps.map(({ table }) => table.name),
      ['t7'],
    );
    const readings = mock.calls.filter((call) => /FROM sqlite_master.*ORDER BY/.test(call.arguments[0])).length;
    assert.ok(readings > 0 && readings < 12, `${readings} readings`);
  });

  test('under manual, the gap names no column and the log has the SQL', async (t) => {
    const { path, db, recorder: first } = await start(t);
    await first.session.close();
    const recorder = await record(t, path, ['t'], { setup: 'manual', position: first.position });
    db.exec(`${alter('DROP a', 'RENAME b TO a', 'ADD hidden')} INSERT INTO t VALUES (3, 'secret', 0)`);
    await recorder.until(() => recorder.gaps.length > 0);
    assert.deepEqual(recorder.changes.map(summarize), ['insert id=3 b=secret']);
    assert.doesNotMatch(JSON.stringify(recorder.gaps), /hidden/);
    db.exec(recorder.warnings[0].remedy);
    assert.equal(columnsOf((await recorder.session.readRows(T, undefined)).shape), 'id a:b hidden');
  });
});
