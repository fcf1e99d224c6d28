import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { captures, read } from '../docs/project-files.js';
import { freePort } from '../support/folders.js';
import { needs } from '../support/programs.js';
import { createShop } from '../support/shop.js';
import { waitUntil } from '../support/wait.js';
import { startReceiver } from '../webhook/receiver.js';
import { mosquittoFor, subscriberFor } from './pipeline.js';
import { connectPublisher, message } from './plugin-driver.js';

it('any text reaches a subscriber as a user property, up to the limit of MQTT', needs('mosquitto'), async (t) => {
  const { url } = await mosquittoFor(t);
  const { client } = await subscriberFor(t, url, 't', { protocolVersion: 5 });
  const arrived = [];
  client.on('message', (_topic, payload, { properties }) => arrived.push({ payload: `${payload}`, ...properties }));
  const { connection, deliver } = await connectPublisher(t, { url });
  const withValue = (sequence, value) => ({
    ...message(sequence),
    headers: [
      ['z', value],
      ['a', ''],
    ],
  });
  const values = ['é 箱😀', '\0\r\n\x7f\x85\uffff\u{10fffe} 100%41', 'x'.repeat(200), 'x'.repeat(65_535)];
  await deliver([
    ...values.map((value, index) => withValue(index, value)),
    { ...message(4), contentType: 'text/plain' },
    message(5),
  ]);
  await waitUntil(() => arrived.length === 6, 'all messages');
  assert.deepEqual(Object.entries(arrived[0].userProperties), [
    ['z', values[0]],
    ['a', ''],
  ]);
  assert.deepEqual(
    arrived.slice(0, 4).map(({ userProperties }) => decodeURIComponent(userProperties.z)),
    values,
  );
  assert.deepEqual(arrived.slice(4), [{ payload: '4', contentType: 'text/plain' }, { payload: '5' }]);
  for (const value of ['x'.repeat(65_536), '\n'.repeat(22_000)])
    assert.equal(connection.fits(withValue(6, value)), false);

  const small = await connectPublisher(t, { url, maxPacketBytes: 1024 });
  assert.deepEqual(
    [900, 1020].map((size) => small.connection.fits(withValue(0, 'x'.repeat(size)))),
    [true, false],
  );
  const old = await connectPublisher(t, { url, protocolVersion: 4 });
  await old.deliver([{ ...message(7), contentType: 'text/plain' }]);
  assert.deepEqual(await waitUntil(() => arrived[6], 'the message over 3.1.1'), { payload: '7' });
});

it('a broker carries headers, or check and the host both refuse the entry', needs('mosquitto'), async (t) => {
  const [{ url }, receiver] = [await mosquittoFor(t), await startReceiver()];
  t.after(receiver.close);
  const hook = { type: 'webhook', url: receiver.url };
  const refusing = [
    [{ url, protocolVersion: 4 }, 'the connection is over MQTT 3.1.1'],
    [{ embedded: true, brokerPort: await freePort() }, 'the embedded broker speaks MQTT 3.1.1'],
    [{ type: 'lines', path: 'out.jsonl' }, 'does not declare that it carries headers'],
    [{ ...hook, headers: { NOTE: 'ours' } }, 'it sets the header .{1,2}Note'],
    [hook, 'it sets the header .{1,2}Webhook-Id', { 'Webhook-Id': '{id}' }],
  ];
  const cases = [[{ url }], [hook], ...refusing];
  const shop = createShop(t, {
    brokers: Object.fromEntries(cases.map(([settings], index) => [`b${index}`, settings])),
    entries: cases.map(([, , headers = { Note: '{note}' }], index) => ({
      brokerConnectionName: `b${index}`,
      topic: `t${index}`,
      headers,
    })),
    connections: { plugins: ['./lines.mjs'] },
  });
  writeFileSync(join(shop.configDir, 'lines.mjs'), captures(read('docs/plugins.md'), /```js\n(.*?)```/gs)[0]);
  const { stdout, stderr } = await shop.command(['check']);
  const { client } = await subscriberFor(t, url, '#', { protocolVersion: 5 });
  const notes = [];
  client.on('message', (_topic, _payload, { properties }) => notes.push(properties?.userProperties.Note));
  const host = await shop.start().ready();
  const note = '箱\r\n';
  shop.add(1, { note });
  for (const [, reason] of refusing) {
    assert.match(stdout + stderr, new RegExp(reason));
    await host.waitForLog(new RegExp(reason));
  }
  await host.waitUntil(() => notes.length > 0 && receiver.taken.length > 0, 'the other two');
  assert.deepEqual([...notes, ...receiver.taken.map(({ headers }) => headers.note)].map(decodeURIComponent), [
    note,
    note,
  ]);
});
