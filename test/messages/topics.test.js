import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { parseFilter } from '../../dist/filters/index.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { createRandom } from '../support/random.js';
import {
  arrayOf,
  changeOf,
  collector,
  entryOf,
  ORIGIN,
  rawText,
  shapeOf,
  storedValue,
  strictText,
} from './fixtures.js';
import { listOf } from './random-values.js';

const CRATES = shapeOf({ id: 'bigint', bay: 'text', kg: 'decimal' });
const LIVE = { topic: 'crates/{id}', retain: true };

const compile = (options, shape = CRATES) => compileRoute(entryOf(options), ORIGIN, shape);
const columnOf = (type, more) => ({ ...CRATES, columns: [{ ...shapeOf({ id: type }).columns[0], ...more }] });

function send(options, shape, ...changes) {
  const { sent, out } = collector();
  const route = compile(options, shape);
  for (const change of changes) route.render(changeOf(change), out);
  return sent;
}

function summarize({ topic, retain, payload }) {
  const { operation = 'empty', error } = payload.length > 0 ? JSON.parse(payload) : {};
  return `${error?.code ?? operation} ${topic}${retain ? ' retained' : ''}`;
}

const summary = (...args) => send(...args).map(summarize);

test('a value is written into a topic as the manual says', () => {
  for (const [shape, ...pairs] of [
    [columnOf('text'), ['A7', 'A7'], ['é 1$_', 'é 1$_'], ['$a/+#%\n', '%24a%2F%2B%23%25%0A'], ['_events', '%5Fevents']],
    [columnOf('text'), [null, '%null'], ['', '%empty'], ['\u0085\uffff', '%C2%85%EF%BF%BF'], [rawText([0xff]), '%FF']],
    [columnOf('any'), [1n, '1'], [1, '1.0'], ['1', '%31'], [Buffer.from('1'), '%blob:MQ=='], ['2026-03', '2026-03']],
    [columnOf('any', { prefersText: true }), ['12345', '12345'], [12345n, '%number:12345']],
    [columnOf('timestamptz'), ['2026-03-01 03:04:05+00', '2026-03-01T03:04:05Z']],
    [columnOf('binary'), ['\\xfbff', '%2B%2F8=']],
    [columnOf(arrayOf('smallint')), ['{1}', '{1}'], ['[0:0]={1}', '[0:0]={1}']],
  ]) {
    for (const [value, topic] of pairs)
      assert.equal(send({ topic: '{id}' }, shape, { after: [value] })[0].topic, topic);
  }
});

test('no value adds a level, reaches a reserved topic, is refused by brokers, or shares a topic', () => {
  const random = createRandom();
  const pieces = [
    ...'/+#$_%1-.e0\0\n\u007f\u0080\u009f\u00a0\ufdd0\ufdef\ufffd\ufffe\u{1ffff}\u{10fffe}é',
    ...[
      '',
      '1.0',
      '%31',
      '%2F',
      '%null',
      '%empty',
      '%blob:',
      '%number:',
      'MQ==',
      '_events',
      '$SYS',
      'Infinity',
      '1e+21',
    ],
    ...[[0xff], [0xc2], [0x80], [0xed, 0xa0, 0x80], [0xc0, 0xaf], [0xf0, 0x9f]],
  ].map((piece) => Buffer.from(piece));
  const bytes = () => Buffer.concat(listOf(random.integer(1, 3), () => random.pick(pieces)));
  const numbers = [1n, -1n, 0n, 10n, 1, -1, 0, 0.1, 1e21, 1e-7, Infinity, -Infinity];
  const text = () => (random.chance(0.02) ? null : rawText(bytes()));
  const any = () => random.pick([text(), bytes(), random.pick(numbers), `${random.pick(numbers)}`]);
  for (const [type, prefersText, value] of [
    ['text', false, text],
    ['json', false, text],
    ['any', false, any],
    ['any', true, any],
  ]) {
    const columns = shapeOf({ a: type, b: type }).columns.map((column) => ({ ...column, prefersText }));
    for (const template of ['{a}', '{a}$SYS/x', 'x/{a}_events', 'x/{a}events', '{a}/{b}']) {
      const rows = listOf(1000, () => [value(), template.includes('{b}') ? value() : null]);
      const sent = send({ topic: template }, { ...CRATES, columns }, ...rows.map((after) => ({ after })));
      const owners = new Map();
      for (const [index, row] of rows.entries()) {
        const topic = strictText(sent[index].topicBytes);
        const owner = JSON.stringify(row.map(storedValue));
        const context = `seed ${random.seed}: ${template} gave ${JSON.stringify(topic)}`;
        assert.equal(topic.split('/').length, template.split('/').length, context);
        assert.doesNotMatch(topic, /^$|^\$|(^|\/)_events$|[+#\p{Cc}\p{NChar}]/u, context);
        assert.equal(owners.get(topic) ?? owner, owner, context);
        owners.set(topic, owner);
      }
    }
  }
});

test('a topic over 65,535 bytes becomes an error message', () => {
  const topicBytes = (type, value) => {
    const [message, ...rest] = send({ topic: 'c/{id}', retain: true }, columnOf(type), { after: [value] });
    assert.deepEqual(rest, []);
    return message.retain ? message.topicBytes.length : summarize(message);
  };
  assert.equal(topicBytes('text', 'a'.repeat(65_533)), 65_535);
  assert.equal(topicBytes('binary', `\\x${'00'.repeat(49_149)}`), 65_534);
  for (const [type, value] of [
    ['text', 'a'.repeat(65_534)],
    ['text', '/'.repeat(21_845)],
    ['any', Buffer.alloc(131_070, 0xff)],
    ['text', 'a'.repeat(1_000_000)],
  ]) {
    assert.equal(topicBytes(type, value), 'TOPIC_TOO_LONG c/_events');
  }
});

test('a live view retains its rows, and clears a topic after the delete', () => {
  const [north, south, renumbered] = [
    ['7', 'north', '1'],
    ['7', 'south', '1'],
    ['8', 'north', '1'],
  ];
  const view = { ...LIVE, filter: parseFilter('bay == "north"') };
  const leaves = ['delete crates/7', 'empty crates/7 retained'];
  for (const [change, expected] of [
    [{ kind: 'existing', after: north }, ['insert crates/7 retained']],
    [{ kind: 'existing', after: south }, []],
    [{ before: north, after: north }, ['update crates/7 retained']],
    [{ before: north, after: south }, leaves],
    [{ before: north, after: renumbered }, [...leaves, 'insert crates/8 retained']],
    [{}, ['truncate crates/_events']],
  ]) {
    assert.deepEqual(summary(view, CRATES, change), expected);
  }
});

test('a key that stays equal but changes its text moves, even under skipUnchanged', () => {
  for (const [type, old] of [
    ['decimal', '1.00'],
    ['any', 1n],
  ]) {
    const change = { before: [old], after: [type === 'any' ? 1 : '1.0'] };
    assert.deepEqual(summary({ ...LIVE, skipUnchanged: true }, columnOf(type), change), [
      `delete crates/${old}`,
      `empty crates/${old} retained`,
      'insert crates/1.0 retained',
    ]);
  }
});

test('without the whole key in the topic, retain only sets the flag', () => {
  const changes = [{ before: ['7', 'north', '1'] }, {}];
  assert.deepEqual(summary({ topic: 'c/{bay}', retain: true }, CRATES, ...changes), [
    'delete c/north retained',
    'truncate c/_events',
  ]);
  assert.deepEqual(summary({ topic: 'c', retain: true }, CRATES, ...changes), [
    'delete c retained',
    'truncate c retained',
  ]);
  const types = { id: 'bigint', bay: 'text' };
  const isLive = (key) => compile(LIVE, shapeOf(types, key)).isLiveView;
  assert.deepEqual([['id'], ['id', 'bay'], []].map(isLive), [true, false, false]);
  assert.equal(compile({ topic: LIVE.topic }).isLiveView, false);
});

test('a literal topic is the same Buffer in every message', () => {
  const [first, second] = send({}, CRATES, { after: ['7', 'a', '1'] }, { before: ['8', 'b', '1'] });
  assert.equal(first.topicBytes, second.topicBytes);
});

test('a template or live view that does not fit the table is refused at its place', () => {
  for (const [options, code, file, column] of [
    [{ topic: 'c/{bya}' }, 'FIELD_UNKNOWN', 'topic', 2],
    [{ topic: '{id}/{BAY}', includedFields: ['id'] }, 'TOPIC_FIELD_EXCLUDED', 'topic', 5],
    [{ ...LIVE, triggers: ['insert', 'update'] }, 'LIVE_VIEW_INVALID', 'triggers'],
    [{ ...LIVE, qos: 0 }, 'LIVE_VIEW_INVALID', 'QoS'],
  ]) {
    assert.throws(() => compile(options), { code, place: { file, column } });
  }
});

test('a key is the primary key as JSON, its hash when hidden, or the name of a keyless table', () => {
  const row = { after: ['7', 'north', '1'] };
  const keyOf = (options, shape, change = row) => send({ keyed: true, ...options }, shape, change)[0].key?.toString();
  assert.equal(keyOf({ numberFormat: 'string' }, CRATES), '{"id":7}');
  assert.equal(keyOf({ includedFields: ['bay'] }, CRATES), createHash('sha256').update('{"id":7}').digest('hex'));
  assert.equal(keyOf({}, shapeOf({ n: 'bigint', bay: 'text', kg: 'decimal' }, [])), 'crates');
  assert.equal(keyOf({}, CRATES, {}), undefined);
  const long = '\u0001'.repeat(50_000);
  assert.equal(keyOf({}, columnOf('text'), { after: [long] }), JSON.stringify({ id: long }));
});
