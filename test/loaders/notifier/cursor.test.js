import assert from 'node:assert/strict';
import { cpSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { parsePosition } from '../../../dist/notifier/readers/reader-position.js';
import { waitUntil } from '../../support/wait.js';
import { COPY, copyJob, createSite, expectCopy, expectRows, gapsOf, ITEMS, insertRange } from './databases.js';

const PLAIN = { includeExistingRecords: false, on_truncate: 'ignore' };
const IDS = 'SELECT id FROM copy ORDER BY id';

function setUp(t, keys, settings) {
  const site = createSite(t, settings);
  const [source, target] = [site.sqlite('source'), site.sqlite('target')];
  source.run(`${ITEMS}; ${insertRange(99, 102)}`);
  target.run(COPY);
  return { site, source, target, path: site.writeJob('copy.yaml', copyJob(keys)) };
}

async function succeed(site, ...args) {
  const { status, stdout, stderr } = await site.command(args);
  assert.equal(status, 0, stdout + stderr);
  return stdout + stderr;
}

describe("a job's cursor", { concurrency: 2 }, () => {
  test('a resync, and an edit of the filter, delete the rows that they do not send', async (t) => {
    const { site, source, target } = setUp(t);
    const host = await site.start().ready();
    await expectCopy(host, source, target);
    target.run(`INSERT INTO copy VALUES (7, 7, 'stale'); DELETE FROM copy WHERE id = 100`);
    assert.match(await succeed(site, 'resync', 'copy.yaml'), /existing rows of copy.yaml again/);
    await expectCopy(host, source, target);
    site.writeJob('copy.yaml', copyJob({ recordFilter: 'total > 100' }));
    await expectRows(host, target, IDS, [[101], [102]]);
    assert.deepEqual(gapsOf(host), []);
  });

  test('a restored state folder, a lost one and a detach are gaps, which a resync makes up for', async (t) => {
    const { site, source, target, path } = setUp(t);
    const backup = join(site.folder, 'backup');
    await succeed(site, 'load', path);
    cpSync(site.stateDir, backup, { recursive: true });
    source.run(insertRange(1, 5));
    // The restored folder will give the numbers of these existing rows to changes.
    await succeed(site, 'jobs', 'reset', 'copy', '--earliest');
    await succeed(site, 'load', path);

    const harms = [
      () => cpSync(backup, site.stateDir, { recursive: true }),
      () => rmSync(site.stateDir, { recursive: true }),
      () => succeed(site, 'detach', 'source'),
    ];
    for (const [index, harm] of harms.entries()) {
      await harm();
      target.run(`INSERT INTO copy VALUES (-1, 0, 'stale')`);
      source.run(`DELETE FROM items WHERE id = ${index + 1}; ${insertRange(1000 + 50 * index, 1040 + 50 * index)}`);
      const host = await site.start({ args: ['--take-over'] }).ready();
      await expectCopy(host, source, target);
      assert.ok(gapsOf(host).includes('CHANGES_GAP'));
      await host.stop();
    }
  });

  test('changes are kept while the job file is broken, and no longer once it is gone', async (t) => {
    const { site, source, target } = setUp(t);
    const job = copyJob({
      ...PLAIN,
      databaseName: undefined,
      tableName: undefined,
      dataFilePath: '../source.db#items',
    });
    site.writeConnections({ databases: site.connections.databases.slice(1) });
    await succeed(site, 'load', site.writeJob('copy.yaml', job));
    site.writeJob('copy.yaml', 'source: [');
    const host = await site.start().ready();
    source.run(insertRange(1, 2));
    await host.waitUntil(async () => (await site.status()).databases[0]?.captured === 2, 'capture');
    site.writeJob('copy.yaml', job);
    await expectRows(host, target, IDS, [[1], [2]]);
    assert.match((await site.command(['resync', 'copy'])).stderr, /RESYNC_NOT_WANTED/);
    assert.deepEqual(gapsOf(host), []);
    site.removeJob('copy.yaml');
    await expectRows(host, source, `SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'items'`, []);
  });

  test('a filter that stops fitting stops the job at that change, and an edit lets it go on', async (t) => {
    const { site, source, target } = setUp(t, { ...PLAIN, recordFilter: 'total > 1', includedFields: ['id'] });
    const host = await site.start().ready();
    source.run(insertRange(1, 2));
    await expectRows(host, target, IDS, [[2]]);
    source.run('ALTER TABLE items DROP total; ALTER TABLE items ADD amount');
    await host.waitForLog({ sql: /^CREATE TRIGGER.*amount/s });
    source.run('INSERT INTO items (id, amount) VALUES (201, 1), (202, 2), (203, 3)');
    await host.waitForLog(/CHANGES_DO_NOT_FIT/);
    const [job] = (await site.status()).jobs;
    assert.deepEqual([job.state, job.errors[0].place.line > 1, target.rows(IDS)], ['retrying', true, [[2]]]);
    site.writeJob('copy.yaml', copyJob({ ...PLAIN, recordFilter: 'amount > 1', includedFields: ['id'] }));
    await expectRows(host, target, IDS, [[2], [202], [203]]);
    assert.ok(gapsOf(host).includes('CHANGES_VIEW_EDITED'));
  });

  test('a table larger than the journal loads, and under "skip" a stopped job gets a gap and a resync', async (t) => {
    const { site, source, target } = setUp(t, {}, { journal: { maxBytes: 4 * 2 ** 20, whenFull: 'skip' } });
    source.run(insertRange(1000, 9000, `printf('%.1000c', 'x')`));
    const host = await site.start().ready();
    await expectRows(host, target, 'SELECT count(*) FROM copy', [[8005]]);
    assert.deepEqual(gapsOf(host), []);
    await succeed(site, 'jobs', 'stop', 'copy');
    source.run('DELETE FROM items WHERE id > 1100');
    await host.waitForLog({ msg: 'gap', job: 'copy' });
    await succeed(site, 'jobs', 'start', 'copy');
    await expectCopy(host, source, target);
  });

  test('under "pause" a stopped job fills the journal and then misses nothing', async (t) => {
    const { site, source, target } = setUp(t, PLAIN, { journal: { maxBytes: 4 * 2 ** 20, whenFull: 'pause' } });
    const host = await site.start().ready();
    await succeed(site, 'jobs', 'stop', 'copy');
    source.run(insertRange(1000, 9000, `printf('%.1000c', 'x')`));
    await host.waitForLog(/JOURNAL_FULL/);
    await succeed(site, 'jobs', 'start', 'copy');
    await expectRows(host, target, 'SELECT count(*) FROM copy', [[8001]]);
    assert.deepEqual(gapsOf(host), []);
  });

  test('a reset to the earliest keeps the waiting changes, and sends no existing rows unasked', async (t) => {
    const { site, source, target, path } = setUp(t, PLAIN);
    await succeed(site, 'load', path);
    source.run(insertRange(1, 2));
    await succeed(site, 'jobs', 'reset', 'copy', '--earliest');
    await succeed(site, 'load', path);
    assert.deepEqual(target.rows(IDS), [[1], [2]]);
  });

  test('rows carry their operation and change id, as triggers and the filter see them; a reset skips', async (t) => {
    const { site, source, target } = setUp(t);
    target.run('CREATE TABLE log (id integer, total integer, _operation text, _change_id text)');
    const keys = {
      ...PLAIN,
      recordFilter: 'total >= 100',
      triggers: ['insert', 'delete'],
      includedFields: ['id', 'total'],
    };
    const path = site.writeJob('copy.yaml', copyJob(keys, { table: 'log', mode: 'insert' }));
    await succeed(site, 'load', path);
    source.run(insertRange(150, 151));
    await succeed(site, 'jobs', 'reset', 'copy', '--latest');
    source.run(
      'UPDATE items SET total = 199 - total WHERE id < 101; UPDATE items SET total = 150 WHERE id = 101; DELETE FROM items WHERE id = 102',
    );
    assert.match(await succeed(site, 'load', path), /4 read, 3 loaded, 1 filtered/);
    const rows = target.rows('SELECT * FROM log ORDER BY _change_id');
    assert.deepEqual(
      rows.map((row) => row.slice(0, 3)),
      [
        [99, 100, 'insert'],
        [100, 100, 'delete'],
        [102, 102, 'delete'],
      ],
    );
    for (const [, , , changeId] of rows) assert.match(changeId, /^[0-9a-f]{38}$/);
  });

  test('a reset to a time starts at the first change since then', async (t) => {
    const { site, source, target, path } = setUp(t, PLAIN);
    await succeed(site, 'load', path);
    source.run(insertRange(1, 2));
    const timeMs = Date.now() + 2;
    await waitUntil(() => Date.now() > timeMs + 1);
    source.run(insertRange(3, 4));
    await succeed(site, 'jobs', 'reset', 'copy', '--timestamp', new Date(timeMs).toISOString());
    await succeed(site, 'load', path);
    assert.deepEqual(target.rows(IDS), [[3], [4]]);
  });

  test('a reset to a time reaches as far as the kept changes, with and without a host', async (t) => {
    const { site, source, target, path } = setUp(t, PLAIN, { journal: { keepHours: 1 } });
    const host = await site.start().ready();
    const timeMs = Date.now() + 2;
    await waitUntil(() => Date.now() > timeMs + 1);
    source.run(insertRange(1, 2));
    await expectRows(host, target, IDS, [[1], [2]]);
    const refused = await site.command(['jobs', 'reset', 'copy', '--timestamp', String(timeMs - 60_000)]);
    assert.equal(refused.status, 1);
    assert.match(refused.stderr, /CHANGES_NOT_KEPT/);
    source.run(insertRange(3, 3));
    await expectRows(host, target, IDS, [[1], [2], [3]]);
    await host.waitUntil(async () => (await site.status()).databases[0].journalBytes === 0, 'an empty journal');
    target.run('DELETE FROM copy');
    await succeed(site, 'jobs', 'reset', 'copy', '--timestamp', String(timeMs));
    await expectRows(host, target, IDS, [[1], [2], [3]]);
    await host.stop();
    target.run('DELETE FROM copy');
    await succeed(site, 'jobs', 'reset', 'copy', '--timestamp', String(timeMs));
    await succeed(site, 'load', path);
    assert.deepEqual(target.rows(IDS), [[1], [2], [3]]);
  });

  test('a job waits for a source that is at fault, and starts once that is mended', async (t) => {
    const { site, target } = setUp(t, {
      databaseName: undefined,
      tableName: undefined,
      dataFilePath: '../late.db#items',
    });
    const path = join(site.folder, 'late.db');
    writeFileSync(path, 'This is not a database.'.repeat(100));
    const host = site.start();
    await host.waitForLog({ msg: 'job retrying' });
    truncateSync(path);
    site.sqlite('late').run(`BEGIN; ${ITEMS}; ${insertRange(1, 2)}; COMMIT`);
    await expectRows(host, target, IDS, [[1], [2]]);
  });

  test('a column with the name of an added field, and a position of a newer format, are refused', async (t) => {
    const { site, source } = setUp(t);
    source.run('ALTER TABLE items ADD _operation text');
    assert.match((await site.command(['check'])).stdout, /CHANGES_FIELD_RESERVED/);
    assert.throws(() => parsePosition('2 a/1 5 mark'), { code: 'CHANGES_POSITION_NEWER' });
  });

  test('"check" fits the job to its table and prints the set-up, without a host', async (t) => {
    const { site } = setUp(t);
    assert.match(await succeed(site, 'check', '--sql'), /CREATE TRIGGER/i);
    site.writeJob('copy.yaml', copyJob({ recordFilter: 'totl > 1', includedFields: ['nope'] }));
    const { status, stdout } = await site.command(['check']);
    assert.equal(status, 1);
    assert.match(stdout, /copy.yaml:\d+:\d+: .*totl.*FIELD_UNKNOWN/);
    assert.match(stdout, /copy.yaml:\d+:\d+: .*nope.*FIELD_UNKNOWN/);
    assert.match(stdout, /2 errors/);
  });
});
