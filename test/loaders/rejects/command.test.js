// `dbnotify rejects`, and what else a job of files says and does, through the real command on both databases.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import Database from 'better-sqlite3';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { createProject } from '../../support/host.js';
import { startPostgres } from '../../support/postgres.js';
import { needs } from '../../support/programs.js';
import { put } from '../files/file-job.js';

const parquet = (columns) =>
  Buffer.from(parquetWriteBuffer({ columnData: Object.entries(columns).map(([name, data]) => ({ name, data })) }));
const merge = (more) => ({ mode: { merge: { match_columns: 'id', ...more } } });
const CSV = { delimited: {} };
const COLUMNS = '(id integer primary key, part integer references parts, at integer)';

/**
 * Part 7 is missing at first, and part 8 for good. Row 9 only keeps a file from being refused whole.
 * Each has its rows after a retry, and after one with --overwrite.
 */
const CASES = {
  csv: { format: CSV, file: 'at;id;part\n1;1;1\n2;2;"7"\n3;3;8\n4;4\n', rows: ['1,1,1', '2,7,2'] },
  european: { format: CSV, file: 'id;part;at\n1;1;1.000,0\n2;7;1.234\n', rows: ['1,1,1000', '2,7,1234'] },
  items: { format: { json: {} }, file: '[{"id":1,"part":7},\n{"id":2,"part":1}]', rows: ['1,7,', '2,1,'] },
  columnar: { format: { parquet: {} }, file: parquet({ id: [1n, 2n], part: [1n, 7n] }), rows: ['1,1,', '2,7,'] },
  merged: {
    ...{ format: CSV, table: merge(), later: 'id,part,at\n1,1,3\n' },
    early: 'id,part,at\n1,7,1\n2,7,1\n9,1,9\n',
    rows: ['1,1,3', '2,7,1'],
    forced: ['1,7,1', '2,7,1'],
  },
  ordered: {
    ...{ format: CSV, table: merge({ order_columns: 'at' }), later: 'id,part,at\n1,1,5\n2,1,5\n' },
    early: 'id,part,at\n1,7,4\n2,7,6\n9,1,9\n',
    rows: ['1,1,5', '2,7,6'],
    forced: ['1,7,4', '2,7,6'],
  },
  deleting: {
    ...{ format: CSV, table: merge({ delete_condition: "at = '0'" }), later: 'id,part,at\n1,1,0\n' },
    early: 'id,part,at\n1,7,4\n9,1,9\n',
    rows: [],
    forced: ['1,7,4'],
  },
};

describe('rejects', needs('postgres'), () => {
  let postgres;
  before(async () => {
    postgres = await startPostgres();
  });
  after(() => postgres?.close());

  async function open(t, name) {
    await (await postgres.connect()).query(`create database ${name}`);
    const client = await postgres.connect(name);
    const databases = [
      { databaseName: 'server', type: 'postgres', url: postgres.url(name) },
      { databaseName: 'file', type: 'sqlite', path: 'copy.db' },
    ];
    const project = createProject({ connections: { databases } });
    const file = new Database(join(project.configDir, 'copy.db'));
    t.after(() => Promise.all([file.close(), project.close()]));
    const inBoth = async (text) =>
      [(await client.query({ text, rowMode: 'array' })).rows, file.prepare(text).raw().all()].map((rows) =>
        rows.map(String),
      );
    const job = (path, format, connection, table) => ({
      source: { files: { path, format } },
      target: { database: { connection, error_limit: 100, tables: [table] } },
    });
    return {
      project,
      client,
      file,
      job,
      put: (path, content) => put(join(project.configDir, path), content),
      sql: (text) => Promise.all([client.query(text), file.exec(text)]),
      holds: async (text, rows) => assert.deepEqual(await inBoth(text), [rows, rows], text),
      add(table, format, keys) {
        for (const to of ['server', 'file'])
          project.writeJob(`${table}-${to}.yaml`, job(table, format, to, { table, ...keys }));
      },
      async run(expected, ...args) {
        const { status, stdout, stderr } = await project.command(args);
        assert.equal(status, expected, stdout + stderr);
        return stdout + stderr;
      },
      loaders: join(project.configDir, 'loaders'),
    };
  }

  test('are not loaded beside their own record after a reset', async (t) => {
    const { add, put, sql, holds, run, loaders } = await open(t, 'resets');
    await sql('create table parts (id integer primary key); insert into parts values (1)');
    await sql('create table t (part integer references parts)');
    put('t/1', 'part\n1\n7\n8\n');
    add('t', CSV);
    await run(0, 'load', loaders);
    await sql('delete from t; insert into parts values (7)');
    for (const to of ['server', 'file']) await run(0, 'jobs', 'reset', `t-${to}`);
    await run(0, 'load', loaders);
    await sql('insert into parts values (8)');
    // This one reads nothing again, but does not undo what the first has read.
    for (const to of ['server', 'file']) await run(0, 'jobs', 'reset', `t-${to}`, '--latest');
    assert.match(await run(1, 'rejects', 'retry'), /1 loaded\.\n {2}2 rejects cannot be retried\. The job was reset/);
    await holds('select part from t order by 1', ['1', '7', '8']);
  });

  test('load once after a fix, through their format, and replace no newer row', async (t) => {
    const { add, put, sql, holds, run, loaders, project } = await open(t, 'fixes');
    await sql('create table parts (id integer primary key); insert into parts values (1)');
    for (const [table, { format, table: keys, file, early = file }] of Object.entries(CASES)) {
      await sql(`create table ${table} ${COLUMNS}`);
      put(`${table}/1`, early);
      add(table, format, keys);
    }
    await sql(`create table marks ${COLUMNS}`);
    put('marks/1', 'id,at\n1,unknown\n9,9\n');
    add('marks', CSV);
    await run(0, 'load', loaders);
    for (const [table, { later }] of Object.entries(CASES)) if (later) put(`${table}/2`, later);
    await run(0, 'load', loaders);

    const listed = await run(0, 'rejects', 'list', 'csv-server', '--limit', '2');
    assert.match(
      listed,
      /^csv-server: 3 rejects, of which --limit shows the oldest 2\n {2}\S+csv\/1:3: .*foreign key.*\n {4}2;2;"7"\n/,
    );

    await sql('insert into parts values (7)');
    add('marks', { delimited: { null_strings: ['unknown'] } });
    const host = await project.start().ready();
    // Two at once beside the host, of which one may find the rejects gone.
    const outputs = await Promise.all([run(1, 'rejects', 'retry'), run(1, 'rejects', 'retry')]);
    assert.equal(await host.stop(), 0);
    assert.equal(outputs.join('').match(/^items-server: 1 loaded\.$/gm).length, 1);
    for (const [table, { rows }] of Object.entries(CASES))
      await holds(`select * from ${table} where id < 9 order by id`, rows);
    await holds('select * from marks where id < 9', ['1,,']);

    const left = (await run(0, 'rejects', 'list', '--json')).trim().split('\n').map(JSON.parse);
    for (const to of ['server', 'file']) {
      const own = left.filter(({ job }) => job.endsWith(to));
      assert.deepEqual(
        own.map(({ position, raw, reason }) => [
          position.split('/').slice(-2).join('/'),
          atob(raw),
          /--overwrite/.test(reason),
        ]),
        [
          ['csv/1:4', '3;3;8', false],
          ['csv/1:5', '4;4', false],
          ['deleting/1:2', '1,7,4', true],
          ['merged/1:2', '1,7,1', true],
          ['ordered/1:2', '1,7,4', true],
        ],
      );
    }
    assert.match(await run(0, 'rejects', 'clear', join(loaders, 'csv-file.yaml')), /^csv-file: 2 rejects deleted\.$/m);
    assert.match(await run(1, 'rejects', 'retry', '--overwrite'), /^csv-server: 0 loaded, 2 rejected again/m);
    for (const [table, { rows, forced = rows }] of Object.entries(CASES))
      await holds(`select * from ${table} where id < 9 order by id`, forced);
    await holds("select count(*) from dbnotify_rejects where job_name <> 'csv-server'", ['0']);
  });

  test("the release's table gains its columns, and a role that may not add them still loads", async (t) => {
    const { add, put, client, file, holds, run, loaders, project } = await open(t, 'released');
    const old = (binary, time) => `create table t (id integer); create table dbnotify_rejects (job_name text not null,
      "position" text not null, "raw" ${binary}, reason text not null, rejected_at ${time} not null default current_timestamp);
      insert into dbnotify_rejects (job_name, "position", "raw", reason) values ('t-server', 'a:1', '1', 'old'), ('t-file', 'a:1', '1', 'old')`;
    await client.query(`${old('bytea', 'timestamptz')}; create role guest login;
      grant all on t, dbnotify_rejects to guest; grant create on schema public to guest`);
    file.exec(old('blob', 'text'));
    put('t/1', 'id\n1\nx\n');
    add('t', CSV);
    const databases = [
      { databaseName: 'server', type: 'postgres', url: postgres.url('released', 'guest') },
      { databaseName: 'file', type: 'sqlite', path: 'copy.db' },
    ];
    put('dbnotifyconnections.json', JSON.stringify({ databases }));
    assert.match(await run(0, 'load', loaders), /TARGET_REJECTS_OLD.*ADD COLUMN replay text/s);
    await holds('select id from t', ['1']);
    file.exec("update dbnotify_rejects set raw = '2' where reject_id is not null");
    const output = await run(1, 'rejects', 'retry');
    assert.match(output, /^t-file: 1 loaded\.\n {2}1 reject cannot be retried\. It was stored without/m);
    assert.match(output, /^t-server: 0 loaded\.\n {2}2 rejects cannot be retried/m);
    assert.deepEqual(file.prepare('select id from t').pluck().all(), [1, 2]);
    assert.equal((await project.command(['rejects', 'clear'])).status, 2);
  });

  test('those of a load without a job keep its options, so a retry merges as it did', async (t) => {
    const { put, client, run } = await open(t, 'direct');
    await client.query('create table prices (id integer primary key, price numeric(4,2))');
    const into = ['--into', postgres.url('direct'), '--table', 'prices'];
    const path = put('prices.csv', 'id,price\n1,100.5\n2,200.5\n2,3.5\n3,300.5\n');
    await run(0, 'load', path, ...into, '--key', 'id');
    await client.query('alter table prices alter price type numeric; insert into prices values (3, 9)');
    assert.match(await run(0, 'rejects', 'list', ...into), /prices\.csv:2: .*\n {4}1,100\.5\n/);
    assert.match(await run(1, 'rejects', 'retry', ...into), /^load-prices: 1 loaded, \d rejected again/);
    const { rows } = await client.query('select price::float from prices order by id');
    assert.deepEqual(
      rows.map(({ price }) => price),
      [100.5, 3.5, 9],
    );
    assert.match(await run(0, 'rejects', 'clear', ...into), /^load-prices: \d rejects? deleted/);
  });

  test('a job outside loaders/ is reset by its path, calls a function, and names a misspelt key', async (t) => {
    const { job, put, client, run } = await open(t, 'outside');
    await client.query(`create table t (id integer, total integer); create table calls (n integer);
      create function note(n integer) returns void language sql as 'insert into calls values (n)'`);
    put('t/1', '{"id":1,"total":5}\n');
    const written = job('t', { json: {} }, 'server', { table: 't', mapping: { id: 'id', total: 'totl' } });
    written.source.files.task = { prepare_statement: 'public.note(7)' };
    const path = put('../elsewhere/t.yaml', JSON.stringify(written));
    assert.match(
      await run(0, 'load', path),
      /t\.yaml:1:\d+: No record so far has the key "totl".*Did you mean "total"\?/s,
    );
    assert.match(await run(0, 'jobs', 'reset', path), /^Reset t to the start/);
    await run(0, 'load', path);
    const { rows } = await client.query(
      'select (select count(*)::int from t) as rows, array_agg(n) as calls from calls',
    );
    assert.deepEqual(rows, [{ rows: 2, calls: [7, 7] }]);
  });

  test('a field that a record lacks gets its default, in any order of records', async (t) => {
    const { add, put, sql, holds, run, loaders, client, job, project } = await open(t, 'defaults');
    const records = [
      '{"ping":1}',
      '{"id":1}',
      '{"id":2,"note":"x","qty":1}',
      '{"id":3,"note":null}',
      '{"qty":2,"id":4}',
    ];
    const tables = { forwards: records, backwards: records.toReversed(), merging: records.slice(1).toReversed() };
    for (const [table, lines] of Object.entries(tables)) {
      await sql(
        `create table ${table} (id integer primary key, note text default 'it''s', qty integer not null default (2 + 3))`,
      );
      put(`${table}/1`, `${lines.join('\n')}\n`);
      add(table, { json: {} }, table === 'merging' ? merge({ update_columns: 'qty' }) : {});
    }
    await client.query(`create domain mood as text default 'calm';
      create table made (id integer generated by default as identity, mood mood, n integer)`);
    put('made/1', '{"id":9,"mood":"wild","n":1}\n{"n":2}\n');
    project.writeJob('made.yaml', job('made', { json: {} }, 'server', { table: 'made' }));
    await run(0, 'load', loaders);
    const { rows } = await client.query({ text: 'select * from made order by n', rowMode: 'array' });
    assert.deepEqual(rows.map(String), ['9,wild,1', '1,calm,2']);
    await holds("select count(*) from dbnotify_rejects where reason like 'None of its fields%'", ['2']);
    for (const table in tables)
      await holds(`select * from ${table} order by id`, ["1,it's,5", '2,x,1', '3,,5', "4,it's,2"]);
  });
});
