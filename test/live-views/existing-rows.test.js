import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { createRandom } from '../support/random.js';
import { subscribe } from '../support/subscriber.js';
import { expectRetained, readRetained } from './retained-set.js';
import { connectionsFor, insertRange, openTable, stockFile } from './tables.js';

const ROWS = 8000;

describe('existing rows', needs('postgres', 'mosquitto'), () => {
  let postgres;
  before(async () => {
    postgres = await startPostgres();
  });
  after(() => postgres.close());

  async function setUp(t, type, entry, { rows, note, ...brokerOptions }) {
    const table = await openTable[type](t, postgres);
    await table.run(insertRange(1, rows, note));
    const broker = await startMosquitto(brokerOptions);
    const project = createProject({
      connections: connectionsFor(table, { url: broker.url }),
      tables: { stock: stockFile(entry) },
    });
    t.after(() => project.close().then(broker.close));
    return { table, broker, project };
  }

  async function viewOf(table) {
    const rows = await table.select('select * from stock');
    return Object.fromEntries(rows.map((row) => [`view/${row.id}`, { ...row }]));
  }

  for (const type of ['postgres', 'sqlite']) {
    test(`on ${type}, each comes once and never stale, through writes and kills`, async (t) => {
      // The wide column makes many chunks of few rows.
      const entry = { topic: 'stock', includedFields: ['id', 'qty'] };
      const { table, broker, project } = await setUp(t, type, entry, { rows: ROWS, note: 'x'.repeat(1500) });
      const subscriber = await subscribe(broker.url, 'stock', { qos: 0 });
      t.after(() => subscriber.close());
      const random = createRandom();
      const existing = () => subscriber.messages.filter(({ json }) => json.existing).map(({ json }) => json);
      const writeUntil = (condition, what) =>
        host.waitUntil(async () => {
          // Just ahead of the reading, where a write is likeliest to fall between a chunk and its place in the stream.
          const first = (existing().at(-1)?.after.id ?? 0) + random.integer(0, 2000);
          await table.run(
            `update stock set qty = qty + 1 where id between ${first} and ${first + 700} and id % 20 = 0`,
          );
          return condition();
        }, what);

      let host = await project.start().ready();
      for (const share of [0.2, 0.5]) {
        await writeUntil(() => existing().length > ROWS * share, 'some of the rows');
        await host.kill();
        host = project.start();
      }
      const done = await writeUntil(() => host.logs.find(({ msg }) => msg === 'existing rows sent'), 'the last row');
      assert.equal(done.rowsRead, ROWS);
      await table.run('insert into stock values (0, null, 0, null)');
      await subscriber.waitFor(({ json }) => json.after.id === 0);

      assert.equal(existing().length, ROWS);
      assert.equal(new Set(existing().map(({ changeId }) => changeId)).size, ROWS);
      const copy = new Map();
      for (const { json } of subscriber.messages) {
        const { id, qty } = json.after;
        if (copy.has(id)) assert.equal(json.existing ? qty : json.before.qty, copy.get(id), `row ${id}`);
        copy.set(id, qty);
      }
      assert.deepEqual(
        copy,
        new Map((await table.select('select id, qty from stock')).map(({ id, qty }) => [id, qty])),
      );
    });
  }

  test('a gap, and a broker that has lost its retained messages, each refill a view', async (t) => {
    const { table, broker, project } = await setUp(t, 'postgres', { topic: 'view/{id}', retain: true }, { rows: 50 });
    let host = await project.start().ready();
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
    await broker.kill();
    await broker.start();
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
    await host.stop();
    await table.run('delete from stock where id > 25; update stock set qty = 99');
    await table.run(
      'select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()',
    );
    host = await project.start().ready();
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
  });

  const VIEW = { topic: 'view/{id}', retain: true, QoS: 1 };
  const DENYING = ['topic readwrite #', 'topic deny view/7'];
  function allowAll(broker) {
    writeFileSync(join(broker.folder, 'acl'), `${DENYING[0]}\n`);
    process.kill(broker.pid, 'SIGHUP');
  }

  test('a view stays right when a row is too large, or is refused for a time', async (t) => {
    const options = { rows: 5, acl: DENYING, config: ['max_packet_size 2000'] };
    const { table, broker, project } = await setUp(t, 'sqlite', VIEW, options);
    const host = await project.start().ready();
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
    await table.run(`update stock set note = '${'x'.repeat(3000)}' where id = 1; update stock set id = 7 where id = 2`);
    await table.run('update stock set id = 2 where id = 3');
    await host.waitForLog('message refused');
    allowAll(broker);
    const { 'view/1': _tooLarge, ...rest } = await viewOf(table);
    await expectRetained(host, broker.url, 'view/#', rest);
  });

  test('a row that is refused just before a truncate does not come back', async (t) => {
    const { table, broker, project } = await setUp(t, 'postgres', VIEW, { rows: 5, acl: DENYING });
    const host = await project.start().ready();
    await host.waitForLog('existing rows sent');
    await table.run(`${insertRange(7, 7)}; truncate stock`);
    await host.waitForLog('message refused');
    allowAll(broker);
    await table.run(insertRange(1, 1));
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
  });

  test('an existing row that is refused is tried again alone, and the table is not read again', async (t) => {
    const { table, broker, project } = await setUp(t, 'sqlite', VIEW, { rows: 20, acl: DENYING });
    const host = await project.start().ready();
    await host.waitForLog('message refused');
    allowAll(broker);
    await host.waitForLog('existing rows sent');
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
    assert.equal(host.logs.filter(({ msg }) => msg === 'sending existing rows').length, 1);
  });

  test('a view without existing rows keeps none from before an edit of its filter', async (t) => {
    const entry = { ...VIEW, includeExistingRecords: false };
    const { table, broker, project } = await setUp(t, 'sqlite', entry, { rows: 3 });
    const host = await project.start().ready();
    await table.run('update stock set qty = 1');
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
    await host.applyTable('stock', stockFile({ ...entry, recordFilter: 'qty > 5' }));
    await table.run(`delete from stock; ${insertRange(8, 8)}`);
    await expectRetained(host, broker.url, 'view/#', await viewOf(table));
  });

  test('a deferrable key is refused for a live view, and part of a key does not make one', async (t) => {
    const { table, broker, project } = await setUp(t, 'postgres', { topic: 'stock' }, { rows: 3 });
    await table.run(`create table shifting (id int primary key deferrable);
      create table halves (id int, n int, twice int generated always as (n * 2) stored, primary key (id, twice))`);
    const host = await project.start().ready();
    const apply = (tableName, entry) => host.applyTable(tableName, { ...stockFile(entry), tableName });
    assert.match(JSON.stringify(await apply('shifting', VIEW)), /LIVE_VIEW_INVALID.*DEFERRABLE|DEFERRABLE.*LIVE_VIEW/);
    // A live view could not have QoS 0.
    assert.equal((await apply('halves', { ...VIEW, QoS: 0 })).msg, 'config applied');
    await table.run('insert into halves values (1, 1), (1, 2); delete from halves where n = 1');
    await host.waitUntil(async () => 'view/1' in ((await readRetained(broker.url, 'view/#')) ?? {}), 'a message');
  });

  test('resync explains a stopped host, an unknown file and a file without existing rows', async (t) => {
    const { project } = await setUp(t, 'sqlite', { topic: 'stock', includeExistingRecords: false }, { rows: 1 });
    const failure = async (file) => {
      const { status, stderr } = await project.command(['resync', file]);
      assert.equal(status, 1);
      return stderr;
    };
    assert.match(await failure('stock'), /HOST_NOT_RUNNING/);
    await project.start().ready();
    assert.match(await failure('stok.json'), /FILE_NOT_RUNNING.*Did you mean stock\.json/s);
    assert.match(await failure('config/dbnotify/stock.json'), /RESYNC_NOT_WANTED/);
  });
});
