import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { freePort } from '../support/folders.js';
import { needsFull } from '../support/full.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { createRandom, DEFAULT_SEED } from '../support/random.js';
import { expectRetained } from './retained-set.js';
import { connectionsFor, insertRange, openTable, stockFile } from './tables.js';

/** Each round has every event, in an order of its own. */
const ROUNDS = Number(process.env.DBNOTIFY_TEST_ROUNDS ?? 1);
const FILTERS = [
  ['qty >= 5', 'qty >= 5'],
  ['qty % 2 == 0 || shelf IS NULL', 'qty % 2 = 0 or shelf is null'],
  ['shelf == "s1"', "shelf = 's1'"],
  ['', 'true'],
];
const TOPICS = ['view/{id}', 'view/{shelf}/{id}', 'view/n{id}'];
const EVENTS = ['kill', 'filter', 'topic', 'truncate', 'resync', 'kill', 'filter', 'name', 'nothing'];

function randomWrite(random) {
  const first = random.integer(1, 300);
  const last = first + random.integer(0, 80);
  const rows = `where id between ${first} and ${last}`;
  const freeKey = random.integer(1000, 1e9);
  return random.pick([
    insertRange(first, last),
    insertRange(first, last),
    `update stock set qty = (qty + id) % 10 ${rows}`,
    `update stock set shelf = ${random.pick(["'s1'", "'s2'", 'null'])} ${rows}`,
    `update stock set note = 'n${first}' ${rows}`,
    `update stock set id = ${freeKey} where id = ${first}`,
    `delete from stock ${rows} and id % 3 = 0`,
  ]);
}

describe('the retained set equals SELECT … WHERE', needs('postgres', 'mosquitto'), () => {
  let postgres;
  before(async () => {
    postgres = await startPostgres();
  });
  after(() => postgres.close());

  const cases = ['postgres', 'sqlite'].flatMap((type) =>
    ['Mosquitto', 'the embedded broker'].map((kind) => [type, kind]),
  );
  for (const [index, [type, kind]] of cases.entries()) {
    // The other two pairs have each database and each broker.
    const isRepeat = (type === 'postgres') === (kind === 'Mosquitto');
    test(
      `on ${type} with ${kind}, through writes, kills, edits, truncates and resyncs`,
      isRepeat ? needsFull() : {},
      async (t) => {
        const random = createRandom(DEFAULT_SEED * 10 + index);
        const table = await openTable[type](t, postgres);
        const mosquitto = kind === 'Mosquitto' ? await startMosquitto() : undefined;
        const brokerPort = mosquitto?.port ?? (await freePort());
        const url = `mqtt://127.0.0.1:${brokerPort}`;
        const project = createProject({ connections: connectionsFor(table, { brokerPort, embedded: !mosquitto }) });
        t.after(() => project.close().then(() => mosquitto?.close()));

        const view = { filter: FILTERS[0], topic: TOPICS[0], name: undefined };
        const QoS = 1 + ((index + (index >> 1)) % 2);
        const file = () =>
          stockFile({ name: view.name, topic: view.topic, recordFilter: view.filter[0], retain: true, QoS });
        const other = (items, present) => random.pick(items.filter((item) => item !== present));
        const edit = async (change) => {
          Object.assign(view, change);
          await host.ready();
          assert.equal((await host.applyTable('stock', file())).msg, 'config applied');
        };
        const events = {
          async kill() {
            await host.kill();
            host = project.start();
          },
          filter: () => edit({ filter: other(FILTERS, view.filter) }),
          topic: () => edit({ topic: other(TOPICS, view.topic) }),
          name: () => edit({ name: view.name ? undefined : 'stock' }),
          truncate: () => table.run(table.truncate),
          resync: async () =>
            assert.equal((await host.ready().then(() => project.command(['resync', 'stock']))).status, 0),
          nothing() {},
        };

        await table.run(insertRange(1, 300));
        project.writeTable('stock', file());
        let host = await project.start().ready();
        const deck = Array(ROUNDS).fill(EVENTS).flat();
        while (deck.length > 0) {
          for (let step = 0; step < 3; step++) {
            for (let writes = random.integer(1, 8); writes > 0; writes--) await table.run(randomWrite(random));
            await events[deck.splice(random.integer(0, deck.length - 1), 1)[0]]();
          }
          await table.run(randomWrite(random));
          const rows = await table.select(`select * from stock where ${view.filter[1]}`);
          const topicOf = (row) => view.topic.replace(/{(\w+)}/g, (_, field) => row[field] ?? '%null');
          await expectRetained(host, url, 'view/#', Object.fromEntries(rows.map((row) => [topicOf(row), { ...row }])));
        }

        await table.run(insertRange(1, 50));
        project.removeTable('stock');
        await host.waitForLog('config removed');
        await expectRetained(host, url, 'view/#', {});
      },
    );
  }
});
