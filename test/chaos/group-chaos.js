import { setTimeout as hold } from 'node:timers/promises';
import { leaksIn, NARROW_TOPICS } from '../migrations/application.js';
import { createRandom } from '../support/random.js';
import { subscribe } from '../support/subscriber.js';
import { waitUntil } from '../support/wait.js';
import { record } from './chaos.js';
import { checkDatabase, unexplainedGaps } from './group-checks.js';
import { createGroupFaults, createUpheavals } from './group-faults.js';
import { createGroupWorld } from './group-world.js';

/** About what a fault takes on average, by which the changes are spread over the run. */
const FAULT_MS = 7000;

/** Writes to each database at a steady rate until `stop`, which resolves once they have ended. */
function writeSteadily(databases, changesPerMs) {
  const writer = { written: 0, stop: () => Promise.all([stopped.abort(), ...writing]) };
  const stopped = new AbortController();
  const writing = databases.map((database) => {
    let dueMs = performance.now();
    return database.write(Infinity, async (count) => {
      writer.written += count;
      dueMs += (count * databases.length) / changesPerMs;
      await hold(Math.max(0, dueMs - performance.now()));
      return !stopped.signal.aborted;
    });
  });
  return writer;
}

/** Strikes the leaders of both databases side by side. A member has one fault at a time, so one of three is always well. */
async function strikeLeaders(world, { seed, faults, log, report }) {
  const { group, databases } = world;
  const drawFault = createGroupFaults(world, createRandom(seed));
  const struck = new Set();
  let drawn = 0;

  function takeLeader(database) {
    const member = world.leaderOf(database);
    return member && !struck.has(member) && struck.add(member) && member;
  }

  async function strike(database) {
    const { name, random } = database;
    const upheave = createUpheavals(database);
    const arrived = () => log.byTopic.get(`chaos/${name}`)?.length ?? 0;
    while (drawn++ < faults) {
      const fault = drawFault();
      // Now and then a leader is struck while it is still taking over.
      if (random.chance(0.8)) {
        const before = arrived();
        await waitUntil(() => arrived() > before, `messages of ${name}`);
        await hold(random.integer(0, 3000));
      }
      const upheaval = await upheave();
      await hold(random.pick([0, 50, 500]));
      const member = await waitUntil(() => takeLeader(database), `a leader of ${name} with no fault`);
      await fault.inject({ member, database });
      struck.delete(member);
      report(name, fault.name, upheaval);
      const dead = group.members.find((each) => !struck.has(each) && !each.host.running);
      if (dead) throw new Error(`A host ended by itself: ${dead.host.stderr}`);
    }
  }
  await Promise.all(databases.map(strike)).finally(() => {
    drawn = faults;
  });
}

/**
 * Writes about `changes` to the two databases of a failover group while its leaders meet `faults`. Then it compares
 * messages and an insert job with each database's own history, and live views, merge jobs and mirrors with their SELECT.
 */
export async function runGroupChaos({ seed, changes, faults, sabotage, progress = () => {} }) {
  const world = await createGroupWorld(seed, sabotage);
  const { group, databases, mosquitto } = world;
  const log = await record(mosquitto.url);
  const narrow = await subscribe(mosquitto.url, NARROW_TOPICS, { qos: 0 });
  const result = { injected: {}, changes: 0, topics: [], findings: [] };
  let [writer, done] = [undefined, 0];
  function report(database, fault, upheaval) {
    for (const each of upheaval ? [fault, upheaval] : [fault]) result.injected[each] = (result.injected[each] ?? 0) + 1;
    const name = `${upheaval ? `${upheaval}, ` : ''}leader of ${database} ${fault}`;
    progress({ done: ++done, name, written: writer.written, arrived: log.count });
  }
  try {
    await Promise.all(group.members.map(world.start));
    for (const { name, application } of databases) {
      await application.expectViews({ waitUntil }, mosquitto.url);
      // From here on, the insert job's rows are the history's changes.
      const hasBegun = ({ msg, job }) => msg === 'existing rows sent' && job === `${name}_log`;
      await waitUntil(() => world.logs().some(hasBegun), `the job ${name}_log`);
    }
    writer = writeSteadily(databases, changes / faults / FAULT_MS);
    await strikeLeaders(world, { seed, faults, log, report });
    await writer.stop();
    for (const each of await Promise.all(databases.map((database) => checkDatabase(world, database, log)))) {
      result.changes += each.changes;
      result.topics.push(...each.topics);
      result.findings.push(...each.findings);
    }
  } catch (error) {
    result.findings.push(`the run could not go on: ${error.stack}`);
  } finally {
    await writer?.stop().catch(() => {});
    await Promise.all([narrow.close(), log.close()]);
    await world.close();
  }
  const logs = world.logs();
  result.findings.push(...new Set(unexplainedGaps(logs)));
  result.findings.push(...leaksIn(narrow.messages).map((leak) => `a hidden column was published: ${leak}`));
  return { ...result, logs };
}
