// node durable-subscriber.js PORT CLIENT_ID QOS FILE
// A persistent subscriber that may be killed at any moment. It commits each message together with its packet id before
// it answers, so a loss or a repeat at QoS 2 is the broker's doing.
import { connect } from 'node:net';
import Database from 'better-sqlite3';
import { generate, parser } from 'mqtt-packet';
import { noteOf } from './checker.js';

const [port, clientId, qos, file] = process.argv.slice(2);
const db = new Database(file);
db.pragma('synchronous = off');
const store = db.prepare('insert into messages values (@topic, @what, @changeId)');
const open = db.prepare('insert or ignore into open_ids values (?)');
const release = db.prepare('delete from open_ids where id = ?');

/** What to answer to each kind of packet. */
const handlers = {
  connack({ sessionPresent }) {
    // Only once ever, so that a session that the broker forgets shows as a loss.
    if (db.pragma('user_version', { simple: true }) === 0)
      return { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'chaos/#', qos: Number(qos) }] };
    console.log(sessionPresent ? 'resumed' : 'session lost');
  },
  suback() {
    db.pragma('user_version = 1');
    console.log('subscribed');
  },
  publish({ topic, payload, qos, messageId }) {
    if (qos < 2 || open.run(messageId).changes > 0)
      for (const message of [JSON.parse(payload)].flat()) store.run({ topic, ...noteOf(message) });
    return { cmd: qos === 2 ? 'pubrec' : 'puback', messageId };
  },
  pubrel({ messageId }) {
    release.run(messageId);
    return { cmd: 'pubcomp', messageId };
  },
};
const handleAll = db.transaction((packets) => packets.flatMap((packet) => handlers[packet.cmd](packet) ?? []));

function run() {
  const socket = connect({ host: '127.0.0.1', port: Number(port), noDelay: true });
  const packets = [];
  const reader = parser().on('packet', (packet) => packets.push(packet));
  socket.write(generate({ cmd: 'connect', clientId, clean: false, keepalive: 0 }));
  socket.on('data', (bytes) => {
    reader.parse(bytes);
    socket.write(Buffer.concat(handleAll(packets.splice(0)).map((answer) => generate(answer))));
  });
  socket.on('error', () => {}).on('close', () => setTimeout(run, 50));
}
run();
