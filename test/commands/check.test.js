import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import Database from 'better-sqlite3';
import { freePort } from '../support/folders.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { createShop } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const file = (entry = {}, table = {}) => ({
  databaseName: 'shop',
  tableName: 'orders',
  ...table,
  publishMqttMessages: [{ topic: 'orders', brokerConnectionName: 'main', ...entry }],
});
const inFile = (dataFilePath) => file({}, { databaseName: undefined, tableName: undefined, dataFilePath });

function projectFor(t, contents) {
  const project = createProject(contents);
  t.after(project.close);
  return project;
}

/** Each finding as `{severity, file, line, code, text}`. One without a place, a code or a remedy fails the test. */
function findingsIn(output) {
  return [...output.matchAll(/^(?:error|warning): .*(?:\n {2}.*)*/gm)].map(([text]) => {
    const parts = /^(\w+): config\/([^:]+)(?::(\d+):\d+)?: .+ \[(\w+)\]\n {2}.*\S/.exec(text);
    assert.ok(parts, text);
    return {
      severity: parts[1],
      file: parts[2].replace('dbnotify/', ''),
      line: Number(parts[3]),
      code: parts[4],
      text,
    };
  });
}

const summaryOf = (output) => findingsIn(output).map(({ file, code }) => `${file} ${code}`);

describe('check on real servers', { ...needs('postgres', 'mosquitto'), concurrency: 2 }, () => {
  let server;
  let broker;
  before(async () => {
    [server, broker] = await Promise.all([
      startPostgres({ hba: ['host all guarded 127.0.0.1/32 scram-sha-256'] }),
      startMosquitto({ tls: true, users: { app: 'Zq9Xw-right' } }),
    ]);
    await server.query(`create role guarded login password 'Zq9Xw-right'; create role reader login replication`);
    await server.query('create role plain login');
  });
  after(() => Promise.all([server.close(), broker.close()]));
  const login = { brokerUserName: 'app', brokerUserPassword: 'Zq9Xw-right' };
  const main = () => ({ brokerConnectionName: 'main', url: broker.url, ...login });

  test('one run explains every mistake in files, databases and brokers, and changes nothing', async (t) => {
    const [db, replica] = await Promise.all([
      server.createDatabase(),
      startPostgres({ settings: { wal_level: 'replica' } }),
    ]);
    const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
    t.after(() => Promise.all([replica.close(), silent.close()]));
    await db.query(`
      create table orders (id int primary key, state text, total numeric);
      create view open_orders as select * from orders;
      create unlogged table scratch (id int);
      create schema archive; create table archive.invoices (id int)`);
    const closedPort = await freePort();
    const pg = (url, more) => ({ type: 'postgres', url, ...more });
    const databases = {
      down: [pg(`postgres://postgres@127.0.0.1:${closedPort}/shop`), 'POSTGRES_UNREACHABLE'],
      mute: [pg(`postgres://postgres@127.0.0.1:${silent.address().port}/shop`), /NO_ANSWER|POSTGRES_UNREACHABLE/],
      misnamed: [pg(server.url('shpo')), 'POSTGRES_NO_DATABASE'],
      password: [pg(server.url(db.name, 'guarded'), { password: 'Zq9Xw-wrong' }), 'POSTGRES_LOGIN'],
      replica: [pg(replica.url()), /wal_level/],
      role: [pg(server.url('postgres', 'plain')), /REPLICATION/],
      unset: [pg(`postgres://u:\${CHECK_UNSET}@127.0.0.1:${server.port}/x`), 'CONFIG_UNSET_VARIABLE'],
      mistyped: [{ type: 'postgress' }, /Did you mean "postgres"/],
      absent: [{ type: 'sqlite', path: 'absent.db' }, 'SQLITE_FILE_MISSING'],
      text: [{ type: 'sqlite', path: 'notes.txt' }, 'SQLITE_FILE_UNREADABLE'],
    };
    const brokers = {
      away: [{ url: `mqtt://127.0.0.1:${closedPort}` }, 'MQTT_UNREACHABLE'],
      refused: [{ url: broker.url, ...login, brokerUserPassword: 'Zq9Xw-wrong' }, 'MQTT_LOGIN'],
      untrusted: [{ url: broker.tlsUrl, ...login }, 'MQTT_CERTIFICATE'],
      cleartext: [{ url: `mqtt://127.0.0.1:${broker.tlsPort}` }, /\[MQTT_(HANDSHAKE|PROTOCOL)\]/],
      exposed: [{ embedded: true, brokerHostname: '0.0.0.0' }, 'MQTT_SETTINGS'],
    };
    const tables = {
      comma: ['{ "databaseName": "shop" "tableName": "orders" }', 'CONFIG_SYNTAX'],
      key: [file({ includeFields: ['id'] }), /Did you mean "includedFields"/],
      qos: [file({ QoS: 3 }), 'CONFIG_INVALID_VALUE'],
      wildcard: [file({ topic: 'orders/#' }), 'CONFIG_INVALID_TOPIC'],
      topicless: [file({ topic: undefined }), 'CONFIG_MISSING_KEY'],
      broker: [file({ brokerConnectionName: 'mian' }), /Did you mean "main"/],
      database: [file({}, { databaseName: 'shops' }), /Did you mean "shop"/],
      sql: [file({ recordFilter: "state = 'NY' AND total > 1" }), 'FILTER_INVALID'],
      column: [file({ recordFilter: 'totl > 1' }), /Did you mean total/],
      leak: [file({ topic: 'o/{state}', includedFields: ['id'] }), 'TOPIC_FIELD_EXCLUDED'],
      live: [file({ topic: 'o/{id}', retain: true, QoS: 0 }), 'LIVE_VIEW_INVALID'],
      second: [file({ name: 'taken' }), /good.json already has/],
      table: [file({}, { tableName: 'ordres' }), /TABLE_NOT_FOUND\]\n {2}Did you mean "orders"\?/],
      schema: [file({}, { tableName: 'archive.invoices' }), /"invoices", with "ownerName": "archive"/],
      view: [file({}, { tableName: 'open_orders' }), 'POSTGRES_NOT_A_TABLE'],
      unlogged: [file({}, { tableName: 'scratch' }), /SET LOGGED/],
      both: [file({ QoS: 3 }, { tableName: 'ordres' }), /:3:16: .*TABLE_NOT_FOUND.*CONFIG_INVALID_VALUE/s],
      sibling: [
        { ...file(), publishMqttMessages: [{ topic: 'a' }, ...file({ recordFilter: '1 < totl' }).publishMqttMessages] },
        /CONFIG_MISSING_KEY.*:11:28: .*FIELD_UNKNOWN/s,
      ],
      which: [inFile('till.db'), 'SQLITE_TABLE_AMBIGUOUS'],
      sale: [inFile('till.db#sale'), /Did you mean "sales"/],
    };
    const lines = (list, nameKey) =>
      Object.entries(list).map(([name, [item]]) => JSON.stringify({ [nameKey]: name, ...item }));
    const connections = `{"databases": [\n${[
      JSON.stringify({ databaseName: 'shop', ...pg(db.url) }),
      ...lines(databases, 'databaseName'),
    ].join(
      ',\n',
    )}\n], "brokers": [\n${[JSON.stringify(main()), ...lines(brokers, 'brokerConnectionName')].join(',\n')}\n]}`;
    const project = projectFor(t, {
      connections,
      tables: {
        ...Object.fromEntries(Object.entries(tables).map(([name, [content]]) => [name, content])),
        good: file({ name: 'taken' }),
        'good-on-broken': file({ brokerConnectionName: 'exposed' }, { databaseName: 'unset' }),
        'good-on-down': file({}, { databaseName: 'down' }),
        several: file({ recordFilter: 'a > 1', includedFields: ['b', 'id', 'c'], topic: '{d}' }),
      },
    });
    const till = join(project.configDir, 'till.db');
    new Database(till).exec('create table sales (id); create table refunds (id)').close();
    const tillBefore = readFileSync(till);
    writeFileSync(join(project.configDir, 'notes.txt'), 'not a database '.repeat(20));
    mkdirSync(join(project.configDir, 'dbnotify/shop'));
    const strays = ['stray.json', 'dbnotify/orders.json.txt', 'dbnotify/shop/deep.json'];
    for (const name of [...strays, 'dbnotify/good.json.bak'])
      writeFileSync(join(project.configDir, name), JSON.stringify(file()));

    const { status, stdout, stderr } = await project.command(['check']);
    assert.deepEqual([status, stderr], [1, '']);
    const findings = findingsIn(stdout);
    const expect = (name, wanted, isIt) => {
      const text = findings
        .filter(isIt)
        .map((finding) => finding.text)
        .join('\n');
      assert.match(text, wanted instanceof RegExp ? wanted : new RegExp(`\\[${wanted}\\]`), `${name} in\n${stdout}`);
    };
    for (const [name, [, wanted]] of Object.entries({ ...databases, ...brokers })) {
      const line = connections.split('\n').findIndex((text) => text.includes(`Name":"${name}"`)) + 1;
      expect(name, wanted, (finding) => finding.file === 'dbnotifyconnections.json' && finding.line === line);
    }
    for (const [name, [, wanted]] of Object.entries(tables))
      expect(name, wanted, ({ file }) => file === `${name}.json`);
    const ignored = findings.filter(({ code }) => code === 'CONFIG_FILE_IGNORED').map(({ file }) => file);
    assert.deepEqual(ignored.sort(), ['orders.json.txt', 'shop/deep.json', 'stray.json']);
    assert.equal(findings.filter(({ file }) => file === 'several.json').length, 4);
    assert.deepEqual(
      findings.filter(({ file }) => file.startsWith('good')),
      [],
    );
    assert.ok(!stdout.includes('Zq9Xw') && !stdout.includes('\x1b'));

    assert.ok(!existsSync(project.stateDir) && !existsSync(join(project.configDir, 'absent.db')));
    assert.deepEqual(readFileSync(till), tillBefore);
    const traces = await db.query(`
      select pubname::text from pg_publication union all select relname from pg_class where relreplident = 'f'
      union all select slot_name from pg_replication_slots where database = current_database()`);
    assert.deepEqual([...traces], []);
  });

  test('the SQL that it prints makes manual set-up work, and it then passes beside the running host', async (t) => {
    const db = await server.createDatabase();
    await db.query('create table orders (id int primary key); grant select on orders to reader');
    const shop = { databaseName: 'shop', type: 'postgres', url: server.url(db.name, 'reader'), setup: 'manual' };
    const connections = { databases: [shop], brokers: [main()] };
    const project = projectFor(t, { connections, tables: { orders: file() } });
    const planned = await project.command(['check', '--sql']);
    assert.equal(planned.status, 1);
    assert.match(planned.stderr, /POSTGRES_SETUP_NEEDED/);
    await db.psql(planned.stdout);

    const subscriber = await subscribe(broker.url, '#', { username: 'app', password: 'Zq9Xw-right' });
    t.after(subscriber.close);
    const host = await project.start().ready();
    await host.waitForLog({ msg: 'config applied', file: 'orders.json' });
    const logged = host.logs.length;
    const beside = await project.command(['check', '--sql']);
    assert.deepEqual([beside.status, beside.stdout], [0, ''], beside.stderr);
    assert.deepEqual(
      findingsIn(beside.stderr).map(({ severity }) => severity),
      ['warning'],
    );
    assert.match(beside.stderr, /max_slot_wal_keep_size/);
    await db.query('insert into orders values (1)');
    await subscriber.waitFor(1);
    assert.deepEqual(host.logs.slice(logged), []);

    project.writeConnections({ ...connections, journal: { whenFull: 'skip' } });
    assert.equal(
      (await project.command(['check'])).stdout,
      'Checked 1 table file, 1 database and 1 broker: no errors.\n',
    );
  });
});

test('the SQL makes manual set-up work on SQLite, and a file that another state folder owns is a finding', async (t) => {
  const shop = createShop(t, {
    brokers: { main: { embedded: true, brokerPort: await freePort() } },
    entries: [{ topic: 'a' }],
  });
  shop.writeConnections({ ...shop.connections, databases: [{ ...shop.connections.databases[0], setup: 'manual' }] });
  const planned = await shop.command(['check', '--sql']);
  assert.match(planned.stderr, /SQLITE_SETUP_MISSING/);
  shop.db.exec(planned.stdout);
  const host = await shop.start().ready();
  await host.waitForLog({ msg: 'config applied', file: 'items.json' });
  const beside = await shop.command(['check']);
  assert.equal(beside.status, 0, beside.stdout);
  await host.stop();

  const other = projectFor(t, { connections: {} });
  await (await other.start().ready()).stop();
  const files = readdirSync(other.stateDir);
  const { stdout } = await shop.command(['check', '--state', other.stateDir]);
  assert.match(stdout, /SQLITE_OTHER_OWNER/);
  assert.deepEqual(readdirSync(other.stateDir), files);
});

test('table files are checked even if the connections file is not JSON, and offline no server is asked', async (t) => {
  const project = projectFor(t, { connections: '{ "databases": [', tables: { good: file(), bad: file({ QoS: 3 }) } });
  const broken = await project.command(['check']);
  assert.deepEqual(summaryOf(broken.stdout).sort(), [
    'bad.json CONFIG_INVALID_VALUE',
    'dbnotifyconnections.json CONFIG_SYNTAX',
  ]);

  project.removeTable('bad');
  project.writeConnections({
    databases: [{ databaseName: 'shop', type: 'sqlite', path: 'absent.db' }],
    brokers: [{ brokerConnectionName: 'main', brokerHostname: '127.0.0.1', brokerPort: await freePort() }],
  });
  const offline = await project.command(['check', '--offline']);
  assert.deepEqual([offline.status, offline.stdout], [0, 'Checked 1 table file offline: no errors.\n']);
});

test('files as people save them run like clean ones', async (t) => {
  const brokerPort = await freePort();
  const shop = createShop(t, { brokers: { main: { embedded: true, brokerPort } }, entries: [{ topic: 'clean' }] });
  const text = (value) => JSON.stringify(value, null, 2);
  const utf16 = (json) => Buffer.from(`\uFEFF${json}`, 'utf16le');
  const forms = {
    'mark.json': (json) => `\uFEFF${json}`,
    'little.json': utf16,
    'big.json': (json) => utf16(json).swap16(),
    'crlf.json': (json) => json.replaceAll('\n', '\r\n'),
    'comments.json': (json) => `// a view\n${json.replace(/\n}$/, ', /* the end */\n}')}`,
    'case.json': (json) => json.replace(/"\w+":|"row"|"items"|"main"/g, (word) => word.toUpperCase()),
    'UPPER.JSON': (json) => json,
  };
  shop.writeConnections(utf16(forms['crlf.json'](forms['comments.json'](forms['case.json'](text(shop.connections))))));
  for (const [name, save] of Object.entries(forms)) {
    writeFileSync(join(shop.configDir, 'dbnotify', name), save(text(shop.tableFile([{ topic: name }]))));
  }
  assert.match((await shop.command(['check'])).stdout, /^Checked 8 table files.*: no errors\./);
  await shop.start().ready();
  const subscriber = await subscribe(`mqtt://127.0.0.1:${brokerPort}`, '#');
  t.after(subscriber.close);
  shop.add(1);
  await subscriber.waitFor(8);
  const payloads = new Map(subscriber.messages.map(({ topic, json }) => [topic, json]));
  for (const name of Object.keys(forms)) assert.deepEqual(payloads.get(name), payloads.get('clean'), name);
});
