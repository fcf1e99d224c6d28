import { expectRetained } from '../live-views/retained-set.js';
import { leaksIn, NARROW_TOPICS } from '../migrations/application.js';
import { createRandom } from '../support/random.js';
import { subscribe } from '../support/subscriber.js';
import { check, expectedMessages, LAST_MESSAGE, LAST_TOKEN, noteOf } from './checker.js';
import { createFaults } from './faults.js';
import { createWorld, SAMPLE, VIEWS } from './world.js';

/**
 * Keeps only what the checker needs of each message. Each filter gets a subscriber of its own, since Mosquitto 2.0.11
 * reorders a queue that has several QoS levels.
 */
export async function record(url, filters = ['chaos/#']) {
  const subscribers = await Promise.all(filters.map((filter) => subscribe(url, filter, { persistent: true })));
  const close = () => Promise.all(subscribers.map((subscriber) => subscriber.close()));
  const log = { count: 0, byTopic: new Map(), finished: new Set(), close };
  function take({ topic, json }) {
    if (!log.byTopic.has(topic)) log.byTopic.set(topic, []);
    for (const note of [json].flat().map(noteOf)) {
      log.byTopic.get(topic).push(note);
      if (note.what === LAST_MESSAGE) log.finished.add(topic);
    }
    // It paces the faults, which must not run ahead of the slowest connection.
    if (!Array.isArray(json)) log.count++;
  }
  for (const { client, messages } of subscribers) client.on('message', () => take(messages.pop()));
  return log;
}

/**
 * Writes `changes` to the databases of a `site` while injecting `faults`, and compares what arrived with their own histories.
 * Each goes to Mosquitto and to the embedded broker, one of whose subscribers is disturbed along with each fault.
 * Migrations strike other tables of those databases, whose live views must end equal to their SELECT.
 */
export async function runChaos({ site = 'postgres', seed, changes, faults, sabotage, progress = () => {} }) {
  const random = createRandom(seed);
  const world = await createWorld(site, seed, sabotage);
  const log = await record(
    world.mosquitto.url,
    VIEWS.map(({ name }) => `chaos/+/${name}`),
  );
  const narrow = await subscribe(world.mosquitto.url, NARROW_TOPICS, { persistent: true, qos: 1 });
  try {
    const { subscribers } = world;
    world.startHost();
    await Promise.all([world.host.ready(), subscribers.runAll()]);
    await world.host.waitUntil(() => subscribers.all.every(({ said }) => said.has('subscribed')));
    for (const application of world.applications) await application.expectViews(world.host, world.mosquitto.url);
    const drawFault = createFaults(world, random);
    const injected = {};
    let written = 0;
    for (let done = 0; done < faults; done++) {
      const share = Math.max(changes / faults / 2, (changes - written) / (faults - done));
      const writing = Promise.all(world.databases.map((database) => database.write(share / world.databases.length)));
      // A fault strikes while messages are flowing, and the backlog never runs far ahead.
      const target = Math.max(log.count + random.integer(1, share / 2), written - 2 * share);
      await world.host.waitUntil(
        () => log.count >= target,
        () => `${target} messages (${log.count} arrived)`,
      );
      const { name, inject } = drawFault();
      const [disturbance] = await Promise.all([subscribers.disturbOne(), inject()]);
      for (const each of [name, disturbance]) injected[each] = (injected[each] ?? 0) + 1;
      for (const count of await writing) written += count;
      progress({ done: done + 1, name, written, arrived: log.count });
    }
    await subscribers.runAll();
    for (const database of world.databases) world.writeFile(database, 0);
    for (const database of world.databases) await database.run(`insert into things values (-1, 0, ${LAST_TOKEN})`);
    const topics = world.databases.length * VIEWS.length;
    const timeoutMs = 60_000 + changes;
    const unfinished = () => [
      ...(log.finished.size < topics ? ['Mosquitto'] : []),
      ...subscribers.all
        .filter((each) => !each.said.has('session lost') && each.finishedTopics() < topics)
        .map(({ name }) => name),
    ];
    await world.host.waitUntil(
      () => unfinished().length === 0,
      () => `the last rows at ${unfinished()}`,
      { timeoutMs },
    );
    const mosquitto = { name: 'mosquitto', QoS: 2, arrived: (topic) => log.byTopic.get(topic) };
    const result = await compare(world.databases, [mosquitto, ...subscribers.all]);
    for (const { name, said } of subscribers.all)
      if (said.has('session lost')) result.findings.push(`${name}: session lost`);
    const viewChecks = [
      ...world.applications.map((application) => () => application.expectViews(world.host, world.mosquitto.url)),
      ...world.databases.map((database) => () => expectSample(world, database)),
    ];
    for (const expectViews of viewChecks) {
      // A wrong view shows only when the wait for it runs out.
      if (result.findings.length > 0) break;
      const wrong = (error) => result.findings.push(`a live view is wrong: ${error.message}`);
      await expectViews().catch(wrong);
    }
    result.findings.push(...leaksIn(narrow.messages).map((leak) => `a hidden column was published: ${leak}`));
    return { injected, ...result };
  } finally {
    await narrow.close();
    await log.close();
    await world.close();
  }
}

async function expectSample({ host, embeddedUrl }, { name, select }) {
  const rows = await select(`select * from things where ${SAMPLE.where}`);
  const topic = `${SAMPLE.topic}/${name}`;
  const expected = rows.map((row) => [`${topic}/${row.id}`, { ...row, token: Number(row.token) }]);
  await expectRetained(host, embeddedUrl, `${topic}/+`, Object.fromEntries(expected));
}

async function compare(databases, receivers) {
  const result = { changes: 0, topics: [], findings: [] };
  for (const database of databases) {
    const history = await database.history();
    result.changes += history.length;
    for (const view of VIEWS) {
      const topic = `chaos/${database.name}/${view.name}`;
      const expected = expectedMessages(history, view.inView);
      for (const receiver of receivers) {
        const QoS = Math.min(view.QoS, receiver.QoS);
        const { findings, repeats } = check(expected, receiver.arrived(topic), { exactlyOnce: QoS === 2 });
        result.topics.push({ topic, receiver: receiver.name, QoS, expected: expected.length, repeats });
        result.findings.push(...findings.map((finding) => `${receiver.name} ${topic}: ${finding}`));
      }
    }
  }
  return result;
}
