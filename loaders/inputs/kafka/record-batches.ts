import zlib from 'node:zlib';
import { codeOf } from '../../../base/notify-error.js';
import { batchChecksum, kafka } from '../../../clients/kafka/library.js';
import { BadRecord } from '../../../plugin/bad-record.js';
import { EXPANDS_TOO_FAR } from '../../formats/compression/expansion.js';
import { limitLz4Frames } from '../../formats/compression/lz4.js';
import { unsnappyBlock, unsnappyStream, XERIAL_MAGIC } from '../../formats/compression/snappy.js';
import { unzstdBounded } from '../../formats/compression/zstd.js';
import { MAX_RECORD_BYTES } from '../../records/limits.js';
import type { Fetched } from './cluster.js';

/** Where each field of a batch's header starts. */
const LENGTH = 8;
const AFTER_LENGTH = 12;
const MAGIC = 16;
const CRC = 17;
const ATTRIBUTES = 21;
const LAST_OFFSET_DELTA = 23;
const FIRST_TIMESTAMP = 27;
const MAX_TIMESTAMP = 35;
const PRODUCER_ID = 43;
const COUNT = 57;
const RECORDS = 61;

const CODEC = 0b111;
const LOG_APPEND_TIME = 1 << 3;
const TRANSACTIONAL = 1 << 4;
const CONTROL = 1 << 5;

export interface RecordBatch {
  readonly firstOffset: number;
  readonly timestampMs: number;
  /** Whether `timestampMs` is the broker's, and stands for every record. */
  readonly hasOneTime: boolean;
  readonly count: number;
  /** Decompressed. */
  readonly records: Buffer;
}

const int64 = (bytes: Buffer, at: number) => bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);

/** Well above the limit of a record, so that one that is too large is still read, and is rejected alone. */
const MAX_BYTES = 4 * MAX_RECORD_BYTES;
const LIMITS = { maxOutputLength: MAX_BYTES, chunkSize: 2 ** 16 };

/** Where the batch at `at` ends, or -1 if it is not all there. */
function endOf(bytes: Buffer, at: number): number {
  if (at + AFTER_LENGTH > bytes.length) return -1;
  const end = at + AFTER_LENGTH + bytes.readUInt32BE(at + LENGTH);
  if (end > bytes.length) return -1;
  if (bytes[at + MAGIC] !== 2 || end < at + RECORDS) throw new Error('it is not in the format of Kafka 0.11 and later');
  return end;
}

/** Compaction keeps this when it removes the last records, so it may lie past a gap. */
const offsetAfter = (bytes: Buffer, at: number) => int64(bytes, at) + bytes.readInt32BE(at + LAST_OFFSET_DELTA) + 1;

/** Where to fetch next. It reads only headers, so the next fetch can leave before this one is decoded. */
export function nextOffset(bytes: Buffer, from: number): number {
  let next = from;
  for (let at = 0, end = endOf(bytes, 0); end >= 0; at = end, end = endOf(bytes, at)) {
    next = Math.max(next, offsetAfter(bytes, at));
  }
  return next;
}

/** The batches that hold data, decompressed one at a time. Markers and aborted transactions are left out. */
export function* recordBatches({ records: bytes, aborted }: Fetched, checksCrcs: boolean): Generator<RecordBatch> {
  const ahead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  for (let at = 0, end = endOf(bytes, 0); end >= 0; at = end, end = endOf(bytes, at)) {
    if (checksCrcs && batchChecksum(bytes.subarray(at + ATTRIBUTES, end)) !== bytes.readUInt32BE(at + CRC)) {
      throw new Error('its checksum is wrong');
    }
    const attributes = bytes.readInt16BE(at + ATTRIBUTES);
    if (attributes & TRANSACTIONAL && aborted.length > 0) {
      for (let next = ahead.at(-1); next && next.firstOffset < offsetAfter(bytes, at); next = ahead.at(-1)) {
        aborting.add(next.producerId);
        ahead.pop();
      }
      const producerId = bytes.readBigInt64BE(at + PRODUCER_ID);
      // A producer has one transaction at a time, so its next marker is the one that aborts.
      if (attributes & CONTROL) aborting.delete(producerId);
      else if (aborting.has(producerId)) continue;
    }
    const count = bytes.readInt32BE(at + COUNT);
    if (attributes & CONTROL || count === 0) continue;
    const hasOneTime = (attributes & LOG_APPEND_TIME) !== 0;
    yield {
      firstOffset: int64(bytes, at),
      timestampMs: int64(bytes, at + (hasOneTime ? MAX_TIMESTAMP : FIRST_TIMESTAMP)),
      hasOneTime,
      count,
      records: decompress(attributes & CODEC, bytes.subarray(at + RECORDS, end)),
    };
  }
}

/** Java's producer writes blocks with their lengths behind a header. librdkafka writes one bare block. */
function unsnappy(bytes: Buffer): Buffer {
  const hasHeader = bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC);
  return (hasHeader ? unsnappyStream : unsnappyBlock)(bytes, MAX_BYTES);
}

function unlz4(bytes: Buffer): Buffer {
  limitLz4Frames(bytes, MAX_BYTES);
  return kafka.compressionsAlgorithms.lz4.decompressSync(bytes);
}

function unzstd(bytes: Buffer): Buffer {
  if ('zstdDecompressSync' in zlib && typeof zlib.zstdDecompressSync === 'function') {
    return zlib.zstdDecompressSync(bytes, LIMITS);
  }
  // Node has zstd from 22.15 on.
  return unzstdBounded(bytes, MAX_BYTES);
}

/** `codec` is the number in a batch's attributes. */
export function decompress(codec: number, bytes: Buffer): Buffer {
  try {
    return unpack(codec, bytes);
  } catch (thrown) {
    const isTooLarge = thrown === EXPANDS_TOO_FAR || codeOf(thrown) === 'ERR_BUFFER_TOO_LARGE';
    if (isTooLarge) throw new Error(`it unpacks to more than ${MAX_BYTES / 2 ** 20} MiB`);
    throw thrown instanceof BadRecord ? new Error(thrown.reason) : thrown;
  }
}

function unpack(codec: number, bytes: Buffer): Buffer {
  if (codec === 0) return bytes;
  if (codec === 1) return zlib.gunzipSync(bytes, LIMITS);
  if (codec === 2) return unsnappy(bytes);
  if (codec === 3) return unlz4(bytes);
  if (codec === 4) return unzstd(bytes);
  throw new Error(`its compression, number ${codec}, is unknown`);
}
