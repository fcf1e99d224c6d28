import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, before, describe, test } from 'node:test';
import WebSocket from 'ws';
import { freePort } from '../support/folders.js';
import { needs } from '../support/programs.js';
import { launchBrowser, openPage } from './browser.js';
import { embeddedShop, serve } from './served-shop.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const LIVE = { retain: true, includeExistingRecords: true };

const select = (shop, rest = '') =>
  shop.db.prepare(`SELECT cast(id AS TEXT), ifnull(kind, 'NULL'), ifnull(note, 'NULL') FROM items ${rest}`).raw().all();

describe('a live view on the status page', needs('chromium'), () => {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser?.close());

  test('equals its SELECT in each format, as text, and through a kill of the host', async (t) => {
    const formats = ['fields', 'row', 'buffer', 'flat', 'debezium', 'cloudevents'];
    const recordFilter = 'kind != "out"';
    const entries = formats.map((recordFormat) => ({
      ...LIVE,
      topic: `${recordFormat}/n.{id}`,
      recordFormat,
      recordFilter,
    }));
    const shop = await embeddedShop(t, [...entries, { topic: 'row/no-view' }]);
    shop.add(11);
    shop.db.prepare("INSERT INTO items VALUES (9007199254740993, ?, 'é 🙂')").run(MARKUP);
    const options = { address: `127.0.0.1:${await freePort()}`, token: 'sesame' };
    const { host, url } = await serve(shop, options);
    const httpCredentials = { username: 'me', password: 'sesame' };
    const { page, faults, see, seeRows } = await openPage(t, browser, url, {
      httpCredentials,
      viewport: { width: 360, height: 800 },
    });
    const seeView = () => seeRows('#rows', select(shop, "WHERE kind != 'out' ORDER BY id"));
    const links = page.getByRole('link', { name: 'Show rows' });
    for (const [index, format] of formats.entries()) {
      await links.nth(index).click();
      await see('#view-title', `${format}/n.{id}`);
      await seeView();
      shop.db.exec(
        `UPDATE items SET kind = 'out' WHERE id = ${index + 1}; UPDATE items SET note = '${format}' WHERE id = 9`,
      );
      shop.add(1);
      await seeView();
      assert.deepEqual(
        await page.locator('#rows th').allTextContents(),
        format === 'buffer' ? ['#1', '#2', '#3'] : ['id', 'kind', 'note'],
      );
    }
    assert.equal(await links.count(), formats.length);
    assert.equal(await page.locator('img').count(), 1);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    assert.deepEqual(faults, []);

    await host.kill();
    await see('#view-state', 'Not connected');
    shop.db.exec('DELETE FROM items WHERE id < 8');
    const { host: next } = await serve(shop, options);
    await seeView();
    await see('#view-state', '11 rows, live');
    assert.equal(await next.stop(), 0);
  });

  test('asks for a login, and gives rows only to a user who may read them', async (t) => {
    const users = [
      { name: 'packer', password: 'packer-pw', read: ['items/#'] },
      { name: 'guest', password: 'guest-pw', read: ['news/#'] },
    ];
    const shop = await embeddedShop(t, [{ ...LIVE, topic: 'items/{id}' }], { broker: { users } });
    shop.add(2, { note: 'private-note' });
    const { page, see, seeRows } = await openPage(t, browser, (await serve(shop)).url);
    let heard = '';
    page.on('websocket', (socket) =>
      socket.on('framereceived', ({ payload }) => {
        heard += payload;
      }),
    );
    async function signIn(user, password) {
      await page.getByLabel('Broker user').fill(user);
      await page.getByLabel('Password').fill(password);
      await page.getByRole('button', { name: 'Sign in' }).click();
    }
    await page.getByRole('link', { name: 'Show rows' }).click();
    await see('#view-state', 'asks for a login');
    await signIn('packer', 'guest-pw');
    await see('#view-state', 'refuses that user or password');
    await signIn('guest', 'guest-pw');
    await see('#view-state', 'does not let this user read');
    assert.doesNotMatch(heard, /private-note/);
    await signIn('packer', 'packer-pw');
    await seeRows('#rows', select(shop));
    assert.match(heard, /private-note/);
  });

  test('follows a part of a huge view, and all of it once it has shrunk', async (t) => {
    const shop = await embeddedShop(t, [{ ...LIVE, topic: 'items/{id}', QoS: 1 }]);
    shop.add(10_100);
    const { page, see, seeRows } = await openPage(t, browser, (await serve(shop)).url);
    await page.getByRole('link', { name: 'Show rows' }).click();
    await see('#view-state', '200 of over 10,000 rows');
    assert.equal(await page.locator('#rows tbody tr').count(), 200);
    shop.db.exec('DELETE FROM items WHERE id % 101 != 0');
    await seeRows('#rows', select(shop, 'ORDER BY id'));
    await see('#view-state', /^100 rows, live/);
  });
});

test("the broker is reached only from the page's own origin, with the token and through no proxy", async (t) => {
  const shop = await embeddedShop(t, [{ ...LIVE, topic: 'items/{id}' }], { withAway: true });
  const { port } = new URL((await serve(shop, { token: 'sesame' })).url);
  async function codeOf({ broker = 'plant', ...headers }) {
    const usual = { host: `localhost:${port}`, origin: `http://localhost:${port}`, authorization: 'Bearer sesame' };
    const socket = new WebSocket(`ws://127.0.0.1:${port}/api/mqtt?broker=${broker}`, 'mqtt', {
      headers: { ...usual, ...headers },
    });
    const answers = await Promise.race([once(socket, 'upgrade'), once(socket, 'unexpected-response')]);
    socket.on('error', () => {}).terminate();
    return answers.at(-1).statusCode;
  }
  assert.equal(await codeOf({}), 101);
  assert.equal(await codeOf({ authorization: 'Bearer other' }), 401);
  const refused = [
    { origin: 'http://localhost:1' },
    { origin: 'null' },
    { host: 'other.test', origin: 'http://other.test' },
    { 'x-forwarded-for': '192.0.2.1' },
    { broker: 'away' },
  ];
  for (const request of refused) assert.equal(await codeOf(request), 403, JSON.stringify(request));
});
