import { isDeepStrictEqual } from 'node:util';
import { expectRetained } from '../live-views/retained-set.js';
import { waitUntil } from '../support/wait.js';
import { check, expectedMessages, LAST_TOKEN } from './checker.js';
import { COPIED } from './group-world.js';

const MIGRATED = /(^|\.)(scraps|t\d+)$/;
/** A new partition that is written before a leader has set it up logs no old rows. */
const OF_A_MIGRATION =
  /_TABLE_(ALTERED|INTERRUPTED|RENAMED|STOPPED|GONE)|MYSQL_CASCADE|CHANGES_PASSED_OVER|OLD_ROW_MISSING .* of public\.t\d/;

/** A job's gap names the gap in capture that caused it. */
export function unexplainedGaps(logs) {
  return logs
    .filter(({ msg }) => msg === 'gap')
    .filter(({ table = '', error }) => !MIGRATED.test(table) || !OF_A_MIGRATION.test(`${error.code} ${error.message}`))
    .map(({ database, table, job, error }) => `gap in ${[database, table, job]}: ${error.code} ${error.message}`);
}

const numbers = (rows) =>
  rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, Number(value)])));

async function expectRows(target, sql, expected) {
  let rows;
  const isEqual = async () => {
    rows = numbers(await target.query(sql));
    return isDeepStrictEqual(rows, expected);
  };
  await waitUntil(isEqual, () => {
    const at = [...expected, undefined].findIndex((row, index) => !isDeepStrictEqual(row, rows[index]));
    return `${sql}: ${rows.length} rows for ${expected.length}, [wanted, held] ${JSON.stringify([expected[at], rows[at]])}`;
  });
}

/** The topic and the insert job against the database's history. */
async function checkHistory({ target }, database, log) {
  const { name } = database;
  const topic = `chaos/${name}`;
  const findings = [];
  const hasLogged = async () => (await target.query(`select 1 from ${name}_log where token = ${LAST_TOKEN}`)).length;
  await waitUntil(() => log.finished.has(topic) && hasLogged(), `the last row of ${name}`).catch((error) =>
    findings.push(error.message),
  );
  const history = await database.history();
  const expected = expectedMessages(history, () => true);
  const arrived = log.byTopic.get(topic) ?? [];
  const messages = check(expected, arrived, { exactlyOnce: false });

  // A row of the log has only one token, and the same `changeId` as its message.
  const asLogged = (what) => what.replace(/^\d+>(?=\d)/, 'update ');
  const spell = {
    insert: (token) => `>${token}`,
    update: (token) => `update ${token}`,
    delete: (token) => `${token}>`,
  };
  const rows = await target.query(`select * from ${name}_log order by _change_id`);
  const logged = rows.map((row) => ({ what: spell[row._operation](row.token), changeId: row._change_id }));
  const job = check(expected.map(asLogged), logged, { exactlyOnce: true });
  const ids = new Map(arrived.map(({ what, changeId }) => [asLogged(what), changeId]));
  const others = logged.filter(({ what, changeId }) => (ids.get(what) ?? changeId) !== changeId);
  if (others.length > 0) job.findings.push(`not its message's changeId: ${others.length}, such as ${others[0].what}`);

  const results = Object.entries({ [topic]: messages, [`job ${name}_log`]: job });
  return {
    changes: history.length,
    topics: results.map(([receiver, { repeats }]) => ({ receiver, expected: expected.length, repeats })),
    findings: [...findings, ...results.flatMap(([receiver, it]) => it.findings.map((each) => `${receiver}: ${each}`))],
  };
}

/** Live views, merge jobs and the mirror against their SELECT. A wrong one shows only when the wait for it runs out. */
async function checkCopies({ target, mosquitto }, { name, select, application }) {
  const checks = { 'a migrated live view': () => application.expectViews({ waitUntil }, mosquitto.url) };
  for (const [table, { where }] of Object.entries(COPIED)) {
    const rows = numbers(await select(`select * from ${table} order by id`));
    const inView = numbers(await select(`select * from ${table} where ${where}`));
    const topic = `rows/${name}_${table}`;
    const retained = Object.fromEntries(inView.map((row) => [`${topic}/${row.id}`, row]));
    const merged = rows.map(({ id, grp, token }) => ({ id, grp, token }));
    Object.assign(checks, {
      [`the live view of ${table}`]: () => expectRetained({ waitUntil }, mosquitto.url, `${topic}/+`, retained),
      [`the copy of ${table}`]: () => expectRows(target, `select * from ${name}_${table} order by id`, merged),
      [`the mirror of ${table}`]: () => expectRows(target, `select * from mirror_${name}.${table} order by id`, rows),
    });
  }
  const findingOf = ([what, expect]) =>
    expect().then(
      () => [],
      (error) => `${name}: ${what} is wrong: ${error.message}`,
    );
  return (await Promise.all(Object.entries(checks).map(findingOf))).flat();
}

/** Call it once the writes have ended. Resolves to `{changes, topics, findings}`. */
export async function checkDatabase(world, database, log) {
  await database.run(`insert into things values (-1, 0, ${LAST_TOKEN})`);
  const result = await checkHistory(world, database, log);
  if (result.findings.length === 0) result.findings = await checkCopies(world, database);
  return result;
}
