import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeRecordBuffer } from '../../dist/notifier/messages/decode-record-buffer.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { createRandom } from '../support/random.js';
import { arrayOf, changeOf, collector, entryOf, ORIGIN, rawText, render, renderText, shapeOf } from './fixtures.js';
import { listOf } from './random-values.js';

function jsonOf(type, stored, options = {}) {
  const text = renderText({ recordFormat: 'row', ...options }, shapeOf({ v: type }), { after: [stored] });
  return text.slice(text.indexOf('"after":{"v":') + '"after":{"v":'.length, -2);
}

function renderOne(options, type, stored) {
  const { sent, out } = collector();
  compileRoute(entryOf(options), ORIGIN, shapeOf({ v: type })).render(changeOf({ after: [stored] }), out);
  return sent[0];
}

const EXAMPLES = [
  ['bigint', '-9223372036854775808', '-9223372036854775808'],
  ['decimal', '0.1000', '0.1000'],
  ['decimal', 'NaN', '"NaN"'],
  ['float', '-Infinity', '"-Infinity"'],
  ['char', 'ab  ', '"ab  "'],
  ['time', '03:04:05.25+05:30', '"03:04:05.25+05:30"'],
  ['date', '5874897-12-31', '"+5874897-12-31"'],
  ['timestamp', '2026-03-01 03:04:05.123456', '"2026-03-01T03:04:05.123456"'],
  ['timestamptz', '2026-03-01 03:04:00+00', '"2026-03-01T03:04:00Z"'],
  ['timestamptz', '0044-03-15 12:00:00+00 BC', '"-000043-03-15T12:00:00Z"'],
  ['timestamptz', '-infinity', '"-infinity"'],
  ['binary', '\\x', '""'],
  ['binary', '\\x00ff10ab', '"AP8Qqw=="'],
  ['json', '{"n":\n12345678901234567890.10}', '{"n": 12345678901234567890.10}'],
  [arrayOf('text'), '{NULL,"NULL","a,b","","\\"\\\\"}', '[null,"NULL","a,b","","\\"\\\\"]'],
  [arrayOf('smallint'), '[0:1][1:1]={{1},{2}}', '[[1],[2]]'],
  [arrayOf('text', ';'), '{(1,1),(0,0);(2,2),(1,1)}', '["(1,1),(0,0)","(2,2),(1,1)"]'],
  [arrayOf('smallint'), '1 2 3', '"1 2 3"'],
  ['any', 9007199254740993n, '9007199254740993'],
  ['any', rawText([0x61, 0xff, 0xe2, 0x82]), '"a\ufffd\ufffd"'],
];

for (const [type, stored, json] of EXAMPLES) {
  test(`a stored ${type.kind ?? type} is written as ${json}`, () => assert.equal(jsonOf(type, stored), json));
}

test('numberFormat "string" quotes 64-bit integers and decimals, and no other number', () => {
  const quote = (type, stored) => jsonOf(type, stored, { numberFormat: 'string' });
  assert.deepEqual(
    [quote('bigint', '1'), quote('decimal', '1.0'), quote('any', 1n), quote(arrayOf('bigint'), '{1,NULL}')],
    ['"1"', '"1.0"', '"1"', '["1",null]'],
  );
  assert.deepEqual(
    [quote('smallint', '1'), quote('float', '1.5'), quote('any', 1.5), quote('json', '1')],
    ['1', '1.5', '1.5', '1'],
  );
});

test('any text in an array column gives valid JSON, and takes nothing from the next column', () => {
  const random = createRandom();
  const pieces = ['{', '{', '}', '}', ',', ',', '"', '\\', 'a', 'NULL', '[1:2]', '=', ' ', 'é', '\n'];
  const { sent, out } = collector();
  const shape = shapeOf({ v: arrayOf(arrayOf('text')), hidden: 'text' });
  const route = compileRoute(entryOf({ recordFormat: 'row', includedFields: ['v'] }), ORIGIN, shape);
  let arrays = 0;
  for (let round = 0; round < 2000; round++) {
    const inner = listOf(random.integer(0, 6), () => random.pick(pieces)).join('');
    const literal = random.chance(0.7) ? `{${inner}}` : inner;
    route.render(changeOf({ after: [literal, '={secret"}'] }), out);
    const text = sent.pop().payload.toString();
    const { v } = JSON.parse(text).after;
    if (Array.isArray(v)) arrays++;
    else assert.equal(v, literal);
    assert.doesNotMatch(text, /secret/);
  }
  assert.ok(arrays > 200);
});

test('a value of 50 MB is written whole into a buffer of about its size', () => {
  const text = Buffer.alloc(50e6, 'a line of "text"\n');
  const { payload, slabBytes } = renderOne({ recordFormat: 'row' }, 'any', rawText(text));
  assert.ok(JSON.parse(payload).after.v === text.toString());
  assert.ok(slabBytes < payload.length + 1000);
});

test('large values that grow the most still fit the room made for them', () => {
  const count = 100_000;
  const many = (stored, expected) => [`{${Array(count).fill(stored)}}`, Array(count).fill(expected)];
  const blob = Buffer.alloc(3 * count + 1, 0xfb);
  for (const [type, stored, expected] of [
    ['text', '\u0001'.repeat(count), '\u0001'.repeat(count)],
    ['any', rawText(blob), '\ufffd'.repeat(blob.length)],
    ['any', blob, blob.toString('base64')],
    ['binary', `\\x${blob.toString('hex')}`, blob.toString('base64')],
    [arrayOf('boolean'), ...many('f', false)],
    [arrayOf('date'), ...many('10000-01-01', '+010000-01-01')],
  ]) {
    assert.deepEqual(JSON.parse(renderOne({ recordFormat: 'row' }, type, stored).payload).after.v, expected);
    const { recordBuffer } = JSON.parse(renderOne({ recordFormat: 'buffer' }, type, stored).payload);
    const [bytes] = decodeRecordBuffer(recordBuffer.afterValue);
    const text = bytes.toString(type === 'binary' || stored === blob ? 'base64' : 'utf8');
    assert.equal(text, Array.isArray(expected) ? JSON.stringify(expected) : expected);
  }
});

test('a record buffer decodes to unquoted text, raw bytes and nulls', () => {
  const shape = shapeOf({ id: 'bigint', note: 'text', at: 'timestamptz', seal: 'binary', gone: 'text', empty: 'text' });
  const after = ['7', 'a "b"', '2026-03-01 03:04:05+00', '\\x00ff', null, ''];
  const { recordBuffer } = render({ recordFormat: 'buffer', numberFormat: 'string' }, shape, { after });
  const expected = ['7', 'a "b"', '2026-03-01T03:04:05Z', [0, 255], null, ''];
  assert.deepEqual(
    decodeRecordBuffer(recordBuffer.afterValue),
    expected.map((value) => (value === null ? null : Buffer.from(value))),
  );
});

test('a damaged record buffer is refused', () => {
  const damaged = ['', '0001', '00010000000261', '0001fffffffe', '000000'];
  for (const input of [undefined, ...damaged.map((hex) => Buffer.from(hex, 'hex').toString('base64'))]) {
    assert.throws(() => decodeRecordBuffer(input), { code: 'RECORD_BUFFER_INVALID' });
  }
});
