import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { createDecoder } from '../../../dist/loaders/formats/create-decoder.js';
import { plainTraits, traitsOf } from '../../../dist/loaders/records/value-traits.js';
import { ExactNumber, Moment } from '../../../dist/plugin/values.js';
import { decodeWith, extract, read, seeded } from './reading.js';

const typed = (options) => extract({ infersTypes: true, ...options });
const fileOf = (values, delimiter = ',') =>
  `id${delimiter}v\n${values.map((value, id) => `${id}${delimiter}"${value}"\n`).join('')}`;

/** The type and the cells of the field `v`, which the shortcut must give too where it takes the block. */
async function columnOf(content, format, options) {
  const { blocks, error } = await read(content, format, options);
  assert.ifError(error);
  const decoder = await createDecoder(format);
  const [types, cells] = [new Set(), []];
  let shortcuts = 0;
  for (const { bytes } of blocks) {
    const own = [];
    decoder.decode(bytes, 0, bytes.length, {
      row: (fields, row) => types.add(fields[1].type) && own.push(row[1]),
      bad() {},
    });
    const output = Buffer.alloc(bytes.length * 3 + 3);
    const lines = { length: 0, reserve: () => output };
    if (
      decoder.shortcutFor(bytes, 0, bytes.length)?.transcoder.transcode(bytes, 0, bytes.length, lines, [false, true])
    ) {
      assert.equal(output.toString('utf8', 0, lines.length), own.map((cell) => `${cell ?? '\\N'}\n`).join(''));
      shortcuts++;
    }
    for (const cell of own) cells.push(cell);
  }
  return { type: [...types].join(), cells, shortcuts, blocks };
}

test('a column gets the one type that loses nothing', async () => {
  for (const [values, type, cells = values, options] of [
    [['10', '-3', '', '9223372036854775807'], 'integer', ['10', '-3', null, '9223372036854775807']],
    [['10', '10.55', '1.5e-7'], 'decimal'],
    [['1', '9223372036854775808', '0.12345678901234567890120'], 'decimal'],
    [['75001', '01234'], 'text'],
    [['+4912345', '12'], 'text'],
    [['10.100.200.123'], 'text'],
    [['1,5', '2.5'], 'text'],
    [['1.50', '1.234,5', 'n/a'], 'text'],
    [['TRUE', 'false'], 'boolean'],
    [[' 12 ', '3', ' '], 'integer', ['12', '3', null]],
    [['1.234,50', '12,50', '1.234', '\u22120,5'], 'decimal', ['1234.50', '12.50', '1234', '-0.5']],
    [['1,234', '1,234,567'], 'integer', ['1234', '1234567']],
    [['1.234'], 'decimal'],
    [['1.234'], 'integer', ['1234'], { decimal: ',' }],
    [['04.03.2026', '25.03.2026'], 'date', ['2026-03-04', '2026-03-25']],
    [['4/3/2026 1:05 PM', '3/25/2026'], 'timestamp', ['2026-04-03T13:05', '2026-03-25']],
    [['04.03.2026'], 'date', ['2026-04-03'], { dateOrder: 'mdy' }],
    [['4 Mar 2026', 'March 5, 2026', '2026/03/06'], 'date', ['2026-03-04', '2026-03-05', '2026-03-06']],
    [['25.03.2026', '03.25.2026'], 'text'],
    [['1.2.26'], 'text'],
    [['2026-02-28', '2026-02-30'], 'text'],
    [['2026-03-04 10:00:00+01'], 'timestamptz', ['2026-03-04T10:00:00+01']],
    [['2026-03-04T10:00:00Z', '2026-03-04T10:00:00'], 'text'],
    [['2026-03-04T10:00:00.123456789'], 'text'],
    [['10:00:00'], 'time'],
  ]) {
    const found = await columnOf(fileOf(values), typed(options));
    assert.deepEqual([found.type, found.cells], [type, cells], values.join(' '));
  }
});

test('the last row of a long file decides for its first, also after a restart and through gzip', async () => {
  const many = (value) => Array.from({ length: 50_000 }, () => value);
  for (const [early, late, type, first] of [
    ['1000000', '10.55', 'decimal', '1000000'],
    ['10.5000', 'n/a', 'text', '10.5000'],
    ['04.03.2026', '25.03.2026', 'date', '2026-03-04'],
  ]) {
    const content = gzipSync(fileOf([...many(early), late]));
    const surprises = [];
    const whole = await columnOf(content, typed(), { onSurprise: (text) => surprises.push(text) });
    assert.deepEqual([whole.type, whole.cells[0], whole.cells.length], [type, first, 50_001]);
    assert.equal(whole.shortcuts, type === 'date' ? 0 : whole.blocks.length);
    assert.deepEqual(
      surprises.map((text) => /line \d+/.exec(text)[0]),
      type === 'text' ? ['line 50002'] : [],
    );
    const rest = await columnOf(content, typed(), { resume: whole.blocks[0] });
    assert.deepEqual([rest.type, rest.cells[0]], [type, first]);
  }
});

test('numbers that stay text for a unit or for their quotes are named', async () => {
  const said = [];
  const options = { onSurprise: (text) => said.push(text) };
  await read('a,b,c\n$1.50,3 kg,Ann\n', typed(), options);
  await read('{"d":"1.50","e":"7"}\n', { type: 'json', infersTypes: true }, options);
  assert.match(said.join('\n'), /^.* a is text.*currency\n.* b is text.*unit.*\n.* d is text.*Set decimal.*$/);
});

test('a bad row gives no column its type', async () => {
  const { type, cells } = await columnOf('id,v\n1,2\n2,x,y\n', typed());
  assert.deepEqual([type, cells], ['integer', ['2']]);
});

test('an ambiguous file gives nothing, and names the line, the field and the option', async () => {
  const wanted = (type) => ({ wanted: new Map([['v', type]]) });
  const late = (value) => fileOf([...Array.from({ length: 60_000 }, () => ''), value]);
  for (const [content, format, options, cause, option] of [
    [fileOf(['2026-01-01', '04.03.2026']), typed(), {}, /certain: the value of "v" on line 3 may/, /date_order/],
    [fileOf(['1.234'], ';'), typed(), {}, /certain: the value of "v" on line 2 may/, /decimal/],
    [fileOf(['1,234']), typed(), {}, /certain: the value of "v" on line 2 may/, /decimal/],
    [fileOf(['1.000']), extract(), wanted('integer'), /certain: the value of "v" on line 2 may/, /decimal/],
    [late('4/3/26'), extract(), wanted('date'), /certain: the value of "v" on line 60002 may/, /date_order/],
    ['{"v":null}\n{"v":"04.03.2026"}\n', { type: 'json' }, wanted('date'), /on line 2/, /date_order/],
    [Buffer.from(late('é'), 'latin1'), typed(), {}, /line 60002 is not UTF-8/, /encoding/],
    [
      Buffer.from('id,v\n1,\x81 \n', 'latin1'),
      extract({ encoding: 'shift_jis' }),
      {},
      /line 2 is not shift_jis/,
      /encoding/,
    ],
  ]) {
    const { records, error } = await read(content, format, options);
    assert.deepEqual([records, error?.code], [[], 'FILE_AMBIGUOUS']);
    assert.match(error.message, cause);
    assert.match(error.remedy, option);
  }
});

test('one column settles another, and a space after each separator is no data', async () => {
  const { records } = await read('a; b; c; d; e\n1.234; 2,5; 04.03.2026; 25.03.2026; x\n', typed());
  assert.deepEqual(records, [{ a: '1234', b: '2.5', c: '2026-03-04', d: '2026-03-25', e: 'x' }]);
});

test('a title as wide as its table is passed over', async () => {
  assert.deepEqual((await read('Sales report,March\n\nitem,total\nTea,3\n', extract())).records, [
    { item: 'Tea', total: '3' },
  ]);
  assert.deepEqual((await read('item,total\n\nTea,3\nJam,4\n', extract())).records.length, 2);
  assert.match((await read('Staff,March\n\nname,city\nAnn,Oslo\n', extract())).error.message, /header could be line 3/);
});

test('JSON keeps its own types, and its strings become dates only if all of them are', async () => {
  const lines = '{"n":1.10,"s":"12","d":"25.03.2026","e":"2026-03-04"}\n{"n":"n/a","e":"soon","k":1.0}\n';
  assert.deepEqual((await read(lines, { type: 'json', infersTypes: true })).records, [
    { n: '1.10', s: '12', d: new Moment('date', '2026-03-25'), e: '2026-03-04' },
    { n: 'n/a', e: 'soon', k: new ExactNumber('1.0') },
  ]);
});

test('a message follows the options, and is bad where it needs one', async () => {
  const named = { type: 'delimited', delimiter: ';', header: ['a', 'b'], infersTypes: true };
  const fields = [{ name: 'a', type: 'date', sqlType: 'date' }];
  const csv = { type: 'csv', fields, delimiter: ',', quote: '"', escape: '"', nullText: '', neverNull: [] };
  for (const [format, message, expected] of [
    [named, '1.234;x', /Set decimal/],
    [
      { ...named, decimal: ',', dateOrder: 'dmy' },
      '1.234,5;4.3.2026',
      { a: 1234.5, b: new Moment('date', '2026-03-04') },
    ],
    [{ ...named, encoding: 'windows-1252' }, '\x80;\xe9', { a: '€', b: 'é' }],
    [{ type: 'json', encoding: 'shift_jis' }, '"\x81 "', /not valid shift_jis.*encoding/],
    [csv, '04.03.2026', /Set date_order/],
    [{ ...csv, dateOrder: 'dmy' }, '04.03.2026', { a: '2026-03-04' }],
    [{ ...csv, dateOrder: 'dmy' }, '03.25.2026', /no date in the order dmy/],
    [typed(), 'a,b\n04.03.2026,1', /Set date_order/],
  ]) {
    const [record] = decodeWith(await createDecoder(format), Buffer.from(message, 'latin1'));
    if (expected instanceof RegExp) assert.match(record.bad, expected);
    else assert.deepEqual(record, expected);
  }
  await assert.rejects(createDecoder({ type: 'json', encoding: 'klingon' }), /"klingon" is not known/);
});

test('bytes and strings have the same traits', () => {
  const random = seeded(3);
  const samples = ['-120.345', '0.10', '123456789012345678', 'false', 'True', '2024-02-29 23:59:59.123456+05:30'];
  let plain = 0;
  for (let round = 0; round < 20_000; round++) {
    const bytes = Buffer.from(samples[random(samples.length)]);
    for (let edits = random(3); edits > 0; edits--)
      bytes[random(bytes.length)] = '0123456789-.:TZ e'.charCodeAt(random(17));
    const end = random(2) ? bytes.length : 1 + random(bytes.length);
    const [traits, text] = [plainTraits(bytes, 0, end), bytes.toString('latin1', 0, end)];
    if (traits !== 0 && ++plain) assert.equal(traits, traitsOf(text), text);
  }
  assert.ok(plain > 5000);
});
