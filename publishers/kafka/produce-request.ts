/** The library's encoder makes some ten buffers for each record, which takes a quarter of the host's time. */
import type { Writer } from '@platformatic/kafka';
import { batchChecksum, kafka } from '../../clients/kafka/library.js';

export interface Producer {
  readonly id: bigint;
  readonly epoch: number;
}

export interface KafkaRecord {
  readonly key: Buffer | undefined;
  /** Absent in a tombstone. */
  readonly value: Buffer | undefined;
  readonly headers?: Map<Buffer, Buffer> | undefined;
}

/** Records for one partition, which Kafka takes whole or not at all. */
export interface Batch {
  readonly topic: string;
  readonly partition: number;
  /** The broker's node id; negative if the partition has no leader. */
  readonly leader: number;
  readonly records: readonly KafkaRecord[];
}

export interface NumberedBatch extends Batch {
  readonly firstSequence: number;
}

/** Where the fields of a version 2 record batch start. The offset and the leader's epoch stay 0. */
const AT = {
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  checksum: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  firstSequence: 53,
  count: 57,
  records: 61,
};

/**
 * Version 9. It waits for all in-sync replicas. Each batch is for another partition, and has at least one record.
 * Those that fit are encoded in `room`.
 */
export function produceRequest(
  batches: readonly NumberedBatch[],
  producer: Producer,
  timeoutMs: number,
  room: Buffer,
): Writer {
  const now = BigInt(Date.now());
  let used = 0;
  function allocate(sizeBytes: number): Buffer {
    if (used + sizeBytes > room.length) return Buffer.allocUnsafe(sizeBytes);
    used += sizeBytes;
    return room.subarray(used - sizeBytes, used);
  }
  return kafka.Writer.create()
    .appendString(null)
    .appendInt16(kafka.ProduceAcks.ALL)
    .appendInt32(timeoutMs)
    .appendArray(kafka.groupByProperty<string, NumberedBatch>([...batches], 'topic'), (writer, [topic, ofTopic]) => {
      writer.appendString(topic).appendArray(ofTopic, (partition, batch) => {
        partition.appendInt32(batch.partition).appendBytes(encodeBatch(batch, producer, now, allocate));
      });
    })
    .appendTaggedFields();
}

function encodeBatch(
  { records, firstSequence }: NumberedBatch,
  { id, epoch }: Producer,
  timestamp: bigint,
  allocate: (sizeBytes: number) => Buffer,
): Buffer {
  const sizes = records.map(recordSize);
  const bytes = allocate(sizes.reduce((sum, size) => sum + varintSize(size) + size, AT.records));
  bytes.fill(0, 0, AT.records);
  bytes.writeInt32BE(bytes.length - AT.leaderEpoch, AT.length);
  bytes.writeInt8(2, AT.magic);
  bytes.writeInt32BE(records.length - 1, AT.lastOffsetDelta);
  bytes.writeBigInt64BE(timestamp, AT.firstTimestamp);
  bytes.writeBigInt64BE(timestamp, AT.maxTimestamp);
  bytes.writeBigInt64BE(id, AT.producerId);
  bytes.writeInt16BE(epoch, AT.producerEpoch);
  bytes.writeInt32BE(firstSequence, AT.firstSequence);
  bytes.writeInt32BE(records.length, AT.count);
  let at = AT.records;
  records.forEach(({ key, value, headers }, index) => {
    at = writeVarint(bytes, at, sizes[index] ?? 0);
    // No attributes, and the batch's own timestamp.
    bytes[at++] = 0;
    bytes[at++] = 0;
    at = writeVarint(bytes, at, index);
    at = writeField(bytes, writeField(bytes, at, key), value);
    at = writeVarint(bytes, at, headers?.size ?? 0);
    if (headers) for (const [name, text] of headers) at = writeField(bytes, writeField(bytes, at, name), text);
  });
  bytes.writeUInt32BE(batchChecksum(bytes.subarray(AT.attributes)), AT.checksum);
  return bytes;
}

function recordSize({ key, value, headers }: KafkaRecord, index: number): number {
  let size = 2 + varintSize(index) + fieldSize(key) + fieldSize(value) + varintSize(headers?.size ?? 0);
  if (headers) for (const [name, text] of headers) size += fieldSize(name) + fieldSize(text);
  return size;
}

const zigzag = (value: number) => (value << 1) ^ (value >> 31);
const varintSize = (value: number) => Math.ceil((32 - Math.clz32(zigzag(value) | 1)) / 7);
const fieldSize = (field: Buffer | undefined) => (field ? varintSize(field.length) + field.length : 1);

function writeVarint(bytes: Buffer, start: number, value: number): number {
  let at = start;
  let rest = zigzag(value);
  for (; rest > 0x7f; rest >>>= 7) bytes[at++] = (rest & 0x7f) | 0x80;
  bytes[at] = rest;
  return at + 1;
}

function writeField(bytes: Buffer, start: number, field: Buffer | undefined): number {
  if (!field) return writeVarint(bytes, start, -1);
  const at = writeVarint(bytes, start, field.length);
  bytes.set(field, at);
  return at + field.length;
}
