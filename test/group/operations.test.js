import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { askHost } from '../../dist/host/control/ask-host.js';
import { launchBrowser, openPage } from '../http/browser.js';
import { freePort } from '../support/folders.js';
import { needsFull } from '../support/full.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startMysql } from '../support/mysql.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { range } from '../support/shop.js';
import { databaseStatus, openShop, tableFile } from './rig.js';

const JOB = {
  version: 'v1.0',
  source: { dbnotify: { databaseName: 'shop', tableName: 'items', includeExistingRecords: true } },
  target: {
    database: { connection: 'target', tables: [{ table: 'copied', mode: { merge: { match_columns: ['id'] } } }] },
  },
};
const FULL = needsFull('postgres');
const isSettled = ({ heldBack }) => heldBack?.changes === 0;
const idsOn = (shop, topic) => shop.on(topic).map(({ after, error }) => error?.code ?? after.id);

/** Runs each command, and matches all that it prints. */
async function expectOutputs(member, cases) {
  for (const [line, wanted] of cases) {
    const { stdout, stderr } = await member.command(line.split(' '));
    assert.match(stdout + stderr, wanted, `${line}: ${stdout}${stderr}`);
  }
}

describe('a group on PostgreSQL', { ...needs('postgres', 'mosquitto'), concurrency: 3 }, () => {
  let server;
  before(async () => {
    server = await startPostgres();
  });
  after(() => server.close());

  async function open(t, source = server) {
    const mosquitto = await startMosquitto();
    const shop = await openShop(t, source, mosquitto);
    t.after(() => mosquitto.close());
    /** Its connections, with the database or the broker behind a proxy of one member's own. */
    const through = async (list, port, url) => {
      const proxy = await startProxy(port);
      t.after(() => proxy.close());
      return [proxy, { [list]: [{ ...shop.connections[list][0], url: proxy.route(url) }] }];
    };
    return {
      ...shop,
      ownBroker: () => through('brokers', mosquitto.port, mosquitto.url),
      ownDatabase: () => through('databases', source.port, shop.database.url),
    };
  }

  async function withJob(shop, connections) {
    const target = await server.createDatabase();
    await target.query('create table copied (id int primary key)');
    const databases = [...(connections.databases ?? shop.connections.databases)];
    databases.push({ databaseName: 'target', type: 'postgres', url: target.url });
    const config = { connections: { ...shop.connections, ...connections, databases }, jobs: { 'copy.yaml': JOB } };
    const copied = (member, count, waitOptions) =>
      member.host.waitUntil(
        async () => (await target.query('select from copied')).length === count,
        `${count} copied rows`,
        waitOptions,
      );
    return { config, target, copied };
  }

  test('begins from a host with two databases and messages in flight, and replays one', async (t) => {
    const shop = await open(t);
    const other = await server.createDatabase();
    await other.query('create table later (id int primary key)');
    const databases = [...shop.connections.databases, { databaseName: 'other', type: 'postgres', url: other.url }];
    const { config, copied } = await withJob(shop, { databases, journal: { keepHours: 1 } });
    const tables = { items: tableFile('items', { qos: 2 }), later: tableFile('later', { qos: 2 }, 'other') };
    const member = shop.group.add({ ...config, tables });
    const insert = (id) => Promise.all([shop.insert(id), other.query(`insert into later values (${id})`)]);
    member.writeConnections(config.connections);
    await member.join();
    shop.proxy.freeze();
    await insert(1);
    await member.host.waitUntil(async () => (await member.status()).brokers[0].inFlight === 2);
    await shop.proxy.refuse();
    await insert(2);
    await member.host.waitUntil(async () => (await member.status()).databases.every(({ captured }) => captured >= 2));
    await member.host.kill();
    shop.proxy.thaw();
    await shop.proxy.accept();

    member.writeConnections(member.connections);
    await member.join();
    await insert(3);
    await Promise.all([shop.arrival(3), shop.arrival(3, 'later'), copied(member, 3)]);
    for (const topic of ['items', 'later']) assert.deepEqual(idsOn(shop, topic), [1, 2, 3]);
    const { changeId: from, serverName } = shop.on('later').at(-1);
    assert.equal(serverName, member.connections.failoverGroup);
    await expectOutputs(member, [[`replay later --from ${from}`, /^Sent 1 message again/]]);
    assert.deepEqual((await member.status()).gaps, []);
  });

  test('a leader that does not hear of the end of its lock stays off the broker', async (t) => {
    const shop = await open(t);
    const [[toBroker, brokers], [toDatabase, databases]] = [await shop.ownBroker(), await shop.ownDatabase()];
    const first = await shop.group.add({ connections: { ...brokers, ...databases } }).join();
    await toBroker.refuse();
    await shop.insert(1);
    await databaseStatus(first, ({ captured }) => captured === 1);
    toDatabase.freeze();
    await shop.database.query(`select pg_terminate_backend(pid) from pg_locks
      where locktype = 'advisory' and database = (select oid from pg_database where datname = current_database())`);
    const second = await shop.group.add().join();
    await shop.arrival(1);
    const { accepted } = toBroker.stats;
    await toBroker.accept();
    for (const id of [2, 3]) {
      await shop.insert(id);
      await shop.arrival(id);
      await databaseStatus(second, isSettled);
    }
    assert.equal(toBroker.stats.accepted, accepted);
    toDatabase.thaw();
    await databaseStatus(first, ({ state }) => state === 'standby');
    assert.deepEqual(idsOn(shop, 'items'), [1, 2, 3]);
  });

  test('keeps headers and rows out of its record, and a file with headers waits if it is broken', async (t) => {
    const shop = await open(t);
    await shop.database.query('create table notes (id text primary key)');
    const headers = { authorization: 'hush-token' };
    const tables = {
      items: tableFile('items', { headers }),
      later: tableFile('late*', { topic: 'later', headers }),
      notes: tableFile('notes', { topic: 'notes/{id}', retain: true, includeExistingRecords: true }),
    };
    const [first, second] = [await shop.group.add({ tables }).join(), shop.group.add({ tables })];
    await shop.database.query(`insert into notes values ('hush-row'), (repeat('hush-row', 10000))`);
    await first.host.waitForLog('gap');
    await databaseStatus(first, isSettled);
    const values = (await shop.database.query('select value from _dbnotify.groups')).map(({ value }) => value).join();
    const decoded = values.match(/[\w+/]{40,}/g).map((text) => Buffer.from(text, 'base64'));
    assert.match(decoded.join(), /notes\/\{id\}/);
    assert.doesNotMatch(values + decoded.join(), /hush/);

    await first.wipe();
    await shop.database.query('insert into items values (1); insert into later values (1)');
    second.writeTable('items', '{');
    second.writeTable('later', tableFile('late*', { topic: 'later' }));
    await second.join();
    await shop.arrival(1, 'later');
    assert.deepEqual(shop.on('items'), []);
    second.writeTable('items', tableFile('items'));
    await shop.arrival(1);
  });

  test('takes commands on its leader, and refuses them on a host that waits', FULL, async (t) => {
    const shop = await open(t);
    const { config, copied } = await withJob(shop, { journal: { keepHours: 1 } });
    const [leader, standby] = [await shop.group.add(config).join(), await shop.group.add(config).join()];
    await shop.insert(1);
    const { changeId } = await shop.arrival(1);
    await copied(leader, 1);
    const replay = `replay items --from ${changeId}`;
    const anywhere = [
      ['rejects list', /copy: 0 rejects/],
      ['load config/loaders/copy.yaml', /GROUP_NEEDS_HOST/],
    ];
    const refused = ['verify', 'skip main', replay, 'jobs reset copy'];
    await expectOutputs(standby, [...anywhere, ...refused.map((it) => [it, /"shop" is led by.*GROUP_NOT_LEADER/s])]);
    await expectOutputs(leader, [
      ...anywhere,
      ['verify', /copy.*: no differences \(keys: 1\)/],
      [replay, /^Sent 1 message again/],
      ['jobs reset copy --latest', /^Reset copy/],
    ]);
    await shop.proxy.refuse();
    await shop.insert(2);
    await databaseStatus(leader, ({ heldBack }) => heldBack.by.includes('broker main'));
    await expectOutputs(leader, [['skip main --all', /^Skipped/]]);
    await shop.proxy.accept();
    await leader.host.waitUntil(() => idsOn(shop, 'items').includes('SKIPPED'));
    await databaseStatus(leader, isSettled);

    shop.proxy.freeze();
    const from = leader.host.logs.length;
    const argument = { name: 'items', from: changeId };
    const replaying = askHost(leader.stateDir, { command: 'replay', argument, isLong: true });
    const ended = assert.rejects(replaying, { code: 'GROUP_NOT_LEADER', message: /done in part/ });
    await leader.host.waitForLog('replay started', { from });
    await shop.database.query(`select pg_terminate_backend(pid) from pg_locks
      where locktype = 'advisory' and database = (select oid from pg_database where datname = current_database())`);
    await ended;
    await leader.host.waitForLog({ msg: 'replay ended', isWhole: false }, { from });
  });

  for (const setup of ['manual', 'auto']) {
    test(`runs with the SQL that check prints, for a plain role and setup "${setup}"`, FULL, async (t) => {
      const shop = await open(t);
      const { database } = shop;
      const role = `plain_${setup}`;
      await database.query(`create role ${role} login replication; grant select on items to ${role}`);
      const databases = [{ ...shop.connections.databases[0], url: server.url(database.name, role), setup }];
      const add = () => shop.group.add({ connections: { ...shop.connections, databases } });
      const first = await add().join();
      await first.host.waitForLog(/GROUP_SETUP_NEEDED/);
      await database.psql((await first.command(['check', '--sql'])).stdout);
      await first.host.waitForLog({ msg: 'config applied', file: 'items.json' });
      await shop.insert(1);
      await shop.arrival(1);
      const second = await add().join();
      await first.wipe();
      await shop.insert(2);
      await shop.arrival(2);
      shop.assertWhole([1, 2]);
      await expectOutputs(second, [['check', /no errors/]]);
      await second.host.stop();
      if (setup === 'auto') {
        const { stderr } = await second.command(['detach', 'shop']);
        await database.query(/Have the owner run:(.*)Or let/s.exec(stderr)[1]);
      }
      await expectOutputs(second, [['detach shop', /DROP TABLE _dbnotify.groups/]]);
    });
  }

  for (const hasJoined of [false, true]) {
    test(`takes over from a lost host that ${hasJoined ? 'had' : 'had not'} begun it, with a gap`, FULL, async (t) => {
      const shop = await open(t);
      const [old, heir] = [shop.group.add(), shop.group.add()];
      old.writeConnections(shop.connections);
      await shop.proxy.refuse();
      await old.join();
      await shop.insert(1);
      await databaseStatus(old, ({ captured }) => captured === 1);
      await old.host.stop();
      old.writeConnections(old.connections);
      if (hasJoined) await old.join();
      await old.wipe();
      await shop.insert(2);
      await shop.proxy.accept();
      await heir.join({ args: ['--take-over'] });
      await shop.arrival(2);
      await databaseStatus(heir, isSettled);
      await old.join();
      await heir.wipe();
      await shop.insert(3);
      await shop.arrival(3);
      const [gap, ...rows] = idsOn(shop, 'items').filter((id) => id !== 1);
      assert.match(gap, hasJoined ? /GROUP_BACKLOG_LOST/ : /TAKEN_OVER/);
      assert.deepEqual(rows, [2, 3]);
    });
  }

  test('gives up a folder with another past only with a gap, which outlasts its leader', async (t) => {
    const shop = await open(t);
    const { config, copied } = await withJob(shop, {});
    const [old, founder] = [shop.group.add(config), shop.group.add(config)];
    old.writeTable('items', tableFile('items', { batchSize: 10 }));
    founder.writeTable('items', tableFile('items', { batchSize: 10 }));
    old.writeConnections(config.connections);
    await shop.proxy.refuse();
    await old.join();
    await shop.insert(1);
    await copied(old, 1);
    await old.host.stop();
    old.writeConnections(old.connections);
    await shop.proxy.accept();
    await founder.join({ args: ['--take-over'] });
    await shop.insert(2);
    const heard = () =>
      shop
        .on('items')
        .flat()
        .map(({ after, error }) => error?.code ?? after.id);
    await founder.host.waitUntil(() => heard().includes(2));
    const from = heard().length;

    await old.join({ args: ['--take-over'] });
    await old.host.waitForLog(/GROUP_OTHER_PAST/);
    await databaseStatus(founder, isSettled);
    await shop.proxy.refuse();
    await founder.host.stop();
    await old.host.waitForLog(/CHANGES_GAP/);
    await shop.database.query('insert into items select generate_series(3, 25)');
    await copied(old, 25);
    await old.wipe();
    await shop.proxy.accept();
    await founder.join();
    await founder.host.waitUntil(() => heard().includes(25));
    assert.deepEqual(heard().slice(from), ['GROUP_BACKLOG_LOST', ...range(3, 25)]);
    const owing = `select from ${shop.recordTable} where value like '%owesGap%'`;
    await founder.host.waitUntil(async () => (await shop.database.query(owing)).length === 0);
  });

  test('hands over a database whose leader alone cannot reach the broker', needsFull('chromium'), async (t) => {
    const shop = await open(t);
    const [toBroker, brokers] = await shop.ownBroker();
    const port = await freePort();
    const first = shop.group.add({ connections: { ...shop.connections, ...brokers } });
    await first.join({ args: ['--http', `127.0.0.1:${port}`] });
    await shop.group.add().join();
    await toBroker.refuse();
    await shop.insert(1);
    const browser = await launchBrowser();
    const { see } = await openPage(t, browser, `http://127.0.0.1:${port}/`);
    t.after(() => browser.close());
    await see('li', /Leader\s*This host.*Held back\s*1 change of the last .*, for broker main/s);
    await shop.arrival(1, 'items', { timeoutMs: 60_000 });
    await see('#verdict', 'Standing by');
    await see('li', /Leader.*process/s);
    assert.deepEqual(idsOn(shop, 'items'), [1]);
  });

  test("a frozen leader's open transaction does not keep a job from the next", FULL, async (t) => {
    const shop = await open(t);
    const { config, target, copied } = await withJob(shop, {});
    const [first, second] = [await shop.group.add(config).join(), await shop.group.add(config).join()];
    await shop.insert(1);
    await copied(first, 1);
    const blocker = await target.connect();
    await blocker.query('begin; insert into copied values (2)');
    await shop.insert(2);
    const activity = (test) =>
      target.query(`select from pg_stat_activity where datname = current_database() and ${test}`);
    await first.host.waitUntil(async () => (await activity("wait_event_type = 'Lock'")).length > 0);
    first.freeze();
    await blocker.query('rollback');
    await second.host.waitUntil(async () => (await activity("state = 'idle in transaction'")).length > 0);
    await shop.insert(3);
    await copied(second, 3, { timeoutMs: 45_000 });
    first.freeze(false);
    await databaseStatus(first, ({ state }) => state === 'standby');
    await shop.insert(4);
    await copied(second, 4);
  });

  test('and one on MySQL outlasts a restart, and can be detached', needsFull('mysql'), async (t) => {
    const mysql = await startMysql();
    const shop = await open(t, mysql);
    t.after(() => mysql.close());
    const members = [await shop.group.add().join(), await shop.group.add().join()];
    await shop.proxy.refuse();
    await shop.insert(1);
    await mysql.stop();
    await mysql.start();
    await shop.proxy.accept();
    await shop.insert(2);
    await shop.arrival(2);
    shop.assertWhole([1, 2]);
    const leader = await shop.group.leaderOf('shop');
    const standby = members.find((member) => member !== leader);
    await standby.host.stop();
    await expectOutputs(standby, [['detach shop', /GROUP_RUNNING/]]);
    await leader.host.stop();
    await expectOutputs(standby, [['detach shop', /Deleted the record.*Detached/s]]);
    assert.deepEqual(await shop.database.query("show tables like '%dbnotify%'"), []);
  });
});
