import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { FrameCounter } from '../../bench/frame-counter.js';
import { formatCase } from '../../bench/report.js';
import { tempFolder } from '../support/folders.js';
import { outputOf } from '../support/processes.js';
import { needs } from '../support/programs.js';
import { createRandom } from '../support/random.js';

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
  const rounds = (...rates) => rates.map((rate) => ({ rate }));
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

test('the benchmark carries a small backlog through each peer', needs('postgres', 'mosquitto'), async () => {
  const file = join(tempFolder(), 'results.json');
  const options = '--cases qos1 --contenders plain,bare --rounds 1 --changes 2000 --json'.split(' ');
  await outputOf(process.execPath, [fileURLToPath(new URL('../../bench/run.js', import.meta.url)), ...options, file]);
  const samples = JSON.parse(readFileSync(file, 'utf8')).results['backlog-qos1'];
  assert.ok(samples['bare-drain'][0].rate > 0);
  const { messageBytes } = samples['plain-libraries'][0];
  assert.ok(messageBytes > 650 && messageBytes < 900, `messages have ${messageBytes} bytes`);
});
