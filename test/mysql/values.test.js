import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { intervalKey } from '../../dist/notifier/values/comparison-keys.js';
import { loadCharsets } from '../../dist/sources/mysql/rows/charsets.js';
import { readChunk } from '../../dist/sources/mysql/rows/chunk-reader.js';
import { describeTable } from '../../dist/sources/mysql/rows/describe-table.js';
import { writeRows } from '../../dist/sources/mysql/rows/row-events.js';
import { readTableMap } from '../../dist/sources/mysql/rows/table-map.js';
import { payloadEvents } from '../../dist/sources/mysql/rows/transaction-payload.js';
import { startMysql } from '../support/mysql.js';
import { needs } from '../support/programs.js';
import { columnCases } from './column-cases.js';

const SEED = process.env.DBNOTIFY_TEST_SEED ?? '1';
const [TABLE_MAP, PARTIAL_UPDATE, PAYLOAD, COMPRESSED_INSERT] = [19, 39, 40, 166];
const ROWS_EVENTS = [23, 24, 25, 30, 31, 32, 39, 166, 167, 168, 169, 170, 171];

function randomFrom(seed) {
  let count = 0;
  return (limit) => createHash('md5').update(`${seed} ${count++}`).digest().readUInt32LE() % limit;
}

function decodeRows(bytes) {
  const rows = [];
  for (let at = 0; at < bytes.length; ) {
    const length = bytes.readUInt16BE(at);
    at += 2;
    const cell = () => {
      if (bytes[at++] === 0x6e) return null;
      const start = at + 4;
      at = start + bytes.readUInt32BE(at);
      return bytes.toString('utf8', start, at);
    };
    rows.push(Array.from({ length }, cell));
  }
  return rows;
}

function* eventsOf(file) {
  for (let at = 4; at < file.length; at += file.readUInt32LE(at + 9)) {
    const event = file.subarray(at, at + file.readUInt32LE(at + 9) - 4);
    yield event;
    if (event[4] === PAYLOAD) yield* payloadEvents(event.subarray(19));
  }
}

const byId = (rows) => rows.toSorted((a, b) => a[0] - b[0]);

test('a filter compares a TIME as a duration', () => {
  const keys = ['-838:59:59', '-00:00:00.5', '00:00:00', '100:30:00.25'].map(intervalKey);
  assert.deepEqual(keys, [-3_020_399_000_000, -500_000, 0, intervalKey('PT6030M0.25S')]);
});

for (const flavour of ['mysql', 'mariadb']) {
  describe(`values of ${flavour}, seed ${SEED}`, needs(flavour), () => {
    const isMysql = flavour === 'mysql';
    let [server, schema, writer, reader, charsets] = [];
    const query = async (sql, values) => (await reader.query(sql, values))[0];
    const run = async (sql) => (await writer.query(sql))[0];

    before(async () => {
      server = await startMysql({ flavour, settings: { default_time_zone: '+05:30' } });
      const database = await server.createDatabase();
      schema = database.name;
      writer = await database.connect({ charset: 'utf8mb4' });
      reader = await database.connect({ user: 'cdc', password: 'password', multipleStatements: false });
      await run("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'");
      charsets = await loadCharsets(query);
    });
    after(() => server?.close());

    /** Runs `sql`, and applies the changes that it logs to `rows`. Each old image must be among them. */
    async function replay(name, sql, rows = []) {
      await run('FLUSH BINARY LOGS');
      const { Log_name: file } = (await run('SHOW BINARY LOGS')).at(-1);
      await run(sql);
      const described = await describeTable(query, { schema, name });
      const [types, counts] = [new Set(), []];
      let [table, isOld] = [];
      const sink = {
        change: (operation) => {
          isOld = operation !== 'insert';
        },
        encodedRow(bytes, start, end) {
          const [row] = decodeRows(bytes.subarray(start, end));
          if (isOld)
            assert.deepEqual(
              row,
              rows.splice(
                rows.findIndex(([id]) => id === row[0]),
                1,
              )[0],
            );
          else rows.push(row);
          isOld = false;
        },
      };
      for (const event of eventsOf(readFileSync(join(server.dataDir, file)))) {
        types.add(event[4]);
        if (event[4] === TABLE_MAP) table = readTableMap(event.subarray(19), charsets, flavour, described.columns);
        if (ROWS_EVENTS.includes(event[4])) counts.push(writeRows(table, event[4], event.subarray(19), sink, 1, 0));
      }
      return { rows: byId(rows), table, described, types, counts };
    }

    async function existing(name, between) {
      const chunks = [];
      do {
        chunks.push(await readChunk(reader, charsets, { schema, name }, chunks.at(-1)?.next));
        if (chunks.length === 1) await between?.();
      } while (chunks.at(-1).next);
      return { chunks, rows: byId(chunks.flatMap((chunk) => decodeRows(chunk.rows))) };
    }

    async function assertAgree(name, cases, { rows, table, described }) {
      assert.equal(JSON.stringify(table.shape), JSON.stringify(described.shape));
      const terms = cases.map(
        ({ select = '@' }, index) => `CONVERT(${select.replace('@', `c${index}`)} USING utf8mb4)`,
      );
      const [selected] = await writer.query({ sql: `SELECT id, ${terms} FROM ${name} ORDER BY id`, rowsAsArray: true });
      const wrong = [];
      for (const [origin, found] of Object.entries({ log: rows, chunk: (await existing(name)).rows })) {
        assert.deepEqual(
          found.map((row) => [row[0], row.length]),
          selected.map((row) => [String(row[0]), row.length]),
        );
        for (const [index, { type, text = String }] of cases.entries()) {
          const pairs = selected.map((row, at) => [
            found[at][index + 1],
            row[index + 1] === null ? null : text(row[index + 1]),
          ]);
          const pair = pairs.find(([actual, expected]) => actual !== expected);
          if (pair) wrong.push(`${origin}, ${type.slice(0, 40)}: ${JSON.stringify(pair).slice(0, 700)}`);
        }
      }
      assert.deepEqual(wrong, []);
    }

    function fill(name, cases, more = '') {
      const count = Math.max(...cases.map(({ values }) => values.length)) + 1;
      const pick = (values, id) => (id === 0 && values[0] !== 'DEFAULT' ? 'NULL' : values[id % values.length]);
      const rows = Array.from({ length: count }, (_, id) => `(${id}, ${cases.map(({ values }) => pick(values, id))})`);
      return `CREATE TABLE ${name} (id int PRIMARY KEY, ${cases.map(({ type }, index) => `c${index} ${type}`)} ${more});
        INSERT IGNORE INTO ${name} (id, ${cases.map((_, index) => `c${index}`)}) VALUES ${rows};
        UPDATE IGNORE ${name} SET id = id + 1000; DELETE FROM ${name} WHERE id = 1000 + ${count - 1}`;
    }

    test('every type agrees with SELECT, in changes, compressed changes and existing rows', async () => {
      const [{ version }] = await run('SELECT VERSION() AS version');
      const cases = columnCases(flavour, isMysql && Number.parseInt(version, 10) >= 9, randomFrom(SEED));
      await assertAgree('plain', cases, await replay('plain', fill('plain', cases)));
      const setting = isMysql ? 'SET binlog_transaction_compression' : 'SET GLOBAL log_bin_compress';
      const packed = await replay('packed', `${setting} = ON; ${fill('packed', cases)}; ${setting} = OFF`);
      assert.ok(packed.types.has(isMysql ? PAYLOAD : COMPRESSED_INSERT));
      await assertAgree('packed', cases, packed);
    });

    test('every character set agrees with SELECT', async () => {
      const every = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString('hex');
      const random = randomFrom(SEED);
      const sample = () => String.fromCodePoint(...Array.from({ length: 40 }, () => 0xa0 + random(0xa000)));
      const cases = (await run('SHOW CHARACTER SET'))
        .filter(({ Charset }) => Charset !== 'binary')
        .map(({ Charset, Maxlen }) => {
          const texts = [sample(), sample(), 'a\\\\~\\nｱ～∥中한😀'].map((it) => `CONVERT('${it}' USING ${Charset})`);
          const isEvery = Number(Maxlen) === 1 && Charset !== 'ascii';
          return {
            type: `text charset ${Charset}`,
            values: ["''", ...texts, isEvery ? `_${Charset} x'${every}'` : "''"],
          };
        });
      await assertAgree('texts', cases, await replay('texts', fill('texts', cases)));
    });

    test('columns that the server hides are left out', async () => {
      const cases = [{ type: 'text', values: ["'a'", "'b'", "'c'"] }];
      const index = isMysql ? ', INDEX ((id + 1)), INDEX ((length(c0)))' : ', UNIQUE (c0)';
      const sql = `${fill('hidden', cases, index)}; ALTER TABLE hidden ADD c1 int unsigned; INSERT INTO hidden VALUES (1, 'z', 4e9)`;
      const logged = await replay('hidden', sql);
      logged.rows = logged.rows.map(([id, c0, c1 = null]) => [id, c0, c1]);
      await assertAgree('hidden', [...cases, { type: 'int unsigned' }], logged);
    });

    test('an image that is not full writes nothing', async () => {
      await run('CREATE TABLE thin (id int PRIMARY KEY, a int, b int); INSERT INTO thin VALUES (1, 2, 3)');
      const sql = "SET binlog_row_image = 'MINIMAL'; UPDATE thin SET a = 5; SET binlog_row_image = 'FULL'";
      const { rows, counts } = await replay('thin', sql);
      assert.deepEqual({ rows, counts }, { rows: [], counts: [undefined] });
    });

    if (isMysql) {
      test('partial updates of JSON give the whole value', async () => {
        const document = `'{"a": [1, 2, 3], "b c": {"é": "${'x'.repeat(200)}"}, "z": "${'y'.repeat(300)}"}'`;
        const cases = [0, 1].map(() => ({ type: 'json', values: [document, document] }));
        const edits = [
          `JSON_SET(c1, '$.a[1]', 7, '$."b c"."é"', 'short')`,
          "JSON_REPLACE(c1, '$.a[last]', 8, '$.a[last-2]', 9)",
          "JSON_SET(c1, '$.a[9]', 1.5, '$.aa', JSON_OBJECT('k', 1), '$.b', 2)",
          "JSON_REMOVE(c1, '$.a[0]', '$.aa.k', '$.b')",
          "JSON_SET(c1, '$.aa[0]', 4)",
        ].map((edit) => `UPDATE edited SET c1 = ${edit}`);
        const setting = 'SET binlog_row_value_options';
        const sql = [fill('edited', cases), `${setting} = 'PARTIAL_JSON'`, ...edits, `${setting} = ''`].join(';');
        const logged = await replay('edited', sql);
        assert.ok(logged.types.has(PARTIAL_UPDATE));
        await assertAgree('edited', cases, logged);
      });
    } else {
      test('a backlog from before a column was JSON or a UUID stays valid', async () => {
        const sql = `CREATE TABLE aged (id int, j longtext, u varchar(16)); INSERT INTO aged VALUES (1, '{oops', 'text');
          TRUNCATE aged; ALTER TABLE aged MODIFY j json, MODIFY u uuid`;
        const { rows, table } = await replay('aged', sql);
        assert.deepEqual(rows, [['1', '"{oops"', 'text']]);
        assert.deepEqual(
          table.shape.columns.map(({ type }) => type.kind),
          ['smallint', 'json', 'text'],
        );
      });

      test('what cannot be read is refused with the reason', async () => {
        await run(`CREATE TABLE history (id int) WITH SYSTEM VERSIONING; SET GLOBAL mysql56_temporal_format = OFF;
          CREATE TABLE ancient (at time(3)); SET GLOBAL mysql56_temporal_format = ON`);
        await assert.rejects(describeTable(query, { schema, name: 'history' }), { code: 'MYSQL_TABLE_UNSUPPORTED' });
        await assert.rejects(describeTable(query, { schema, name: 'ancient' }), { code: 'MYSQL_COLUMN_UNSUPPORTED' });
      });
    }

    const numbers = (count, size) =>
      `WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ${count}) SELECT n, REPEAT('x', ${size}) pad FROM s`;
    const ids = (count) => Array.from({ length: count }, (_, index) => String(index + 1));

    test('chunks give each row once, whatever the key', async () => {
      const keys = [
        [
          "a enum('z','m','a'), b varchar(9) charset latin1",
          'a, b DESC',
          "n % 4, CONCAT(ELT(1 + n % 3, 'é', 'E', 'f'), n)",
        ],
        ['a binary(3), b bigint unsigned', 'a, b', 'CHAR(n % 3 * 127), 18446744073709551000 + n'],
        ['a float, b timestamp(3)', 'a, b', 'n % 3 / 10, FROM_UNIXTIME(n + 0.5)'],
        ["a set('z','a'), b bit(9)", 'a, b', 'n % 4, n'],
        [
          'a date, b decimal(30,25)',
          'a, b',
          "ELT(1 + n % 3, '0000-00-00', '2021-02-31', '2020-00-00'), 1 + n * 0.0000000000000000000000001",
        ],
        [`a time, b ${isMysql ? 'char(36) charset utf16' : 'uuid'}`, 'a, b', 'n % 2 - 1, UUID()'],
      ];
      for (const [index, [columns, key, values]] of keys.entries()) {
        await run(`CREATE TABLE keyed${index} (id int, pad text, ${columns}, PRIMARY KEY (${key}));
          INSERT IGNORE INTO keyed${index} SELECT n, pad, ${values} FROM (${numbers(70, 60_000)}) s`);
        const { rows, chunks } = await existing(`keyed${index}`);
        assert.ok(chunks.length > 2, columns);
        assert.deepEqual(
          rows.map(([id]) => id),
          ids(70),
          columns,
        );
      }
      const { chunks } = await existing('keyed0', () =>
        run('ALTER TABLE keyed0 DROP PRIMARY KEY, ADD PRIMARY KEY (id)'),
      );
      assert.equal(chunks[1].isRestart, true);
      assert.deepEqual(
        chunks.slice(1).flatMap(({ rows }) => decodeRows(rows).map(([id]) => id)),
        ids(70),
      );
    });

    test('a table without a key loses no row to a delete between chunks', async () => {
      await run(`CREATE TABLE heap (id int, pad text); INSERT INTO heap ${numbers(300, 60_000)};
        INSERT INTO heap VALUES (999, NULL), (999, NULL)`);
      const { rows, chunks } = await existing('heap', () => run('DELETE FROM heap WHERE id <= 20'));
      assert.ok(chunks.length > 1);
      assert.deepEqual(
        rows.map(([id]) => id).filter((id) => id > 20),
        [...ids(300).slice(20), '999', '999'],
      );
    });
  });
}
