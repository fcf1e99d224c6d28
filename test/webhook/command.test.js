import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import { statusOf } from '../mqtt/pipeline.js';
import { createShop } from '../support/shop.js';
import { SECRET, startReceiver } from './receiver.js';

const verifier = new Webhook(SECRET);
const idOf = ({ headers }) => headers['webhook-id'];

async function setUp(t, entries) {
  const receiver = await startReceiver();
  t.after(receiver.close);
  const url = `${receiver.url.replace('//', '//me:hush1@')}/hush2?token=hush3`;
  const hook = { type: 'webhook', url, secret: SECRET, headers: { 'X-Key': 'hush4' } };
  return { receiver, shop: createShop(t, { brokers: { hook }, entries }) };
}

describe('a webhook through the command', { concurrency: 2 }, () => {
  test('a receiver that fails in every way, and a kill, leave its copy equal to the table', async (t) => {
    const { receiver, shop } = await setUp(t, [{ topic: 'items' }]);
    const faults = new Map([
      [20, 503],
      [60, 'drop'],
      [100, 500],
      [140, [307, { location: '/moved' }]],
      [180, 413],
      [220, [429, { 'retry-after': '1' }]],
    ]);
    receiver.answer = async () => {
      const count = receiver.requests.length;
      if (count % 7 === 0) await new Promise((resolve) => setTimeout(resolve, 5));
      return faults.get(count) ?? (count >= 300 && !second ? 'hang' : 200);
    };
    let second;
    const first = await shop.start().ready();
    shop.add(20, { note: 'hush5' });
    for (let round = 0; round < 20; round++) shop.db.exec(`UPDATE items SET kind = 'round ${round}'`);
    shop.db.exec('DELETE FROM items WHERE id <= 5; UPDATE items SET id = id - 10 WHERE id BETWEEN 11 AND 15');
    await first.waitUntil(() => receiver.requests.length >= 300, 'a request that hangs');
    await first.kill();
    second = shop.start();
    const total = 20 + 20 * 20 + 5 + 2 * 5;
    await second.waitUntil(() => new Set(receiver.taken.map(idOf)).size === total, 'every change');

    const bodies = new Map();
    for (const request of receiver.requests) {
      verifier.verify(request.body, request.headers);
      assert.equal(request.body, bodies.get(idOf(request)) ?? request.body, 'an id has one message');
      bodies.set(idOf(request), request.body);
      assert.deepEqual(
        [request.url, request.headers['x-key'], request.headers.authorization],
        ['/changes/hush2?token=hush3', 'hush4', `Basic ${btoa('me:hush1')}`],
      );
    }
    assert.equal(bodies.size, total, 'a message has one id');
    const copy = new Map();
    for (const id of new Set(receiver.taken.map(idOf))) {
      const { before, after } = JSON.parse(bodies.get(id));
      assert.deepEqual(copy.get((before ?? after).id), before, 'each change follows the last of its row');
      if (after) copy.set(after.id, after);
      else copy.delete(before.id);
    }
    assert.deepEqual(
      [...copy.values()].sort((a, b) => a.id - b.id),
      shop.db.prepare('SELECT * FROM items ORDER BY id').all(),
    );
    const logs = JSON.stringify([first.logs, first.stderr, second.logs, second.stderr]);
    assert.match(logs, /HTTP status 500/);
    assert.doesNotMatch(logs, /hush|whsec_/);
  });

  test('entries that share a topic have their own ids through an edit, and status explains a long wait', async (t) => {
    const entries = [{ topic: 'items' }, { topic: 'items', includedFields: ['id'] }];
    const { receiver, shop } = await setUp(t, entries);
    const host = await shop.start().ready();
    shop.add(1);
    await host.waitUntil(() => receiver.taken.length === 2, 'both entries');
    assert.notEqual(...receiver.taken.map(idOf));

    receiver.answer = ({ body }) => (body.includes('plain') ? 422 : 200);
    shop.db.exec('UPDATE items SET id = -1');
    await host.waitForLog(/MESSAGE_REFUSED/);
    const refused = receiver.requests.slice(2).filter(({ body }) => body.includes('plain'));
    assert.match(
      JSON.stringify(await statusOf(shop)),
      new RegExp(`(${refused.map(idOf).join('|')}) with HTTP status 422`),
    );
    await host.applyTable('items', shop.tableFile([{ ...entries[0], excludedFields: ['kind'] }, entries[1]]));
    await host.waitUntil(() => new Set(receiver.taken.map(idOf)).size === 6, 'a delete and an insert of each entry');
    assert.equal(new Set(receiver.requests.map(idOf)).size, 6, 'an edit keeps the ids');
    receiver.requests.length = 0;

    receiver.answer = () => [503, { 'retry-after': '3600' }];
    shop.add(1);
    await host.waitForLog(/WEBHOOK_RETRY_AFTER/);
    shop.writeTable('items', shop.tableFile([...entries, { topic: 'kept', retain: true }]));
    const [status, check] = [JSON.stringify(await statusOf(shop)), await shop.command(['check'])];
    assert.match(status, /HTTP status 503, and asked us to wait until/);
    assert.match(check.stdout + check.stderr, /keeps no retained messages/);
    assert.doesNotMatch(status + check.stdout + check.stderr, /hush|whsec_/);
    assert.equal(receiver.requests.length, 1);
  });
});
