import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { errorName, kafka, withErrorCodes } from '../../dist/clients/kafka/library.js';
import { partitionOf } from '../../dist/publishers/kafka/partitioner.js';
import { produceRequest } from '../../dist/publishers/kafka/produce-request.js';
import * as entry from '../../dist/vendor/@platformatic/kafka/dist/index.js';
import { captures, read, sources } from '../docs/project-files.js';

test('the Kafka library is pinned, since its lower layers are loaded by their private paths', () => {
  assert.match(JSON.parse(read('package.json')).devDependencies['@platformatic/kafka'], /^\d+\.\d+\.\d+$/);
});

test('we ask for the versions that the copied library asks for', () => {
  const rangesIn = (path) => {
    const { dependencies, optionalDependencies } = JSON.parse(read(path));
    return ['debug', 'fastq', 'mnemonist', 'scule', '@node-rs/crc32'].map(
      (name) => dependencies[name] ?? optionalDependencies[name],
    );
  };
  assert.deepEqual(rangesIn('package.json'), rangesIn('node_modules/@platformatic/kafka/package.json'));
});

test('those layers have all that we use, and each is the same as the public export', () => {
  const names = [...sources.values()]
    .filter((text) => /import \{[^}]*\bkafka\b[^}]*\} from '[^']*library\.js'/.test(text))
    .flatMap((text) => [
      ...captures(text, /(?<![\w/])kafka\.(?!example)(\w+)/g),
      ...captures(text, /const \{ (.*) \} = kafka;/g).flatMap((list) => list.split(', ')),
    ]);
  const library = { ...entry };
  assert.ok(names.includes('Connection') && names.includes('metadataV9'), 'uses are found');
  assert.deepEqual(
    names.filter((name) => kafka[name] === undefined || kafka[name] !== library[name]),
    [],
  );
});

const bytesOf = (length) => Buffer.from(Array.from({ length }, (_, index) => index * 151 + length * 37));

test("our partitioner agrees with the library's hash, for keys of every length", () => {
  for (let length = 0; length < 300; length++) {
    const key = bytesOf(length);
    assert.equal(partitionOf(key, 2 ** 31), entry.murmur2(key) & 0x7fff_ffff, `${length} bytes`);
  }
});

test("our produce request has the same bytes as the library's, on both sides of each length's limits", (t) => {
  t.mock.method(Date, 'now', () => 1_800_000_000_123);
  const fields = [undefined, ...[0, 1, 63, 64, 8191, 8192, 2 ** 20].map(bytesOf)];
  const headers = new Map([0, 5, 64].map((length) => [bytesOf(length + 1), bytesOf(length)]));
  const many = Array.from({ length: 200 }, () => ({ key: fields[2], value: fields[3] }));
  const batches = [
    { topic: 'a', partition: 1, firstSequence: 0, records: fields.map((value) => ({ key: fields[2], value })) },
    { topic: 'b', partition: 0, firstSequence: 2 ** 31 - 1, records: fields.map((key) => ({ key, headers })) },
    { topic: 'a', partition: 2, firstSequence: 7, records: many },
  ];
  const sequences = new entry.NumericMap();
  const messages = batches.flatMap(({ topic, partition, firstSequence, records }) => {
    sequences.set(`${topic}:${partition}`, firstSequence);
    return records.map((record) => ({ ...record, topic, partition }));
  });
  const options = { producerId: 2n ** 40n, producerEpoch: 300, sequences };
  const expected = entry.produceV9.createRequest(-1, 1234, messages, options).buffer;
  assert.ok(
    produceRequest(batches, { id: 2n ** 40n, epoch: 300 }, 1234, Buffer.alloc(100_000, 7)).buffer.equals(expected),
  );
});

test('a response with an error code is thrown whole', async () => {
  const reader = kafka.Reader.from(kafka.Writer.create().appendInt32(0).appendInt16(27).appendTaggedFields());
  const parse = async () => kafka.heartbeatV4.parseResponse(1, 12, 4, reader);
  await assert.rejects(parse(), kafka.ResponseError);
  reader.position = 0;
  assert.equal(errorName((await withErrorCodes(parse())).errorCode), 'REBALANCE_IN_PROGRESS');
});

test("destroying a connection's socket fails the request under way", async (t) => {
  const server = createServer((socket) => socket.on('error', () => {}).resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const connection = new kafka.Connection('test');
  await connection.connect('127.0.0.1', server.address().port);
  const request = kafka.apiVersionsV3.api.async(connection, 'test', '1');
  connection.close(() => {});
  connection.socket.destroy(new Error('it was closed'));
  await assert.rejects(request, kafka.NetworkError);
});
