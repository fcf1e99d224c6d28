// The limit that the broker sets: for each row message in the slot it publishes one ready-made packet of our size, with
// our window. It decodes, filters and stores nothing.
import { once } from 'node:events';
import { connect } from 'node:net';
import { countRows } from './count-rows.js';

const WINDOW = 2048;
const PAYLOAD_BYTES = 814;
const REST_MS = 2;
const ACK_BYTES = 4;
const [PUBREC, PUBREL] = [0x50, 0x62];

const job = JSON.parse(process.argv[2]);
const { topic, qos } = job;
const shortString = (text) => [0, text.length, ...Buffer.from(text)];
const length = 2 + topic.length + (qos > 0 ? 2 : 0) + PAYLOAD_BYTES;
const header = Buffer.from([0x30 | (qos << 1), (length & 0x7f) | 0x80, length >> 7, ...shortString(topic)]);
const packetBytes = 3 + length;

// Packet ids go round a ring of twice the window, so nothing is framed while the clock runs.
const RING = 2 * WINDOW;
const ring = Buffer.alloc(RING * packetBytes, 'x');
for (let index = 0; index < RING; index++) {
  header.copy(ring, index * packetBytes);
  if (qos > 0) ring.writeUInt16BE(index + 1, index * packetBytes + header.length);
}

let [owed, sent, finished] = [0, 0, 0];
let unread = Buffer.alloc(0);

function pump() {
  while (sent < owed && sent - finished < WINDOW) {
    const first = sent % RING;
    const count = Math.min(owed - sent, WINDOW - (sent - finished), RING - first);
    sent += count;
    broker.write(ring.subarray(first * packetBytes, (first + count) * packetBytes), () => {
      if (qos > 0) return;
      finished += count;
      pump();
    });
  }
}

function readAcks(size, bytes) {
  unread = Buffer.concat([unread, bytes.subarray(0, size)]);
  const releases = [];
  let at = 0;
  for (; at + ACK_BYTES <= unread.length; at += ACK_BYTES) {
    if (unread[at] === PUBREC) releases.push(PUBREL, 2, unread[at + 2], unread[at + 3]);
    else if (unread[at] !== 0x20) finished++;
  }
  unread = unread.subarray(at);
  if (releases.length > 0) broker.write(Buffer.from(releases));
  pump();
  setTimeout(() => broker.resume(), REST_MS);
  return false;
}

const onread = { buffer: Buffer.alloc(1 << 16), callback: readAcks };
const broker = connect({ port: new URL(job.brokerUrl).port, host: '127.0.0.1', noDelay: true, onread });
await once(broker, 'connect');
const login = [...shortString('MQTT'), 4, 0x02, 0, 0, ...shortString(`relay-${topic}`)];
broker.write(Buffer.from([0x10, login.length, ...login]));

await countRows(job, (count) => {
  if (owed === sent) setTimeout(pump, REST_MS);
  owed = count;
});
