// No image is built and no cluster is used. The files' commands run here, with their paths under a temporary folder.
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { captures, ROOT, read } from '../docs/project-files.js';
import { freePort, tempFolder } from '../support/folders.js';
import { needsFull } from '../support/full.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startPostgres } from '../support/postgres.js';
import { runProcess, startProcess } from '../support/processes.js';
import { needs } from '../support/programs.js';
import { createShop } from '../support/shop.js';
import { subscribe } from '../support/subscriber.js';

const [, buildStage, finalStage] = read('deploy/Dockerfile').split(/^FROM /m);
const execForm = (pattern) => JSON.parse(captures(finalStage, pattern)[0]);
const [ENTRYPOINT, CMD, HEALTHCHECK] = [/^ENTRYPOINT (.*)/gm, /^CMD (.*)/gm, /^ +CMD (.*)/gm].map(execForm);
const COPIES = captures(finalStage, /^COPY --from=build \/build\/(.*)/gm).map((pair) => pair.split(' '));
const CONTEXT = captures(read('.dockerignore'), /^!(.*)/gm);

/** The final stage's files, as links into `build`. */
async function createContainer(t, build) {
  const [root, port] = [tempFolder('container'), await freePort()];
  for (const [from, to] of COPIES) {
    assert.ok(existsSync(join(build, from)), from);
    mkdirSync(dirname(root + to), { recursive: true });
    symlinkSync(join(build, from), root + to);
  }
  const inside = ([program, ...args]) => {
    assert.equal(program, 'node');
    const moved = args.map((word) => word.replace(/^\//, `${root}/`).replace(/[\d.]+:8383/, `127.0.0.1:${port}`));
    return [process.execPath, moved];
  };
  return {
    root,
    run: (words, env) => runProcess(...inside(words), { env }),
    get: async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).status,
    async start(words, env) {
      const host = startProcess(...inside(words), { env });
      t.after(() => host.stop('SIGKILL'));
      await host.waitUntil(() => host.lines.some((line) => line.includes('"msg":"ready"')), 'the host to be ready');
      return host;
    },
  };
}

async function runImage(t, build) {
  const container = await createContainer(t, build);
  const shop = createShop(t, { brokers: { main: `mqtt://127.0.0.1:${await freePort()}` }, entries: [{ topic: 'a' }] });
  cpSync(shop.configDir, join(container.root, 'etc/dbnotify'), { recursive: true });
  const host = await container.start([...ENTRYPOINT, ...CMD, '--http', '127.0.0.1:8383']);
  assert.equal((await container.run(HEALTHCHECK)).status, 0, 'a broker that is down is no reason for a restart');
  assert.equal(await host.stop(), 0);
  assert.equal((await container.run(HEALTHCHECK)).status, 1);
}

test("the image's command starts a host, which its health check finds", async (t) => {
  assert.match(finalStage, /^USER [1-9]\d*:/m);
  for (const folder of JSON.parse(read('tsconfig.json')).include) assert.ok(CONTEXT.includes(folder), folder);
  await runImage(t, ROOT);
});

test("the image's build steps give a program that runs", needsFull(), async (t) => {
  const build = tempFolder('build');
  for (const name of CONTEXT) cpSync(join(ROOT, name), join(build, name), { recursive: true });
  // SQLite is compiled with the headers that came with Node, so that only the registry is asked for anything.
  const env = {
    JOBS: 'max',
    npm_config_build_from_source: 'true',
    npm_config_nodedir: join(process.execPath, '../..'),
  };
  for (const step of captures(buildStage, /^RUN (.*)/gm)) {
    const { status, stderr } = await runProcess('sh', ['-c', step], { cwd: build, env, timeoutMs: 540_000 });
    assert.equal(status, 0, stderr);
  }
  assert.ok(!existsSync(join(build, 'node_modules/typescript')));
  await runImage(t, build);
});

/** As the kubelet does it: each version has a folder, and one rename of the link `..data` makes it the present one. */
function mountConfigMap(folder, items, data, version) {
  for (const { key, path } of items) {
    mkdirSync(dirname(join(folder, `..${version}`, path)), { recursive: true });
    writeFileSync(join(folder, `..${version}`, path), data[key]);
  }
  symlinkSync(`..${version}`, join(folder, '..data_tmp'));
  renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  for (const name of new Set(items.map(({ path }) => path.split('/')[0])))
    if (!existsSync(join(folder, name))) symlinkSync(join('..data', name), join(folder, name));
  rmSync(join(folder, `..${version - 1}`), { recursive: true, force: true });
}

test("the manifest's pod publishes, and follows its ConfigMap", needs('postgres', 'mosquitto'), async (t) => {
  const [{ data }, deployment, budget] = parseAllDocuments(read('deploy/kubernetes.yaml')).map((each) => each.toJS());
  const { metadata, spec } = deployment.spec.template;
  for (const { selector } of [deployment.spec, budget.spec]) assert.deepEqual(selector.matchLabels, metadata.labels);
  const [pod] = spec.containers;
  assert.ok(pod.args.includes(`0.0.0.0:${pod.ports[0].containerPort}`));

  const [server, broker, container] = await Promise.all([startPostgres(), startMosquitto(), createContainer(t, ROOT)]);
  const [db, subscriber] = await Promise.all([server.createDatabase(), subscribe(broker.url)]);
  t.after(() => Promise.all([server.close(), subscriber.close().then(broker.close)]));
  await db.query('create table orders (id int primary key)');
  const secret = { DATABASE_URL: db.url, MQTT_URL: broker.url, DBNOTIFY_HTTP_TOKEN: 'a token for this test' };
  const env = Object.fromEntries(pod.env.map(({ name, valueFrom }) => [name, secret[valueFrom.secretKeyRef.key]]));
  const { mountPath } = pod.volumeMounts.find(({ name }) => name === 'config');
  const { items } = spec.volumes.find(({ name }) => name === 'config').configMap;
  mountConfigMap(container.root + mountPath, items, data, 1);

  const check = await container.run([...ENTRYPOINT, 'check', '--offline', '--config', mountPath], env);
  assert.equal(check.status, 0, check.stdout + check.stderr);
  assert.doesNotMatch(check.stdout + check.stderr, /\.\.data|warning/i);
  const host = await container.start([...ENTRYPOINT, ...pod.args], env);
  for (const { httpGet } of [pod.startupProbe, pod.readinessProbe, pod.livenessProbe])
    assert.deepEqual([httpGet.port, await container.get(httpGet.path)], [pod.ports[0].name, 200]);
  assert.equal(await container.get('/api/status'), 401);

  const applied = () => host.lines.filter((line) => /orders\.json.*config applied/.test(line)).length;
  await host.waitUntil(() => applied() > 0, 'the table file');
  await db.query('insert into orders values (1)');
  await subscriber.waitFor(({ topic, json }) => topic === 'shop/orders' && json.after?.id === 1);
  const before = applied();
  const edited = { ...data, 'orders.json': data['orders.json'].replace('shop/orders', 'shop/edited') };
  mountConfigMap(container.root + mountPath, items, edited, 2);
  await host.waitUntil(() => applied() > before, 'the edit');
  await db.query('insert into orders values (2)');
  await subscriber.waitFor(({ topic, json }) => topic === 'shop/edited' && json.after?.id === 2);
});
