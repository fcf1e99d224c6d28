import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as hold } from 'node:timers/promises';

const BROKEN = '{"tableName": ';

/** Each fault with how often it is drawn. The timers here are how long a fault lasts, not waits for a result. */
export function createFaults(world, random) {
  const { project, site, mosquitto, proxies } = world;
  const direction = () => random.pick(['up', 'down', 'both']);
  let edits = 0;
  let extraFile = false;

  async function restartHost(signal) {
    await world.host.stop(signal);
    world.startHost();
    // Now and then it is killed again while it recovers.
    if (!random.chance(0.15)) return;
    await hold(random.integer(150, 700));
    await world.host.kill();
    world.startHost();
  }

  const whileKilled = (act) => world.host.kill().then(act).then(world.startHost);

  async function freeze(proxy, then) {
    proxy.freeze(direction());
    await hold(random.integer(20, 400));
    await then();
    proxy.thaw();
  }

  async function migrate() {
    for (const application of world.applications) {
      for (const table of application.tables) {
        await application.write(table);
        await application.migrate(table);
        await application.write(table);
      }
    }
  }

  const faults = {
    'tables migrated': [4, migrate],
    'tables migrated with the host killed': [2, () => whileKilled(migrate)],
    'host killed': [6, () => restartHost('SIGKILL')],
    'host killed with acknowledgements held back': [
      3,
      () => freeze(proxies.broker, () => restartHost('SIGKILL').then(proxies.broker.cut)),
    ],
    'host stopped': [1, () => restartHost('SIGTERM')],
    ...site.faults(whileKilled),
    'Mosquitto restarted': [2, () => mosquitto.stop().then(mosquitto.start)],
    'broker connection cut': [2, () => proxies.broker.cut()],
    'database connection cut': [2, () => proxies.database.cut()],
    'broker connection frozen': [1, () => freeze(proxies.broker, () => {})],
    'broker connection frozen, then cut': [2, () => freeze(proxies.broker, proxies.broker.cut)],
    'database connection frozen, then cut': [2, () => freeze(proxies.database, proxies.database.cut)],
    'file edited': [2, () => world.writeFile(random.pick(world.databases), ++edits)],
    'file broken': [1, () => project.writeTable(world.fileNames[random.pick(world.databases).name], BROKEN)],
    'file renamed': [
      1,
      async () => {
        const { name } = random.pick(world.databases);
        const path = () => join(project.configDir, 'dbnotify', world.fileNames[name]);
        const from = path();
        world.fileNames[name] = `${name}-${++edits}.json`;
        if (readFileSync(from, 'utf8') !== BROKEN) return renameSync(from, path());
        // The next host cannot tell this from a deletion, and holds the entries until the file is mended.
        await whileKilled(() => renameSync(from, path()));
        await world.host.waitForLog({ msg: 'config rejected', file: world.fileNames[name] });
        world.writeFile({ name }, ++edits);
      },
    ],
    'file added or deleted': [
      1,
      () => {
        extraFile = !extraFile;
        const entry = {
          topic: 'extra',
          brokerConnectionName: 'broker',
          QoS: random.integer(0, 2),
          recordFilter: 'id % 9 == 0',
        };
        const { name } = random.pick(world.databases);
        if (extraFile)
          project.writeTable('extra', { databaseName: name, tableName: 'things', publishMqttMessages: [entry] });
        else project.removeTable('extra');
      },
    ],
  };

  return dealFrom(faults, random);
}

/** Draws without replacement, so that even a short run meets many kinds. Each fault is `[weight, inject]`. */
export function dealFrom(faults, random) {
  const deck = Object.entries(faults).flatMap(([name, [weight, inject]]) => Array(weight).fill({ name, inject }));
  let hand = [];
  return () => {
    if (hand.length === 0) hand = [...deck];
    return hand.splice(random.integer(0, hand.length - 1), 1)[0];
  };
}
