import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { needsFull } from '../support/full.js';
import { DEFAULT_SEED } from '../support/random.js';
import { runChaos } from './chaos.js';
import { check } from './checker.js';
import { unexplainedGaps } from './group-checks.js';

describe('a short chaos run', needsFull('postgres', 'mosquitto'), () => {
  test('loses nothing, keeps order, and repeats nothing at QoS 2', async () => {
    const { findings, changes } = await runChaos({ seed: DEFAULT_SEED, changes: 9000, faults: 18 });
    assert.deepEqual(findings, []);
    assert.ok(changes >= 9000);
  });

  test('notices a host that takes unanswered messages for delivered, and an embedded broker that drops its queues', async () => {
    const { findings } = await runChaos({ seed: 1, changes: 14_000, faults: 14, sabotage: 'lose,lose-queues' });
    assert.match(findings.join('\n'), /^mosquitto .*: lost: /m);
    assert.match(findings.join('\n'), /^restless.*: lost: /m);
  });
});

test('the checker names each kind of fault', () => {
  const findings = (arrived, exactlyOnce = true) => {
    const messages = arrived.split(' ').map(([what, changeId = what]) => ({ what, changeId }));
    return check(['a', 'b', 'c'], messages, { exactlyOnce }).findings.map((finding) => finding.split(':')[0]);
  };
  assert.deepEqual(findings('a b c'), []);
  assert.deepEqual(findings('a c'), ['lost']);
  assert.deepEqual(findings('a b x c'), ['never happened']);
  assert.deepEqual(findings('a1 c2 b3'), ['out of order']);
  assert.deepEqual(findings('a2 b1 c3'), ['changeId out of order']);
  assert.deepEqual(findings('a b b c'), ['repeated']);
  assert.deepEqual(findings('a b b c', false), []);
  assert.deepEqual(findings('a b bx c', false), ['repeated under another changeId']);
  assert.deepEqual(findings('a1 b1 c2'), ['changeId out of order', "has another change's changeId"]);
});

test("only a migrated table's own gaps are explained in a group", () => {
  const isFinding = (table, code, message = '') =>
    unexplainedGaps([{ msg: 'gap', table, error: { code, message } }]).length > 0;
  assert.equal(isFinding('public.scraps', 'POSTGRES_TABLE_ALTERED'), false);
  assert.equal(isFinding('public.scraps', 'CHANGES_GAP', 'capture had a gap (POSTGRES_TABLE_ALTERED)'), false);
  assert.equal(isFinding('public.scraps', 'CHANGES_GAP', 'its target no longer holds its position'), true);
  assert.equal(isFinding('public.things', 'POSTGRES_TABLE_ALTERED'), true);
  assert.equal(isFinding(undefined, 'POSTGRES_SLOT_AHEAD'), true);
});
