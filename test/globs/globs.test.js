import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import Database from 'better-sqlite3';
import { askHost } from '../../dist/host/control/ask-host.js';
import { expectRetained } from '../live-views/retained-set.js';
import { connectionsFor, openTable } from '../live-views/tables.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startMysql } from '../support/mysql.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { subscribe } from '../support/subscriber.js';

const create = (name, ...ids) =>
  [`create table ${name} (id int primary key, note text)`, ...ids.map((id) => insert(name, id))].join('; ');
const insert = (name, id) => `insert into ${name} (id) values (${id})`;

let broker;
let postgres;
let projects = 0;

/** A project on `table`'s database. Its topics start with `prefix`, and `sql` runs before its file is written. */
async function rig(t, table, sql) {
  const prefix = `p${++projects}`;
  const project = createProject({ connections: connectionsFor(table, { url: broker.url }) });
  const subscriber = await subscribe(broker.url, `${prefix}/#`);
  t.after(() => Promise.all([project.close(), subscriber.close()]));
  await table.run(sql);
  const status = () => askHost(project.stateDir, { command: 'status' });
  const heard = (topic) =>
    subscriber.messages
      .filter((message) => message.topic === `${prefix}/${topic}`)
      .map(({ json }) => json.error?.code ?? (json.after ?? json.before).id);
  const entryOf = ({ topic = '{$table}', ...entry }) => ({
    topic: `${prefix}/${topic}`,
    brokerConnectionName: 'main',
    recordFormat: 'row',
    ...entry,
  });
  return {
    ...project,
    prefix,
    status,
    heard,
    messages: subscriber.messages,
    states: async () => Object.fromEntries((await status()).files.map(({ name, state }) => [name, state])),
    file: (keys, entries = [{}]) => ({ databaseName: 'shop', ...keys, publishMqttMessages: entries.map(entryOf) }),
    hear: (host, topic, wanted) =>
      host.waitUntil(
        () => isDeepStrictEqual(heard(topic), wanted),
        () => `${JSON.stringify(wanted)} on ${topic}, which had ${JSON.stringify(heard(topic))}`,
      ),
  };
}

const applied = (host, file, from = 0) => host.waitForLog({ msg: 'config applied', file }, { from });
const logged = (host, file, code) => host.waitForLog((line) => line.file === file && line.error?.code === code);

async function followsTables(t, table) {
  const sql = [
    create('scratch'),
    create('secrets', 1),
    create('dbnotify_progress'),
    'insert into stock (id, qty) values (1, 0)',
  ];
  const project = await rig(t, table, sql.join('; '));
  const entries = [{ name: 'rows' }, { topic: 'deleted/{$table}', triggers: ['delete'] }];
  project.writeTable('all', project.file({ tableName: '*', excludedTables: ['Secret?'] }, entries));
  let host = await project.start().ready();
  assert.deepEqual(Object.keys(await project.states()), ['all.json', 'all.json/scratch', 'all.json/stock']);

  await table.run(`begin; ${create('later', 1, 2)}; commit; insert into stock (id, qty) values (2, 0)`);
  await project.hear(host, 'later', [1, 2]);
  await project.hear(host, 'deleted/later', ['GLOB_TABLE_ADDED']);
  await host.waitForLog('existing rows sent');
  await table.run('alter table secrets rename to plain');
  await logged(host, 'all.json/plain', 'GLOB_TABLE_HELD');
  await host.stop();

  await table.run(`${create('meanwhile', 7)}; ${insert('later', 3)}; ${insert('plain', 2)}`);
  await table.run(`${insert('scratch', 5)}; drop table scratch`);
  host = await project.start().ready();
  await project.hear(host, 'meanwhile', [7]);
  await project.hear(host, 'later', [1, 2, 3]);
  const { healthy, databases } = await project.status();
  assert.deepEqual([healthy, databases[0].warnings.filter(({ message }) => /scratch/.test(message))], [true, []]);

  await table.run(create('later_new', 1, 2, 3));
  await project.hear(host, 'later_new', [1, 2, 3]);
  await table.run('drop table later; alter table later_new rename to later');
  await host.waitForLog({ msg: 'config removed', file: 'all.json/scratch' });
  await host.waitForLog({ msg: 'config removed', file: 'all.json/later_new' });
  await table.run(insert('later', 4));
  await host.waitUntil(() => project.heard('later').includes(4), 'a row of the rebuilt table');
  assert.equal(typeof project.heard('later')[3], 'string');
  assert.ok(project.heard('scratch').includes(5));
  assert.deepEqual([project.heard('stock'), project.heard('plain'), project.heard('secrets')], [[2], [], []]);
  assert.deepEqual(await project.states(), {
    'all.json': 'applied',
    'all.json/later': 'applied',
    'all.json/meanwhile': 'applied',
    'all.json/plain': 'rejected',
    'all.json/stock': 'applied',
  });
  await host.stop();
  const state = new Database(join(project.stateDir, 'state.db'));
  const seen = state.prepare(`select key ->> 2 from memory where scope = 'shapes' order by 1`).pluck().all();
  state.close();
  assert.deepEqual(seen, ['later', 'meanwhile', 'stock']);
}

describe('a glob', { ...needs('postgres', 'mosquitto'), concurrency: true }, () => {
  before(async () => {
    [broker, postgres] = await Promise.all([startMosquitto(), startPostgres()]);
  });
  after(() => Promise.all([broker.close(), postgres.close()]));

  test('follows the tables of SQLite', (t) => followsTables(t, openTable.sqlite(t)));
  test('follows the tables of PostgreSQL', async (t) => followsTables(t, await openTable.postgres(t, postgres)));
  test('follows the tables of MySQL', needs('mysql'), async (t) => {
    const server = await startMysql();
    await followsTables(t, await openTable.mysql(t, server)).finally(() => t.after(() => server.close()));
  });

  test('keeps each backlog through edits, a rename and a start without the database', async (t) => {
    const table = openTable.sqlite(t);
    const project = await rig(t, table, [create('a1'), create('a2'), create('b1')].join('; '));
    const triggered = () =>
      table.select(`select distinct tbl_name from sqlite_master where type = 'trigger' order by 1`).map(Object.values);
    const expectTriggers = (host, names) =>
      host.waitUntil(() => String(triggered()) === names, `triggers on ${names} alone`);
    const named = (keys) => project.file(keys, [{ name: 'rows' }]);
    const away = await startMosquitto();
    await away.close();
    project.writeConnections(connectionsFor(table, { url: away.url }));
    project.writeTable('all', named({ tableName: 'a1' }));
    let host = await project.start().ready();
    await table.run(insert('a1', 1));
    assert.equal((await host.applyTable('all', named({ tableName: '??' }))).msg, 'config applied');
    await table.run([insert('a2', 2), insert('b1', 3)].join('; '));

    assert.equal((await host.applyTable('all', '{')).running, 'its last good version');
    await table.run(create('a3', 4));
    await applied(host, 'all.json/a3');
    assert.equal((await host.applyTable('all', named({ tableName: 'a?' }))).msg, 'config applied');
    await expectTriggers(host, 'a1,a2,a3');
    await host.stop();

    const { path } = table.settings;
    renameSync(path, `${path}.away`);
    renameSync(...['all.json', 'new.json'].map((name) => join(project.configDir, 'dbnotify', name)));
    project.writeConnections(connectionsFor(table, { url: broker.url }));
    host = await project.start().ready();
    await project.hear(host, 'a1', [1]);
    await project.hear(host, 'a2', [2]);
    renameSync(`${path}.away`, path);
    await project.hear(host, 'a3', [4]);

    await host.applyTable('new', named({ tableName: 'a?', excludedTables: ['a2'] }));
    await expectTriggers(host, 'a1,a3');
    assert.equal((await host.applyTable('new', named({ tableName: 'a3' }))).msg, 'config applied');
    await expectTriggers(host, 'a3');
    assert.deepEqual([await project.states(), project.heard('b1')], [{ 'new.json': 'applied' }, []]);
  });

  test('says what is wrong, and serves the commands', async (t) => {
    const table = openTable.sqlite(t);
    const tables = [create('"a*"'), create('ab', 1), create('users', 1), 'create virtual table words using fts5(word)'];
    const project = await rig(t, table, `${tables.join('; ')}; insert into stock (id, qty) values (5, 1)`);
    const view = { topic: 'view/{$table}/{id}', retain: true, includeExistingRecords: true };
    const files = {
      exact: project.file({ tableName: 'a*' }, [{ topic: 'exact' }]),
      none: project.file({ tableName: 'z*' }),
      shared: project.file({ tableName: '*' }, [{ ...view, topic: 'view/{id}' }]),
      some: project.file({ dataFilePath: `${table.settings.path}#?????` }, [{ recordFilter: 'qty > 0' }]),
      view: project.file({ tableName: '*', excludedTables: ['user', 'words'] }, [view]),
    };
    for (const [name, content] of Object.entries(files)) project.writeTable(name, content);
    const host = await project.start().ready();
    assert.deepEqual(await project.states(), {
      'exact.json': 'applied',
      'none.json': 'waiting',
      'shared.json': 'rejected',
      'some.json': 'applied',
      'some.json/stock': 'applied',
      'some.json/users': 'rejected',
      'some.json/words': 'rejected',
      'view.json': 'applied',
      'view.json/a*': 'applied',
      'view.json/ab': 'applied',
      'view.json/stock': 'applied',
      'view.json/users': 'rejected',
    });
    await logged(host, 'view.json', 'GLOB_EXCLUSION_UNUSED');
    await table.run(`${insert('ab', 2)}; ${insert('"a*"', 3)}; delete from "a*"; ${create('z1', 9)}`);
    await project.hear(host, 'exact', [3, 3]);
    await project.hear(host, 'z1', [9]);
    const row = (name, id, rest) => [`${project.prefix}/view/${name}/${id}`, { id, note: null, ...rest }];
    const rows = [row('ab', 1), row('ab', 2), row('stock', 5, { shelf: null, qty: 1 }), row('z1', 9)];
    await expectRetained(host, broker.url, `${project.prefix}/view/#`, Object.fromEntries(rows));

    const ask = (command, argument) => askHost(project.stateDir, { command, argument });
    assert.equal((await ask('verify', { name: 'view.json' })).length, 5);
    const [{ id }] = await ask('verify', { name: 'view.json/ab' });
    const [{ counts }] = await ask('verify', { id, repair: false });
    assert.deepEqual([counts.missing, counts.extra, counts.changed], [0, 0, 0]);
    assert.equal((await ask('resync', 'view.json/ab')).entries.length, 1);
    assert.equal((await ask('resync', 'view')).entries.length, 4);
    await assert.rejects(ask('skip', { name: 'view.json/ab', all: false }), { code: /NOTHING_TO_SKIP/ });

    const [check, tried] = await Promise.all([
      project.command(['check']),
      project.command(['try', 'view.json', '--after', '{"id": 1, "qty": 2}']),
    ]);
    const findings = `${check.stdout}${check.stderr}`;
    for (const finding of [
      /shared\.json.*LIVE_VIEW_INVALID/,
      /some\.json.*users: .*FIELD_UNKNOWN/,
      /some\.json.*"words" is a virtual table/,
      /view\.json.*users is not published.*GLOB_TABLE_HELD/,
      /view\.json.*GLOB_EXCLUSION_UNUSED.*\n.*Did you mean "users"/,
    ]) {
      assert.match(findings, finding);
    }
    assert.doesNotMatch(findings, /exact\.json|none\.json/);
    assert.match(tried.stdout, /view\/stock\/1 /);
  });

  test('shows no hidden field through a slip in its name or a renamed table', async (t) => {
    const table = openTable.sqlite(t);
    const people = (name) =>
      `create table ${name} (id int primary key, email text); insert into ${name} values (1, 'SECRET')`;
    const project = await rig(t, table, `${people('people')}; ${people('staff')}`);
    const hiding = (name) =>
      project.file({ tableName: '*' }, [{ excludedFields: [name], includeExistingRecords: true }]);
    project.writeTable('all', hiding('emial'));
    const host = await project.start().ready();
    await logged(host, 'all.json/people', 'FIELD_UNKNOWN');
    await logged(host, 'all.json', 'GLOB_EXCLUSION_UNUSED');
    assert.match(
      (await project.command(['check'])).stdout,
      /"emial", which none of the tables has.*\n.*Did you mean "email"/,
    );
    project.writeTable('all', hiding('email'));
    await project.hear(host, 'people', [1]);
    await project.hear(host, 'staff', [1]);
    await table.run(`begin; alter table people rename email to address; alter table people rename to persons;
      alter table staff rename to crew; commit`);
    await logged(host, 'all.json/persons', 'GLOB_TABLE_HELD');
    await project.hear(host, 'crew', [1]);
    assert.doesNotMatch(project.messages.map(({ payload }) => payload).join(), /SECRET/);
  });

  test('shows no copy of a hidden column that came and went before an edit', async (t) => {
    const table = await openTable.postgres(t, postgres);
    const project = await rig(t, table, 'create table people (id int primary key, email text)');
    const file = (QoS) => project.file({ tableName: 'peop*' }, [{ excludedFields: ['email'], QoS }]);
    project.writeTable('all', file(2));
    const first = await project.start().ready();
    await table.run(`alter table people add mail text; alter table people drop email;
      insert into people values (1, 'SECRET')`);
    await first.waitUntil(() => project.heard('people').includes('ENTRY_DOES_NOT_FIT'));
    await first.stop();
    await table.run('alter table people drop mail');
    project.writeTable('all', file(1));
    const host = await project.start().ready();
    const afters = () => project.messages.flatMap(({ json }) => json.after ?? []);
    await host.waitUntil(() => afters().length === 1);
    await table.run(`alter table people add note text; insert into people values (2, 'open')`);
    await host.waitUntil(() => afters().length === 2);
    assert.deepEqual(afters(), [{ id: 1 }, { id: 2, note: 'open' }]);
  });

  test('holds back what an exclusion may mean, and loses none of it', async (t) => {
    const table = await openTable.postgres(t, postgres);
    const sql = `${['secrets', 'secrets_backup', 'secrets_of_state', 'log1', 'log2', 'events', 'base', 'lent'].map((it) => create(it)).join('; ')};
      create table events_a () inherits (events); create table person (name text) inherits (base);
      create table spy () inherits (person); alter extension plpgsql add table lent`;
    const project = await rig(t, table, sql);
    const file = (...more) => project.file({ tableName: '*', excludedTables: ['secrets', 'log1', 'spy', ...more] });
    project.writeTable('all', file('tokesn'));
    const host = await project.start().ready();
    const having = async (wanted) =>
      Object.entries(await project.states()).flatMap(([name, state]) => (state === wanted && name.slice(9)) || []);
    assert.deepEqual(await having('applied'), ['events', 'log2', 'secrets_of_state', 'stock']);
    assert.deepEqual(await having('rejected'), ['base', 'person', 'secrets_backup']);

    await table.run(`${create('tokens', 1)}; ${create('_secrets_new', 2)}; drop table log1`);
    for (const name of ['tokens', '_secrets_new']) await logged(host, `all.json/${name}`, 'GLOB_TABLE_HELD');
    project.writeTable('all', file('tokesn', 'stcok', '_secrets_new'));
    await logged(host, 'all.json/stock', 'GLOB_TABLE_HELD');
    await table.run(`insert into stock (id, qty) values (3, 0); ${insert('events_a', 4)}; ${insert('log2', 5)}`);
    await project.hear(host, 'log2', [5]);
    assert.deepEqual(
      project.messages.map(({ topic }) => topic.split('/')[1]),
      ['events', 'log2'],
    );

    const [stopped] = (await project.status()).files.find(({ name }) => name === 'all.json/stock').entries;
    assert.deepEqual([stopped.state, stopped.error.code], ['stopped', 'GLOB_TABLE_HELD']);

    project.writeTable('all', file());
    await project.hear(host, 'stock', [3]);
    await project.hear(host, 'tokens', [1]);
    await project.hear(host, '%5Fsecrets_new', [2]);
  });

  test('gives the SQL for its tables under manual set-up, and takes a partition once', async (t) => {
    const table = await openTable.postgres(t, postgres);
    table.settings.setup = 'manual';
    const project = await rig(
      t,
      table,
      `create table parted (id int primary key) partition by range (id); create table part partition of parted default;
       ${create('secrets')}; create unlogged table cache (id int); create schema other; ${create('other.far')}`,
    );
    project.writeTable('all', project.file({ tableName: '*', excludedTables: ['secrets'] }));
    project.writeTable('none', project.file({ tableName: 'z*' }));
    const { stdout, stderr } = await project.command(['check']);
    const output = stdout + stderr;
    assert.match(output, /public\.cache is unlogged/);
    assert.match(output, /none\.json.*no table that matches "z\*"/);
    const published = output.split('\n').filter((line) => /PUBLICATION.*TABLE/.test(line));
    assert.deepEqual(
      published
        .join()
        .match(/\b(stock|parted|part|secrets|cache|far)\b/g)
        .sort(),
      ['parted', 'stock'],
    );
  });
});
