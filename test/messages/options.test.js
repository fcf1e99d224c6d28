import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseFilter } from '../../dist/filters/index.js';
import { renderError } from '../../dist/notifier/messages/error-message.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { COMMIT, changeOf, collector, entryOf, metadata, ORIGIN, render, renderText, shapeOf } from './fixtures.js';

const SHAPE = shapeOf({ id: 'smallint', bay: 'text', code: 'text' });
const NORTH = ['7', 'north', 'one'];
const RECODED = ['7', 'north', 'two'];
const SOUTH = ['7', 'south', 'one'];
const inNorth = (options) => ({ filter: parseFilter('bay == "north"'), ...options });
const HEAD =
  '"transactionTimestamp":"2026-03-01T12:00:00.007Z","transactionID":"755","serverName":"dock-2",' +
  '"databaseName":"depot","ownerName":"public","tableName":"crates","changeId":"00000000000900000000000012340000000000"';

test('an update has both values, the key position and what changed', () => {
  assert.equal(
    renderText({ includedFields: ['BAY', 'id', 'id'] }, SHAPE, { before: NORTH, after: SOUTH }),
    `{"operation":"update",${HEAD},"fields":[{"fieldName":"id","beforeValue":7,"afterValue":7,"pk":1,"changed":false},` +
      '{"fieldName":"bay","beforeValue":"north","afterValue":"south","changed":true}]}',
  );
});

test('an update is an insert, an update, a delete or nothing to a view, and triggers select on that', () => {
  const moves = [
    [SOUTH, NORTH],
    [NORTH, RECODED],
    [NORTH, SOUTH],
    [SOUTH, SOUTH],
  ];
  const heard = (options) =>
    moves.map(([before, after]) => render(inNorth(options), SHAPE, { before, after })?.operation);
  assert.deepEqual(heard({ includedFields: ['id'] }), ['insert', 'update', 'delete', undefined]);
  assert.deepEqual(heard({ triggers: ['delete'] }), [undefined, undefined, 'delete', undefined]);
});

test('nothing in a message depends on a hidden image or an excluded field', () => {
  for (const recordFormat of ['fields', 'row', 'buffer']) {
    const options = inNorth({ recordFormat, fixedOutput: true, skipUnchanged: true, includedFields: ['id'] });
    const text = (change) => renderText(options, SHAPE, change);
    assert.equal(text({ before: SOUTH, after: NORTH }), text({ after: RECODED }));
    assert.equal(text({ before: NORTH, after: SOUTH }), text({ before: RECODED }));
    assert.equal(text({ before: NORTH, after: RECODED }), undefined);
    assert.ok(text({ before: NORTH, after: ['8', 'north', 'one'] }));
  }
});

test('each reveal flag shows its own hidden image, and only for an update', () => {
  const shown = (flag) =>
    [{ before: SOUTH, after: NORTH }, { before: NORTH, after: SOUTH }, { after: NORTH }].map((change) => {
      const { before, after } = render(inNorth({ [flag]: true, recordFormat: 'row' }), SHAPE, change);
      return `${before?.bay ?? ''}>${after?.bay ?? ''}`;
    });
  assert.deepEqual(shown('revealBeforeValueOnFilteredInsert'), ['south>north', 'north>', '>north']);
  assert.deepEqual(shown('revealAfterValueOnFilteredDelete'), ['>north', 'north>south', '>north']);
});

test('tag rules choose the fields that carry pk and changed', () => {
  const tags = (rule, fixedOutput) =>
    render({ includePrimaryKey: rule, tagChanges: rule, fixedOutput }, SHAPE, { before: NORTH, after: SOUTH })
      .fields.map(({ pk, changed }) => `${pk} ${changed}`)
      .slice(0, 2);
  assert.deepEqual(tags('forEachField', false), ['1 false', '0 true']);
  assert.deepEqual(tags('forPrimaryKeyFields', false), ['1 false', 'undefined undefined']);
  assert.deepEqual(tags('forPrimaryKeyFields', true), ['1 false', 'null null']);
  assert.deepEqual(tags('never', true), ['undefined undefined', 'undefined undefined']);
});

test('a SQLite value has changed when it looks different', () => {
  const shape = shapeOf({ a: 'any', b: 'any', c: 'any', d: 'any' });
  const { fields } = render({}, shape, { before: [1n, 1n, null, 'a'], after: [1, '1', '', Buffer.from('a')] });
  assert.deepEqual(
    fields.map(({ changed }) => changed),
    [false, true, true, true],
  );
});

test('fixedOutput writes null for what is otherwise left out', () => {
  const missing = (fixedOutput) => {
    const message = render({ fixedOutput }, SHAPE, { after: NORTH, commit: { ...COMMIT, id: undefined } });
    return [message.transactionID, message.error, message.fields[0].beforeValue];
  };
  assert.deepEqual(missing(true), [null, null, null]);
  assert.deepEqual(missing(false), [undefined, undefined, undefined]);
});

test('a truncate passes any filter and goes to entries with the delete trigger', () => {
  assert.equal(
    renderText(inNorth({ triggers: ['delete'] }), SHAPE, {}),
    `{"operation":"truncate",${HEAD},"fields":[]}`,
  );
  assert.equal(renderText({ triggers: ['insert', 'update'] }, SHAPE, {}), undefined);
  assert.deepEqual(render({ recordFormat: 'buffer' }, SHAPE, {}).recordBuffer, {});
  assert.equal(renderText({ recordFormat: 'row' }, SHAPE, {}), `{"operation":"truncate",${HEAD}}`);
});

test('an error message goes out whatever the triggers, with the metadata', () => {
  const { sent, out } = collector();
  const entry = entryOf({ triggers: ['insert'], qos: 2, includeMetadata: metadata(['site', 4], ['fields[0].u', 1]) });
  renderError(
    { entry, origin: ORIGIN, topic: entry.topicTemplate, headers: [] },
    changeOf({ after: NORTH }),
    { code: 'GAP', message: 'a "b"', data: { bytes: 9 } },
    out,
  );
  const [{ topic, qos, retain, payload }] = sent;
  assert.deepEqual([topic, qos, retain], ['depot/crates', 2, false]);
  assert.equal(
    payload.toString(),
    `{"operation":"error",${HEAD},"error":{"code":"GAP","message":"a \\"b\\"","data":{"bytes":9}},"fields":[],"site":4}`,
  );
});

test('a change whose message finds no memory becomes an error message', (t) => {
  const { sent, out } = collector();
  const change = changeOf({ after: NORTH });
  t.mock.method(Buffer, 'allocUnsafeSlow').mock.mockImplementationOnce(() => {
    throw new RangeError('Array buffer allocation failed');
  });
  compileRoute(entryOf(), ORIGIN, SHAPE).render(change, out);
  assert.deepEqual(
    sent.map(({ payload }) => JSON.parse(payload).error.code),
    ['MESSAGE_TOO_LARGE'],
  );
});

test('an entry that does not fit its table is refused at the place of the mistake', () => {
  const shape = {
    ...shapeOf({ id: 'smallint', weight: 'decimal', Bay: 'text', BAY: 'text' }),
    unavailable: [{ name: 'total', reason: 'it is generated' }],
  };
  const refuses = (options, expected) => assert.throws(() => compileRoute(entryOf(options), ORIGIN, shape), expected);
  const inList = { file: 'includedFields/1', column: undefined };
  refuses({ includedFields: ['id', 'wieght'] }, { code: 'FIELD_UNKNOWN', remedy: /"weight"/, place: inList });
  refuses({ includedFields: ['id', 'bay'] }, { code: 'FIELD_AMBIGUOUS', remedy: /"Bay", "BAY"/, place: inList });
  refuses({ includedFields: ['id', 'Total'] }, { code: 'FIELD_UNAVAILABLE', message: /is generated/, place: inList });

  const inFilter = { place: { file: 'recordFilter', column: 5 }, excerpt: /\n {5}\^$/ };
  refuses({ filter: parseFilter('id > wieght') }, { code: 'FIELD_UNKNOWN', remedy: /weight/, ...inFilter });
  refuses({ filter: parseFilter('id > total') }, { code: 'FIELD_UNAVAILABLE', ...inFilter });
  refuses({ filter: parseFilter('id > `total`') }, { code: 'FIELD_UNAVAILABLE', ...inFilter });
  refuses({ filter: parseFilter('Bay > 1') }, { code: 'FILTER_INVALID', remedy: /atoi/ });
});
