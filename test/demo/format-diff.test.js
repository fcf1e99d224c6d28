import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatDiff } from '../../dist/bin/terminal/format-diff.js';
import { createStyle } from '../../dist/bin/terminal/style.js';
import { runProcess } from '../support/processes.js';

function diff(message, topic = 't') {
  const payload = Buffer.from(typeof message === 'string' ? message : JSON.stringify(message));
  return formatDiff(topic, payload, createStyle(false)).slice('00:00:00 '.length);
}

const field = (fieldName, beforeValue, afterValue) => ({ fieldName, beforeValue, afterValue });
const base64 = (hex) => Buffer.from(hex.replaceAll(' ', ''), 'hex').toString('base64');

test('numbers that a double cannot tell apart are shown with every digit', () => {
  const message =
    '{"operation":"update","before":{"n":9007199254740992,"p":1.50},"after":{"n":9007199254740993,"p":1.50}}';
  assert.equal(diff(message), '~ update t  n=9007199254740992 → 9007199254740993 p=1.50');
});

test('the nulls of fixedOutput are not shown as a row, but a real NULL is', () => {
  const fields = [field('id', null, 1), field('note', null, null)];
  assert.equal(diff({ operation: 'insert', error: null, fields }), '+ insert t  id=1 note=null');
  assert.equal(diff({ operation: 'update', fields }), '~ update t  id=null → 1 note=null');
  assert.equal(diff({ operation: 'delete', before: { id: 1 }, after: null }), '- delete t  id=1');
});

test('a delete that reveals its new values shows why the row left', () => {
  assert.equal(diff({ operation: 'delete', fields: [field('bay', 'a', 'b')] }), '- delete t  bay="a" → "b"');
});

test('a record buffer is decoded, with bytes that are not text in hexadecimal', () => {
  const beforeValue = base64('0002 00000001 37 ffffffff');
  const afterValue = base64('0002 00000001 37 00000002 00ff');
  const message = { operation: 'update', recordBuffer: { beforeValue, afterValue } };
  assert.equal(diff(message), '~ update t  #1="7" #2=null → 0x00ff');
});

test('truncates, errors and metadata are shown', () => {
  assert.equal(diff({ operation: 'truncate', fields: [], site: [1] }), '- truncate t  every row is gone [site=[1]]');
  const error = { code: 'GAP', message: 'Missed', data: {} };
  assert.equal(diff({ operation: 'error', error, recordBuffer: {} }), '! error  t  Missed [GAP]');
});

test('a payload that is not a message is shown as it is', () => {
  const damaged = '{"operation":"insert","recordBuffer":{"afterValue":"AA=="}}';
  for (const text of ['hello', '7', '{"operation":"insert"', damaged, '['.repeat(1e5)]) {
    assert.equal(diff(text), `? other  t  ${text}`);
  }
  assert.match(diff(''), /^- clear /);
});

test('a flat row is shown by its fields, whatever they are called, and bytes in hexadecimal', () => {
  assert.equal(diff('{"id":9007199254740993,"bay":null}'), '= row    t  id=9007199254740993 bay=null');
  assert.equal(diff({ operation: 'toString' }), '= row    t  operation="toString"');
  assert.equal(diff({ id: 1, operation: 'delete' }), '= row    t  id=1 operation="delete"');
  assert.equal(diff({ op: 'd', source: 'till' }), '= row    t  op="d" source="till"');
  assert.match(formatDiff('t', Buffer.from([0, 255]), createStyle(false)), / t {2}0x00ff$/);
});

test('no part of a message or topic can send a control character or reverse the line', () => {
  const bad = '\x1b\x07\r\n\x7f\x9b\u202e';
  const messages = [
    bad,
    { [bad]: bad },
    { operation: 'update', fields: [field(bad, bad, `${bad}!`), field('same', bad, bad)], [bad]: bad },
    { operation: 'insert', after: { [bad]: [bad] } },
    { operation: 'error', error: { code: bad, message: bad } },
  ];
  for (const message of messages) assert.doesNotMatch(diff(message, bad), /[\p{Cc}\u202e]/u);
});

test('colour is for a terminal only, and not under NO_COLOR', async () => {
  const module = JSON.stringify(new URL('../../dist/bin/terminal/style.js', import.meta.url));
  async function painted(isTTY, env) {
    const script = `process.stdout.isTTY = ${isTTY}; console.log((await import(${module})).createStyle()('red', 'x'))`;
    const options = { env: { TERM: 'xterm', NO_COLOR: '', ...env } };
    return (await runProcess(process.execPath, ['--input-type=module', '-e', script], options)).stdout;
  }
  assert.equal(await painted(true), '\x1b[31mx\x1b[0m\n');
  assert.equal(await painted(true, { NO_COLOR: '1' }), 'x\n');
  assert.equal(await painted(false), 'x\n');
});
