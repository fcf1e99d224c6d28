import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { expectRetained } from '../live-views/retained-set.js';
import { connectionsFor, openTable } from '../live-views/tables.js';
import { tempFolder } from '../support/folders.js';
import { needsFull } from '../support/full.js';
import { createProject } from '../support/host.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { runProcess } from '../support/processes.js';
import { findProgram } from '../support/programs.js';

/** Each migration's operations, and then a write through the model as it is by then. */
const MIGRATIONS = [
  [
    `migrations.CreateModel('Item', [('id', models.AutoField(primary_key=True)), ('name', models.CharField(max_length=20)),
      ('qty', models.IntegerField()), ('note', models.TextField(null=True))])`,
    "items.bulk_create([items.model(name=f'n{n}', qty=n, note='old') for n in range(1, 9)])",
  ],
  ["migrations.AddField('Item', 'colour', models.TextField(null=True))", "items.filter(qty=2).update(colour='red')"],
  ["migrations.RemoveField('Item', 'note')", "items.create(name='late', qty=20)"],
  ["migrations.RenameField('Item', 'name', 'title')", "items.filter(qty=3).update(title='renamed')"],
  ["migrations.AddField('Item', 'size', models.IntegerField(default=7))", 'items.get(qty=4).delete()'],
  ["migrations.AlterField('Item', 'qty', models.CharField(max_length=9))", "items.create(title='last', qty='many')"],
];

const migrationName = (number) => String(number).padStart(4, '0');

/** PostgreSQL refuses to alter a table that its transaction has written, so each write is a migration of its own. */
function migrationFiles() {
  const operations = MIGRATIONS.flatMap(([operation, write]) => [
    operation,
    `migrations.RunPython(lambda apps, _: (lambda items: ${write})(apps.get_model('shop', 'Item').objects))`,
  ]);
  return operations.map((operation, at) => [
    `shop/migrations/${migrationName(at + 1)}_step.py`,
    `from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [${at > 0 ? `('shop', '${migrationName(at)}_step')` : ''}]
    operations = [${operation}]`,
  ]);
}

/** Writes a Django project, and gives a function that runs its commands. */
function createDjango({ type, path, url }) {
  const { hostname, port, username, pathname } = new URL(url ?? 'file:');
  const database =
    type === 'sqlite'
      ? { ENGINE: 'django.db.backends.sqlite3', NAME: path }
      : {
          ENGINE: 'django.db.backends.postgresql',
          HOST: hostname,
          PORT: port,
          USER: username,
          NAME: pathname.slice(1),
        };
  const folder = tempFolder('django');
  mkdirSync(join(folder, 'shop/migrations'), { recursive: true });
  const files = [
    ['settings.py', `INSTALLED_APPS = ['shop']\nDATABASES = {'default': ${JSON.stringify(database)}}`],
    ['shop/__init__.py', ''],
    ['shop/models.py', ''],
    ['shop/migrations/__init__.py', ''],
    ...migrationFiles(),
  ];
  for (const [name, text] of files) writeFileSync(join(folder, name), text);
  return async (...args) => {
    const options = ['--settings=settings', `--pythonpath=${folder}`];
    const { status, stdout, stderr } = await runProcess(findProgram('django'), [...args, ...options]);
    assert.equal(status, 0, stderr);
    return stdout;
  };
}

describe("a Django project's migrations", { ...needsFull('django', 'postgres', 'mosquitto'), concurrency: 2 }, () => {
  let postgres;
  let broker;
  before(async () => {
    [postgres, broker] = await Promise.all([startPostgres(), startMosquitto()]);
  });
  after(() => Promise.all([postgres.close(), broker.close()]));

  for (const type of ['sqlite', 'postgres']) {
    for (const state of ['running', 'stopped']) {
      test(`succeed on ${type} with the host ${state}, and leave a live view equal to its SELECT`, async (t) => {
        const database = await openTable[type](t, postgres);
        const django = createDjango(database.settings);
        await django('migrate', 'shop', migrationName(2));
        const topic = `${type}/${state}`;
        const entry = {
          brokerConnectionName: 'main',
          topic: `${topic}/{id}`,
          recordFilter: 'id > 1',
          recordFormat: 'row',
        };
        const publishMqttMessages = [{ ...entry, retain: true, includeExistingRecords: true }];
        const project = createProject({
          connections: connectionsFor(database, { brokerPort: broker.port }),
          tables: { items: { databaseName: 'shop', tableName: 'shop_item', publishMqttMessages } },
        });
        t.after(() => project.close());
        let host = await project.start().ready();
        async function expectView() {
          const rows = await database.select('select * from shop_item where id > 1');
          await expectRetained(
            host,
            broker.url,
            `${topic}/+`,
            Object.fromEntries(rows.map((row) => [`${topic}/${row.id}`, row])),
          );
          return Object.keys(rows[0]).sort().join(' ');
        }
        assert.equal(await expectView(), 'id name note qty');

        // On SQLite, Django alters the table in place for the first run, and rebuilds it for the second.
        for (const [last, columns] of [
          [8, 'colour id qty title'],
          [12, 'colour id qty size title'],
        ]) {
          if (state === 'stopped') await host.stop();
          await django('migrate', 'shop', migrationName(last));
          if (state === 'stopped') host = await project.start().ready();
          assert.equal(await expectView(), columns);
        }
        if (type === 'sqlite') assert.match(await django('inspectdb'), /class ShopItem/);
      });
    }
  }
});
