import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { createRandom } from '../support/random.js';
import { DATABASE_TYPES, startStack, tableFile } from './live-stack.js';
import { listOf } from './random-values.js';

let stack;
before(async () => {
  stack = await startStack();
});
after(() => stack.close());

const BAYS = ['north', 'North', 'south', 'east', ''];

/** One condition, as a filter and as SQL that both databases read the same way. */
function randomCondition(random, depth) {
  if (depth > 0 && random.chance(0.7)) {
    const [[a, aSql], [b, bSql]] = listOf(2, () => randomCondition(random, depth - 1));
    return random.pick([
      [`(${a}) && (${b})`, `(${aSql}) and (${bSql})`],
      [`(${a}) || (${b})`, `(${aSql}) or (${bSql})`],
      [`!(${a})`, `not (${aSql})`],
    ]);
  }
  const [n, bay] = [random.integer(-3, 6), random.pick(BAYS)];
  const comparison = random.pick(['<', '<=', '>', '>=', '!=']);
  const same = (text) => [text, text];
  return random.pick([
    [`qty == ${n}`, `qty = ${n}`],
    [`bay == "${bay}"`, `bay = '${bay}'`],
    [`in(qty, ${n}, ${n + 2})`, `qty in (${n}, ${n + 2})`],
    [`!stricmp(bay, "${bay}")`, `lower(bay) = lower('${bay}')`],
    ['match(bay, "*th")', "bay like '%th'"],
    [`strlen(bay) ${comparison} qty`, `length(bay) ${comparison} qty`],
    same(`qty / 2 ${comparison} id % 3`),
    same(`kg * 2 ${comparison} ${n}.5`),
    same(`coalesce(qty, 0) ${comparison} kg`),
    same(`${random.pick(['qty', 'bay', 'kg'])} is ${random.pick(['null', 'not null'])}`),
    same('sealed'),
  ]);
}

function randomWrite(random, type, freshId) {
  const orNull = (value) => (random.chance(0.15) ? 'null' : value);
  const values = {
    qty: orNull(random.integer(-3, 6)),
    kg: orNull(random.integer(-8, 16) / 4),
    bay: orNull(`'${random.pick(BAYS)}'`),
    sealed: orNull(random.chance(0.5)),
  };
  const id = random.integer(1, 25);
  const insert = `into crates values (${id}, ${Object.values(values)})`;
  const column = random.pick(Object.keys(values));
  const some = random.pick([`id = ${id}`, `id % 4 = ${id % 4}`, randomCondition(random, 1)[1]]);
  if (random.chance(0.01)) return type === 'postgres' ? 'truncate crates' : 'delete from crates';
  return random.pick([
    `insert ${insert} on conflict do nothing`,
    `insert ${insert} on conflict (id) do update set ${column} = excluded.${column}`,
    type === 'sqlite' ? `insert or replace ${insert}` : `delete from crates where id = ${id}; insert ${insert}`,
    `update crates set ${column} = ${values[column]} where ${some}`,
    `update crates set qty = 3 - qty where ${some}`,
    `update crates set id = ${freshId} where id = ${id}`,
    `delete from crates where id = ${id}`,
  ]);
}

/** Replays messages strictly: each must start from the row that the ones before it left. */
function replay(messages) {
  const rows = new Map();
  for (const { json } of messages) {
    assert.notEqual(json.operation, 'error');
    assert.equal('before' in json, ['update', 'delete'].includes(json.operation));
    if (json.operation === 'truncate') rows.clear();
    if (json.before) assert.deepEqual(json.before, rows.get(json.before.id));
    if (json.before) rows.delete(json.before.id);
    if (json.after) assert.equal(rows.has(json.after.id), false);
    if (json.after) rows.set(json.after.id, json.after);
  }
  return [...rows.values()].sort((a, b) => a.id - b.id);
}

for (const type of DATABASE_TYPES) {
  test(`${type}: after random writes, each filter's messages add up to what SELECT … WHERE gives`, async (t) => {
    const random = createRandom();
    const database = await stack.open(t, type);
    await database.exec(`
      create table crates (id int primary key, qty int, kg numeric(8, 2), bay text, sealed boolean);
      create table rounds (n int primary key)`);
    const views = listOf(30, (index) => {
      const [recordFilter, where] = index < 6 ? [`qty == ${index}`, `qty = ${index}`] : randomCondition(random, 2);
      const includedFields = random.pick([['id'], ['id', 'bay'], ['id', 'qty', 'bay', 'sealed']]);
      const options = { recordFilter, includedFields, recordFormat: 'row', skipUnchanged: random.chance(0.5) };
      return { where, entry: { topic: `views/${index}`, QoS: 1, ...options } };
    });
    const { subscriber } = await stack.run(t, database, {
      crates: tableFile(
        'crates',
        views.map(({ entry }) => entry),
      ),
      rounds: tableFile('rounds', [{ topic: 'rounds', QoS: 1, recordFormat: 'row' }]),
    });

    let rowsCompared = 0;
    let freshId = 100;
    for (let round = 0; round < 5; round++) {
      for (let transaction = 0; transaction < 25; transaction++) {
        const writes = listOf(random.integer(1, 4), () => randomWrite(random, type, freshId++));
        const begin = type === 'sqlite' ? 'begin immediate' : 'begin';
        await database.exec([begin, ...writes, random.chance(0.1) ? 'rollback' : 'commit'].join(';'));
      }
      await database.exec(`insert into rounds values (${round})`);
      await subscriber.waitFor(({ topic, json }) => topic === 'rounds' && json.after.n === round);
      for (const { where, entry } of views) {
        const rows = await database.query(`select ${entry.includedFields} from crates where ${where} order by id`);
        const replayed = replay(subscriber.messages.filter(({ topic }) => topic === entry.topic));
        assert.deepEqual(replayed, rows, `seed ${random.seed}, round ${round}, filter ${entry.recordFilter}`);
        rowsCompared += rows.length;
      }
    }
    assert.ok(rowsCompared > 100);
  });
}
