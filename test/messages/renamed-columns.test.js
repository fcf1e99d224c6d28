import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseFilter } from '../../dist/filters/index.js';
import { parseTopic } from '../../dist/notifier/config/parse-topic.js';
import { nameFields } from '../../dist/notifier/input/name-fields.js';
import { MessageWriter } from '../../dist/notifier/messages/message-writer.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { meaningOf } from '../../dist/notifier/routes/meaning.js';
import { changeOf, entryOf, ORIGIN } from './fixtures.js';

/** Each column is `name`, or `name=id` after a rename. The first is the key. */
const shapeOf = (text) => ({
  schema: '',
  name: 'people',
  columns: text.split(' ').map((word, index) => {
    const [name, id] = word.split('=');
    return { name, id, type: { kind: 'text' }, keyPosition: index === 0 ? 1 : 0 };
  }),
});

/** The message for an insert whose values are its columns' ids, from an entry that was applied to `applied`. */
function send(options, applied, later, partial) {
  const shape = shapeOf(later);
  const sent = [];
  const out = new MessageWriter(({ topic, key }, bytes, start, end) =>
    sent.push({ topic: `${topic}`, key: `${key}`, ...JSON.parse(bytes.toString('utf8', start, end)) }),
  );
  const entry = { ...entryOf({ recordFormat: 'row' }), ...options };
  const route = compileRoute(entry, ORIGIN, shape, meaningOf(shapeOf(applied)), partial);
  route.render(changeOf({ after: shape.columns.map(({ name, id = name }) => id) }), out);
  return sent[0];
}

const hide = (...paths) => ({ includeMetadata: paths.map((propertyPath) => ({ propertyPath, json: '"*"' })) });
const REPLACED = { code: 'FIELD_REPLACED' };

test('a filter, fields and a topic follow columns that swap their names', () => {
  const entry = { filter: parseFilter('A == "a"'), includedFields: ['a'], topicTemplate: parseTopic('t/{a}') };
  const { topic, after } = send(entry, 'id a b', 'id b=a a=b');
  assert.deepEqual([topic, after], ['t/a', { b: 'a' }]);
});

test('a column that takes the name of one that is gone serves a filter, but is not shown', () => {
  assert.ok(send({ filter: parseFilter('a == "b"') }, 'id a b', 'id a=b'));
  assert.throws(() => send({ includedFields: ['a'] }, 'id a b', 'id a=b'), REPLACED);
  assert.throws(() => send({ includedFields: ['a'] }, 'id a', 'id a=later'), REPLACED);
  assert.throws(() => send({ includedFields: ['a'] }, 'id a=x c=a', 'id a'), REPLACED);
  assert.throws(() => send({ topicTemplate: parseTopic('t/{a}'), ...hide('after.b') }, 'id a b', 'id a=b'), REPLACED);
  assert.deepEqual(send({ includedFields: ['a'] }, 'id a', 'id a=a#2').after, { a: 'a#2' });
});

test('a name in doubt stops a job only if that picks its fields or has the name', () => {
  const present = shapeOf('id x a=a#moved');
  const naming = { meaning: meaningOf(shapeOf('id a x b')), present, isMapped: false };
  const included = present.columns.map((column, index) => ({ ...column, index }));
  const names = (source) =>
    nameFields({ includedFields: [], fileText: '', locate() {}, ...source }, included, naming).map(([it]) => it.name);
  assert.deepEqual(names({}), ['id', 'x', 'a']);
  assert.throws(() => names({ fileText: 'upper(a)' }), REPLACED);
  assert.throws(() => send({ includedFields: ['a'] }, 'id a x b', 'id x a=a#moved'), REPLACED);
});

test('an overwrite follows its column, and covers any that has or had its name', () => {
  const after = (later) => send(hide('after.email'), 'id email', later).after;
  assert.deepEqual(after('id mail=email'), { id: 'id', mail: '*' });
  assert.deepEqual(after('id mail=email email=email#2'), { id: 'id', mail: '*', email: '*' });
  assert.deepEqual(after('id mail=email other=email#2'), { id: 'id', mail: '*', other: '*' });
  assert.throws(() => after('id mail'), REPLACED);
  assert.deepEqual(send(hide('after.mail'), 'id mail', 'id email', true).after, { id: 'id', mail: '*' });
});

test('a position follows its column, and what was appended stays last', () => {
  const entry = { recordFormat: 'fields', ...hide('fields[2].afterValue', 'fields[3].afterValue') };
  const values = (later) => send(entry, 'id a email', later).fields.map(({ afterValue }) => afterValue);
  assert.deepEqual(values('id email'), ['id', '*', '*']);
  assert.deepEqual(values('id new a email z'), ['id', 'new', 'a', '*', 'z', '*']);
  assert.deepEqual(values('id a'), ['id', 'a', '*']);
  assert.throws(() => values('id a mail'), REPLACED);
});

test('an overwritten column that becomes the primary key is not shown in the key', () => {
  assert.match(send({ keyed: true, ...hide('after.email') }, 'id email', 'email id').key, /^[0-9a-f]{64}$/);
});

test('a field is left out only where readers go by name', () => {
  const includedFields = ['id', 'a'];
  assert.deepEqual(send({ includedFields }, 'id a b', 'id b', true).after, { id: 'id' });
  assert.throws(() => send({ includedFields, recordFormat: 'buffer' }, 'id a b', 'id b', true), {
    code: 'FIELD_UNKNOWN',
  });
});
