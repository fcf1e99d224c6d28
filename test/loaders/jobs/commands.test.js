import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseTimestamp } from '../../../dist/bin/commands.js';
import { COMMAND, createProject } from '../../support/host.js';
import { runProcess, startProcess } from '../../support/processes.js';
import { copyJob, createTill, holds } from './till.js';

const hasScript = (await runProcess('script', ['--version']).catch(() => ({}))).stdout?.includes('util-linux');

test('load, and jobs without a host', async (t) => {
  const till = createTill(t, {
    'a.yaml': copyJob('a', { recordFilter: 'total > 10' }),
    'b.yaml': copyJob('b', { includeExistingRecords: false }),
  });
  const folder = join(till.configDir, 'loaders');
  const file = join(folder, 'a.yaml');
  till.sell(1, 2, 3);

  await t.test(
    "a dry run finds the file's config folder, prints the plan and the SQL, and changes nothing",
    async () => {
      const { status, stdout, stderr } = await runProcess(process.execPath, [COMMAND, 'load', file, '--dry-run'], {
        cwd: folder,
      });
      assert.equal(status, 0, stderr);
      assert.match(stdout, /^Job a\n {2}Input .*sales.*Target .*-- Each batch\n.*dbnotify_progress/s);
      assert.deepEqual(till.copy.db.prepare('SELECT name FROM sqlite_schema').pluck().all(), ['a', 'b']);
      assert.ok(!existsSync(join(folder, '.dbnotify')));
    },
  );

  await t.test('a folder runs each job to the end, and one job alone costs the other no change', async () => {
    const both = await till.command(['load', folder]);
    assert.equal(both.status, 0, both.stderr);
    assert.match(both.stdout, /^a: \d read, 2 loaded, \d filtered, 0 rejected in [\d.]+ s\.\nb: 0 read, /);
    till.sell(4);
    assert.match((await till.command(['load', file])).stdout, /^a: 1 read, 1 loaded/);
    assert.deepEqual(till.copy.ids('a'), [2, 3, 4]);
    await till.command(['load', join(folder, 'b.yaml')]);
    assert.deepEqual(till.copy.ids('b'), [4]);
  });

  await t.test('a stop and a reset hold for the next host', async () => {
    assert.equal((await till.jobs('stop', 'b')).b.state, 'stopped');
    till.copy.db.exec('DELETE FROM a');
    assert.equal((await till.jobs('reset', 'a')).a.state, 'enabled');
    const host = await till.start().ready();
    await holds(host, till.copy, 'a', [2, 3, 4]);

    till.sell(5);
    await holds(host, till.copy, 'a', [2, 3, 4, 5]);
    const [refused, unknown, skipped] = await Promise.all([
      till.command(['load', file]),
      till.command(['jobs', 'stop', 'c']),
      till.jobs('reset', 'b', '--latest'),
    ]);
    assert.deepEqual([refused.status, unknown.status, skipped.b.state], [1, 1, 'stopped']);
    assert.match(refused.stderr, /JOB_STATE_IN_USE/);
    assert.match(unknown.stderr, /no job called "c" \[JOB_UNKNOWN\]/);

    till.copy.db.exec('DELETE FROM a');
    till.sell(6);
    await Promise.all([till.jobs('reset', 'a'), till.jobs('start', 'b')]);
    await holds(host, till.copy, 'a', [2, 3, 4, 5, 6]);
    await holds(host, till.copy, 'b', [4, 6]);
    await host.stop();
  });

  await t.test('--follow goes on until Ctrl-C, with a bar on a terminal', { skip: !hasScript }, async () => {
    const line = 'echo $$ > pid; exec "$NODE" "$COMMAND" load config/loaders/a.yaml --state state --follow';
    const env = { NODE: process.execPath, COMMAND, TERM: 'xterm' };
    const read = (name) => readFileSync(join(till.folder, name), { encoding: 'utf8', flag: 'a+' });
    const load = startProcess('script', ['-qefc', line, 'screen'], { cwd: till.folder, env });
    t.after(() => load.stop('SIGKILL'));
    till.sell(7);
    await load.waitUntil(() => /a \[#{20}\] 100% 1 read/.test(read('screen')), 'a full bar');
    process.kill(Number.parseInt(read('pid'), 10), 'SIGINT');
    assert.equal(await load.exited(), 0);
    assert.match(read('screen'), /a: 1 read, 1 loaded, 0 filtered, 0 rejected and stopped after/);
  });
});

test('load explains what stops it, and check finds the same', async (t) => {
  const till = createTill(t, { 'a.yaml': copyJob('absent'), 'b.yaml': 'version: v1.0\nsource: [\n', 'notes.txt': '' });
  const folder = join(till.configDir, 'loaders');
  const [failed, broken, missing, stray, dry, online, offline, nameless] = await Promise.all(
    [
      ...['a.yaml', '', 'c.yaml', 'notes.txt'].map((name) => ['load', join(folder, name)]),
      ['load', join(folder, 'a.yaml'), '--dry-run'],
      ['check'],
      ['check', '--offline'],
      ['jobs', 'reset'],
    ].map((args) => till.command(args)),
  );
  assert.deepEqual(
    [failed, broken, missing, stray, dry, online, offline, nameless].map(({ status }) => status),
    [1, 1, 1, 1, 0, 1, 1, 2],
  );
  assert.match(failed.stderr, /a\.yaml:\d+.*absent/);
  assert.match(broken.stderr, /b\.yaml:\d+/);
  assert.equal(broken.stdout, '');
  assert.match(missing.stderr, /c\.yaml: .*CONFIG_NOT_FOUND/);
  assert.match(stray.stderr, /JOB_FILE_IGNORED/);
  assert.match(dry.stdout, /Input .*is not shown.*absent/s);
  assert.match(
    online.stdout,
    /a\.yaml:\d+.*absent.*b\.yaml:\d+.*warning: .*notes\.txt.*Checked 2 job files and 2 databases: 2 errors/s,
  );
  assert.match(offline.stdout, /Checked 2 job files offline: 1 error, 1 warning/);
});

test('check takes a folder that has jobs alone', async (t) => {
  const job = {
    version: 'v1.0',
    source: {
      kafka: { brokers: '127.0.0.1:9092', topic: 'orders', value: { json: { column: { name: 'j', type: 'json' } } } },
    },
    target: {
      database: { host: '127.0.0.1', port: 5432, user: 'u', password: 'p', dbname: 'd', tables: [{ table: 't' }] },
    },
  };
  const project = createProject({ jobs: { 'a.yaml': job } });
  t.after(() => project.close());
  rmSync(join(project.configDir, 'dbnotify'), { recursive: true });
  assert.equal((await project.command(['check', '--offline'])).stdout, 'Checked 1 job file offline: no errors.\n');
});

test('a timestamp is ISO 8601, in UTC unless it has a zone, or milliseconds', () => {
  const eight = Date.UTC(2026, 2, 1, 8);
  for (const text of ['2026-03-01T08:00Z', '2026-03-01 08:00:00', '2026-03-01T09:00:00.000+01:00', String(eight)]) {
    assert.equal(parseTimestamp(text), eight, text);
  }
  for (const text of ['2026-02-30', '2026-13-01', '20260301', String(eight / 1000), 'yesterday', '']) {
    assert.throws(() => parseTimestamp(text), /Give a time/, text);
  }
});
