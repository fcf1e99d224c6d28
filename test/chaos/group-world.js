// A failover group of three, each member behind proxies of its own, with its two databases, broker and target.
import { createApplication } from '../migrations/application.js';
import { createGroup } from '../support/group.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startMysql } from '../support/mysql.js';
import { startPostgres } from '../support/postgres.js';
import { startProxy } from '../support/proxy.js';
import { createRandom } from '../support/random.js';
import { openMysql, openPostgres } from './databases.js';
import { breakageOf, SAMPLE } from './world.js';

const MEMBERS = 3;
/** Small statements keep a light load steady. */
const STATEMENT_SCALE = 0.15;
const COLUMNS = 'id int primary key, grp int not null, token bigint not null';

/** The tables that are copied, with the rows of their live views. Only `scraps` is migrated and truncated. */
export const COPIED = { things: SAMPLE, scraps: { filter: '', where: '1 = 1' } };

function configOf(databases) {
  const [tables, jobs] = [{}, {}];
  const common = { brokerConnectionName: 'broker', recordFormat: 'row', QoS: 1 };
  for (const { name: databaseName } of databases) {
    const job = (tableName, table, mode) => ({
      version: 'v1.0',
      source: { dbnotify: { databaseName, tableName, includeExistingRecords: true } },
      target: { database: { connection: 'target', tables: [{ table, mode }] } },
    });
    for (const [tableName, { filter: recordFilter }] of Object.entries(COPIED)) {
      const name = `${databaseName}_${tableName}`;
      const view = { topic: `rows/${name}/{id}`, recordFilter, includeExistingRecords: true, retain: true };
      const entries = tableName === 'things' ? [view, { topic: `chaos/${databaseName}` }] : [view];
      tables[name] = { databaseName, tableName, publishMqttMessages: entries.map((it) => ({ ...common, ...it })) };
      jobs[`${name}.yaml`] = job(tableName, name, { merge: { match_columns: ['id'] } });
    }
    jobs[`${databaseName}_log.yaml`] = job('things', `${databaseName}_log`, 'insert');
    jobs[`${databaseName}_mirror.yaml`] = {
      source: { mirror: { databaseName, tables: Object.keys(COPIED) } },
      target: { mirror: { connection: 'target', schema: `mirror_${databaseName}` } },
    };
  }
  return { tables, jobs };
}

export async function createGroupWorld(seed, sabotage) {
  const [postgres, mysql, mosquitto] = await Promise.all([startPostgres(), startMysql(), startMosquitto()]);
  const pg = await openPostgres(postgres, createRandom(seed + 1), STATEMENT_SCALE);
  const my = await openMysql({ primary: mysql }, createRandom(seed + 2), STATEMENT_SCALE);
  await my.run('grant create, insert, update, delete on _dbnotify_groups to cdc');
  const databases = [pg, my];
  const target = await postgres.createDatabase();
  for (const [index, database] of databases.entries()) {
    const { name } = database;
    await database.run(`create table scraps (${COLUMNS})`);
    // The log has no key, so that a repeat would show.
    await target.query(`create table ${name}_things (${COLUMNS}); create table ${name}_scraps (${COLUMNS});
      create table ${name}_log (token bigint, _operation text, _change_id text)`);
    database.random = createRandom(seed + 3 + index);
    database.application = await createApplication(database, { tableCount: 2, random: database.random });
  }

  const group = createGroup(configOf(databases));
  const ports = { pg: postgres.port, my: mysql.port, target: postgres.port, broker: mosquitto.port };
  for (let count = 0; count < MEMBERS; count++) {
    const proxies = {};
    for (const [name, port] of Object.entries(ports)) proxies[name] = await startProxy(port);
    const connections = {
      databases: [
        { databaseName: pg.name, type: 'postgres', url: proxies.pg.route(pg.url) },
        { databaseName: my.name, type: 'mysql', url: proxies.my.route(mysql.url('shop', 'cdc:password')) },
        { databaseName: 'target', type: 'postgres', url: proxies.target.route(target.url) },
      ],
      brokers: [{ brokerConnectionName: 'broker', url: proxies.broker.route(mosquitto.url) }],
    };
    const member = Object.assign(group.add({ connections }), { proxies });
    for (const { application } of databases) application.writeFiles(member, 'broker');
  }

  const hosts = [];
  return {
    ...{ group, databases, target, mosquitto },
    /** Of every process that a member has had. */
    logs: () => hosts.flatMap(({ pid, logs }) => logs.map((entry) => ({ pid, ...entry }))),
    /** The member that was elected last, while it leads. One that was silent may not know yet that it has lost. */
    leaderOf({ name }) {
      const last = ({ host }, msg) => host.logs.findLast((entry) => entry.database === name && msg.test(entry.msg));
      const electedAt = (member) => last(member, /^leading$/)?.time ?? 0;
      const [member] = group.members.toSorted((a, b) => electedAt(b) - electedAt(a));
      const leads = member.host.running && last(member, /^lead(ing| lost| handed over)$/)?.msg === 'leading';
      return leads ? member : undefined;
    },
    start(member) {
      const joined = member.join(breakageOf(sabotage));
      hosts.push(member.host);
      return joined;
    },
    async close() {
      await group.close();
      const proxies = group.members.flatMap((member) => Object.values(member.proxies));
      await Promise.all([postgres, mysql, mosquitto, ...proxies].map((each) => each.close()));
    },
  };
}
