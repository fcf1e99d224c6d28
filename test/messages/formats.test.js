import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { CloudEvent, HTTP } from 'cloudevents';
import { formatDiff } from '../../dist/bin/terminal/format-diff.js';
import { meaningFor } from '../../dist/host/table-check.js';
import { filtersOf } from '../../dist/notifier/config/parse-topic.js';
import { entryDigest } from '../../dist/notifier/delivery/entry-digest.js';
import { publicationOf, RouteFit } from '../../dist/notifier/delivery/route-fit.js';
import { renderError } from '../../dist/notifier/messages/error-message.js';
import { MessageWriter } from '../../dist/notifier/messages/message-writer.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { topicsOfAnyTable } from '../../dist/notifier/routes/fit-topic.js';
import { meaningOf } from '../../dist/notifier/routes/meaning.js';
import { CONNECTIONS, codes, entryOf, readConnections, readTable, report, table } from '../config/parsing.js';
import { arrayOf, changeOf, ORIGIN, shapeOf, UNCHANGED } from './fixtures.js';

const KEY = 'a secret of some length';
const KEYED = { brokerConnectionName: 'kafka' };
const BROKERS = [...CONNECTIONS.brokers, { ...KEYED, type: 'log' }];
const SHAPE = shapeOf({ id: 'smallint', bay: 'text', email: 'text' });
const [ANN, MOVED] = [
  ['7', 'north', 'ann@x'],
  ['7', 'south', 'bob@x'],
];
const hashOf = (value) => createHmac('sha256', KEY).update(value).digest('hex');
const parse = (written, maskKey = KEY) =>
  entryOf(readTable(table(written), { ...CONNECTIONS, brokers: BROKERS, maskKey }));

function capture(write) {
  const sent = [];
  const out = new MessageWriter((address, bytes, start, end) => {
    const payload = Buffer.from(bytes.subarray(start, end));
    sent.push({ ...address, topic: `${address.topic}`, key: address.key?.toString(), payload, text: `${payload}` });
  });
  write(out);
  return sent;
}

function send(written, change, { shape = SHAPE, origin = ORIGIN, meaning, partial, isOfGlob } = {}) {
  const route = compileRoute({ ...parse(written), isOfGlob }, origin, shape, meaning, partial);
  return capture((out) => route.render(changeOf(change), out));
}

const sendError = (written, origin = ORIGIN) =>
  capture((out) =>
    renderError(publicationOf({ entry: parse(written), origin }), changeOf({}), { code: 'GAP', message: '' }, out),
  )[0];
const pick = (sent, ...keys) => sent.map((message) => keys.map((key) => message[key]));

describe('variables in a topic', () => {
  for (const [written, tableName, rows, truncates, errors] of [
    [{ topic: 'c/{$schema}/{$table}' }, 'a/b', 'c/public/a%2Fb', 'c/public/a%2Fb', 'c/public/a%2Fb'],
    [{ topic: 'c/{$table}/{id}' }, '_events', 'c/%5Fevents/7', 'c/%5Fevents/_events', 'c/%5Fevents/_events'],
    [{ topic: 'c/{$table}/{$operation}/{id}' }, 't', 'c/t/insert/7', 'c/t/_events', 'c/t/_events'],
    [{ topic: 'c.{$table}.{bay}', ...KEYED }, '_prisma', 'c._prisma.north', 'c._events', 'c._events'],
    [{ topic: 'c/{$table}', recordFormat: 'flat' }, 't', 'c/t', 'c/t/_events', 'c/t/_events'],
    [{ topic: 'c.{$table}', recordFormat: 'flat', ...KEYED }, '_events', 'c.%5Fevents', 'c._events', 'c._events'],
    [{ topic: 'c.t', recordFormat: 'flat', ...KEYED }, 't', 'c.t', 'c.t._events', 'c.t._events'],
    [
      { topic: 'c.{$schema}.{$table}', recordFormat: 'debezium', ...KEYED },
      't',
      'c.public.t',
      'c.public.t',
      'c._events',
    ],
  ]) {
    it(`gives ${rows} and ${errors} for ${written.topic}`, () => {
      const origin = { ...ORIGIN, tableName };
      const topicOf = (change) => send(written, change, { origin })[0].topic;
      assert.deepEqual(
        [topicOf({ after: ANN }), topicOf({}), sendError(written, origin).topic],
        [rows, truncates, errors],
      );
      const filters = topicsOfAnyTable(parse(written)).flatMap(filtersOf);
      const isHeard = (topic) =>
        filters.some((filter) => new RegExp(`^${filter.replaceAll('+', '[^/]*')}$`).test(topic));
      assert.ok(isHeard(rows) && isHeard(errors), `${filters}`);
    });
  }

  it('gives way to a column of that name', () => {
    const shape = shapeOf({ id: 'smallint', $table: 'text' });
    assert.equal(send({ topic: 'c/{$table}' }, { after: ['1', 'own'] }, { shape })[0].topic, 'c/own');
    assert.throws(() => send({ topic: '{$table}{id}' }, {}, { shape }), { code: 'CONFIG_INVALID_TOPIC' });
  });
});

describe('the flat format', () => {
  const flat = (topic, more) => ({ recordFormat: 'flat', topic, ...more });

  it('is the row, and a delete is empty unless the topic tells it', () => {
    assert.equal(send(flat('t'), { before: ANN, after: MOVED })[0].text, '{"id":7,"bay":"south","email":"bob@x"}');
    assert.deepEqual(pick(send(flat('t', KEYED), { before: ANN }), 'text', 'key', 'tombstone'), [
      ['', '{"id":7}', 'instead'],
    ]);
    assert.deepEqual(pick(send(flat('t/{$operation}/{bay}'), { before: ANN, after: MOVED }), 'topic', 'text'), [
      ['t/delete/north', '{"id":7,"bay":"north","email":"ann@x"}'],
      ['t/insert/south', '{"id":7,"bay":"south","email":"bob@x"}'],
    ]);
  });

  it('clears a retained row once, and a retained literal topic on a truncate', () => {
    const retain = { retain: true };
    assert.deepEqual(pick(send(flat('t/{id}', retain), { before: ANN }), 'topic', 'text', 'retain'), [
      ['t/7', '', true],
    ]);
    const [event, clear] = send(flat('t', retain), {});
    assert.deepEqual([JSON.parse(event.text).operation, event.retain], ['truncate', false]);
    assert.deepEqual(pick([clear], 'topic', 'text', 'retain'), [['t', '', true]]);
  });

  it('keeps a field overwritten by metadata through a rename', () => {
    const includeMetadata = [
      { propertyPath: 'email', propertyValue: 0 },
      { propertyPath: 'site', propertyValue: 1 },
    ];
    const shape = { ...SHAPE, columns: SHAPE.columns.with(2, { ...SHAPE.columns[2], name: 'mail', id: 'email' }) };
    const [{ text }] = send(flat('t', { includeMetadata }), { after: ANN }, { shape, meaning: meaningOf(SHAPE) });
    assert.equal(text, '{"id":7,"bay":"north","mail":0,"site":1}');
  });
});

describe('payloadField', () => {
  for (const [type, value, bytes, contentType] of [
    ['text', 'a "b"\n', 'a "b"\n', 'text/plain; charset=utf-8'],
    ['json', '{\n"a": 1}', '{\n"a": 1}', undefined],
    ['binary', '\\x00ff', [0, 255], 'application/octet-stream'],
    ['any', Buffer.from([255]), [255], 'text/plain; charset=utf-8'],
    ['json', null, '', undefined],
  ]) {
    it(`sends ${inspect(value)} of ${type} as it is`, () => {
      const sent = send(
        { payloadField: 'body' },
        { after: ['1', value] },
        { shape: shapeOf({ id: 'smallint', body: type }) },
      );
      assert.deepEqual(pick(sent, 'payload', 'contentType'), [[Buffer.from(bytes), contentType]]);
    });
  }

  it('sends only inserts and existing rows by default, and errors apart', () => {
    const outbox = { payloadField: 'bay', includeExistingRecords: true };
    const changes = [{ before: ANN, after: MOVED }, { before: ANN }, {}, { kind: 'existing', after: ANN }];
    assert.deepEqual(
      changes.flatMap((change) => send(outbox, change).map(({ text }) => text)),
      ['north'],
    );
    assert.equal(sendError(outbox).topic, 'orders/_events');
  });
});

describe('the foreign envelopes', () => {
  it('gives CloudEvents that pass strict validation, each with an id of its own', () => {
    const written = { recordFormat: 'cloudevents', topic: 't/{bay}' };
    const origin = { ...ORIGIN, tableName: 'a b/é"' };
    const all = [written, { ...written, name: 'other' }].flatMap((entry) => [
      ...send(entry, { before: ANN, after: MOVED }, { origin }),
      ...send(entry, {}, { origin }),
      sendError(entry, origin),
    ]);
    const events = all.map(({ text, contentType }) => {
      assert.equal(new CloudEvent(JSON.parse(text), true).validate(), true);
      return HTTP.toEvent({ headers: { 'content-type': contentType }, body: text });
    });
    assert.equal(new Set(events.map(({ source, id }) => source + id)).size, 8);
    assert.deepEqual(
      events.slice(0, 4).map(({ type }) => type.slice('dbnotify.'.length)),
      ['delete', 'insert', 'truncate', 'error'],
    );
    assert.deepEqual([events[1].data.after.bay, events[1].time], ['south', '2026-03-01T12:00:00.007Z']);
  });

  it("keeps a CloudEvent's id on another server, and through edits of a named entry", () => {
    const idOf = (written, origin) =>
      JSON.parse(send({ recordFormat: 'cloudevents', ...written }, { after: ANN }, { origin })[0].text).id;
    assert.equal(idOf({}), idOf({}, { ...ORIGIN, serverName: 'other' }));
    assert.equal(idOf({ name: 'a' }), idOf({ name: 'a', topic: 'moved', QoS: 0 }));
    assert.notEqual(idOf({}), idOf({ includedFields: ['id'] }));
  });

  it("gives Debezium's source and times, and decimals as strings on request", () => {
    const shape = shapeOf({ id: 'bigint', total: { kind: 'decimal', scale: 2 } });
    const [{ text }] = send({ recordFormat: 'debezium', numberFormat: 'string' }, { after: ['7', '1.50'] }, { shape });
    const { after, source, ts_us } = JSON.parse(text);
    assert.deepEqual([after, ts_us], [{ id: 7, total: '1.50' }, 1772366400007000]);
    assert.deepEqual(
      [source.connector, source.db, source.table, source.txId, source.snapshot],
      ['postgresql', 'depot', 'crates', 755, 'false'],
    );
  });

  it('has room for a value that grows many times over', () => {
    const shape = shapeOf({ id: arrayOf('decimal') });
    const [{ text, key }] = send(
      { recordFormat: 'debezium', ...KEYED },
      { after: [`{${'1,'.repeat(30_000)}1}`] },
      { shape },
    );
    for (const row of [JSON.parse(text).after, JSON.parse(key)])
      assert.deepEqual(row.id[30_000], { scale: 0, value: 'AQ==' });
  });

  it('shows both as differences in tail', () => {
    for (const recordFormat of ['debezium', 'cloudevents']) {
      const [{ payload }] = send({ recordFormat }, { before: ANN, after: ANN.with(1, 'south') });
      assert.match(
        formatDiff('t', payload, (_, text) => text),
        /~ update t {2}id=7 bay="north" → "south" email="ann@x"$/,
      );
    }
  });
});

describe('hidden fields', () => {
  const HIDINGS = [
    { excludedFields: ['email'] },
    { maskedFields: [{ fieldName: 'email' }] },
    { maskedFields: [{ fieldName: 'EMAIL', constant: '*' }] },
  ];
  /** Each column is `name`, or `name=id` after a rename. */
  const tableOf = (text) => ({
    ...SHAPE,
    columns: text.split(' ').map((word, index) => {
      const [name, id] = word.split('=');
      return { name, id, type: { kind: 'text' }, keyPosition: index === 0 ? 1 : 0 };
    }),
  });

  it('show in no format, however large the row', () => {
    const change = { before: ['7', 'x'.repeat(70_000), 'ann@x'], after: ['7', UNCHANGED, 'bob@x'] };
    for (const recordFormat of ['fields', 'buffer', 'row', 'flat', 'debezium', 'cloudevents']) {
      for (const hiding of HIDINGS) {
        const [{ text }] = send({ recordFormat, ...hiding }, change);
        const plain = recordFormat === 'buffer' ? atob(JSON.parse(text).recordBuffer.afterValue) : text;
        assert.ok(!plain.includes('@x') && plain.includes(change.before[1]), recordFormat);
      }
    }
  });

  // The tables that each version of the file was applied to, the table of the change, and which of its columns is secret.
  for (const [what, applied, later, secret] of [
    ['a rename', ['id email'], 'id mail=email', 1],
    ['a swap', ['id email=x b'], 'id b=x email=b', 1],
    ['a drop and an add', ['id email'], 'id email=email#2', 1],
    ['an edit after a rename', ['id email=x', 'id mail=x'], 'id mail=x', 1],
    ['two edits after a swap', ['id email=x b', 'id b=x email=b', 'id b=x email=b'], 'id b=x email=b', 1],
    ['a backlog from before a rename', ['id email=x'], 'id x', 1],
    ['a backlog from before a rebuild', ['id email'], 'id address', 1],
  ]) {
    it(`stay hidden through ${what}`, () => {
      const meaning = applied.reduce((earlier, text) => meaningOf(tableOf(text), earlier), undefined);
      const shape = tableOf(later);
      const after = shape.columns.map((_, index) => (index === secret ? 'ann@x' : 'open'));
      for (const hiding of HIDINGS) {
        const [{ text }] = send(hiding, { after }, { shape, meaning, partial: what.endsWith('rebuild') });
        assert.ok(!text.includes('@') && text.includes('open'), text);
      }
    });
  }

  it('stop the entry after a rebuild that may have renamed them, also once the file is edited', () => {
    const [shape, meaning] = [tableOf('id mail'), meaningOf(tableOf('id email'))];
    for (const hiding of HIDINGS) {
      assert.throws(() => send(hiding, {}, { shape, meaning }), { code: 'FIELD_REPLACED' });
      assert.throws(() => send(hiding, {}, { shape, meaning, isOfGlob: true }), { code: 'FIELD_REPLACED' });
      assert.throws(() => send(hiding, {}, { shape, meaning: meaningOf(shape, meaning) }), { code: 'FIELD_UNKNOWN' });
    }
  });

  it('keep the entry stopped until an edit decides about the new column', () => {
    const good = { bytes: Buffer.from('old'), table: SHAPE, meaning: meaningOf(tableOf('id email bay')) };
    const shape = tableOf('id bay mail');
    const edit = (written) => {
      const config = { entries: [{ ...parse(written), isOfGlob: true }] };
      const meaning = meaningFor({ bytes: Buffer.from('new'), config }, shape, good);
      return send(written, { after: ['7', 'north', 'ann@x'] }, { shape, meaning, isOfGlob: true })[0].text;
    };
    const overwrite = (propertyPath) => ({ includeMetadata: [{ propertyPath, propertyValue: 0 }] });
    const overwrites = [overwrite('fields[1].afterValue'), { ...overwrite('after.email'), recordFormat: 'row' }];
    for (const hiding of [...HIDINGS, ...overwrites]) {
      assert.throws(() => edit({ ...hiding, QoS: 1 }), { code: 'FIELD_REPLACED' });
      assert.throws(() => edit({ ...hiding, reviewedFields: ['bay'] }), { code: 'FIELD_REPLACED' });
      assert.match(edit({ ...hiding, reviewedFields: ['mail'] }), /ann@x/);
      assert.doesNotMatch(edit({ ...hiding, excludedFields: ['email', 'mail'] }), /ann@x/);
    }
    assert.doesNotMatch(edit(overwrite('fields[2].afterValue')), /ann@x/);
    assert.match(edit({ ...HIDINGS[0], includedFields: ['mail'] }), /ann@x/);
  });

  it("stay out of a glob's backlog if the suspect is dropped again and the file is edited", () => {
    const meaning = meaningOf(tableOf('id bay'), meaningOf(tableOf('id bay email')));
    const shape = tableOf('id bay mail');
    for (const hiding of HIDINGS) {
      const fit = new RouteFit({ entry: { ...parse(hiding), isOfGlob: true }, origin: ORIGIN, meaning });
      const textWhile = (columns) => {
        fit.present = { shape: tableOf(columns), head: 1 };
        const change = changeOf({ after: ['7', 'north', 'ann@x'] });
        return capture((out) => fit.actionFor(shape, 0).render(change, out))[0].text;
      };
      assert.doesNotMatch(textWhile('id bay'), /ann@x/);
      assert.match(textWhile('id bay mail'), /ann@x/, 'a column that was added after the edit');
    }
  });

  it('can be filtered on and watched, and still do not show', () => {
    for (const hiding of HIDINGS) {
      const written = { ...hiding, recordFilter: 'email != "cy@x"', whenChanged: ['email'] };
      const reveal = { revealBeforeValueOnFilteredInsert: true, revealAfterValueOnFilteredDelete: true };
      const rows = [ANN.with(1, 'south'), MOVED, ANN.with(2, 'cy@x')];
      const sent = rows.flatMap((after) => send({ ...written, ...reveal }, { before: ANN, after }));
      assert.deepEqual(
        sent.map(({ text }) => JSON.parse(text).operation),
        ['update', 'delete'],
      );
      assert.doesNotMatch(inspect(sent), /@x/);
    }
  });

  it('need not be in every table of a glob, and are hidden when they come', () => {
    const [meaning, isOfGlob] = [meaningOf(tableOf('id')), true];
    const written = { recordFormat: 'flat', excludedFields: ['email'] };
    assert.equal(
      send(written, { after: ['1', 'ann@x'] }, { shape: tableOf('id Email'), meaning, isOfGlob })[0].text,
      '{"id":"1"}',
    );
  });

  it('are hashed in topics, keys, headers and payloads alike', () => {
    const maskedFields = [{ fieldName: 'id' }, { fieldName: 'email' }];
    const written = { ...KEYED, maskedFields, topic: 't.{id}', headers: { who: '{email}' }, payloadField: 'email' };
    assert.deepEqual(pick(send(written, { after: ANN }), 'topic', 'key', 'headers', 'text'), [
      [`t.${hashOf('7')}`, `{"id":"${hashOf('7')}"}`, [['who', hashOf('ann@x')]], hashOf('ann@x')],
    ]);
  });

  it('hash equal values equally, keep NULL, and tell 7 from "7" where a column holds both', () => {
    const masked = (type, value) => {
      const written = { recordFormat: 'flat', maskedFields: [{ fieldName: 'id' }] };
      return JSON.parse(send(written, { after: [value] }, { shape: shapeOf({ id: type }) })[0].text).id;
    };
    assert.deepEqual([masked('bigint', '7'), masked('any', 7n), masked('char', '7  ')], Array(3).fill(hashOf('7')));
    assert.equal(masked('binary', '\\x00ff'), masked('any', Buffer.from([0, 255])));
    assert.notEqual(masked('any', '7'), hashOf('7'));
    assert.equal(masked('text', null), null);
  });

  it('do not tell that a value under a constant changed', () => {
    const change = { before: ANN, after: ANN.with(2, 'bob@x') };
    assert.equal(JSON.parse(send(HIDINGS[2], change)[0].text).fields[2].changed, false);
    assert.deepEqual(send({ ...HIDINGS[2], skipUnchanged: true }, change), []);
  });

  it('keep the key out of logs, and a new key changes the digest', () => {
    const entry = parse(HIDINGS[1]);
    assert.ok(!`${JSON.stringify(entry)}${inspect(entry, { depth: 9 })}`.includes('secret of'));
    assert.notEqual(entryDigest(entry, ORIGIN), entryDigest(parse(HIDINGS[1], `${KEY}!`), ORIGIN));
    assert.doesNotMatch(report(readConnections({ maskKey: 'hunter2' })), /hunter2/);
  });
});

it('whenChanged drops other updates, but no move of a row', () => {
  const count = (more, after) => send({ whenChanged: ['bay'], ...more }, { before: ANN, after }).length;
  const other = ANN.with(2, 'bob@x');
  assert.deepEqual([count({}, other), count({}, MOVED), count({ includedFields: ['id'] }, MOVED)], [0, 1, 1]);
  assert.deepEqual([count({ recordFilter: 'email == "ann@x"' }, other), count({ topic: '{email}' }, other)], [1, 2]);
  assert.equal(count(KEYED, ANN.with(0, '8')), 2);
});

it('headers have constants, variables and fields, and leave out what has no value', () => {
  const headers = { a: '{{x}}', b: '{$table}.{$operation}', c: '{id}:{bay}', d: '{email}' };
  assert.deepEqual(send({ headers }, { before: ['7', 'a/b', null] })[0].headers, [
    ['a', '{x}'],
    ['b', 'crates.delete'],
    ['c', '7:a/b'],
  ]);
  assert.deepEqual(sendError({ headers }).headers, [
    ['a', '{x}'],
    ['b', 'crates.error'],
  ]);
});

it('markTransactions marks only the last message of a change, in headers where there is no envelope', () => {
  const [written, change] = [
    { markTransactions: true, topic: '{bay}' },
    { before: ANN, after: MOVED, ordinal: 3 },
  ];
  const marks = (sent) =>
    sent.map(({ text }) => JSON.parse(text)).map((it) => [it.transactionIndex, it.transactionLast]);
  assert.deepEqual(marks(send(written, change)), [
    [3, false],
    [3, true],
  ]);
  assert.deepEqual(marks(send(written, { kind: 'existing', after: ANN })), [[undefined, undefined]]);
  const flat = send({ ...written, recordFormat: 'flat' }, change);
  assert.deepEqual(
    flat.map(({ headers }) => headers.map(([, value]) => value)),
    [
      ['755', '3', 'false'],
      ['755', '3', 'true'],
    ],
  );
});

it('refuses options that cannot work', () => {
  for (const [written, code] of [
    [{ payloadField: 'a', recordFormat: 'row' }, 'CONFIG_INVALID_VALUE'],
    [{ whenChanged: ['a'], triggers: ['insert'] }, 'CONFIG_INVALID_VALUE'],
    [{ headers: { 'a b': '' } }, 'CONFIG_INVALID_VALUE'],
    [{ headers: { a: '{' } }, 'CONFIG_INVALID_VALUE'],
    [{ headers: { a: 1 } }, 'CONFIG_INVALID_VALUE'],
    [{ maskedFields: ['a'] }, 'CONFIG_INVALID_VALUE'],
    [{ maskedFields: [{ fieldName: 'a' }] }, 'CONFIG_MISSING_KEY'],
  ]) {
    assert.deepEqual(codes(readTable(table(written))), [code], inspect(written));
  }
  const [live, excludedFields] = [{ topic: 't/{id}', retain: true }, ['email']];
  const constantId = { maskedFields: [{ fieldName: 'id', constant: '' }] };
  for (const [written, code] of [
    [{ excludedFields: ['emial'] }, 'FIELD_UNKNOWN'],
    [{ whenChanged: ['emial'] }, 'FIELD_UNKNOWN'],
    [{ excludedFields, topic: '{email}' }, 'TOPIC_FIELD_EXCLUDED'],
    [{ excludedFields, headers: { a: '{email}' } }, 'TOPIC_FIELD_EXCLUDED'],
    [{ excludedFields, payloadField: 'email' }, 'TOPIC_FIELD_EXCLUDED'],
    [{ ...constantId, topic: '{id}' }, 'TOPIC_FIELD_EXCLUDED'],
    [{ ...constantId, ...KEYED }, 'KEY_FIELD_HIDDEN'],
    [{ excludedFields: ['id'], ...KEYED }, 'KEY_FIELD_HIDDEN'],
    [{ ...live, whenChanged: ['bay'] }, 'LIVE_VIEW_INVALID'],
    [{ ...live, topic: '{$operation}/{id}' }, 'LIVE_VIEW_INVALID'],
  ]) {
    assert.throws(() => send(written, {}), { code }, inspect(written));
  }
});
