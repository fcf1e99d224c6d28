// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files write variables this way
import assert from 'node:assert/strict';
import { hostname } from 'node:os';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { accepted, codes, readConnections, report, summary } from './parsing.js';

const database = (keys, env) =>
  readConnections({ databases: [{ databaseName: 'shop', type: 'postgres', ...keys }] }, env);
const broker = (keys, env) => readConnections({ brokers: [{ brokerConnectionName: 'plant', ...keys }] }, env);
const settingsOf = (parsed) => [...accepted(parsed).databases, ...accepted(parsed).brokers][0].settings;

describe('the connections file', () => {
  it('has the documented defaults', () => {
    assert.deepEqual(accepted(readConnections({})), {
      serverName: hostname(),
      logLevel: 'info',
      defaultIncludePrimaryKey: 'forPrimaryKeyFields',
      defaultTagChanges: 'forEachField',
      journal: { maxBytes: 2 ** 30, keepHours: 0, whenFull: 'pause' },
      databases: [],
      brokers: [],
    });
    assert.deepEqual(accepted(readConnections({ journal: { WhenFull: 'SKIP' } })).journal, {
      maxBytes: 2 ** 30,
      keepHours: 0,
      whenFull: 'skip',
    });
    const { type, reconnectFrequencySeconds } = accepted(broker({})).brokers[0];
    assert.deepEqual([type, reconnectFrequencySeconds], ['mqtt', 5]);
  });

  it("takes FairCom's spellings", () => {
    const { logLevel, brokers } = accepted(
      readConnections({
        logLevel: 'Development',
        directConnectionsToFairComMQ: [
          { brokerConnectionName: 'plant', faircomServerName: 'MQ', reconnectFrequencySeconds: 15 },
        ],
      }),
    );
    assert.deepEqual([logLevel, brokers[0].settings, brokers[0].reconnectFrequencySeconds], ['debug', {}, 15]);
  });

  it('places an error under the other name for brokers, and refuses both names at once', () => {
    const text = '{"directConnectionsToFairComMq": [{"brokerConnectionName": "a",\n"brokerport": 0}]}';
    assert.deepEqual(summary(readConnections(text)), ['2:15 CONFIG_INVALID_VALUE']);
    assert.deepEqual(codes(readConnections({ brokers: [], directConnectionsToFairComMq: [] })), [
      'CONFIG_REPEATED_KEY',
    ]);
  });

  it('refuses two entries of one name, and a name over 64 bytes', () => {
    assert.deepEqual(codes(readConnections({ brokers: Array(2).fill({ brokerConnectionName: 'a' }) })), [
      'CONFIG_REPEATED_NAME',
    ]);
    for (const read of [(name) => broker({ brokerConnectionName: name }), (name) => database({ databaseName: name })]) {
      accepted(read('é'.repeat(32)));
      assert.match(report(read(`${'é'.repeat(32)}x`)), /65 bytes long, and the limit is 64/);
    }
  });
});

describe("a plugin's settings", () => {
  it('come with its spelling, its defaults and absolute paths', () => {
    assert.deepEqual(settingsOf(database({ type: 'SQLite', PATH: '../till.db', description: 'd' })), {
      path: '/etc/app/till.db',
      setup: 'auto',
    });
    assert.deepEqual(settingsOf(broker({ TLS: { certificateauthoritiesfilename: 'ca.pem' } })), {
      tls: { certificateAuthoritiesFilename: '/etc/app/config/ca.pem' },
    });
  });

  it('are chosen by type', () => {
    assert.deepEqual(codes(database({ type: 'sqlite', path: 'a', url: 'b' })), ['CONFIG_UNKNOWN_KEY']);
    assert.match(
      report(database({ type: 'postgresql' })),
      /Did you mean "postgres"\? Set "type" to "sqlite", "postgres", "parquet" or "jsonl"/,
    );
    assert.match(report(database({ type: undefined })), /"type" is missing/);
    assert.match(report(database({ type: 'sqlite' })), /"path" is missing/);
  });

  it('are checked across keys', () => {
    assert.match(report(broker({ tls: { certificateFilename: 'a' } })), /"privateKeyFilename" is missing/);
    const text = '{"brokers": [{"brokerConnectionName": "a", "embedded": true,\n"Tls": {}}]}';
    assert.deepEqual(summary(readConnections(text)), ['2:8 NO_TLS']);
  });

  it("keep the keys of the user's own maps", () => {
    const headers = JSON.parse('{"__proto__": "p", "a": "1", "A": "2", "description": "d"}');
    assert.deepEqual(settingsOf(broker({ type: 'queue', headers })).headers, headers);
    assert.match(report(broker({ type: 'queue', headers: { a: 1 } })), /"a" must be text/);
  });

  it('give one error for a value that fits none of several forms', () => {
    assert.deepEqual(codes(broker({ type: 'queue', acks: 'some' })), ['CONFIG_INVALID_VALUE']);
  });
});

describe('a variable', () => {
  it('is put in after parsing, once, as it is', () => {
    const env = { A: '"\\$&${B}', B: 'b', EMPTY: '' };
    assert.equal(settingsOf(database({ password: '${A}-${B}${EMPTY}' }, env)).password, '"\\$&${B}-b');
  });

  it('is left alone after a second $, or without a name', () => {
    assert.equal(settingsOf(database({ password: '$${A} $A ${} ${1' })).password, '${A} $A ${} ${1');
  });

  it("survives in a URL's user and password whatever it holds", () => {
    const url = 'postgres://${USER}:${PASSWORD}@${HOST}/shop?password=${PASSWORD}';
    const property = fc.property(fc.string({ unit: 'grapheme' }), fc.string(), (USER, PASSWORD) => {
      const parsed = new URL(settingsOf(database({ url }, { USER, PASSWORD, HOST: '127.0.0.1:5432' })).url);
      assert.deepEqual(
        [
          decodeURIComponent(parsed.username),
          decodeURIComponent(parsed.password),
          parsed.searchParams.get('password'),
          parsed.host,
        ],
        [USER, PASSWORD, PASSWORD, '127.0.0.1:5432'],
      );
    });
    fc.assert(property, { seed: 3 });
  });

  it('may be a whole URL, a number or a flag', () => {
    const URL = 'postgres://u:p%40@127.0.0.1/shop';
    assert.equal(settingsOf(database({ url: '${URL}' }, { URL })).url, URL);
    const settings = settingsOf(broker({ brokerPort: '${PORT}', embedded: '${ON}' }, { PORT: '1884', ON: 'true' }));
    assert.deepEqual(settings, { brokerPort: 1884, embedded: true });
    assert.equal(settingsOf(database({ password: '${PIN}' }, { PIN: '1234' })).password, '1234');
  });

  it('is an error, once, where it is not set', () => {
    const text = '{"brokers": [{"brokerConnectionName": "a",\n"brokerPort": "1${constructor}"}]}';
    assert.deepEqual(summary(readConnections(text)), ['2:17 CONFIG_UNSET_VARIABLE']);
    assert.match(report(database({ type: '${KIND}' })), /KIND is not set/);
  });

  it('is never shown, nor is a secret that stands in the wrong place', () => {
    const env = { SECRET: 'hunter2' };
    const files = [
      broker({ brokerPort: '${SECRET}' }, env),
      broker({ type: '${SECRET}' }, env),
      database({ password: ['hunter2'] }),
      database({ pasword: 'hunter2' }),
      database({ 'postgres://u:hunter2@h': true }),
      readConnections({ databases: ['postgres://u:hunter2@h'], logLevel: 'hunter2' }),
      readConnections('{"databases": [{"password": hunter2}]}'),
    ];
    for (const parsed of files) assert.doesNotMatch(report(parsed), /hunter2/);
  });
});
