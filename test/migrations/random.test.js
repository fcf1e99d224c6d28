import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as hold } from 'node:timers/promises';
import { connectionsFor, openTable } from '../live-views/tables.js';
import { needsFull, roundsOf } from '../support/full.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startMysql } from '../support/mysql.js';
import { startPostgres } from '../support/postgres.js';
import { needs } from '../support/programs.js';
import { createRandom, DEFAULT_SEED } from '../support/random.js';
import { subscribe } from '../support/subscriber.js';
import { createApplication, leaksIn, NARROW_TOPICS } from './application.js';
import { createCopies } from './copies.js';
import { createMirrors } from './mirrors.js';

/** A resync hides what went wrong before it, so there are several tables, each with few migrations between checks. */
const TABLES = 6;
const DATABASES = [
  { title: 'PostgreSQL 15', type: 'postgres', version: 15 },
  { title: 'PostgreSQL 18', type: 'postgres', version: 18, isRepeat: true },
  { title: 'SQLite', type: 'sqlite' },
  // A round takes longer here, since the gaps of repeated cascades are held back.
  { title: 'MySQL', type: 'mysql', flavour: 'mysql', rounds: 1 },
  { title: 'MariaDB', type: 'mysql', flavour: 'mariadb', rounds: 1, isRepeat: true },
];

async function shake(t, { type, version, flavour, rounds = 2 }, random, steps) {
  const postgres = await startPostgres(version && { version });
  const mysql = flavour && (await startMysql({ flavour }));
  const database = { name: 'shop', type, ...(await openTable[type](t, mysql ?? postgres)) };
  const broker = await startMosquitto();
  const project = createProject();
  const narrow = await subscribe(broker.url, NARROW_TOPICS, { qos: 0 });
  t.after(async () => {
    await Promise.all([project.close(), narrow.close()]);
    await Promise.all([broker.close(), postgres.close(), mysql?.close()]);
  });
  const application = await createApplication(database, { tableCount: TABLES, random, steps });
  const copies = await createCopies(t, { source: database, tables: application.tables, postgres, random, steps });
  const mirrors = await createMirrors(t, { source: database, tables: application.tables, postgres, random, steps });
  const connections = connectionsFor(database, { url: broker.url });
  connections.databases.push(...copies.databases, ...mirrors.databases);
  project.writeConnections(connections);
  application.writeFiles(project, 'main');
  copies.writeFiles(project);
  mirrors.writeFiles(project);

  let host;
  async function start({ waits }) {
    if (host?.running) return;
    steps.push(`-- the host starts${waits ? ', and is ready' : ''}`);
    host = project.start();
    if (waits) await host.ready();
  }
  async function stop(signal) {
    steps.push(`-- the host gets ${signal}`);
    await host.stop(signal);
  }
  const hostEvents = [
    () => stop('SIGKILL'),
    () => stop('SIGTERM'),
    () => stop('SIGKILL').then(() => start({ waits: false })),
    () => start({ waits: true }),
  ];

  for (let round = 0; round <= roundsOf(1, rounds); round++) {
    steps.push(`-- round ${round}`);
    const due = round === 0 ? [] : application.tables.flatMap((table) => Array(random.integer(1, 3)).fill(table));
    while (due.length > 0) {
      const [table] = due.splice(random.integer(0, due.length - 1), 1);
      for (let writes = random.integer(0, 3); writes > 0; writes--) await application.write(table);
      if (random.chance(0.2)) await random.pick(hostEvents)();
      await application.migrate(table);
      await copies.write();
      await mirrors.write();
      for (let writes = random.integer(0, 3); writes > 0; writes--) await application.write(table);
      // No wait for a result: it varies how much the host has seen when the next step comes.
      await hold(random.pick([0, 0, 20, 300]));
    }
    await start({ waits: false });
    await application.expectViews(host, broker.url);
    await copies.expectCopies(project, host);
    await mirrors.expectMirrors(host);
    assert.deepEqual(leaksIn(narrow.messages), []);
  }
  assert.ok(narrow.messages.length > 0);
}

describe('views, copies and mirrors equal their SELECT through writes, migrations, kills and stops', {
  concurrency: true,
}, () => {
  for (const [index, database] of DATABASES.entries()) {
    const programs = database.version ? [`postgres@${database.version}`] : ['postgres'];
    if (database.flavour) programs.push(database.flavour);
    const requirement = (database.isRepeat ? needsFull : needs)('mosquitto', ...programs);
    test(`on ${database.title}`, requirement, async (t) => {
      const steps = [];
      try {
        await shake(t, database, createRandom(DEFAULT_SEED * DATABASES.length + index), steps);
      } catch (cause) {
        throw new Error(`With DBNOTIFY_TEST_SEED=${DEFAULT_SEED}, after:\n${steps.join('\n')}\n${cause.message}`, {
          cause,
        });
      }
    });
  }
});
