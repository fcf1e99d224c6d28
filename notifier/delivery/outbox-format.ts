/**
 * Stored messages, one after another, big-endian: sequence f64, change f64, route u32, journal u32, QoS u8, flags u8,
 * topic length u16, JSON length u32, payload length u32, key length u32, then the topic, the key, the JSON and the
 * payload. The JSON, which most messages lack, is `Extras`. Up to format 4 it was the notice alone.
 */

import type { MessageProperties, Qos } from '../../plugin/publisher.js';
import { type MessageSource, PendingMessage, Stage } from './pending-message.js';
import type { Notice } from './route.js';

const HEADER_BYTES = 40;
const RETAIN = 1;
const STAND_IN = 2;
const RECEIVED = 4;
const DELETES_KEY = 8;
/** The higher bits of the flags are the part, unless it needs more. */
const PART_SHIFT = 4;
const MAX_FLAG_PART = 15;

interface Extras extends MessageProperties {
  readonly notice?: Notice | undefined;
  readonly id?: string | undefined;
  readonly part?: number | undefined;
  readonly members?: readonly number[] | undefined;
}

const NO_JSON = Buffer.alloc(0);
let last: { readonly extras: Extras; readonly json: Buffer } = { extras: {}, json: NO_JSON };

/** An entry's messages mostly have the same, so the last is kept. */
function extrasJson(message: PendingMessage): Buffer {
  const { notice, id, headers, contentType, tombstone, nullKey, members } = message;
  const part = message.part > MAX_FLAG_PART ? message.part : undefined;
  if (!(notice || id || headers || contentType || tombstone || nullKey || part || members)) return NO_JSON;
  const was = last.extras;
  const isSameKind = contentType === was.contentType && tombstone === was.tombstone && nullKey === was.nullKey;
  const isSamePlace = id === was.id && part === was.part && members === was.members;
  if (!isSameKind || !isSamePlace || headers !== was.headers || notice !== was.notice) {
    const extras = { notice, id, part, members, headers, contentType, tombstone, nullKey };
    last = { extras, json: Buffer.from(JSON.stringify(extras)) };
  }
  return last.json;
}

function parseExtras(json: string): Extras {
  const parsed = JSON.parse(json || '{}') as Extras | Notice;
  return 'stamp' in parsed ? { notice: parsed } : parsed;
}

const scratch = Buffer.allocUnsafeSlow(320 * 1024);

/** The result is valid until the next call, which saves an allocation for each write. */
export function encodeMessages(messages: readonly PendingMessage[]): Buffer {
  const jsons = messages.map(extrasJson);
  let size = 0;
  for (const { topic, key, start, end } of messages)
    size += HEADER_BYTES + topic.length + (key?.length ?? 0) + end - start;
  for (const json of jsons) size += json.length;
  const bytes = size <= scratch.length ? scratch.subarray(0, size) : Buffer.allocUnsafeSlow(size);
  const view = new DataView(bytes.buffer, bytes.byteOffset, size);
  let at = 0;
  let index = 0;
  for (const message of messages) {
    const { topic, key, source, retain, standIn, stage } = message;
    view.setFloat64(at, message.sequence);
    view.setFloat64(at + 8, message.change);
    view.setUint32(at + 16, source.route?.id ?? 0);
    view.setUint32(at + 20, source.journal);
    view.setUint8(at + 24, message.qos);
    const flags = (retain ? RETAIN : 0) | (standIn ? STAND_IN : 0) | (stage >= Stage.received ? RECEIVED : 0);
    view.setUint8(at + 25, flags | (message.deletesKey ? DELETES_KEY : 0) | (message.part << PART_SHIFT));
    view.setUint16(at + 26, topic.length);
    bytes.set(topic, at + HEADER_BYTES);
    view.setUint32(at + 36, key?.length ?? 0);
    if (key) bytes.set(key, at + HEADER_BYTES + topic.length);
    const json = jsons[index++] as Buffer;
    view.setUint32(at + 28, json.length);
    view.setUint32(at + 32, message.end - message.start);
    at += HEADER_BYTES + topic.length + (key?.length ?? 0);
    if (json !== NO_JSON) bytes.set(json, at);
    at += json.length;
    at += message.bytes.copy(bytes, at, message.start, message.end);
  }
  return bytes;
}

export type SourceFinder = (routeId: number, journal: number) => MessageSource;

export function decodeMessages(bytes: Buffer, findSource: SourceFinder): PendingMessage[] {
  const messages: PendingMessage[] = [];
  for (let at = 0; at < bytes.length; ) {
    const source = findSource(bytes.readUInt32BE(at + 16), bytes.readUInt32BE(at + 20));
    const message = new PendingMessage(source, bytes.readDoubleBE(at + 8));
    const flags = bytes.readUInt8(at + 25);
    const keyStart = at + HEADER_BYTES + bytes.readUInt16BE(at + 26);
    const jsonStart = keyStart + bytes.readUInt32BE(at + 36);
    const start = jsonStart + bytes.readUInt32BE(at + 28);
    const end = start + bytes.readUInt32BE(at + 32);
    const topic = bytes.subarray(at + HEADER_BYTES, keyStart);
    const key = jsonStart > keyStart ? bytes.subarray(keyStart, jsonStart) : undefined;
    const { notice, id, part, members, ...properties } = parseExtras(bytes.toString('utf8', jsonStart, start));
    message.fill(
      { ...properties, topic, key, qos: bytes.readUInt8(at + 24) as Qos, retain: (flags & RETAIN) !== 0 },
      bytes,
      start,
      end,
    );
    message.sequence = bytes.readDoubleBE(at);
    message.standIn = (flags & STAND_IN) !== 0;
    message.deletesKey = (flags & DELETES_KEY) !== 0;
    message.resent = true;
    message.part = part ?? flags >> PART_SHIFT;
    message.id = id;
    message.members = members;
    message.notice = notice;
    if (flags & RECEIVED) message.stage = Stage.received;
    messages.push(message);
    at = end;
  }
  return messages;
}
