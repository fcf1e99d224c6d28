import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { describe, it } from 'node:test';
import { freePort } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { createShop, idsOn } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const schemaOf = ({ db }) => db.prepare('SELECT type, name, sql FROM sqlite_master ORDER BY name').all();

/** A shop whose broker is down, with a host that has set it up. */
async function attached(t) {
  const url = `mqtt://127.0.0.1:${await freePort()}`;
  const shop = createShop(t, { brokers: { plant: url }, entries: [{ topic: 'items' }] });
  shop.db.exec(
    'CREATE UNIQUE INDEX by_note ON items (note); CREATE TRIGGER own AFTER DELETE ON items BEGIN SELECT 1; END',
  );
  const original = schemaOf(shop);
  const host = await shop.start().ready();
  assert.notDeepEqual(schemaOf(shop), original);
  return { shop, original, host };
}

describe('detaching a SQLite file', { concurrency: 2 }, () => {
  it(
    'keeps the journal, and a later run sets the file up again and repeats the gap once',
    needs('mosquitto'),
    async (t) => {
      const { shop, original, host } = await attached(t);
      shop.add(2);
      const captured = async () => (await shop.status()).databases[0].captured;
      await host.waitUntil(async () => (await captured()) === 2, 'both rows to be stored');
      const refused = await shop.command(['detach', 'shop']);
      assert.equal(refused.status, 1);
      assert.match(refused.stderr, /STATE_IN_USE.*Stop that host/s);
      await host.stop();

      const lastMissed = shop.add(5000);
      const { status, stdout, stderr } = await shop.command(['detach', 'shop']);
      assert.equal(status, 0, stderr);
      assert.match(stdout, /DROP TRIGGER.*DROP TABLE.*Detached "shop"/s);
      assert.deepEqual(schemaOf(shop), original);

      const broker = await startMosquitto();
      const subscriber = await subscribe(broker.url);
      t.after(() => subscriber.close().then(() => broker.close()));
      shop.writeConnections({ ...shop.connections, brokers: [{ brokerConnectionName: 'plant', url: broker.url }] });
      assert.equal((await shop.command(['detach', 'shop'])).status, 0);
      const again = await shop.start().ready();
      await subscriber.waitFor(4);
      await again.stop();
      await shop.start().ready();
      shop.add(1);
      const ids = (await subscriber.waitFor(5)).map(({ json }) => json.changeId);
      assert.deepEqual(idsOn(subscriber, 'items'), [1, 2, 'DATABASE_DETACHED', 'DATABASE_DETACHED', lastMissed + 1]);
      assert.deepEqual(ids, [...new Set(ids)].sort());
    },
  );

  it('takes a path with no config, and needs --take-over once the state folder is lost', async (t) => {
    const { shop, original, host } = await attached(t);
    await host.stop();
    for (const folder of [shop.stateDir, shop.configDir]) rmSync(folder, { recursive: true });
    assert.match((await shop.command(['detach', 'shop.db'])).stderr, /SQLITE_OTHER_OWNER.*--take-over/s);
    assert.notDeepEqual(schemaOf(shop), original);
    assert.equal((await shop.command(['detach', 'shop.db', '--take-over'])).status, 0);
    assert.deepEqual(schemaOf(shop), original);
  });

  it('under manual changes nothing, and prints SQL that restores the schema', async (t) => {
    const { shop, original, host } = await attached(t);
    await host.stop();
    shop.writeConnections({ ...shop.connections, databases: [{ ...shop.connections.databases[0], setup: 'manual' }] });
    const setUp = schemaOf(shop);
    const { stdout } = await shop.command(['detach', shop.path]);
    assert.deepEqual(schemaOf(shop), setUp);
    shop.db.exec(stdout.slice(stdout.indexOf('BEGIN')));
    assert.deepEqual(schemaOf(shop), original);
  });

  it('suggests a known name, and does not repeat what may hold a password', async (t) => {
    const shop = createShop(t, { brokers: { plant: { embedded: true } }, entries: [{ topic: 'items' }] });
    assert.match((await shop.command(['detach', 'shap'])).stderr, /DETACH_UNKNOWN.*"shop"/s);
    const { status, stderr } = await shop.command(['detach', 'postgress://cdc:hunter2@127.0.0.1/shop']);
    assert.equal(status, 1);
    assert.doesNotMatch(stderr, /hunter2/);
  });
});
