// The subscriber shares the processor with what it measures, and an MQTT client costs more for each message than a
// good publisher does. This one subscribes at QoS 0, so it owes no replies, and looks only at packet headers.
// It uses a Unix socket, which costs the broker less for each message than TCP does.
import { connect } from 'node:net';
import { waitUntil } from '../test/support/wait.js';
import { FrameCounter } from './frame-counter.js';

const REST_MS = 1;

const shortString = (text) => [0, Buffer.byteLength(text), ...Buffer.from(text)];
const shortPacket = (firstByte, body) => Buffer.from([firstByte, body.length, ...body]);

/** Returns a function that takes each read, and gives how often `text` has come so far, also across two reads. */
function markerCounter(text) {
  const marker = Buffer.from(text);
  const overlap = marker.length - 1;
  let tail = Buffer.alloc(0);
  let count = 0;
  return (bytes) => {
    if (Buffer.concat([tail, bytes.subarray(0, overlap)]).includes(marker)) count++;
    for (let at = bytes.indexOf(marker); at >= 0; at = bytes.indexOf(marker, at + marker.length)) count++;
    tail = Buffer.concat([tail, bytes.subarray(-overlap)]).subarray(-overlap);
    return count;
  };
}

/**
 * Resolves to `{arrivals: {count, lastMs, payloadBytes}, close}` for a topic and its siblings, which are as long as it.
 * While `arrivals.timesMs` is an array, each message adds its time to it. For batches, `changeMarker` is text that each
 * change has once, and `count` is of changes.
 */
export async function countMessages(path, topic, changeMarker) {
  const countChanges = changeMarker && markerCounter(changeMarker);
  const counter = new FrameCounter();
  const arrivals = { count: 0, lastMs: 0, payloadBytes: 0 };
  const topicField = shortString(topic);
  let failure;

  function callback(size, bytes) {
    counter.push(bytes, size);
    arrivals.lastMs = performance.now();
    if (arrivals.timesMs)
      for (let at = arrivals.count; at < counter.messages; at++) arrivals.timesMs.push(arrivals.lastMs);
    arrivals.count = countChanges ? countChanges(bytes.subarray(0, size)) : counter.messages;
    arrivals.payloadBytes = counter.bodyBytes - counter.messages * topicField.length;
    if (arrivals.timesMs || size === bytes.length) return true;
    // Woken for each message, it would take a third of a core and slow the broker too.
    setTimeout(() => socket.resume(), REST_MS);
    return false;
  }

  const socket = connect({ path, onread: { buffer: Buffer.alloc(1 << 20), callback } });
  socket.on('error', (error) => {
    failure = error;
  });
  // CONNECT (MQTT 3.1.1, clean session, no keep-alive), then SUBSCRIBE.
  socket.write(shortPacket(0x10, [...shortString('MQTT'), 4, 0x02, 0, 0, ...shortString(`counter-${topic}`)]));
  socket.write(shortPacket(0x82, [0, 1, ...shortString(topic.replace(/[^/]+$/, '+')), 0]));
  await waitUntil(() => counter.subscribed || failure, 'the broker to accept the subscription');
  if (failure) throw failure;
  return { arrivals, close: () => socket.destroy() };
}
