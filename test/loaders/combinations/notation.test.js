// Text as people write it, into the date and number columns of existing tables, through the real command.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { refuseRetyped } from '../../../dist/loaders/targets/merge/source-types.js';
import { createProject } from '../../support/host.js';
import { startPostgres } from '../../support/postgres.js';
import { needs } from '../../support/programs.js';
import { put } from '../files/file-job.js';

const GERMAN = 'id;day;total;note\n1;04.03.2026;1.234,50;1,5\n2;25.03.2026;12,50;\n3;;1.234;\n';
const GERMAN_ROWS = ['1|2026-03-04|1234.5|1,5', '2|2026-03-25|12.5|', '3||1234|'];
const columns = Object.entries({ id: 'int', day: 'date', total: 'numeric', note: 'text' }).map(([name, type]) => ({
  name,
  type,
}));

/** The format, the file, its rows, what its rejects say, and the table's keys. */
const CASES = {
  settled: [{ delimited: {} }, GERMAN, GERMAN_ROWS],
  merged: [{ delimited: {} }, GERMAN, GERMAN_ROWS, [], { mode: { merge: { match_columns: 'id' } } }],
  inferred: [{ delimited: { infer_types: true } }, 'id,note\n1.0,TRUE\n2.5,false\n', ['1|||TRUE'], [/has a fraction/]],
  declared: [{ csv: { columns, delimiter: ';' } }, GERMAN.replace(/.*\n/, ''), GERMAN_ROWS],
  told: [
    { delimited: { date_order: 'dmy', decimal: ',', encoding: 'windows-1252' } },
    Buffer.from('id;day;total;note\n1;04.03.2026;1.234;\x80\xe9\n', 'latin1'),
    ['1|2026-03-04|1234|€é'],
  ],
  ambiguous: [
    { delimited: {} },
    'id,day\n1,2026-01-01\n2,04.03.2026\n',
    [],
    [/certain: the value of "day" on line 3 may/],
  ],
  pandas: [{ delimited: {} }, 'id,total\n1.0,2.0\n', ['1||2|']],
  wrong: [{ delimited: {} }, 'id,day\n1,2026-02-30\n2,soon\n3,2026-02-28\n', ['3|2026-02-28||'], [/date/, /date/]],
  keys: [{ json: {} }, '{"id":1.0,"day":"25/03/2026","x":"\\u0000"}\n', ['1|2026-03-25||']],
  picked: [
    { json: { column: { name: 'j' } } },
    '{"a":{"id":1,"x":"\\u0000"}}\n',
    ['1|||'],
    [],
    { mapping: { id: "(j->'a'->>'id')::int" } },
  ],
};

test('rows that were converted before a date column was added are read again', () => {
  const [fields, typed] = [[{ name: 'Day', type: 'text' }], new Map([['day', 'date']])];
  assert.throws(() => refuseRetyped(fields, new Map(), typed), { code: 'TARGET_COLUMN_CHANGED', transient: true });
  assert.doesNotThrow(() => refuseRetyped(fields, typed, typed));
});

test('dates and numbers reach their columns as they were meant', needs('postgres'), async (t) => {
  const postgres = await startPostgres();
  const databases = [
    { databaseName: 'server', type: 'postgres', url: postgres.url() },
    { databaseName: 'file', type: 'sqlite', path: 'copy.db' },
  ];
  const project = createProject({ connections: { databases } });
  const file = new Database(join(project.configDir, 'copy.db'));
  t.after(() => Promise.all([file.close(), project.close(), postgres.close()]));
  const create = async (name) => {
    const sql = `create table ${name} (id int, day date, total numeric, note text)`;
    file.exec(sql);
    await postgres.query(sql);
  };
  const add = (name, connection, format, path, keys) =>
    project.writeJob(`${name}-${connection}.yaml`, {
      source: { files: { path, format } },
      target: { database: { connection, error_limit: 10, tables: [{ table: name, ...keys }] } },
    });
  const write = (name, content) => put(join(project.configDir, 'in', name), content);
  for (const [name, [format, content, , , keys]] of Object.entries(CASES)) {
    await create(name);
    for (const connection of ['server', 'file']) add(name, connection, format, write(name, content), keys);
  }
  await create('nan');
  add('nan', 'file', { delimited: {} }, write('nan', 'id,total\n1,NaN\n2,3\n'));
  await create('piped');
  const piped = {
    id: 'id',
    day: 'day',
    total: 'to_number(total)',
    note: "to_string(to_number(replace(note, ',', '.')))",
  };
  project.writeJob('piped.json', {
    source: {
      type: 'local',
      file_groups: {
        all: { prefix: write('piped', GERMAN.replaceAll(';\n', ';1,234\n')), sort_type: 'lexicographic' },
      },
    },
    extract: { all: { record_type: 'delimited' } },
    transform: { file_groups: { all: { tables: { 'server.public.piped': { columns: piped } } } } },
  });

  const { status, stdout, stderr } = await project.command(['load', join(project.configDir, 'loaders')]);
  assert.equal(status, 1, stdout + stderr);
  assert.match(stdout + stderr, /Set date_order/);
  const readers = {
    server: async (sql) => (await postgres.query(sql)).rows.map(Object.values),
    file: async (sql) => file.prepare(sql).raw().all(),
  };
  const rowsOf = async (connection, table) => {
    const rows = await readers[connection](
      `select id, cast(day as text), cast(total as real), note from ${table} order by 1`,
    );
    return rows.map((row) => row.join('|'));
  };
  for (const [name, [, , rows, reasons = []]] of Object.entries(CASES)) {
    for (const [connection, read] of Object.entries(readers)) {
      const rejects = (
        await read(`select reason from dbnotify_rejects where job_name = '${name}-${connection}'`)
      ).flat();
      assert.deepEqual(
        [await rowsOf(connection, name), rejects.length],
        [rows, reasons.length],
        `${name}, ${connection}: ${rejects}\n${stdout}${stderr}`,
      );
      for (const [index, reason] of reasons.entries()) assert.match(rejects[index], reason);
    }
  }
  assert.deepEqual(await rowsOf('file', 'nan'), ['2||3|']);
  assert.deepEqual(await rowsOf('server', 'piped'), [
    '1|2026-03-04|1234.5|1.5',
    '2|2026-03-25|12.5|1.234',
    '3||1234|1.234',
  ]);
});
