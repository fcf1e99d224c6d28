/**
 * Frames a whole batch into one buffer, so that it costs one system call. `mqtt.publish` makes
 * several objects, a stored copy and half a dozen stream writes for each message.
 */

import type { ProtocolVersion } from '../../clients/mqtt/settings.js';
import type { OutgoingMessage } from '../../plugin/publisher.js';
import { publishProperties } from './publish-properties.js';

/** From this size on, a payload is handed to the socket as it is, since a copy would cost more than a write. */
const UNCOPIED_BYTES = 64 * 1024;
const PUBLISH = 0x30;
const DUPLICATE = 0x08;
const PUBREL = 0x62;

export const packetIdOf = (sequence: number): number => (sequence % 65_535) + 1;

function remainingBytes(message: OutgoingMessage, version: ProtocolVersion): number {
  const { topic, qos, start, end } = message;
  return 2 + topic.length + (qos > 0 ? 2 : 0) + (version === 5 ? propertyBytes(message) : 0) + end - start;
}

const hasProperties = ({ headers, contentType }: OutgoingMessage) => headers !== undefined || contentType !== undefined;

/** Infinite if no packet can hold them. */
function propertyBytes(message: OutgoingMessage): number {
  return hasProperties(message) ? (publishProperties(message)?.length ?? Infinity) : 1;
}

/** The size of the message's PUBLISH packet. */
export function packetBytes(message: OutgoingMessage, version: ProtocolVersion): number {
  const remaining = remainingBytes(message, version);
  if (remaining < 0x80) return remaining + 2;
  if (remaining < 0x4000) return remaining + 3;
  return remaining + (remaining < 0x20_0000 ? 4 : 5);
}

/** The room that `framePublishes` needs. */
export function framedBytes(messages: readonly OutgoingMessage[], version: ProtocolVersion): number {
  let size = 0;
  for (const message of messages) {
    const payloadBytes = message.end - message.start;
    size += packetBytes(message, version) - (payloadBytes >= UNCOPIED_BYTES ? payloadBytes : 0);
  }
  return size;
}

/** The PUBLISH packets, framed in `out`, as chunks to write in order: one, unless a payload is large. */
export function framePublishes(messages: readonly OutgoingMessage[], version: ProtocolVersion, out: Buffer): Buffer[] {
  const chunks: Buffer[] = [];
  let chunkStart = 0;
  let at = 0;
  for (const message of messages) {
    const { topic, qos, bytes, start, end } = message;
    out[at++] = PUBLISH | (message.resent && qos > 0 ? DUPLICATE : 0) | (qos << 1) | (message.retain ? 1 : 0);
    let remaining = remainingBytes(message, version);
    for (; remaining >= 0x80; remaining >>>= 7) out[at++] = remaining | 0x80;
    out[at++] = remaining;
    out[at++] = topic.length >> 8;
    out[at++] = topic.length;
    for (let i = 0; i < topic.length; i++) out[at++] = topic[i] as number;
    if (qos > 0) {
      const id = packetIdOf(message.sequence);
      out[at++] = id >> 8;
      out[at++] = id;
    }
    if (version === 5) {
      if (hasProperties(message)) at += publishProperties(message)?.copy(out, at) ?? 0;
      else out[at++] = 0;
    }
    if (end - start >= UNCOPIED_BYTES) {
      chunks.push(out.subarray(chunkStart, at), bytes.subarray(start, end));
      chunkStart = at;
    } else {
      at += bytes.copy(out, at, start, end);
    }
  }
  if (at > chunkStart) chunks.push(out.subarray(chunkStart, at));
  return chunks;
}

/** The PUBREL packets, which are the same in both versions. */
export function frameReleases(messages: readonly OutgoingMessage[]): Buffer {
  const out = Buffer.allocUnsafe(4 * messages.length);
  let at = 0;
  for (const { sequence } of messages) {
    const id = packetIdOf(sequence);
    out[at++] = PUBREL;
    out[at++] = 2;
    out[at++] = id >> 8;
    out[at++] = id;
  }
  return out;
}
