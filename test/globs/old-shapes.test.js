import assert from 'node:assert/strict';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { STATE_TABLES } from '../../dist/host/state/layout.js';
import { BatchWriter } from '../../dist/notifier/journal/batch-writer.js';
import { Journals } from '../../dist/notifier/journal/journals.js';

test('a start forgets the shapes of many tables, unless the journal has a change', () => {
  const db = new Database(':memory:').exec(STATE_TABLES);
  const state = { db, memory: () => new Map(), write: (work) => work(), writeDurably: (work) => work() };
  const [idle, busy] = ['idle', 'busy'].map((name) => new Journals(state).claim(`x:${name}`, name, new Set()).journal);
  for (let day = 0; day <= 1000; day++) {
    for (const { shapes } of [idle, busy]) shapes.idOf({ schema: '', name: `t${day}`, columns: [] });
  }
  const writer = new BatchWriter(busy.epoch, 1024);
  writer.change('truncate', 2, 0);
  busy.append(writer.finish(), 'position');
  assert.equal(new Journals(state).get(busy.id).shapes.get(2).name, 't0');
  assert.deepEqual(db.prepare('SELECT source, count(*) FROM shapes GROUP BY 1').raw().all(), [[busy.id, 1001]]);
});
