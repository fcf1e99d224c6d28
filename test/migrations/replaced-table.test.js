import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { movedIds } from '../../dist/plugin/moved-columns.js';
import { expectRetained } from '../live-views/retained-set.js';
import { connectionsFor, insertRange, openTable, stockFile } from '../live-views/tables.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startMysql } from '../support/mysql.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { subscribe } from '../support/subscriber.js';

async function replaceTable(t, key) {
  const [postgres, broker] = await Promise.all([startPostgres(), startMosquitto()]);
  const table = await openTable.postgres(t, postgres);
  const project = createProject({
    connections: connectionsFor(table, { url: broker.url }),
    tables: { stock: stockFile({ topic: 'view/{id}', retain: true, includedFields: ['id', 'shelf'] }) },
  });
  const subscriber = await subscribe(broker.url);
  t.after(async () => {
    await Promise.all([project.close(), subscriber.close()]);
    await Promise.all([broker.close(), postgres.close()]);
  });
  await table.run(insertRange(1, 1, 'SECRET'));
  const host = project.start();
  await host.waitForLog('existing rows sent');
  await table.run(`alter table stock rename shelf to place; alter table stock rename note to shelf`);
  if (key !== 'id') await table.run(`alter table stock rename id to ${key}`);
  await expectRetained(host, broker.url, 'view/#', { 'view/1': { [key]: 1, place: 's1' } });
  await host.stop();

  await table.run("insert into stock values (2, 'brief', 0, 'SECRET'); delete from stock where qty = 0");
  await table.run(`create table copy (like stock including all); insert into copy values (3, 's3', 0, 'SECRET');
    alter table stock rename to old; alter table copy rename to stock`);
  await expectRetained(project.start(), broker.url, 'view/#', { 'view/3': { [key]: 3, place: 's3' } });
  const payloads = subscriber.messages.map(({ payload }) => payload).join('\n');
  assert.doesNotMatch(payloads, /SECRET/);
  assert.ok(payloads.includes(`"after":{"${key}":2,"place":"brief"}`));
}

describe('the backlog of a table that was swapped for a copy', {
  ...needs('postgres', 'mosquitto'),
  concurrency: true,
}, () => {
  test('hides a column that had taken the name of a shown one', (t) => replaceTable(t, 'id'));
  test('keeps a key that had been renamed', (t) => replaceTable(t, 'code'));
});

test('a name is doubted only where order and types suggest that another column has taken it', () => {
  const columnsOf = (text) =>
    text.split(' ').map((word) => {
      const [name, type = 'text'] = word.split(':');
      return { id: name, name, type };
    });
  for (const [before, after, doubted] of [
    ['id a x hid', 'id x a', 'a'],
    ['id hid x a', 'id a x', 'a'],
    ['id a x hid', 'id x a new', 'a'],
    ['id a hid', 'id old a', 'a'],
    ['id a b x hid hid2', 'id x a b', 'a b'],
    ['id a:int hid', 'id a', 'a'],
    ['id a x hid', 'id hid x a', 'a hid'],
    ['id a:int hid', 'id hid:int a', 'a hid'],
    ['id a x hid', 'new id a x hid', ''],
    ['id a x hid', 'id a x', ''],
    ['id hid a x', 'id a x new', ''],
    ['id a x hid', 'id a x renamed', ''],
    ['id a:int x hid', 'id a x', ''],
    ['id a x hid', 'id x hid a', ''],
    ['id a hid', 'id hid a', ''],
    ['id a:int hid', 'id hid a', ''],
    ['id a:int x hid', 'id x a:int', ''],
  ]) {
    assert.equal([...movedIds(columnsOf(before), columnsOf(after)).keys()].join(' '), doubted, `${before} to ${after}`);
  }
});

describe('a hidden column that takes the name of a shown one in a copy', { concurrency: true }, () => {
  for (const [type, startServer] of [['sqlite'], ['postgres', startPostgres], ['mysql', startMysql]]) {
    test(
      `stops the entries that could show it: ${type}`,
      needs('mosquitto', ...(startServer ? [type] : [])),
      async (t) => {
        const [server, broker] = await Promise.all([startServer?.(), startMosquitto()]);
        const table = await openTable[type](t, server);
        const fileOf = (name, entry) => stockFile({ topic: `${name}/{id}`, retain: true, ...entry });
        const listed = { includedFields: ['id', 'shelf'] };
        const project = createProject({
          connections: connectionsFor(table, { url: broker.url }),
          tables: {
            listed: fileOf('listed', listed),
            hiding: fileOf('hiding', { excludedFields: ['note'] }),
            other: fileOf('other', { includedFields: ['id', 'qty'] }),
          },
        });
        const subscriber = await subscribe(broker.url);
        t.after(async () => {
          await Promise.all([project.close(), subscriber.close()]);
          await Promise.all([broker.close(), server?.close()]);
        });
        await table.run("insert into stock values (1, 's1', 1, 'SECRET')");
        const host = project.start();
        await expectRetained(host, broker.url, 'listed/+', { 'listed/1': { id: 1, shelf: 's1' } });
        await table.run(`begin; create table copy (id int primary key, note text, qty int, shelf text);
        insert into copy select * from stock; drop table stock; alter table copy rename to stock; commit`);
        await table.run("insert into stock values (2, 's2', 2, 'SECRET')");
        const stopOf = async (file) => (await host.waitForLog({ msg: 'entry stopped', file })).error;
        assert.match(
          (await stopOf('listed.json')).message,
          /"shelf", which a migration has put in the place of another/,
        );
        assert.match((await stopOf('hiding.json')).remedy, /Hide "shelf" too or.*"reviewedFields"/);
        await expectRetained(host, broker.url, 'other/+', {
          'other/1': { id: 1, qty: 1 },
          'other/2': { id: 2, qty: 2 },
        });

        await host.applyTable('listed', fileOf('listed', { includedFields: ['id', 'note'] }));
        const rows = { 'listed/1': { id: 1, note: 's1' }, 'listed/2': { id: 2, note: 's2' } };
        await expectRetained(host, broker.url, 'listed/+', rows);
        assert.doesNotMatch(subscriber.messages.map(({ payload }) => payload).join(), /SECRET/);
      },
    );
  }
});
