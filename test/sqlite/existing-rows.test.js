import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { idsIn, readChunks, rowsOf, sortedBytes } from '../support/row-chunks.js';
import { range } from '../support/shop.js';
import { createDatabase, record } from './recorder.js';

const T = { schema: '', name: 't' };
const numbers = (count) => `WITH RECURSIVE g (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM g WHERE n < ${count})`;
const fill = (count, values) => `${numbers(count)} INSERT INTO t SELECT ${values} FROM g`;
/** Four of these fill a chunk. */
const PAD = 'zeroblob(270000)';

async function start(t, schema, options) {
  const { path, db } = createDatabase(t, schema, options);
  const recorder = await record(t, path, ['t']);
  return { path, db, recorder, session: recorder.session };
}

async function expectSameAsLive({ session, recorder }) {
  const chunks = await readChunks(session, T);
  assert.deepEqual(sortedBytes(chunks.flatMap(rowsOf)), sortedBytes(recorder.rows));
  for (const { shape } of chunks) assert.equal(JSON.stringify(shape), JSON.stringify(recorder.changes[0].shape));
  return chunks;
}

describe('existing rows of a SQLite table', () => {
  for (const encoding of ['UTF-8', 'UTF-16le']) {
    it(`have the bytes and the shape of changes, in ${encoding}`, async (t) => {
      const columns = 'a, b INTEGER, c REAL, d TEXT, e NUMERIC, f REAL AS (length(a)), g AS (typeof(a)) STORED';
      const s = await start(t, `CREATE TABLE t (${columns})`, { encoding });
      const values = `NULL,0,7,-9223372036854775808,9223372036854775807,0.1,-0.0,2.0,9e999,'','12','é😀',x'',x'00ff'`;
      for (const value of [...values.split(','), "CAST(x'61ff00c3' AS TEXT)"]) {
        s.db.exec(`INSERT INTO t VALUES (${Array(5).fill(value)})`);
      }
      const [chunk] = await expectSameAsLive(s);
      assert.equal(chunk.estimatedRows, 15);
    });

    it(`come once each, by a key of mixed types, directions and collations, in ${encoding}`, async (t) => {
      const key = 'PRIMARY KEY (a COLLATE NOCASE DESC, b, n DESC)';
      const s = await start(t, `CREATE TABLE t (n, a, b, pad, ${key}) WITHOUT ROWID`, { encoding });
      const pick = (index, values) => `CASE ${index} ${values.map((v, at) => `WHEN ${at} THEN ${v}`).join(' ')} END`;
      const a = pick('n % 5', ["'a'", "'A'", "'B'", "'10'", "CAST(x'62ff' AS TEXT)"]);
      const b = pick('n % 7', ['9007199254740993', '9007199254740992', '0.5', "'1'", "''", "x'00'", '1']);
      s.db.exec(fill(70, `n, ${a}, ${b}, ${PAD}`));
      assert.equal((await expectSameAsLive(s)).length, 18);
    });
  }

  it('stay near a megabyte a chunk when values grow, and go on in another session', async (t) => {
    const s = await start(t, 'CREATE TABLE t (id INTEGER PRIMARY KEY, v)');
    s.db.exec(fill(20_010, 'n, zeroblob(iif(n > 20000, 600000, 100))'));
    const first = await s.session.readRows(T, undefined);
    assert.ok(Math.abs(first.estimatedRows - 20_010) < 100);
    await s.session.close();
    s.db.exec('VACUUM');
    const rest = await readChunks((await record(t, s.path, ['t'])).session, T, first.next);
    assert.deepEqual(idsIn(first, ...rest), range(1, 20_010));
    assert.ok(rest.every(({ rows }) => rows.length < 1_700_000));
  });

  it('start again when VACUUM may have moved keyless rows, but not when we watch another table', async (t) => {
    const s = await start(t, `CREATE TABLE u (x); CREATE TABLE t (n, pad); ${fill(12, `n, ${PAD}`)}`);
    const { next } = await s.session.readRows(T, undefined);
    await s.session.watch({ schema: '', name: 'u' }, () => {});
    assert.deepEqual(idsIn(...(await readChunks(s.session, T, next))), range(5, 12));
    s.db.exec('DELETE FROM t WHERE n < 3; VACUUM');
    assert.deepEqual(idsIn(...(await readChunks(s.session, T, next))), range(3, 12));
  });

  it('go on after a migration if the key shows that no row has moved, and else start again', async (t) => {
    const s = await start(t, `CREATE TABLE t (n TEXT PRIMARY KEY, pad); ${fill(9, `n, ${PAD}`)}`);
    const { next } = await s.session.readRows(T, undefined);
    s.db.exec('ALTER TABLE t ADD COLUMN more');
    const chunks = await readChunks(s.session, T, next);
    assert.deepEqual(idsIn(...chunks), range(5, 9));
    assert.equal(chunks[0].shape.columns.length, 3);
    s.db.exec('UPDATE t SET rowid = rowid - 100; VACUUM');
    assert.deepEqual(idsIn(...(await readChunks(s.session, T, next))), range(1, 9));
    assert.deepEqual(idsIn(...(await readChunks(s.session, T, 'from another source'))), range(1, 9));
  });

  it('wait for a paused capture with no transaction open', async (t) => {
    const { db, recorder, session } = await start(t, 'CREATE TABLE t (n)', { journalMode: 'delete' });
    let resume;
    recorder.ready = new Promise((resolve) => {
      resume = resolve;
    });
    db.exec(fill(10_000, 'n'));
    const flushedAtEnd = session.readRows(T, undefined).then(() => recorder.changes.length);
    await recorder.until(() => recorder.changes.length > 0);
    db.exec('PRAGMA busy_timeout = 0; BEGIN EXCLUSIVE; COMMIT');
    recorder.ready = undefined;
    resume();
    assert.equal(await flushedAtEnd, 10_000);
  });

  it('are read once a lock has gone', async (t) => {
    const { db, session } = await start(t, 'CREATE TABLE t (n)', { journalMode: 'delete' });
    db.exec('BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)');
    const reading = session.readRows(T, undefined);
    db.exec('COMMIT');
    assert.deepEqual(idsIn(await reading), [1]);
  });
});
