// Every file, statement and expected message is taken from docs/recipes.md.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { read } from '../docs/project-files.js';
import { createProject } from '../support/host.js';
import { needsKafka, startKafka } from '../support/kafka.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { subscribe } from '../support/subscriber.js';

const blocksOf = (text) => [...text.matchAll(/^```\w*\n(.*?)^```/gms)].map(([, block]) => block);
const [head, ...sections] = read('docs/recipes.md').split(/^## /m);
const recipes = sections.map((section) => {
  const [setUp, file, writes, messages] = blocksOf(section);
  const expected = new Map();
  for (const [, topic, payload] of messages.matchAll(/^(\S+) *(.*)/gm)) {
    const pattern = payload.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll('…', '.*');
    expected.set(topic, [...(expected.get(topic) ?? []), new RegExp(`^${pattern}$`)]);
  }
  return { title: section.split('\n')[0], setUp, file, writes, expected };
});

test('the recipes', { ...needs('postgres', 'mosquitto'), ...needsKafka() }, async (t) => {
  const starting = [startKafka(), startPostgres(), startMosquitto()];
  for (const server of starting) t.after(async () => (await server).close());
  const [kafka, postgres, mosquitto] = await Promise.all(starting);
  const database = await postgres.createDatabase();
  const subscriber = await subscribe(mosquitto.url);
  t.after(() => subscriber.close());
  const [connections] = blocksOf(head);
  const project = createProject({ connections, tables: Object.fromEntries(recipes.map(({ file }, at) => [at, file])) });
  t.after(() => project.close());
  const env = {
    MASK_KEY: 'a secret of some length',
    DATABASE_URL: database.url,
    MQTT_URL: mosquitto.url,
    KAFKA_SERVERS: kafka.addresses.plain,
  };
  for (const { setUp } of recipes) await database.query(setUp);
  const host = await project.start({ env }).ready();
  await subscriber.waitFor(2);
  for (const { writes } of recipes) await database.query(writes);

  const records = async (topic) => (await kafka.read(topic)).flat();
  const payloads = async (topic) =>
    topic.includes('/')
      ? subscriber.messages.filter((it) => it.topic === topic).map(({ payload }) => payload)
      : (await records(topic)).map(({ text = '' }) => text);
  assert.equal(recipes.length, 5);
  for (const { title, expected } of recipes) {
    await t.test(title, async () => {
      for (const [topic, patterns] of expected) {
        await host.waitUntil(async () => (await payloads(topic)).length >= patterns.length, `messages on ${topic}`);
        const found = await payloads(topic);
        assert.equal(found.length, patterns.length, found.join('\n'));
        for (const [at, pattern] of patterns.entries()) assert.match(found[at], pattern);
      }
    });
  }

  await t.test('what the page says beside the payloads', async () => {
    assert.deepEqual(Object.fromEntries((await records('events.order'))[0].headers), { id: '1', type: 'OrderPaid' });
    assert.match((await payloads('sales.customers'))[0], /"email":"[0-9a-f]{64}"/);
    assert.equal(await kafka.exists('sales.tmp_import'), false);
    assert.deepEqual((await records('shop.public.orders')).at(-1), { key: '{"id":7}', text: undefined });
    assert.doesNotMatch(JSON.stringify(host.logs), /_REFUSED/);
  });

  await t.test('without createTopics, the log and check name each missing _events topic', async () => {
    await kafka.createTopic('events._events', { partitions: 1 });
    project.writeConnections(connections.replace('"createTopics": true', '"createTopics": false'));
    await host.waitForLog(/shop\._events.*does not exist/);
    const { status, stdout } = await project.command(['check'], { env });
    assert.equal(status, 0, stdout);
    assert.deepEqual(
      stdout.match(/"[^"]*_events".*EVENTS_TOPIC_REFUSED/g).map((line) => line.split('"')[1]),
      ['shop._events'],
    );
  });

  await t.test('an edit that ignores a rebuilt table does not show its hidden column', async () => {
    await database.query(`alter table sales.customers drop password_hash, add secret text default 'c2VjcmV0';
      insert into sales.customers values (2)`);
    await host.waitForLog(/entry stopped/);
    const edit = (more) => project.writeTable('1', recipes[1].file.replace('"recordFormat"', `${more}, $&`));
    edit('"QoS": 1');
    await host.waitForLog((it) => it.msg === 'config rejected' && /FIELD_REPLACED/.test(JSON.stringify(it)));
    assert.doesNotMatch((await payloads('sales.customers')).join(), /secret/);
    edit('"reviewedFields": ["secret"]');
    await host.waitUntil(async () => /secret/.test((await payloads('sales.customers')).join()), 'the reviewed field');
  });
});
