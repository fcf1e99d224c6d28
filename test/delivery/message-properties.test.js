import assert from 'node:assert/strict';
import { test } from 'node:test';
import { messageId } from '../../dist/notifier/delivery/message-id.js';
import { decodeMessages, encodeMessages } from '../../dist/notifier/delivery/outbox-format.js';
import { PendingMessage } from '../../dist/notifier/delivery/pending-message.js';

const source = { route: undefined, journal: 1 };
const notice = { stamp: { transaction: { changeIdPrefix: 'ab' }, ordinal: 1 }, error: { code: 'SKIPPED' } };

test('the outbox keeps all that goes with a payload', () => {
  const headers = [
    ['a', 'é\0"'],
    ['b', ''],
  ];
  const kinds = [
    {},
    { headers },
    { headers },
    { headers, contentType: 'text/plain' },
    { tombstone: 'after' },
    { tombstone: 'instead' },
    { nullKey: true },
    { id: 'f'.repeat(32) },
    { part: 15 },
    { part: 300 },
    { notice },
    {},
  ];
  const messages = kinds.map((kind, sequence) => {
    const message = new PendingMessage(source, 7);
    message.fill(
      { topic: Buffer.from('t'), qos: 2, retain: false, key: Buffer.from('k'), ...kind },
      Buffer.from(`(${sequence})`),
      1,
      2,
    );
    return Object.assign(message, kind, { sequence, resent: true });
  });
  const plain = ({ bytes, start, end, ...rest }) => ({ ...rest, payload: bytes.toString('utf8', start, end) });
  assert.deepEqual(decodeMessages(encodeMessages(messages), () => source).map(plain), messages.map(plain));
});

test('a message of format 4 keeps its notice and its part', () => {
  const json = JSON.stringify(notice);
  const header = Buffer.alloc(40);
  header.set([2, 3 << 4, 0, 1], 24);
  header.writeUInt32BE(json.length, 28);
  header.writeUInt32BE(2, 32);
  const [message] = decodeMessages(Buffer.concat([header, Buffer.from(`t${json}{}`)]), () => source);
  assert.deepEqual([message.notice, message.part, message.size, message.headers], [notice, 3, 2, undefined]);
});

test("an id depends on the change, the entry, the topic and the part, and not on the host's epoch or name", () => {
  const id = ({
    epoch = 1,
    position = 1,
    committedAtMs = 1,
    ordinal = 0,
    topic = 't',
    part = 0,
    name = 'e',
    code,
    ...origin
  } = {}) => {
    const changeIdPrefix = `${epoch}`.padStart(12, '0') + `${position}`.padStart(16, '0');
    const stamp = { transaction: { changeIdPrefix, committedAtMs }, ordinal };
    return messageId({ entry: { name }, origin }, stamp, { topic: Buffer.from(topic), part }, code);
  };
  assert.equal(id({ epoch: 2, serverName: 'other' }), id());
  const others = [
    {},
    { position: 2 },
    { committedAtMs: 2 },
    { ordinal: 1 },
    { topic: 'u' },
    { part: 1 },
    { name: 'f' },
    { tableName: 'x' },
    { code: 'SKIPPED' },
    { code: 'SKIPPED', epoch: 2 },
  ];
  assert.equal(new Set(others.map(id)).size, others.length);
});
