// A plugin goes wrong once in one call. The host must name it, keep its settings secret, and deliver every row.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { startHost } from 'dbnotify';
import { createProject } from '../support/host.js';
import { waitUntil } from '../support/wait.js';
import { toyPublisher, toySource } from './toys.js';

process.env.DBNOTIFY_PLUGIN_DEADLINE_SECONDS = '2';

const PASSWORD = 'p@ss/w0rd';
const settings = { url: `toy://me:${encodeURIComponent(PASSWORD)}@somewhere/x`, pin: 'Q7' };
const properties = { url: { type: 'string', isUrl: true }, pin: { type: 'string', isSecret: true } };
const leak = `no ${settings.url} for ${PASSWORD} and ${settings.pin}`;

const throws = () => {
  throw new Error(leak);
};
const rejects = async () => throws();
const hangs = () => new Promise(() => {});
const gives = (value) => () => value;
const explains = () => Promise.reject({ code: 'TOY_BUSY', message: leak, remedy: 'Wait.', transient: true });
const flushes = (write) => async (sink) => {
  sink.begin({ position: 1n, committedAtMs: 0 });
  sink.change('insert', sink.shape({ schema: '', name: 'items', columns: [] }), 0);
  write(sink);
  sink.flush('1');
};

/** `object`, with the first call of `method` on it, or on anything that it resolves to, going to `fault`. */
function sabotage(object, plan) {
  const wrap =
    (name) =>
    (...args) => {
      const { fault } = plan;
      if (name === plan.method && fault) {
        plan.fault = undefined;
        return fault(...args);
      }
      const result = object[name](...args);
      return ['open', 'connect'].includes(name) ? result.then((inner) => sabotage(inner, plan)) : result;
    };
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, value?.call ? wrap(key) : value]));
}

const SCRUBBED = 'no <url> for <url> and <pin>';
const CASES = [
  ['publisher', 'open', 'throws', throws, `failed in open: ${SCRUBBED}`],
  ['publisher', 'open', 'hangs', hangs, 'did not finish open'],
  ['publisher', 'connect', 'explains itself', explains, `: ${SCRUBBED} TOY_BUSY`],
  ['publisher', 'connect', 'gives nonsense', gives({}), 'the result of connect needs a function'],
  ['publisher', 'fits', 'gives nonsense', gives(undefined), 'the result of fits'],
  ['publisher', 'send', 'throws', throws, `failed in send: ${SCRUBBED}`],
  ['publisher', 'send', 'rejects', rejects, `failed in send: ${SCRUBBED}`],
  ['publisher', 'send', 'never answers', gives(undefined), 'BROKER_SILENT'],
  ['publisher', 'release', 'throws', throws, 'failed in release'],
  ['source', 'open', 'gives nonsense', gives(7), 'the result of open is not an object'],
  ['source', 'describe', 'gives nonsense', gives({ name: 'items' }), 'the result of describe needs'],
  ['source', 'describe', 'hangs', hangs, 'did not finish describe'],
  ['source', 'start', 'hangs', hangs, 'did not finish start'],
  ['source', 'start', 'reports a failure', async (sink) => sink.fail(new Error(leak)), `failed: ${SCRUBBED}`],
  ['source', 'start', 'leaves out a row', flushes(() => {}), 'too few rows'],
  ['source', 'start', 'writes a misfit row', flushes((sink) => sink.row(['1'])), 'one value of a known type'],
  ['source', 'start', 'writes a torn row', flushes((sink) => sink.encodedRow(Buffer.of(0), 0, 1)), 'a row needs'],
  ['source', 'watch', 'hangs', hangs, 'did not finish watch'],
  ['source', 'confirm', 'rejects', rejects, 'failed in confirm'],
  ['source', 'readRows', 'hangs', hangs, 'did not finish readRows'],
  ['source', 'readRows', 'gives nonsense', gives({ rows: [] }), 'the result of readRows needs a Buffer'],
];

async function start(t, plans, entry, functions) {
  const { source, fixture } = toySource();
  const { publisher, destination } = toyPublisher();
  const plugin = {
    name: 'toys',
    contractVersion: 1,
    sources: [{ ...sabotage(source, plans.source ?? {}), settings: { properties } }],
    publishers: [{ ...sabotage(publisher, plans.publisher ?? {}), settings: { properties } }],
    functions,
  };
  const { configDir, stateDir } = createProject({
    connections: {
      databases: [{ databaseName: 'd', type: 'toy', ...settings }],
      brokers: [{ brokerConnectionName: 'b', type: 'toy', ...settings }],
    },
    tables: {
      items: {
        databaseName: 'd',
        tableName: 'items',
        publishMqttMessages: [{ topic: 't', brokerConnectionName: 'b', recordFormat: 'row', ...entry }],
      },
    },
  });
  const lines = [];
  const keep = (fields, msg) => lines.push(`${msg} ${fields.reason} ${fields.error?.message} ${fields.error?.code}`);
  const log = { debug: keep, info: keep, warn: keep, error: keep };
  const host = await startHost({ configDir, stateDir, log, plugins: [plugin] });
  t.after(() => host.stop());
  const logged = (...parts) =>
    waitUntil(
      () => lines.some((line) => parts.every((part) => line.includes(part))),
      () => `${parts} in:\n${lines.join('\n')}`,
    );
  await logged('config applied');
  fixture.insert([1, 2, 3].map((id) => ({ id, note: `row${id}` })));
  const ids = () => [...new Set(destination.arrived.map((text) => JSON.parse(text).after?.id))];
  return { lines, logged, ids };
}

describe('a plugin that goes wrong', { concurrency: true }, () => {
  for (const [kind, method, what, fault, text] of CASES) {
    it(`is named and loses nothing when its ${kind}'s ${method} ${what}`, async (t) => {
      const entry = { includeExistingRecords: method === 'readRows' };
      const { lines, logged, ids } = await start(t, { [kind]: { method, fault } }, entry);
      await logged('Plugin "toys"', text);
      await waitUntil(() => ids().length >= 3);
      assert.deepEqual(ids(), [1, 2, 3]);
      assert.doesNotMatch(lines.join('\n'), /w0rd|Q7/);
    });
  }

  it('may wait long in watch once it has said why', async (t) => {
    const fault = (_table, waiting) => {
      waiting('a lock');
      return new Promise((resolve) => setTimeout(resolve, 4000));
    };
    const { lines } = await start(t, { source: { method: 'watch', fault } });
    assert.doesNotMatch(lines.join('\n'), /did not finish watch/);
  });

  for (const [what, fault, text] of [
    ['throws', (note) => JSON.parse(note), 'odd threw SyntaxError'],
    ['gives nonsense', (note) => note, 'odd returned string where it declares boolean'],
  ]) {
    it(`drops no row and shows no value when its filter function ${what}`, async (t) => {
      let isBroken = true;
      const call = (id, note) => (isBroken && id === 3 ? fault(note) : id % 2 === 1);
      const functions = [{ name: 'odd', parameters: ['number', 'text'], returns: 'boolean', call }];
      const { lines, logged, ids } = await start(t, {}, { recordFilter: 'odd(id, note)' }, functions);
      await logged('Plugin "toys"', text, 'PLUGIN_FAILED');
      isBroken = false;
      await waitUntil(() => ids().length >= 2);
      assert.deepEqual(ids(), [1, 3]);
      assert.doesNotMatch(lines.join('\n'), /row3/);
    });
  }
});
