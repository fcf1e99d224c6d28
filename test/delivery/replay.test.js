import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { describe, test } from 'node:test';
import { askHost } from '../../dist/host/control/ask-host.js';
import { JournalLimits } from '../../dist/host/journal-limits.js';
import { findClash } from '../../dist/host/replay/replay-entry.js';
import { parseTopic } from '../../dist/notifier/config/parse-topic.js';
import { kafkaPublisher } from '../../dist/publishers/kafka/index.js';
import { COMMAND } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { createShop, idsOn, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';
import { SECRET, startReceiver } from '../webhook/receiver.js';

const replayOn = (shop) => (argument) => askHost(shop.stateDir, { command: 'replay', argument, isLong: true });
const databaseOf = async (shop) => (await shop.status()).databases[0];
const settled = (shop, isIt = () => true) =>
  waitUntil(async () => {
    const database = await databaseOf(shop);
    return database.journalBytes === 0 && isIt(database) && database;
  }, 'a journal that owes nothing');

async function now() {
  const timeMs = Date.now() + 2;
  await waitUntil(() => Date.now() > timeMs);
  return timeMs;
}

describe('replay', { concurrency: 2 }, () => {
  test('sends a range again, marked, through the present entry, and off live views', needs('mosquitto'), async (t) => {
    const broker = await startMosquitto();
    const subscriber = await subscribe(broker.url, '#');
    t.after(() => subscriber.close().then(() => broker.close()));
    const entries = (keys) => [
      { name: 'log', topic: 'log', ...keys },
      { name: 'view', topic: 'view/{id}', retain: true, includeExistingRecords: true },
      { name: 'event', topic: 'event', recordFormat: 'cloudevents' },
      { name: 'flat', topic: 'flat', recordFormat: 'flat', brokerConnectionName: 'old' },
    ];
    const shop = createShop(t, {
      brokers: { plant: broker.url, old: { url: broker.url, protocolVersion: 4, clientId: 'old' } },
      entries: entries(),
      connections: { journal: { keepHours: 1 } },
    });
    const replay = replayOn(shop);
    const on = (topic) => subscriber.messages.filter((it) => it.topic === topic).map(({ json }) => json);
    const first = await shop.start().ready();
    const from = await now();
    shop.add(4, { note: 'secret' });
    await waitUntil(() => on('log').length === 4 && on('event').length === 4);
    const ids = on('log').map(({ changeId }) => changeId);
    const { kept } = await settled(shop);
    await first.stop();
    const host = await shop.start().ready();
    assert.deepEqual((await settled(shop)).kept, kept);

    const { status, stdout } = await shop.command(['replay', 'log', '--from', ids[1], '--to', ids[2]]);
    assert.deepEqual([status, stdout], [0, 'Sent 2 messages again.\n']);
    await waitUntil(() => on('log').length === 6);
    assert.deepEqual(
      on('log').slice(4),
      on('log')
        .slice(1, 3)
        .map((it) => ({ ...it, replayed: true })),
    );

    await replay({ name: 'event', from, to: ids[0] });
    const event = await waitUntil(() => on('event')[4]);
    assert.deepEqual([event.replayed, event.data.changeId], [true, ids[0]]);
    assert.notEqual(event.id, on('event')[0].id);

    for (const [request, code, message = /./] of [
      [{ name: 'view' }, 'REPLAY_NEEDS_TOPIC'],
      [{ name: 'items.json' }, 'REPLAY_NEEDS_TOPIC'],
      [{ topic: 'view/7' }, 'REPLAY_NEEDS_TOPIC'],
      [{ topic: '{kind}/{id}' }, 'REPLAY_NEEDS_TOPIC'],
      [{ name: 'flat' }, 'REPLAY_NEEDS_TOPIC', /header/],
      [{ topic: 'again/#' }, 'CONFIG_INVALID_TOPIC'],
      [{ topic: 'again/{nope}' }, 'FIELD_UNKNOWN'],
      [{ topic: '' }, 'REPLAY_INVALID'],
      [{ name: 'lug' }, 'FILE_NOT_RUNNING'],
      [{ from: ids[2], to: ids[1] }, 'REPLAY_INVALID'],
      [{ from: from - 60_000 }, 'CHANGES_NOT_KEPT', /every change since 2/],
      [{ from: '0'.repeat(38) }, 'CHANGES_NOT_KEPT'],
    ]) {
      await assert.rejects(replay({ name: 'log', from, ...request }), { code, message }, JSON.stringify(request));
    }

    assert.equal((await replay({ name: 'view', from, topic: 'again/{id}' })).sent, 4);
    const late = await subscribe(broker.url, ['again/#', 'view/#']);
    t.after(() => late.close());
    assert.deepEqual(
      (await late.waitFor(4)).map(({ topic }) => topic).sort(),
      range(1, 4).map((id) => `view/${id}`),
    );

    // What is hidden now stays so under its old name, and once it is dropped and the file has stopped naming it.
    const rows = async (topic) => {
      const { sent } = await replay({ name: 'log', from, to: ids[3], topic });
      await waitUntil(() => on(topic).length === sent);
      return on(topic).map(({ after }) => after);
    };
    const expected = [3, 4].map((id) => ({ id, kind: 'plain' }));
    const apply = async (keys) =>
      assert.equal((await host.applyTable('items', shop.tableFile(entries(keys)))).msg, 'config applied');
    shop.db.exec('ALTER TABLE items RENAME note TO remark');
    await apply({ excludedFields: ['remark'], recordFilter: 'id > 2' });
    assert.deepEqual(await rows('renamed'), expected);
    shop.db.exec('ALTER TABLE items ADD size INTEGER');
    await apply({ excludedFields: ['remark'], recordFilter: 'size > 2' });
    const unfit = await shop.command(['replay', 'log', '--from', String(from)]);
    assert.equal(unfit.status, 1);
    assert.match(unfit.stdout, /^Sent 0 messages again.\nLeft out 4 changes .*size/);
    shop.db
      .transaction(() =>
        shop.db.exec(
          'CREATE TABLE next (id INTEGER PRIMARY KEY, kind TEXT); DROP TABLE items; ALTER TABLE next RENAME TO items',
        ),
      )
      .immediate();
    await apply({ recordFilter: 'id > 2' });
    assert.deepEqual(await rows('dropped'), expected);
    assert.deepEqual(idsOn(subscriber, 'again/1'), [1]);
  });

  test('gives a webhook new ids, outlasts an outage, and ends alone; kept changes give way', async (t) => {
    const receiver = await startReceiver();
    t.after(() => receiver.close());
    const shop = createShop(t, {
      brokers: { hook: { type: 'webhook', url: receiver.url, secret: SECRET } },
      entries: [{ name: 'log', topic: 'log', recordFormat: 'flat', includedFields: ['id'] }],
      connections: { journal: { keepHours: 1, maxBytes: 400_000 } },
    });
    const replay = replayOn(shop);
    const isReplayed = ({ headers }) => headers['dbnotify-replayed'] === 'true';
    const idOf = ({ headers }) => headers['webhook-id'];
    const arrives = (id) => waitUntil(() => receiver.taken.some(({ body }) => JSON.parse(body).id === id));
    const host = await shop.start().ready();
    const from = await now();
    await arrives(shop.add(1));

    const answers = [503, 400];
    receiver.answer = () => answers.shift() ?? 200;
    assert.equal((await replay({ name: 'items', from })).sent, 1);
    const [original, ...tries] = receiver.requests;
    assert.deepEqual(receiver.requests.map(isReplayed), [false, true, true, true]);
    assert.equal(new Set(tries.map(idOf)).size, 1);
    assert.notEqual(idOf(tries[0]), idOf(original));

    receiver.answer = (request) => (isReplayed(request) ? 400 : 200);
    const refused = assert.rejects(replay({ name: 'log', from }), {
      code: 'REPLAY_STOPPED',
      remedy: /--from [0-9a-f]{38}/,
    });
    await waitUntil(() => receiver.requests.length > 4);
    await arrives(shop.add(1));
    await settled(shop);
    assert.equal((await shop.status()).healthy, true);
    await refused;

    const logged = { from: host.logs.length };
    const command = spawn(process.execPath, [COMMAND, 'replay', 'log', '--state', shop.stateDir, '--from', `${from}`]);
    await host.waitForLog('replay started', logged);
    command.kill('SIGINT');
    await host.waitForLog({ msg: 'replay ended', isWhole: false }, logged);

    const edited = assert.rejects(replay({ name: 'log', from }), { code: 'REPLAY_STOPPED', message: /edited/ });
    await waitUntil(() => host.logs.filter(({ msg }) => msg === 'replay started').length === 4);
    await host.applyTable(
      'items',
      shop.tableFile([{ name: 'log', topic: 'log', recordFormat: 'flat', includedFields: ['id', 'kind'] }]),
    );
    await edited;

    for (let round = 0; round < 6; round++) await arrives(shop.add(1, { note: 'x'.repeat(90_000) }));
    const { kept } = await settled(shop);
    assert.ok(kept.bytes > 200_000 && kept.bytes <= 300_000, `${kept.bytes} bytes are kept`);
    await assert.rejects(replay({ name: 'log', from }), { code: 'CHANGES_NOT_KEPT', message: new RegExp(kept.since) });
    receiver.answer = () => 200;
    assert.equal((await replay({ name: 'log', from: Date.parse(kept.since) })).sent, 3);
    shop.writeConnections({ ...shop.connections, journal: { keepHours: 0.0002 } });
    await settled(shop, (database) => database.kept.bytes === 0);
    assert.deepEqual(
      host.logs.filter(({ msg }) => msg === 'journal full' || msg === 'gap'),
      [],
    );
  });

  test('takes a glob or one of its tables, and a kill ends it without setting the entry back', async (t) => {
    const receiver = await startReceiver();
    t.after(() => receiver.close());
    const shop = createShop(t, {
      brokers: { hook: { type: 'webhook', url: receiver.url, secret: SECRET } },
      entries: [],
      connections: { journal: { keepHours: 1 } },
    });
    shop.db.exec('CREATE TABLE parts (id INTEGER PRIMARY KEY)');
    shop.writeTable('items', { ...shop.tableFile([{ topic: '{$table}' }]), tableName: '*' });
    const replay = replayOn(shop);
    const live = () => receiver.taken.map(({ body }) => JSON.parse(body)).filter(({ replayed }) => !replayed);
    const host = await shop.start().ready();
    const from = await now();
    shop.db.exec('INSERT INTO parts VALUES (7)');
    shop.add(2);
    await settled(shop, () => live().length === 3);
    assert.equal((await replay({ name: 'items.json', from })).sent, 3);
    assert.equal((await replay({ name: 'items.json/parts', from })).sent, 1);

    receiver.answer = () => 'hang';
    const killed = shop.command(['replay', 'items', '--from', String(from)]);
    await waitUntil(() => receiver.requests.length > 7);
    await host.kill();
    assert.match((await killed).stderr, /A replay ends with its host/);
    receiver.answer = () => 200;
    await shop.start().ready();
    shop.add(1);
    await settled(shop, () => live().some(({ after }) => after.id === 3));
    assert.deepEqual(
      live()
        .map(({ after }) => after.id)
        .sort(),
      [1, 2, 3, 7],
    );
  });

  test('kept changes shrink by what the disk lacks', () => {
    const limits = new JournalLimits(
      { state: { disk: { roomToKeepBytes: -300 } } },
      { keepHours: 1, maxBytes: 2 ** 30 },
    );
    const allowed = [];
    limits.expire({ keptBytes: 1000, sizeBytes: 0, expire: (_, maxBytes) => allowed.push(maxBytes) });
    assert.deepEqual(allowed, [700]);
  });

  test("keeps off an entry's topics on Kafka, which may be compacted", () => {
    const definitionOf = (topic) => ({
      entry: { broker: 'k', keyed: true, topicTemplate: parseTopic(topic) },
      origin: {},
    });
    const routes = [{ record: { broker: 'k' }, label: 'shop', definition: definitionOf('shop.{region}') }];
    const terms = { plugin: kafkaPublisher, features: { retain: false } };
    const topics = ['shop.{region}', 'shop.north', 'shop._events', '{kind}', 'again.{region}', 'shop'];
    const clashes = topics.map((topic) => findClash([definitionOf(topic)], routes, terms) !== undefined);
    assert.deepEqual(clashes, [true, true, true, true, false, false]);
  });
});
