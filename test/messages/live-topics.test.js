import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { DATABASE_TYPES, startStack, tableFile } from './live-stack.js';

let stack;
before(async () => {
  stack = await startStack();
});
after(() => stack.close());

const TOPICS = [
  ['12345', '12345'],
  ['', '%empty'],
  ['$SYS/+/#', '%24SYS%2F%2B%2F%23'],
  ['_events', '%5Fevents'],
  ['é\n\u0085\ufdd0\u{1fffe}', 'é%0A%C2%85%EF%B7%90%F0%9F%BF%BE'],
];

for (const type of DATABASE_TYPES) {
  test(`text keys of ${type} reach subscribers on topics of their own`, async (t) => {
    const database = await stack.open(t, type);
    await database.exec('create table zones (zip text primary key)');
    const { subscriber } = await stack.run(t, database, { 'zones.json': tableFile('zones', [{ topic: '{zip}' }]) });
    await database.exec(`insert into zones values ${TOPICS.map(([zip]) => `('${zip}')`)}`);
    const messages = await subscriber.waitFor(TOPICS.length);
    assert.deepEqual(
      messages.map(({ topic, json }) => [json.fields[0].afterValue, topic]),
      TOPICS,
    );
  });
}
