import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseFilter } from '../../dist/filters/index.js';
import { TransactionScout } from '../../dist/notifier/delivery/transaction-scout.js';
import { BatchWriter } from '../../dist/notifier/journal/batch-writer.js';
import { stampAt } from '../../dist/notifier/journal/journal-cursor.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { entryOf, ORIGIN, shapeOf } from './fixtures.js';

const SHAPE = shapeOf({ id: 'smallint' });

/** Each word is a batch: `x` passes the filter, `.` does not, `r` is an existing row, `g` a gap and `|` a commit. */
function scoutOf(text) {
  const batches = [];
  const journal = { head: 0, tail: 0, shapes: { get: () => SHAPE }, endsInsideTransaction: () => !text.endsWith('|') };
  journal.read = (change) => batches.findLast(({ first }) => first <= change);
  const writer = new BatchWriter(1);
  let position = 1n;
  for (const word of text.split(' ')) {
    for (const letter of word) {
      if (letter === '|') position++;
      if (letter === 'g') writer.epoch++;
      if (letter === '|') continue;
      writer.begin({ position: 'rg'.includes(letter) ? 0n : position, committedAtMs: 1 });
      writer.change({ r: 'existing', g: 'gap' }[letter] ?? 'insert', 1, 0);
      writer.row([letter === '.' ? '0' : '1']);
    }
    batches.push({ ...writer.take(), first: journal.head });
    journal.head += batches.at(-1).count;
  }
  const compiled = compileRoute(entryOf({ filter: parseFilter('id == 1') }), ORIGIN, SHAPE);
  const scout = new TransactionScout({ record: { table: SHAPE }, fit: { compile: () => compiled } }, journal);
  return { journal, scout, ask: (change) => scout.isLast(stampAt(journal, change).transaction, change) };
}

test('the last message is the same in whatever order changes are made again', () => {
  const { ask } = scoutOf('x. rr .x g x.. r .|x|.x|');
  const expected = new Map([
    [0, false],
    [5, false],
    [7, true],
    [12, true],
    [14, true],
  ]);
  for (const change of [0, 5, 7, 12, 14, 7, 7, 0, 14, 5]) assert.equal(ask(change), expected.get(change), `${change}`);
});

test('a long tail is read once, a part at a time, and an open one is waited for', () => {
  const { journal, scout, ask } = scoutOf(`x${'.'.repeat(25_000)}`);
  const looks = [1, 2, 3, 4].map(() => [ask(0), scout.looked]);
  assert.deepEqual(
    looks,
    [10_000, 10_000, 5000, 0].map((count) => [undefined, count]),
  );
  assert.equal(journal.awaitedHead, journal.head);
  journal.endsInsideTransaction = () => false;
  assert.equal(ask(0), true);
});
