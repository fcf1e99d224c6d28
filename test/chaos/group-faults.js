import { setTimeout as hold } from 'node:timers/promises';
import { waitUntil } from '../support/wait.js';
import { dealFrom } from './faults.js';

/**
 * What befalls the leader of a database, and how often. Each fault ends with the member back and another one elected.
 * A freeze or a cut takes the server 20 s to notice, so those are few. The timers are how long a fault lasts.
 */
export function createGroupFaults({ leaderOf, start }, random) {
  const successor = ({ member, database }) =>
    waitUntil(() => (leaderOf(database) ?? member) !== member, `another leader of ${database.name}`);

  const die = (how) => async (victim) => {
    await how(victim.member, victim.database.random);
    await successor(victim);
    await start(victim.member);
  };

  /** The database still hears from it, while its way to the broker, the target or both is dead. */
  const withBacklog = (how) => async (member, random) => {
    const { broker, target } = member.proxies;
    const outlets = random.pick([[broker], [target], [broker, target]]);
    const direction = random.pick(['down', 'both', 'both']);
    for (const proxy of outlets) proxy.freeze(direction);
    await hold(random.integer(2000, 4000));
    await how(member);
    for (const proxy of outlets) {
      proxy.cut();
      proxy.thaw();
    }
  };

  /** It comes back, with all that it had under way, at some moment of its successor's start. */
  const silence = (setSilent) => async (victim) => {
    const { member, database } = victim;
    const from = member.host.logs.length;
    setSilent(victim, true);
    await successor(victim);
    await hold(database.random.pick([0, 300, 2000]));
    setSilent(victim, false);
    await member.host.waitForLog({ msg: /^lead (lost|handed over)$/, database: database.name }, { from });
  };

  const cutOff = (proxiesOf) =>
    silence((victim, isSilent) => {
      for (const proxy of proxiesOf(victim)) proxy[isSilent ? 'freeze' : 'thaw']();
    });
  const kill = (member) => member.host.kill();
  const wipe = (member) => member.wipe();

  const faults = {
    killed: [3, die(kill)],
    'killed with a backlog': [1, die(withBacklog(kill))],
    wiped: [3, die(wipe)],
    'wiped with a backlog': [2, die(withBacklog(wipe))],
    frozen: [1, silence(({ member }, isSilent) => member.freeze(isSilent))],
    'cut off from the database': [1, cutOff(({ member, database }) => [member.proxies[database.name]])],
    'cut off from everything': [1, cutOff(({ member }) => Object.values(member.proxies))],
  };
  return dealFrom(faults, random);
}

/** Changes a database's other tables, just before a fault. Each call gives the next of `upheavals`, or only writes. */
export function createUpheavals({ run, application, random, type }) {
  let [turn, last] = [0, 0];
  async function write() {
    const rows = Array.from({ length: 10 }, () => `(${++last}, 0, 0)`);
    await run(`insert into scraps (id, grp, token) values ${rows}`);
    await run(`update scraps set token = token + 1 where id % 3 = ${random.integer(0, 2)}`);
    await run(`delete from scraps where id % 17 = ${random.integer(0, 16)}`);
    for (const table of application.tables) await application.write(table);
  }
  const upheavals = Object.entries({
    async 'tables migrated'() {
      for (const table of application.tables) await application.migrate(table);
      const rewrite = type === 'postgres' ? 'alter token type bigint using token + 7' : 'modify token bigint';
      await run(`alter table scraps add extra${turn} int not null default ${turn}, ${rewrite}`);
    },
    'table truncated': () => run('truncate scraps'),
  });
  /** Resolves to the name of what it did, if it did more than write. */
  return async () => {
    const [name, act] = (++turn % 2 === 0 && upheavals[(turn / 2 - 1) % upheavals.length]) || [];
    await write();
    await act?.();
    await write();
    return name;
  };
}
