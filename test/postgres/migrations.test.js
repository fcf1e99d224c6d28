import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { expectRetained } from '../live-views/retained-set.js';
import { needsFull } from '../support/full.js';
import { needs } from '../support/programs.js';
import { useScenarios } from './scenario.js';

const PLAIN = `create table $t (id int primary key, n int, note varchar(9), hidden text);
  insert into $t values (1, 2, 'a', 'x'), (2, 3, 'b', 'y');`;
const ENUM = `create type $t_mood as enum ('a', 'b'); create table $t (id int primary key, mood $t_mood, moods $t_mood[]);
  insert into $t values (1, 'a', '{b}');`;
const PARTITIONED = `create table $t (id int primary key, n int) partition by range (id);
  create table $t_low partition of $t for values from (0) to (10);
  create table $t_high partition of $t for values from (10) to (20); insert into $t values (1, 1), (11, 1);
  create table $t_loose (id int not null, n int); insert into $t_loose values (21, 1);`;
const INHERITED = `${PLAIN} create table $t_child (extra text, hidden text, note varchar(9), n int, id int not null);
  alter table $t_child inherit $t; insert into $t_child (id, n, extra) values (3, 3, 'not of the parent');
  create table $t_loose (like $t); insert into $t_loose values (4, 4);`;
const ATTACH = 'alter table $t attach partition $t_loose for values from (20) to (30)';

/** Each is a table, and then transactions. */
const ALTERING = {
  added: [PLAIN, 'alter table $t add c int default 7'],
  added_volatile: [PLAIN, 'alter table $t add c uuid default gen_random_uuid()'],
  dropped: [PLAIN, 'alter table $t drop note'],
  renamed: [PLAIN, 'alter table $t rename note to text'],
  renamed_key: [PLAIN, 'alter table $t rename id to code', 'insert into $t values (3)'],
  renamed_and_back: [PLAIN, 'alter table $t rename n to m; update $t set m = 9; alter table $t rename m to n'],
  added_and_dropped: [PLAIN, 'alter table $t add c int; update $t set c = 1; alter table $t drop c'],
  retyped: [PLAIN, 'alter table $t alter n type bigint using n * 100'],
  rewritten: [PLAIN, 'alter table $t alter n type int using n * 100'],
  rewritten_key: [PLAIN, 'update $t set n = 0', 'alter table $t alter id type int using id + 100'],
  relabelled: [ENUM, `alter type $t_mood rename value 'a' to 'z'`],
  relabelled_in_array: [ENUM, `alter type $t_mood rename value 'b' to 'z'`],
  labelled_and_relabelled: [
    ENUM,
    `alter type $t_mood add value 'c'`,
    `update $t set mood = 'c'`,
    `alter type $t_mood rename value 'c' to 'z'`,
  ],
  attached: [PARTITIONED, ATTACH],
  created_and_attached: [
    PARTITIONED,
    `create table $t_new (like $t); insert into $t_new values (31);
     alter table $t attach partition $t_new for values from (30) to (40)`,
  ],
  attached_for_a_time: [PARTITIONED, `${ATTACH}; insert into $t values (22); alter table $t detach partition $t_loose`],
  detached: [PARTITIONED, 'insert into $t values (12)', 'alter table $t detach partition $t_high'],
  detached_for_a_time: [
    PARTITIONED,
    `alter table $t detach partition $t_high; update $t_high set n = 5;
     alter table $t attach partition $t_high for values from (10) to (20)`,
  ],
  partition_dropped: [PARTITIONED, 'drop table $t_high'],
  partition_truncated: [PARTITIONED, 'insert into $t values (12)', 'truncate $t_high'],
  partitions_rewritten: [PARTITIONED, 'alter table $t alter n type int using n * 100'],
  child_created: [INHERITED, 'create table $t_new () inherits ($t_child); insert into $t_new (id) values (9)'],
  child_joined: [INHERITED, 'alter table $t_loose inherit $t'],
  child_left: [INHERITED, 'alter table $t_child no inherit $t', 'update $t_child set n = 8'],
  child_dropped: [INHERITED, 'drop table $t_child'],
  child_truncated: [INHERITED, 'truncate $t_child'],
  parent_truncated: [INHERITED, 'truncate only $t'],
  parent_renamed: [INHERITED, 'update $t set n = 8', 'alter table $t rename n to m', 'update $t set m = 9'],
};

const HARMLESS = {
  indexed: [PLAIN, 'create index on $t (n)', 'reindex table $t'],
  commented: [PLAIN, `comment on table $t is 'x'; comment on column $t.n is 'y'; grant select (n) on $t to public`],
  constrained: [
    PLAIN,
    'alter table $t add check (n > 0), add unique (note), alter n set not null, alter n set default 1',
  ],
  widened: [PLAIN, 'alter table $t alter note type varchar(99)', 'alter table $t alter note type text'],
  vacuumed: [PLAIN, 'vacuum full analyze $t', 'cluster $t using $t_pkey'],
  labelled: [ENUM, `alter type $t_mood add value 'c' before 'b'`, `update $t set mood = 'c'`],
  partitioned: [
    PARTITIONED,
    'create table $t_new partition of $t for values from (30) to (40); insert into $t values (31)',
  ],
  truncated: [PARTITIONED, 'truncate $t; insert into $t values (2)'],
  inherited: [INHERITED, 'update $t set n = 7', 'insert into $t_child (id) values (5)', 'delete from $t where id = 3'],
  family_truncated: [INHERITED, 'truncate $t', 'insert into $t_child (id) values (5)'],
};

for (const version of [undefined, 18]) {
  const requirement = version ? needsFull(`postgres@${version}`, 'mosquitto') : needs('postgres', 'mosquitto');
  describe(`migrations on PostgreSQL ${version ?? ''}`, { ...requirement, concurrency: true }, () => {
    const { servers, scenario } = useScenarios({ version });

    async function liveViews(t, cases) {
      const tables = Object.keys(cases);
      const sql = tables.map((table) => cases[table][0].replaceAll('$t', table)).join('\n');
      const s = await scenario(t, { sql, tables });
      const topic = (table, level) => `${s.db.name}/${table}/${level}`;
      const view = { retain: true, includeExistingRecords: true, recordFormat: 'row' };
      const plain = { includePrimaryKey: undefined, tagChanges: undefined };
      for (const table of tables) {
        s.project.writeTable(table, s.tableFile(table, { topic: topic(table, '{id}'), ...view, ...plain }));
      }
      async function expectViews(host) {
        const expected = {};
        for (const table of tables) {
          for (const { row } of await s.db.query(`select to_json(t) as row from ${table} t`)) {
            expected[topic(table, row.id ?? row.code)] = row;
          }
        }
        await expectRetained(host, servers.broker.url, `${s.db.name}/#`, expected);
      }
      async function migrate() {
        for (const table of tables)
          for (const step of cases[table].slice(1)) await s.db.query(step.replaceAll('$t', table));
      }
      return { s, expectViews, migrate };
    }

    for (const when of ['running', 'stopped']) {
      it(`leave each live view equal to its SELECT with the host ${when}, and only harmless ones go untold`, async (t) => {
        const last = { last: [PLAIN] };
        const { s, expectViews, migrate } = await liveViews(t, { ...HARMLESS, ...ALTERING, ...last });
        let host = await s.start();
        await expectViews(host);
        if (when === 'stopped') await s.stop(host, 'kill');
        await migrate();
        if (when === 'stopped') host = await s.start();
        await expectViews(host);
        await s.db.query('alter table last drop note');
        await expectViews(host);
        const told = new Set(
          host.logs
            .filter(({ msg }) => msg === 'gap')
            .map((gap) => gap.table?.split('.')[1] ?? assert.fail(JSON.stringify(gap))),
        );
        assert.deepEqual(
          Object.keys({ ...ALTERING, ...last }).filter((table) => !told.has(table)),
          [],
        );
        assert.deepEqual(
          Object.keys(HARMLESS).filter((table) => told.has(table)),
          [],
        );
        assert.ok(s.subscriber.messages.every(({ payload }) => !payload.includes('not of the parent')));
      });
    }

    it('report an operation that was switched off and on while the host was stopped', async (t) => {
      const s = await scenario(t);
      await s.stop(await s.start());
      const publish = (what) => s.db.query(`alter publication ${s.slotName} set (publish = '${what}')`);
      await publish('update');
      await s.db.query('insert into items values (1)');
      await publish('insert, update, delete, truncate');
      await s.start();
      await s.message('error POSTGRES_TABLE_INTERRUPTED');
    });

    it('give back a child that has left or whose parent has no file, and keep one that has a file', async (t) => {
      const s = await scenario(t, {
        sql: `create table items (id int); create table other (id int); create table kept () inherits (items);
          create table leaving () inherits (items); create table unnamed () inherits (items)`,
        tables: ['items', 'kept'],
      });
      await s.start();
      await s.db.query('insert into kept values (1)');
      const topics = (await s.subscriber.waitFor(2)).map(({ topic }) => topic.split('/')[1]);
      assert.deepEqual(topics.sort(), ['items', 'kept']);
      await s.db.query('alter table leaving no inherit items');
      await s.until(`select relreplident = 'd' from pg_class where relname = 'leaving'`);
      assert.deepEqual(await s.published(), ['items', 'kept', 'unnamed']);
      s.project.removeTable('items');
      await s.until(`select bool_and(relreplident = 'd') from pg_class where relname in ('items', 'unnamed')`);
      assert.deepEqual(await s.published(), ['kept']);
    });
  });
}
