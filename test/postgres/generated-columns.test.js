import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { needs } from '../support/programs.js';
import { afterOf, CONCURRENCY, ITEMS, useScenarios } from './scenario.js';

const generated = (table, kind) =>
  `create table ${table} (id int primary key, n int, twice int generated always as (n * 2) ${kind});
   insert into ${table} values (1, 1);`;

describe('generated columns before PostgreSQL 18', needs('postgres@15', 'mosquitto'), () => {
  const { scenario } = useScenarios({ version: 15 });

  it('are left out, and naming one is an error that says why', async (t) => {
    const s = await scenario(t, { sql: generated('items', 'stored') });
    const host = await s.start();
    const entry = await host.applyTable('named', s.tableFile('items', { includedFields: ['twice'] }));
    assert.equal(entry.msg, 'config rejected');
    assert.match(JSON.stringify(entry), /generated column/);
    await s.db.query('update items set n = 2');
    assert.deepEqual(afterOf(await s.message('update 1')), { id: 1, n: 2 });
  });
});

describe('PostgreSQL 18', { ...needs('postgres@18', 'mosquitto'), concurrency: CONCURRENCY }, () => {
  const { scenario } = useScenarios({ version: 18 });

  it('sends a stored generated column, and updates keep working', async (t) => {
    const s = await scenario(t, { sql: generated('items', 'stored') });
    await s.start();
    await s.db.query('update items set n = 2');
    const { fields } = await s.message('update 1');
    assert.deepEqual([fields[2].beforeValue, fields[2].afterValue], [2, 4]);
  });

  it('rejects each table whose updates would fail, with nothing changed', async (t) => {
    const s = await scenario(t, {
      sql: `${ITEMS} ${generated('computed', 'virtual')} ${generated('shared', 'stored')}
        create table listed (id int primary key, n int); insert into listed values (1, 1);
        create publication theirs for table shared, listed (id)`,
    });
    const host = await s.start();
    for (const table of ['computed', 'shared', 'listed']) {
      const entry = await host.applyTable(table, s.tableFile(table));
      assert.match(JSON.stringify(entry), /POSTGRES_WOULD_BREAK_WRITES/);
      assert.equal(await s.identity(table), 'd');
      assert.equal((await s.db.query(`update ${table} set n = 2`)).rowCount, 1);
    }
    assert.deepEqual(await s.published(), ['items']);
  });

  for (const [what, change] of [
    ['a virtual column', 'alter table items add twice int generated always as (id * 2) virtual'],
    ['a column list', 'create publication theirs for table items (id)'],
  ]) {
    it(`lets go of a table when ${what} added later would make its updates fail`, async (t) => {
      const s = await scenario(t, { sql: `${ITEMS} insert into items values (1)` });
      await s.start();
      await s.db.query(change);
      const { error } = await s.message('error POSTGRES_TABLE_STOPPED');
      assert.equal(error.data.cause, 'POSTGRES_WOULD_BREAK_WRITES');
      assert.equal((await s.db.query(`update items set note = 'a'`)).rowCount, 1);
    });
  }
});
