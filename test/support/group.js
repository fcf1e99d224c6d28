import { removeFolder } from './folders.js';
import { createProject } from './host.js';
import { waitUntil } from './wait.js';

/**
 * A failover group of the real command. `config` is as for `createProject`, and each member gets a copy in a project of
 * its own. A member is that project, with its latest process as `host`.
 */
export function createGroup({ name = 'test', connections, ...config }) {
  const members = [];
  const leads = (member, database) => {
    const isAbout = (entry) => /^lead(ing| lost| handed over)$/.test(entry.msg) && entry.database === database;
    return member.host?.running && !member.isFrozen && member.host.logs.findLast(isAbout)?.msg === 'leading';
  };

  return {
    members,

    /** A member that is not started. `overrides` replaces parts of the config, such as `connections` for a proxy. */
    add(overrides = {}) {
      const own = { failoverGroup: name, ...(overrides.connections ?? connections) };
      const project = createProject({ ...config, ...overrides, connections: own });
      const member = {
        ...project,
        connections: own,
        /** Resolves to the member once it is ready. */
        async join(options) {
          Object.assign(member, { host: project.start(options), isFrozen: false });
          await member.host.ready();
          return member;
        },
        freeze(isFrozen = true) {
          member.isFrozen = isFrozen;
          member.host.signal(isFrozen ? 'SIGSTOP' : 'SIGCONT');
        },
        /** The loss of its machine. */
        async wipe() {
          await member.host.kill();
          removeFolder(project.stateDir);
        },
      };
      members.push(member);
      return member;
    },

    /** Resolves to a running member, other than `except`, whose log says that it leads the database. */
    leaderOf(database, { except, ...waitOptions } = {}) {
      const lastLines = () => members.map(({ host }) => JSON.stringify(host?.logs.slice(-5))).join('\n');
      const find = () => members.find((member) => member !== except && leads(member, database));
      return waitUntil(find, () => `a leader of ${database}.\n${lastLines()}`, waitOptions);
    },

    close: () => Promise.all(members.map((member) => member.close())),
  };
}
