import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createShop, idsOn } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

async function setUp(t, entries, brokerOptions) {
  const broker = await startMosquitto(brokerOptions);
  const proxy = await startProxy(broker.port);
  const subscriber = await subscribe(broker.url, '#', { qos: 0 });
  const shop = createShop(t, { brokers: { main: proxy.route(broker.url) }, entries });
  t.after(() => Promise.all([subscriber.close(), proxy.close()]).then(broker.close));
  const rig = { broker, proxy, subscriber, shop, host: await shop.start().ready() };
  rig.statusWhen = (condition) =>
    rig.host.waitUntil(async () => {
      const status = JSON.parse((await shop.command(['status', '--json'])).stdout);
      return condition(status) && status;
    }, String(condition));
  return rig;
}

describe('status and skip', needs('mosquitto'), () => {
  test('status says that all is well, and then what is rejected or waiting, with no value and no colour', async (t) => {
    const { subscriber, shop, host, statusWhen } = await setUp(t, [{ topic: 'items', recordFilter: 'kind != "hush"' }]);
    await subscriber.waitFor(shop.add(3, { note: 'hush' }));
    const { databases, brokers, files, healthy, ready } = await statusWhen(
      (status) => status.brokers[0].delivered === 3,
    );
    assert.deepEqual([healthy, ready, databases[0].state, databases[0].captured], [true, true, 'capturing', 3]);
    assert.deepEqual([brokers[0].backlog, files[0].table, files[0].entries[0].delivered], [0, 'items', 3]);
    assert.ok(brokers[0].perSecond > 0);
    const well = await shop.command(['status']);
    assert.equal(well.status, 0);
    assert.match(well.stdout, /all is well/);

    shop.writeTable('later', { ...shop.tableFile([{ topic: 'later' }]), tableName: 'later' });
    await host.waitForLog('config waiting');
    await host.applyTable('items', shop.tableFile([{ topic: 'items', includedFeilds: ['id'] }]));
    const { status, stdout } = await shop.command(['status']);
    assert.equal(status, 1);
    assert.match(
      stdout,
      /items\.json +rejected .*last good version is running\n.*items\.json:\d+:\d+: .*\n.*includedFields/,
    );
    assert.match(stdout, /later\.json +waiting +The table does not exist yet/);
    assert.ok(!stdout.includes('hush') && !stdout.includes('\x1b'));
  });

  test('a broker that is down shows its lag, and skip --all drops its backlog with a gap that stays in status', async (t) => {
    const rig = await setUp(t, [{ topic: 'items' }]);
    const { proxy, subscriber, shop, statusWhen } = rig;
    proxy.freeze('down');
    shop.add(50);
    await statusWhen(({ brokers }) => brokers[0].inFlight === 20);
    await proxy.refuse();
    proxy.thaw();
    const { healthy, brokers } = await statusWhen((status) => status.brokers[0].state === 'failing');
    assert.deepEqual([healthy, brokers[0].backlog, brokers[0].lagSeconds > 0], [false, 50, true]);

    assert.match((await shop.command(['skip', 'main'])).stdout, /^Skipped 1 change for items/);
    assert.match((await shop.command(['skip', 'main', '--all'])).stdout, /^Skipped 49 changes/);
    await rig.host.kill();
    await proxy.accept();
    rig.host = await shop.start().ready();
    // More than a window, which the packet ids left with the broker would otherwise use up.
    await subscriber.waitFor(shop.add(30) - 50 + 1);
    assert.deepEqual(idsOn(subscriber, 'items').slice(0, 3), ['SKIPPED', 51, 52]);
    assert.equal((await statusWhen((status) => status.healthy)).gaps[0].error.code, 'SKIPPED');
  });

  test('skip moves a refused entry past one change, and refuses what is not stuck or not there', async (t) => {
    const acl = ['topic readwrite #', 'topic deny items/2'];
    const entries = [{ name: 'rows', topic: 'items/{id}' }, { topic: 'all' }];
    const { subscriber, shop, statusWhen } = await setUp(t, entries, { acl });
    shop.add(2);
    const { files } = await statusWhen((status) => status.files[0].entries[0].state === 'retrying');
    assert.equal(files[0].entries[0].error.code, 'MESSAGE_REFUSED');
    shop.add(1);
    assert.match((await shop.command(['skip', 'all'])).stderr, /NOTHING_TO_SKIP/);
    assert.match((await shop.command(['skip', 'rowz'])).stderr, /SKIP_NAME_UNKNOWN.*Did you mean "rows"/s);
    assert.equal((await shop.command(['skip', 'rows'])).status, 0);
    await subscriber.waitFor(({ topic }) => topic === 'items/3');
    const topics = subscriber.messages.map(({ topic }) => topic).filter((topic) => topic !== 'all');
    assert.deepEqual(topics, ['items/1', 'items/_events', 'items/3']);
    await statusWhen((status) => status.healthy);
  });
});
