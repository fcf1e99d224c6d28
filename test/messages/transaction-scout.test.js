import assert from 'node:assert/strict';
import { test } from 'node:test';
import { NotifyError } from '../../dist/base/notify-error.js';
import { parseFilter } from '../../dist/filters/index.js';
import { JournalLimits } from '../../dist/host/journal-limits.js';
import { Feed } from '../../dist/notifier/delivery/feed.js';
import { Route } from '../../dist/notifier/delivery/route.js';
import { TransactionScout } from '../../dist/notifier/delivery/transaction-scout.js';
import { BatchWriter } from '../../dist/notifier/journal/batch-writer.js';
import { stampAt } from '../../dist/notifier/journal/journal-cursor.js';
import { compileRoute } from '../../dist/notifier/routes/compile-route.js';
import { waitUntil } from '../support/wait.js';
import { entryOf, ORIGIN, shapeOf } from './fixtures.js';

const SHAPE = shapeOf({ id: 'smallint' });

/** Each word is a batch: `x` passes the filter, `.` does not, `r` is an existing row, `g` a gap and `|` a commit. */
function scoutOf(text, isPartial = false) {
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
  const compiled = compileRoute(entryOf({ filter: parseFilter('id == 1'), markTransactions: true }), ORIGIN, SHAPE);
  const mismatch = new NotifyError({ code: 'FIELD_UNKNOWN', message: '', remedy: '' });
  const route = new Route(1, { table: SHAPE, from: 0, apart: false, redo: [], notices: [] });
  route.fit = { definition: {}, compile: (_, partial) => (isPartial && !partial ? mismatch : compiled) };
  const scout = new TransactionScout(route, journal);
  return { journal, route, scout, ask: (change) => scout.isLast(stampAt(journal, change).transaction, change) };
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

test('a backlog from before a field was added still has its last message', () => {
  const { ask } = scoutOf('x.x..|', true);
  assert.deepEqual([ask(0), ask(2)], [false, true]);
});

/** An entry with marks, on a connected broker and a journal of 1 MiB. `sent` has each mark, or an error's code. */
function feedOf(text, config, disk) {
  const { journal, route } = scoutOf(text);
  Object.assign(journal, { sizeBytes: 2 ** 20, tailForSize: () => journal.head, trim() {} });
  const sent = [];
  const maker = {
    hasRoom: true,
    countChange() {},
    wantPart() {},
    change: (_route, compiled, change, _at, isLast) => compiled.givesMessage(change) && sent.push(isLast),
    error: (_, { error }) => sent.push(error.code),
  };
  const feed = new Feed(journal, 0, { maker, changed() {} });
  feed.setRoutes([route]);
  const wake = () => {
    while (feed.fill());
  };
  const backlog = { feedOf: () => feed, undelivered: { beforeTrim() {} }, saveAll() {} };
  const brokers = { wake, backlogs: [backlog], linkOf: () => ({ connected: true }) };
  const limits = new JournalLimits({ state: { disk }, log: { error() {} }, gaps: { report() {} } }, config);
  const review = () => {
    limits.room(journal);
    limits.review({ brokers, readers: { of: () => [] } });
  };
  wake();
  return { journal, route, feed, sent, wake, review };
}

test('a refused message is made again with the same mark, while a later one waits', () => {
  const { route, feed, sent, wake } = feedOf('xx.|x.', {}, {});
  assert.deepEqual(sent.splice(0), [false, true]);
  for (const change of [1, 0]) route.redoLater(change, 0, Buffer.from('t'));
  wake();
  assert.deepEqual([sent, route.oldestNeeded(feed.position)], [[false, true], 3]);
});

test('a wait that keeps capture paused on a low disk is given up, with an error', async () => {
  const { journal, route, feed, sent, review } = feedOf('xx. ..', { maxBytes: 2 ** 30 }, { hasRoom: false });
  assert.deepEqual(sent, [false]);
  await waitUntil(() => review() ?? sent.length > 1, 'the held message');
  assert.deepEqual(sent, [false, false, 'TRANSACTION_END_UNKNOWN']);
  assert.equal(route.oldestNeeded(feed.position), journal.head);
});

test('a full journal does not at once skip an entry that has only waited for its mark', () => {
  const { journal, sent, review } = feedOf('x. ..', { maxBytes: 1, whenFull: 'skip' }, { hasRoom: true });
  // As when another batch has come, and the window has had no room since.
  journal.awaitedHead = -1;
  review();
  assert.deepEqual(sent, []);
});
