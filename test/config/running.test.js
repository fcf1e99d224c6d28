// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files write variables this way
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { subscribe } from '../support/subscriber.js';
import { createSite, verdictAfter } from './site.js';

const CONNECTIONS = 'dbnotifyconnections.json';

let mosquitto;
before(async () => {
  mosquitto = await startMosquitto();
});
after(() => mosquitto.close());

const everythingSaid = (host) => `${JSON.stringify(host.logs)}\n${host.stderr}`;

describe('the connections file', { concurrency: 3 }, () => {
  it('is reloaded under load, and revives a table file that was waiting for its broker', async (t) => {
    const site = await createSite(t, mosquitto);
    site.writeTable('early', site.file(site.entry('early', { brokerConnectionName: 'later' })));
    const host = await site.start().ready();
    await host.waitForLog({ msg: 'config rejected', file: 'early.json' });
    site.startLoad();
    const [near, far] = site.connections.brokers;
    const brokers = [near, far, { ...near, brokerConnectionName: 'later' }];
    site.writeConnections({ ...site.connections, brokers, serverName: 'renamed', defaultTagChanges: 'never' });
    await host.waitForLog({ msg: 'config applied', file: 'early.json' });
    await site.reach('early');
    await site.assertComplete('steady');
    const { serverName, fields } = site.on('steady').at(-1).json;
    assert.deepEqual([serverName, fields[0].changed], ['renamed', undefined]);
  });

  it('moves a broker to a new address with its backlog', async (t) => {
    const site = await createSite(t, mosquitto);
    site.writeTable('far', site.file(site.entry('a', { brokerConnectionName: 'far' })));
    await site.link.refuse();
    await site.start().ready();
    await site.reach('steady');
    const brokers = site.connections.brokers.map((broker) => ({ ...broker, brokerPort: mosquitto.port }));
    site.writeConnections({ ...site.connections, brokers });
    await site.assertComplete('a', 'steady');
  });

  it('keeps its last good version while running, but is fatal at the next start, and nothing is lost', async (t) => {
    const site = await createSite(t, mosquitto);
    const host = await site.start().ready();
    site.startLoad();
    for (const damage of [
      () => rmSync(join(site.configDir, CONNECTIONS)),
      () => site.writeConnections('{\n"brokrs": []}'),
    ]) {
      assert.equal(await verdictAfter(host, CONNECTIONS, damage), 'config rejected');
    }
    assert.equal((await host.applyTable('a', site.file(site.entry('a')))).msg, 'config applied');
    await site.reach('a', 'steady');
    assert.equal(await host.stop(), 0);

    const refused = site.start();
    assert.equal(await refused.exited(), 1);
    assert.match(everythingSaid(refused), /dbnotifyconnections\.json:2:1.*brokrs/);
    assert.doesNotMatch(everythingSaid(refused), /\n\s+at /);
    site.writeConnections(site.connections);
    await site.start().ready();
    await site.assertComplete('steady');
  });

  it('leaves no secret in the log or the state folder, whether it is right, wrong or misplaced', async (t) => {
    const password = 'Zq9Xw/@#%7Vk3';
    const guarded = await startMosquitto({ users: { cdc: password } });
    const subscriber = await subscribe(guarded.url, '#', { username: 'cdc', password });
    t.after(() => subscriber.close().then(guarded.close));
    const site = await createSite(t, mosquitto);
    const login = (brokerUserPassword) => ({ brokerPort: guarded.port, brokerUserName: 'cdc', brokerUserPassword });
    const added = {
      byUrl: { url: `mqtt://cdc:\${PASSWORD}@127.0.0.1:${guarded.port}` },
      byKey: login(password),
      wrong: login('Zq9Xw-wrong'),
      away: { url: `mqtt://cdc:\${PASSWORD}@127.0.0.1:${await freePort()}` },
    };
    const withBrokers = (brokers) => ({
      ...site.connections,
      logLevel: 'trace',
      brokers: [
        ...site.connections.brokers,
        ...Object.entries(brokers).map(([name, keys]) => ({ brokerConnectionName: name, ...keys })),
      ],
    });
    site.writeConnections(withBrokers(added));
    site.writeTable(
      'a',
      site.file(...Object.keys(added).map((name) => site.entry(name, { brokerConnectionName: name }))),
    );
    const host = await site.start({ env: { PASSWORD: password } }).ready();
    site.insert();
    await subscriber.waitFor(2);
    for (const broker of ['wrong', 'away']) await host.waitForLog((line) => line.broker === broker && line.error);
    const broken = [
      withBrokers({ bad: { url: `mqtt://cdc:${password}@127.0.0.1` }, worse: { brokerPort: '${PASSWORD}' } }),
      JSON.stringify(withBrokers(added)).replace(`"${password}"`, password),
    ];
    for (const content of broken) {
      assert.equal(await verdictAfter(host, CONNECTIONS, () => site.writeConnections(content)), 'config rejected');
    }
    await host.kill();
    const fatal = site.start({ env: { PASSWORD: password } });
    assert.equal(await fatal.exited(), 1);

    const stored = readdirSync(site.stateDir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
    assert.ok(stored.some((text) => text.includes('byUrl')));
    for (const text of [everythingSaid(host), everythingSaid(fatal), ...stored]) assert.ok(!/Zq9Xw|7Vk3/.test(text));
  });
});

describe('limits', () => {
  it('let a file at each limit deliver, and refuse only the file that is past one', async (t) => {
    const site = await createSite(t, mosquitto);
    const name = (bytes) => 'n'.repeat(bytes);
    const [database] = site.connections.databases;
    const [broker] = site.connections.brokers;
    site.writeConnections({
      databases: [database, { ...database, databaseName: name(64) }],
      brokers: [broker, { ...broker, brokerConnectionName: name(64) }],
    });
    const withEntry = (topic, keys) => site.file(site.entry(topic, keys));
    const nest = (depth, [open, close], text) => open.repeat(depth) + text + close.repeat(depth);
    const longTopic = (bytes) => 't'.repeat(bytes - site.prefix.length);
    const limits = {
      size: [4 * 2 ** 20, (bytes) => JSON.stringify(withEntry('size')).padEnd(bytes)],
      nesting: [
        100,
        (depth) =>
          withEntry('nesting', {
            includeMetadata: [{ propertyPath: 'm', propertyValue: JSON.parse(nest(depth - 5, '[]', '')) }],
          }),
      ],
      chain: [65_000, (bytes) => withEntry('chain', { recordFilter: `${'id==0||'.repeat(9285)}id>0`.padEnd(bytes) })],
      brackets: [200, (depth) => withEntry('brackets', { recordFilter: nest(depth, '()', 'id>0') })],
      topic: [65_535, (bytes) => withEntry(longTopic(bytes))],
      database: [64, (bytes) => ({ ...withEntry('database'), databaseName: name(bytes) })],
      owner: [64, (bytes) => ({ ...withEntry('owner'), ownerName: name(bytes) })],
      broker: [64, (bytes) => withEntry('broker', { brokerConnectionName: name(bytes) })],
      table: [64, (bytes) => ({ ...withEntry('table'), tableName: name(bytes) })],
    };
    for (const bytes of [64, 65]) site.db.exec(`create table ${name(bytes)} (id integer primary key)`);
    for (const [what, [limit, make]] of Object.entries(limits)) {
      site.writeTable(`${what}-at`, make(limit));
      site.writeTable(`${what}-past`, make(limit + 1));
    }
    for (const [index, bad] of ['+', '#', '\0'].entries()) site.writeTable(`wildcard${index}-past`, withEntry(bad));

    const host = await site.start().ready();
    const verdicts = host.logs.filter(({ msg, file }) => /^config /.test(msg) && /-(at|past)\.json$/.test(file));
    assert.equal(new Set(verdicts.map(({ file }) => file)).size, 21);
    for (const { msg, file } of verdicts)
      assert.equal(msg, file.endsWith('-at.json') ? 'config applied' : 'config rejected', file);
    site.db.exec(`insert into ${name(64)} values (1)`);
    await site.assertComplete(
      'steady',
      'size',
      'nesting',
      'chain',
      'brackets',
      longTopic(65_535),
      'database',
      'owner',
      'broker',
    );
    assert.deepEqual(site.ids('table'), [1]);
  });
});
