import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import Database from 'better-sqlite3';
import { startPostgres } from '../../support/postgres.js';
import { needs } from '../../support/programs.js';
import { createRandom } from '../../support/random.js';
import {
  copyJob,
  createSite,
  expectRows,
  gapsOf,
  ITEMS,
  insertRange,
  keepWriting,
  logOf,
  logTable,
  replay,
} from './databases.js';

const ROWS = 6000;
/** Wide enough for a table to take several chunks. */
const NOTE = `'${'x'.repeat(600)}'`;
const ingestion = (name, options = '', rest = '') =>
  `CREATE JOB ${name} EXCLUDE_COLUMNS = ('note') COMMIT_INTERVAL = 1 SECOND ${options}
   AS COPY FROM DBNOTIFY source TABLE = 'items' INTO target.main.${name} ${rest};`;

async function load(site, path = join(site.configDir, 'loaders')) {
  const { status, stdout, stderr } = await site.command(['load', path]);
  assert.equal(status, 0, stdout + stderr);
  return stdout + stderr;
}

describe('a job that appends', { ...needs('postgres'), concurrency: 2 }, () => {
  let server;
  before(async () => {
    server = await startPostgres();
  });
  after(() => server.close());

  for (const [from, place] of [
    ['postgres', 'ctid'],
    ['sqlite', 'rowid'],
  ]) {
    test(`takes each row of ${from} once while it is written, through a kill and a rewrite`, async (t) => {
      const random = createRandom();
      const site = createSite(t);
      const [source, target] = [await site[from]('source', server), site.sqlite('target')];
      await source.run(`${ITEMS}; ${insertRange(1, ROWS, NOTE)};
        CREATE TABLE twins AS SELECT id % 3000 % (5 + id % 2 * 3000) AS id, 0 AS total, note FROM items;
        CREATE INDEX ON_TWINS ON twins (id)`);
      target.run(`${logTable('log')}; ${logTable('paid')}; ${logTable('twin_log')}; ${logTable('mixed')};
        CREATE TABLE merged (id integer PRIMARY KEY, total integer);
        CREATE TABLE latest (id integer PRIMARY KEY, total integer, _change_id text)`);
      site.writeJob('grown.sql', ingestion('grown', '', `WITH EXPECTATION none EXPECT id < 0 ON VIOLATION WARN`));
      site.writeJob('log.yaml', logOf('log'));
      site.writeJob('paid.yaml', logOf('paid', { recordFilter: 'total >= 100' }));
      site.writeJob('twins.yaml', logOf('twin_log', { tableName: 'twins' }));
      const merge = { match_columns: ['id'], order_columns: ['_change_id'] };
      const keys = { includedFields: ['id', 'total'], task: undefined };
      site.writeJob('latest.yaml', copyJob(keys, { table: 'latest', mode: { merge } }));
      const mixed = logOf('mixed');
      mixed.target.database.tables.push({ table: 'merged', mode: { merge: { match_columns: ['id'] } } });
      site.writeJob('mixed.yaml', mixed);

      const twin = () => random.pick([random.integer(0, 4), random.integer(0, 2999)]);
      const stop = keepWriting(t, (count) =>
        source.run(`BEGIN; INSERT INTO items VALUES (${count % 2 ? ROWS + count : -count}, 150, 'new');
          UPDATE items SET total = (total + 77) % 200 WHERE id IN (${random.integer(1, ROWS)}, ${random.integer(1, ROWS)});
          DELETE FROM items WHERE id = ${random.integer(1, ROWS)};
          INSERT INTO twins VALUES (${twin()}, 0, ${NOTE});
          DELETE FROM twins WHERE ${place} = (SELECT ${place} FROM twins WHERE id = ${twin()} ORDER BY random() LIMIT 1);
          COMMIT`),
      );
      const first = site.start();
      await first.waitUntil(() => target.rows('SELECT count(*) FROM twin_log')[0][0] > 500, 'some rows');
      await first.kill();
      await source.run(from === 'sqlite' ? 'VACUUM' : 'VACUUM FULL twins');
      const host = site.start();
      const sent = () => [...first.logs, ...host.logs].filter(({ msg }) => msg === 'existing rows sent');
      await host.waitUntil(() => new Set(sent().map(({ job }) => job)).size === 6, 'the existing rows');
      await stop();
      await host.stop();
      await load(site);

      const select = (table, where = '') => source.rows(`SELECT id, total FROM ${table} ${where} ORDER BY 1, 2`);
      assert.deepEqual(replay(target, 'log', true), await select('items'));
      assert.deepEqual(replay(target, 'grown', true), await select('items'));
      assert.deepEqual(replay(target, 'paid', true), await select('items', 'WHERE total >= 100'));
      assert.deepEqual(replay(target, 'twin_log', false), await select('twins'));
      assert.deepEqual(target.rows('SELECT id, total FROM latest ORDER BY 1'), await select('items'));
      assert.deepEqual(replay(target, 'mixed', true), await select('items'));
      assert.deepEqual(target.rows('SELECT * FROM merged ORDER BY 1'), await select('items'));
      const ids = target.rows('SELECT _change_id FROM log ORDER BY rowid').flat();
      assert.deepEqual(ids, ids.toSorted());
      assert.deepEqual(
        target.rows('SELECT triggered_total FROM dbnotify_expectations'),
        target.rows('SELECT count(*) FROM grown WHERE id >= 0'),
      );
      assert.deepEqual([...gapsOf(first), ...gapsOf(host)], []);
      const state = new Database(join(site.stateDir, 'state.db'));
      assert.equal(state.prepare('SELECT count(*) FROM ledgers').pluck().get(), 0);
      state.close();
    });
  }

  test('passes over no change when END_AT comes while existing rows are read', async (t) => {
    const site = createSite(t);
    const [source, target] = [site.sqlite('source'), site.sqlite('target')];
    source.run(`${ITEMS}; ${insertRange(1, ROWS, NOTE)}`);
    const stop = keepWriting(t, (count) => source.run(`UPDATE items SET total = -1 WHERE id = ${count}`));
    await load(site, site.writeJob('ended.sql', ingestion('ended', 'END_AT = NOW')));
    await stop();
    await load(site, site.writeJob('ended.sql', ingestion('ended')));
    assert.deepEqual(replay(target, 'ended', true), source.rows('SELECT id, total FROM items ORDER BY 1'));
  });

  test('loads its rows again only when asked, and they then sort after the changes that they reflect', async (t) => {
    const site = createSite(t);
    const [source, target] = [site.sqlite('source'), site.sqlite('target')];
    source.run(`${ITEMS}; ${insertRange(1, 2)}`);
    target.run(logTable('log'));
    site.writeJob('log.yaml', logOf('log'));
    const ids = 'SELECT id FROM log ORDER BY _change_id';
    const host = await site.start().ready();
    await host.waitForLog('existing rows sent');
    source.run('ALTER TABLE items ADD more');
    await host.waitForLog({ msg: 'gap', job: 'log' });
    site.writeJob('log.yaml', logOf('log', { recordFilter: 'id > 0' }));
    await host.waitForLog(/CHANGES_VIEW_EDITED/);
    source.run('INSERT INTO items (id) VALUES (3)');
    await expectRows(host, target, ids, [[1], [2], [3]]);
    await host.waitUntil(async () => (await site.status()).databases[0].journalBytes === 0, 'an empty journal');
    await host.stop();
    await site.command(['jobs', 'reset', 'log', '--earliest']);
    await load(site);
    assert.deepEqual(target.rows(ids).flat(), [1, 2, 3, 1, 2, 3]);

    await site.command(['detach', 'source']);
    assert.match(await load(site), /nothing is loaded again unasked/);
    assert.equal(target.rows(ids).length, 6);
  });
});
