import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { FrameCounter } from '../../bench/frame-counter.js';
import { formatCase } from '../../bench/report.js';
import { formatTargets } from '../../bench/targets.js';
import { tempFolder } from '../support/folders.js';
import { outputOf, runProcess } from '../support/processes.js';
import { needs } from '../support/programs.js';
import { createRandom } from '../support/random.js';

const BENCH = fileURLToPath(new URL('../../bench/run.js', import.meta.url));
const rounds = (...rates) => rates.map((rate) => ({ rate }));

test('only whole PUBLISH packets are counted, wherever the stream is split', () => {
  const packet = (header, bodyBytes) => Buffer.concat([Buffer.from(header), Buffer.alloc(bodyBytes, 0x30)]);
  const stream = Buffer.concat([
    packet([0x20, 2], 2),
    packet([0x30, 127], 127),
    packet([0xd0, 0], 0),
    packet([0x31, 0x80, 1], 128),
    packet([0x30, 0x80, 0x80, 1], 16_384),
    packet([0x30, 10], 9),
  ]);
  const random = createRandom();
  for (const largestRead of [1, 2, 3, 50, 1000, 100_000]) {
    const counter = new FrameCounter();
    for (let at = 0, size; at < stream.length; at += size) {
      size = random.integer(1, largestRead);
      counter.push(stream.subarray(at, at + size));
    }
    assert.deepEqual([counter.messages, counter.bodyBytes], [3, 127 + 128 + 16_384]);
  }
});

test('the report gives the median, the range and our ratio to each contender', () => {
  const benchCase = { title: 'Case', columns: [{ key: 'rate', heading: 'rate', range: true, ratio: true }] };
  const table = formatCase(benchCase, { us: rounds(900, 30, 100), peer: rounds(50, 30, 10, 70) }, 'us');
  assert.deepEqual(
    table
      .split('\n')
      .slice(1)
      .map((line) => line.split(/ +/)),
    [
      ['us', '100', '30–900', '1.00'],
      ['peer', '40', '10–70', '2.50'],
    ],
  );
});

test('a target is met, missed or not measured, and a ceiling on memory applies to the worst round', () => {
  const dbnotify = [100, 210, 100].map((peakMegabytes) => ({ rate: 90, peakMegabytes }));
  const table = formatTargets({ 'backlog-qos1': { dbnotify, debezium: rounds(30), 'plain-libraries': rounds(45) } });
  assert.match(table, /rate ÷ Debezium +3\.00 +≥ 3 +met$/m);
  assert.match(table, /QoS 1, rate ÷ plain libraries +2\.00 +≥ 2\.5 +MISSED$/m);
  assert.doesNotMatch(table, /wal2json pipe/);
  assert.match(table, /^\d+ others were not measured\.$/m);
  assert.match(table, /QoS 1, peak MB +210 +< 200 +MISSED$/m);
});

test('saved results are merged, reported and drawn, unless their workloads differ', async () => {
  const folder = tempFolder();
  function save(name, changes, samples) {
    const run = { machine: 'R&D box', changes, results: { 'backlog-qos0': samples } };
    writeFileSync(join(folder, name), JSON.stringify(run));
    return join(folder, name);
  }
  const first = save('first.json', 2000, { dbnotify: rounds(10), 'bare-drain': rounds(1000) });
  const tuned = save('tuned.json', 2000, { dbnotify: rounds(800) });
  const chart = join(folder, 'chart.svg');
  const report = await outputOf(process.execPath, [BENCH, '--from', first, tuned, '--chart', chart]);
  assert.match(report, /bare drain +0\.80 +≥ 0\.75 +met$/m);
  assert.match(readFileSync(chart, 'utf8'), />800<.*>1,000<.*R&#38;D box/s);

  const { status, stderr } = await runProcess(process.execPath, [BENCH, '--from', first, save('other.json', 4000, {})]);
  assert.equal(status, 1);
  assert.match(stderr, /other\.json and .*first\.json differ/);
});

test(
  'the benchmark carries one backlog through contenders that take turns',
  needs('postgres', 'mosquitto'),
  async () => {
    const file = join(tempFolder(), 'results.json');
    const options = '--cases qos0,qos2 --rounds 2 --changes 2000 --json'.split(' ');
    await outputOf(process.execPath, [BENCH, ...options, file]);
    const { results } = JSON.parse(readFileSync(file, 'utf8'));
    assert.deepEqual(
      results['backlog-qos0']['bare-drain'].map(({ changes }) => changes),
      [4000, 4000],
    );
    for (const name of ['dbnotify', 'plain-libraries']) {
      const { messageBytes } = results['backlog-qos2'][name][1];
      assert.ok(messageBytes > 650 && messageBytes < 900, `messages from ${name} have ${messageBytes} bytes`);
    }
  },
);
