import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { needs } from '../support/programs.js';
import { afterOf, CONCURRENCY, ITEMS, remedyOf, useScenarios } from './scenario.js';

const applied = (host, table) =>
  host.logs.some(({ msg, file }) => msg === 'config applied' && file === `${table}.json`);

describe('setting PostgreSQL up', { ...needs('postgres', 'mosquitto'), concurrency: CONCURRENCY }, () => {
  const { servers, scenario } = useScenarios();

  it('keeps a keyless table writable, logs its statements, and undoes them for a removed file', async (t) => {
    const s = await scenario(t, {
      sql: `create table items (id int, note text); insert into items values (1);
        create table coded (code int not null); create unique index by_code on coded (code);
        alter table coded replica identity using index by_code; create table kept (id int)`,
      tables: ['items', 'coded', 'kept'],
    });
    const host = await s.start();
    await s.db.query(`update items set note = 'a'`);
    await s.message('update 1');
    const statements = host.logs.map(({ sql }) => sql).join('\n');
    assert.match(
      statements,
      /CREATE PUBLICATION.*create_logical_replication_slot.*"items" REPLICA IDENTITY FULL.*ADD TABLE ONLY "public"."items"/s,
    );

    const [{ oid }] = await s.db.query('select oid from pg_publication');
    s.project.removeTable('items');
    s.project.removeTable('coded');
    await s.until(`select count(*) = 0 from pg_class where relname in ('items', 'coded') and relreplident = 'f'`);
    assert.deepEqual([await s.published(), await s.identity('items'), await s.identity('coded')], [['kept'], 'd', 'i']);
    assert.equal((await s.db.query(`update items set note = 'b'`)).rowCount, 1);
    assert.deepEqual([...(await s.db.query('select oid from pg_publication'))], [{ oid }]);
  });

  it('never leaves writers queued behind its lock, and names who holds it up', async (t) => {
    const s = await scenario(t, { sql: `${ITEMS} create table busy (id int)` });
    const host = await s.start();
    const reader = await s.db.connect();
    await reader.query('begin; select from busy');
    s.project.writeTable('busy', s.tableFile('busy'));
    await host.waitForLog(new RegExp(`lock on public.busy, held by process ${reader.processID}`));
    await s.db.query(`set lock_timeout = '5s'; insert into busy values (1); update busy set id = 2`);
    await s.db.query('insert into items values (7)');
    await s.message('insert 7');
    assert.ok(!applied(host, 'busy'));
    await reader.query('commit');
    await host.waitForLog({ msg: 'config applied', file: 'busy.json' });
    await s.db.query('delete from busy');
    await s.message('delete 2');
  });

  it('applies a file only once the transactions that wrote before its table was published have ended', async (t) => {
    const s = await scenario(t, { sql: `${ITEMS} create table late (id int); alter table late replica identity full` });
    const host = await s.start();
    const writer = await s.db.connect();
    await writer.query('begin; insert into late values (1)');
    s.project.writeTable('late', s.tableFile('late'));
    await host.waitForLog(new RegExp(`wrote to public.late: process ${writer.processID}`));
    assert.ok(!applied(host, 'late'));
    await writer.query('commit');
    await host.waitForLog({ msg: 'config applied', file: 'late.json' });
    await s.db.query('insert into late values (2)');
    assert.equal((await s.upTo('insert 2')).at(-1), 'insert 2');
  });

  it('rejects what it cannot capture safely, with nothing changed', async (t) => {
    const s = await scenario(t, {
      sql: `${ITEMS} create view seen as table items; create unlogged table scratch (id int);
        create table keyless (id int) partition by hash (id);
        create table "Twin" (id int); create table "TWIN" (id int);
        create foreign data wrapper nowhere; create server far foreign data wrapper nowhere;
        create foreign table remote (id int) server far`,
    });
    const host = await s.start();
    const codes = {
      seen: 'POSTGRES_NOT_A_TABLE',
      scratch: 'POSTGRES_NOT_A_TABLE',
      remote: 'POSTGRES_NOT_A_TABLE',
      keyless: 'POSTGRES_SETUP_NEEDED',
      twin: 'POSTGRES_TABLE_NAME',
    };
    for (const table of Object.keys(codes)) s.project.writeTable(table, s.tableFile(table));
    for (const [table, code] of Object.entries(codes)) {
      assert.match(
        JSON.stringify(await host.waitForLog({ msg: 'config rejected', file: `${table}.json` })),
        new RegExp(code),
      );
    }
    assert.deepEqual([await s.published(), await s.identity('keyless')], [['items'], 'd']);
  });

  it('takes odd names as text', async (t) => {
    const [schema, table] = [`My "Schema"`, `it's; drop table items --\\`];
    const quoted = `"My ""Schema"""."${table}"`;
    const s = await scenario(t, {
      sql: `${ITEMS} create schema "My ""Schema"""; create table ${quoted} ("naïve ""id""" int)`,
      database: () => ({ publicationName: `Pub's "one", \\two` }),
    });
    const host = await s.start();
    assert.equal((await host.applyTable('odd', s.tableFile(table, {}, schema))).msg, 'config applied');
    await s.db.query(`insert into ${quoted} values (1)`);
    const message = await s.message('insert 1');
    assert.deepEqual([message.ownerName, message.tableName, afterOf(message)], [schema, table, { 'naïve "id"': 1 }]);
  });

  it('under manual changes nothing, and prints SQL that is enough for a role that may only replicate', async (t) => {
    await servers.postgres.query('create role listener login replication');
    const s = await scenario(t, { database: () => ({ setup: 'manual', user: 'listener' }) });
    const refused = s.project.start();
    const sql = await remedyOf(refused, 'POSTGRES_SETUP_NEEDED');
    await refused.stop();
    assert.deepEqual([await s.identity('items'), await s.slot(), await s.published()], ['d', undefined, []]);
    await s.db.psql(sql);
    const host = await s.start();
    await s.db.query('insert into items values (1); delete from items');
    await s.message('delete 1');

    await s.db.query('create table more (id int)');
    const from = host.logs.length;
    s.project.writeTable('more', s.tableFile('more'));
    assert.match(await remedyOf(host, 'POSTGRES_SETUP_NEEDED', { from }), /"more" REPLICA IDENTITY FULL;\n.*ADD TABLE/);
    assert.equal(await s.identity('more'), 'd');
    await s.stop(host);
    await s
      .newProject()
      .start()
      .waitForLog(/POSTGRES_OTHER_OWNER/);
  });

  it('gives the statements that grant what a role lacks, and then works without a superuser', async (t) => {
    await servers.postgres.query('create role plain login; create role shop');
    const s = await scenario(t, {
      sql: `${ITEMS} alter table items owner to shop`,
      database: () => ({ user: 'plain' }),
    });
    const first = s.project.start();
    const grants = await remedyOf(first, 'POSTGRES_NOT_READY');
    await first.stop();
    await s.db.psql(grants.split('\n').slice(1).join('\n'));
    const second = s.project.start();
    const remedy = await remedyOf(second, 'POSTGRES_PRIVILEGE');
    await s.stop(second);
    assert.equal(await s.identity('items'), 'd');
    await s.db.psql(remedy.split('\n').at(-1));
    await s.start();
    await s.db.query('insert into items values (1)');
    await s.message('insert 1');
  });

  it('leaves a database that belongs to another state folder alone, until told to take over', async (t) => {
    const s = await scenario(t);
    await s.stop(await s.start());
    await s.db.query('insert into items values (1)');
    const state = async () => [
      await s.slot(),
      ...(await s.db.query(`select obj_description(oid, 'pg_publication') from pg_publication`)),
    ];
    const untouched = await state();
    const other = s.newProject();
    const refused = other.start();
    assert.match(await remedyOf(refused, 'POSTGRES_OTHER_OWNER'), /--take-over/);
    await refused.stop();
    assert.deepEqual(await state(), untouched);

    const host = await s.start({ args: ['--take-over'] }, other);
    await s.db.query('insert into items values (2)');
    await s.message('error POSTGRES_TAKEN_OVER');
    await s.message('insert 2');
    await host.waitForLog(({ msg, error }) => msg === 'gap' && error.code === 'POSTGRES_TAKEN_OVER');
    await s.stop(host);
    await s.project.start().waitForLog(/POSTGRES_OTHER_OWNER/);
  });

  it('refuses a record from a newer version, even with --take-over', async (t) => {
    const s = await scenario(t);
    await s.db.query(`create publication ${s.slotName}; comment on publication ${s.slotName} is '{"dbnotify":2}'`);
    await s.project.start({ args: ['--take-over'] }).waitForLog(/POSTGRES_NEWER_FORMAT/);
    assert.deepEqual([await s.slot(), await s.identity('items')], [undefined, 'd']);
  });

  it('names the holder of an active slot, and waits for it', async (t) => {
    const s = await scenario(t);
    await s.stop(await s.start());
    const holder = await s.holdSlot();
    const host = s.project.start();
    await host.waitForLog(new RegExp(`in use by process ${holder.processID}`));
    await s.db.query('insert into items values (1)');
    assert.equal((await s.slot()).active_pid, holder.processID);
    await holder.end();
    assert.deepEqual(await s.upTo('insert 1'), ['insert 1']);
  });

  it('recovers from a slot that was made before its publication', async (t) => {
    const s = await scenario(t);
    await s.db.query(`select pg_create_logical_replication_slot($1, 'pgoutput')`, [s.slotName]);
    await s.db.query('insert into items values (1)');
    await s.start();
    await s.db.query('insert into items values (2)');
    assert.deepEqual(await s.upTo('insert 2'), ['insert 2']);
  });
});
