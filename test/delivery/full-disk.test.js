import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdirSync, rmSync, statfsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { PendingMessage } from '../../dist/notifier/delivery/pending-message.js';
import { Window } from '../../dist/notifier/delivery/window.js';
import { cleanUpAtExit } from '../support/cleanup.js';
import { tempFolder } from '../support/folders.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { createShop, idsOn, range } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const MIB = 2 ** 20;
const LARGE = { note: 'x'.repeat(20_000) };

/** A file system of 48 MiB that goes when this process ends, if this user may mount one. */
function mountDisk() {
  const folder = tempFolder('disk');
  cleanUpAtExit({ mount: folder });
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=48m', 'tmpfs', folder]).status !== 0) return undefined;
  const filler = join(folder, 'filler');
  return {
    folder,
    freeBytes: () => statfsSync(folder).bavail * statfsSync(folder).bsize,
    fill: () => assert.throws(() => appendFileSync(filler, Buffer.alloc(49 * MIB)), { code: 'ENOSPC' }),
    makeRoom: () => rmSync(filler),
  };
}

/** The state folder is on a small disk, and the broker is away. Gives nothing after skipping the test. */
async function setUp(t, QoS) {
  const disk = mountDisk();
  if (!disk) return t.skip('this user cannot mount a tmpfs');
  const broker = await startMosquitto();
  const proxy = await startProxy(broker.port);
  await proxy.refuse();
  const subscriber = await subscribe(broker.url, '#', { qos: 0 });
  t.after(() => Promise.all([subscriber.close(), proxy.close()]).then(broker.close));
  const shop = createShop(t, { brokers: { main: proxy.route(broker.url) }, entries: [{ topic: 'items', QoS }] });
  mkdirSync(join(disk.folder, 'state'));
  symlinkSync(join(disk.folder, 'state'), shop.stateDir);
  const database = async () => (await shop.status()).databases[0];
  async function expectAll(last) {
    await subscriber.waitFor(({ json }) => json.after?.id === last);
    assert.deepEqual(idsOn(subscriber, 'items'), range(1, last));
  }
  return { disk, proxy, shop, database, expectAll };
}

test("on a low disk, the messages in flight take a small part of the state file's 2 MiB of spare pages", () => {
  const limits = { maxInFlight: 2048, maxInFlightAtQos2: 2048 };
  const inFlightBytes = [false, true].map((isDiskLow) => {
    const window = Object.assign(new Window({ next: 0, released: 0 }, []), { isDiskLow });
    while (window.room(limits) > 0) {
      const message = Object.assign(new PendingMessage({ journal: 0 }, 0), { qos: 2, size: 2 ** 14 });
      window.add(message);
      window.markSent(message);
    }
    return window.sizeBytes;
  });
  assert.deepEqual(inFlightBytes, [4 * MIB, MIB / 4]);
});

describe('a small disk', { ...needs('mosquitto'), concurrency: 3 }, () => {
  for (const [name, QoS, isFilled] of [
    ['a backlog pauses capture with room to spare, and then drains', 1, false],
    ['a paused backlog drains even if something else takes the last byte', 2, true],
  ]) {
    test(name, async (t) => {
      const site = await setUp(t, QoS);
      if (!site) return;
      const { disk, proxy, shop, database, expectAll } = site;
      const host = await shop.start().ready();
      const last = shop.add(3000, LARGE);
      const { error } = await host.waitForLog((entry) => entry.error?.code.startsWith('STATE_'));
      assert.equal(error.code, 'STATE_DISK_LOW');
      const status = await database();
      assert.deepEqual([status.state, status.error.code], ['paused', 'STATE_DISK_LOW']);
      assert.ok(status.journalBytes > 20 * MIB, `the journal has ${status.journalBytes} bytes`);
      assert.ok(disk.freeBytes() > 6 * MIB, `${disk.freeBytes()} bytes are free`);
      if (isFilled) disk.fill();
      await proxy.accept();
      await expectAll(last);
      assert.equal((await database()).state, 'capturing');
      assert.equal(await host.stop(), 0);
    });
  }

  test('a host starts and stops cleanly on a full disk, and goes on once there is room', async (t) => {
    const site = await setUp(t, 2);
    if (!site) return;
    const { disk, proxy, shop, database, expectAll } = site;
    async function startOnFullDisk() {
      disk.fill();
      const host = shop.start();
      const { error } = await host.waitForLog('waiting for disk space');
      assert.equal(error.code, 'STATE_WRITE_FAILED');
      assert.match(error.message, /disk may be full/);
      return host;
    }
    assert.equal(await (await startOnFullDisk()).stop(), 0);
    let last;
    for (const end of ['stop', 'kill', 'stop on a full disk']) {
      const host = await startOnFullDisk();
      disk.makeRoom();
      await host.ready();
      last = shop.add(10, LARGE);
      await host.waitUntil(async () => (await database()).captured >= 10);
      if (end === 'stop on a full disk') {
        disk.fill();
        last = shop.add(1, { note: 'x'.repeat(4 * MIB) });
        await host.waitForLog((entry) => entry.error?.code === 'STATE_WRITE_FAILED', { from: 1 });
      }
      if (end === 'kill') await host.kill();
      else assert.deepEqual([await host.stop(), host.stderr], [0, '']);
    }
    await startOnFullDisk();
    disk.makeRoom();
    await proxy.accept();
    await expectAll(last);
  });
});
