import assert from 'node:assert/strict';
import { test } from 'node:test';
import { crc32, gzipSync } from 'node:zlib';
import { readBlocks } from '../../../dist/loaders/formats/blocks/read-blocks.js';
import { createDecoder } from '../../../dist/loaders/formats/create-decoder.js';
import { CHUNK_BYTES } from '../../../dist/plugin/chunk.js';
import { chunksOf, decodeWith, extract, JSON_FORMAT, read, seeded } from './reading.js';

const random = seeded(1);
const pick = (choices) => choices[random(choices.length)];
const TEXTS = ['é😀', 'a,"b"\n', '\n{"id":1}\n', '],[', '\\', 'ends,'];
const RECORDS = Array.from({ length: 600 }, (_, id) => ({ id: `#${id}#`, text: 'x'.repeat(2000) + pick(TEXTS) }));
const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
const csvOf = (records, end) =>
  `Title${end}id,text${end}${records.map(({ id, text }) => `${id},${quoted(text)}${end}`).join('')}`;
const jsonOf = (gap, indent) => RECORDS.map((record) => JSON.stringify(record, null, indent)).join(gap);
const OPEN_ENDED = RECORDS.map(({ id, text }) => ({ id, text: `${text}\n` }));
const lineCount = (text) => text.split(/\r\n?|\n/).length;

for (const [name, text, format, expected = RECORDS] of [
  ['JSON Lines', `${jsonOf('\n')}\n`, JSON_FORMAT],
  ['pretty-printed JSON', jsonOf('\r\n', 2), JSON_FORMAT],
  ['concatenated JSON', jsonOf(''), JSON_FORMAT],
  ['an array on one line', JSON.stringify(RECORDS), JSON_FORMAT],
  ['a pretty-printed array', `${JSON.stringify(RECORDS, null, 2)}\n`, { type: 'json', splitsRootArray: true }],
  ['CSV', csvOf(RECORDS, '\r\n'), extract()],
  ['CSV with CR whose quoted fields all end in a line break', csvOf(OPEN_ENDED, '\r'), extract(), OPEN_ENDED],
]) {
  test(`${name}: any chunking and any resume point give the same records on their true lines`, async () => {
    const { blocks, records, error } = await read(text, format);
    assert.ifError(error);
    assert.deepEqual(records, expected);
    assert.ok(blocks.length > 2 && blocks.every(({ bytes }) => bytes.length < CHUNK_BYTES + 100));
    assert.equal(blocks.at(-1).isTerminated, /[\r\n]$/.test(text));
    for (const [index, block] of blocks.entries()) {
      const { id } = block.records[0];
      const lineIn = (within) => lineCount(within.slice(0, within.indexOf(id)));
      assert.equal(block.firstLine + lineIn(block.bytes.toString()) - 1, lineIn(text));
      const rest = await read(text, format, { resume: block, nextSize: () => 1 + random(50_000) });
      assert.deepEqual([rest.blocks, rest.error], [blocks.slice(index + 1), undefined]);
    }
    const counted = await read(text, format, { maxRecords: () => 250 });
    assert.deepEqual([counted.records, counted.error], [expected, undefined]);
    for (const { recordCount, records } of counted.blocks)
      assert.ok(recordCount === records.length && recordCount <= 250);
    assert.deepEqual((await read(text, format, { resume: counted.blocks[0] })).records, expected.slice(250));
    const cutShort = gzipSync(Buffer.from(text).subarray(0, 3000 + random(900_000)), { level: 1 }).subarray(0, -4);
    const before = await read(cutShort, format);
    assert.equal(before.error.code, 'FILE_DAMAGED');
    const after = await read(text, format, { resume: before.blocks.at(-1) });
    assert.deepEqual([...before.records, ...after.records], expected);
  });
}

test('stray quotes spoil the same rows wherever the cuts fall', async () => {
  const format = extract({ headers: ['a', 'b'], delimiter: ',' });
  const parts = ['"', '"', '""', ',', ',"', '",', '\n', '"\n', '\r\n', ' ', 'x'];
  const decoder = await createDecoder(format);
  for (let round = 0; round < 25; round++) {
    const noise = Array.from({ length: 80 }, () => pick(parts)).join('');
    const text = `1,2\n1,2\n1,${'y'.repeat(CHUNK_BYTES - 60)}\n${noise}`;
    assert.deepEqual((await read(text, format)).records, decodeWith(decoder, Buffer.from(text)), JSON.stringify(noise));
    const short = `1,2\n${noise}`;
    const oneByOne = await read(short, format, { maxRecords: () => 1 });
    assert.deepEqual(oneByOne.records, decodeWith(decoder, Buffer.from(short)), JSON.stringify(noise));
  }
  const { records } = await read(`1,"open\n${`2,${'z'.repeat(3000)}\n`.repeat(500)}`, format);
  assert.deepEqual([records.length, records.filter((record) => record.bad).length], [501, 1]);
});

test('the items of one array are records, and so are arrays on lines of their own', async () => {
  for (const splitsRootArray of [false, true]) {
    const { records } = await read('[[1,2], 3,"a,]",{"b":[]}]', { type: 'json', splitsRootArray });
    assert.deepEqual(records, [[1, 2], 3, 'a,]', { b: [] }]);
  }
  assert.deepEqual((await read('[1,2]\n[3]\n', JSON_FORMAT)).records, [[1, 2], [3]]);
  assert.deepEqual((await read('[1,2]\n', { type: 'json', splitsRootArray: false })).records, [[1, 2]]);
  const { records } = await read('[{"a":1},{"a":x},{"a":3}]', JSON_FORMAT);
  assert.deepEqual(
    records.map(({ a }) => a),
    [1, undefined, 3],
  );
  const cut = await read('[{"a":1},\n{"a":', JSON_FORMAT);
  assert.deepEqual([cut.records, cut.error.code], [[{ a: 1 }], 'FILE_DAMAGED']);
});

test('a file may grow, but what was loaded may not change', async () => {
  const resume = (await read('a,b\n1,2', extract())).blocks[0];
  assert.deepEqual([resume.endBytes, resume.checksum], [7, crc32('a,b\n1,2')]);
  assert.deepEqual((await read('a,b\n1,2\r\n3,4\n', extract(), { resume })).records, [{ a: '3', b: '4' }]);
  for (const changed of ['a,b\n1,25\n', 'a,b\n1,3\n', 'a,b\n']) {
    const { records, error } = await read(changed, extract(), { resume });
    assert.deepEqual([records, error.code], [[], 'FILE_CHANGED']);
  }
});

test('an array that is written again with more items has grown', async () => {
  for (const [indent, lineEnd, last] of [
    [0, '', ''],
    [0, '', '\n'],
    [2, '\n', ''],
    [2, '\n', '\n'],
    [2, '\r\n', '\r\n'],
  ]) {
    const textOf = (items) => JSON.stringify(items, null, indent).replaceAll('\n', lineEnd) + last;
    const after = async (old, items) =>
      read(textOf(items), JSON_FORMAT, { resume: (await read(textOf(old), JSON_FORMAT)).blocks.at(-1) });
    for (const [old, added] of [
      [[1], [2]],
      [RECORDS.slice(0, 300), RECORDS.slice(300)],
    ]) {
      const { records, error } = await after(old, [...old, ...added]);
      assert.deepEqual([records, error], [added, undefined]);
    }
    for (const changed of [[1, 23], [3, 2, 4], [1, 3, 2], [1]]) {
      const { records, error } = await after([1, 2], changed);
      assert.deepEqual([records, error.code], [[], 'FILE_CHANGED']);
    }
  }
});

test('gzip is read in several members, with padding, whatever the option says', async () => {
  const members = [gzipSync('1\n'), gzipSync('2\n')];
  for (const size of [1, members[0].length, 1000]) {
    const options = { nextSize: () => size, compression: size === 1 ? 'gzip' : 'none' };
    const padded = await read(Buffer.concat([...members, Buffer.alloc(600)]), JSON_FORMAT, options);
    assert.deepEqual([padded.records, padded.error], [[1, 2], undefined]);
    const hidden = await read(Buffer.concat([members[0], Buffer.alloc(600), members[1]]), JSON_FORMAT, options);
    assert.deepEqual([hidden.records, hidden.error.code], [[1], 'FILE_DAMAGED']);
  }
});

test('files that are not text are refused by name', async () => {
  const tar = Buffer.alloc(1024).fill('data.csv', 0, 8).fill('ustar', 257, 262);
  for (const [content, name, compression = 'none'] of [
    [tar, /TAR/],
    [gzipSync(tar), /TAR/, 'gzip'],
    ['PK\x03\x04', /ZIP/, 'gzip'],
    [Buffer.from('894c5a4f000d0a1a0a', 'hex'), /lzop/],
    [Buffer.from(Array.from({ length: 600 }, () => random(256))), /binary/],
    ['{}\n', /not compressed/, 'gzip'],
  ]) {
    const { error } = await read(content, JSON_FORMAT, { compression });
    assert.equal(error.code, 'FILE_UNSUPPORTED');
    assert.match(error.message, name);
  }
});

test('half a UTF-16 pair spoils one record, and a whole one survives any chunking', async () => {
  const content = Buffer.from(`\ufeff"${'😀'.repeat(200)}"\n"\ud83d"\n3\n`, 'utf16le');
  const { records } = await read(content, JSON_FORMAT, { nextSize: () => 1 });
  assert.deepEqual([records[0], 'bad' in records[1], records[2]], ['😀'.repeat(200), true, 3]);
});

test('the source is closed when reading stops early', async () => {
  const chunks = chunksOf(gzipSync(jsonOf('\n')), () => 600);
  for await (const _ of readBlocks(chunks, { format: JSON_FORMAT, compression: 'gzip' })) break;
  assert.equal((await chunks.next()).done, true);
});

test('mangled files give the same records or the same error in any chunking', async () => {
  const samples = ['sep=;\nT\na;b\n"1\n";2\n', '[{"a":"\\""},\n[1],2]', '{\n"a":1\n}{"b":2}\n'];
  for (let round = 0; round < 600; round++) {
    const text = pick(samples);
    const bytes = round % 20 ? Buffer.from(text, pick(['utf8', 'utf8', 'utf16le'])) : gzipSync(text);
    for (let count = random(4); count > 0; count--) {
      bytes[random(bytes.length)] = pick([...Buffer.from('"\r\n,;[]{}\\\x1a\x1e'), random(256)]);
    }
    const format = pick([JSON_FORMAT, extract(), extract({ headers: ['a', 'b'], headerLines: random(3) })]);
    const [whole, split] = [await read(bytes, format), await read(bytes, format, { nextSize: () => 1 + random(5) })];
    assert.equal(split.error?.code, whole.error?.code);
    if (round % 20) assert.deepEqual(split.records, whole.records);
  }
});
