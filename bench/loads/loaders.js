// Those who take part in a load. Each has `load({database, csvPath, rows, …})`, which fills `orders` and may resolve to
// what it used, and perhaps `prepare`, which is not timed.
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { COMMAND, createProject } from '../../test/support/host.js';
import { runProcess } from '../../test/support/processes.js';
import { ORDER_NAMES } from './order-files.js';

/** Row-by-row inserts get this share of the rows, since all would take minutes. */
const ROW_BY_ROW_SHARE = 0.03;

export const psqlCopy = {
  name: 'psql-copy',
  note: "psql's \\copy of the same rows from a local CSV file",
  async load({ database, csvPath, times = 1 }) {
    await database.psql(`\\copy orders from '${csvPath}' csv\n`.repeat(times), { timeoutMs: 0 });
  },
};

/** Every other row is there already, so half are updates and half inserts. */
export const HALF_PRESENT = {
  prepare: ({ database, rows }) =>
    database.psql(`insert into orders (id) select generate_series(2, ${rows}, 2);
      alter table orders add primary key (id); analyze orders`),
  countSql: 'select count(sku) from orders',
};

export const psqlMerge = {
  name: 'psql-merge',
  note: "psql's \\copy into a temporary table, then ANALYZE and one MERGE, in one transaction",
  ...HALF_PRESENT,
  async load({ database, csvPath }) {
    const script = `begin;
      create temporary table staged (like orders) on commit drop;
      \\copy staged from '${csvPath}' csv
      analyze staged;
      merge into orders using staged on orders.id = staged.id
        when matched then update set ${ORDER_NAMES.slice(1).map((name) => `${name} = staged.${name}`)}
        when not matched then insert values (${ORDER_NAMES.map((name) => `staged.${name}`)});
      commit;`;
    await database.psql(script, { timeoutMs: 0 });
  },
};

export const rowInserts = {
  name: 'row-inserts',
  note: 'one prepared INSERT for each row through pg, all in one transaction',
  async load({ database, csvPath, rows }) {
    const client = await database.connect();
    const text = `insert into orders values (${ORDER_NAMES.map((_, index) => `$${index + 1}`)})`;
    let count = 0;
    await client.query('begin');
    for await (const line of createInterface({ input: createReadStream(csvPath) })) {
      await client.query({ name: 'row', text, values: line.split(',') });
      if (++count >= rows * ROW_BY_ROW_SHARE) break;
    }
    await client.query('commit');
    await client.end();
    return { rows: count };
  },
};

/** `dbnotify load`, from start to exit. `jobOf(setting)` gives a job file's name and text, or `argsOf` the arguments. */
export const dbnotifyLoad = (name, jobOf, more = {}) => ({
  name,
  isOurs: true,
  ...more,
  async load(setting) {
    const { database, profile, connections, moreDatabases = [] } = setting;
    const databases = [{ databaseName: 'warehouse', type: 'postgres', url: database.url }, ...moreDatabases];
    const project = createProject({ connections: { databases, ...connections } });
    const nodeArgs = [`--import=${new URL('report-usage.js', import.meta.url)}`];
    if (profile) nodeArgs.push('--cpu-prof', `--cpu-prof-dir=${profile.folder}/${profile.name}-${name}`);
    const what = more.argsOf?.(setting) ?? [project.writeJob(...jobOf(setting))];
    const args = [...nodeArgs, COMMAND, 'load', ...what, '--config', project.configDir];
    const { status, stdout, stderr } = await runProcess(process.execPath, args, { cwd: project.folder, timeoutMs: 0 });
    await project.close();
    if (status !== 0) throw new Error(`${name} failed (${status}):\n${stdout}${stderr}`);
    const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(/^usage (.*)$/m.exec(stderr)[1]);
    return { cpuMs: (userCPUTime + systemCPUTime) / 1000, peakBytes: maxRSS * 1024 };
  },
});
