import assert from 'node:assert/strict';
import { it } from 'node:test';
import { needs } from '../support/programs.js';
import { waitUntil } from '../support/wait.js';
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
