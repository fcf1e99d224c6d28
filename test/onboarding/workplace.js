import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { freePort, tempFolder } from '../support/folders.js';
import { COMMAND } from '../support/host.js';
import { runProcess, startProcess } from '../support/processes.js';

/** An empty folder in which commands run with their default folders, as a user's would. */
export function createWorkplace(t, command = COMMAND) {
  const cwd = tempFolder('workplace');
  const path = (name) => join(cwd, name);
  const read = (name) => readFileSync(path(name), 'utf8');
  const edit = (name, from, to) => writeFileSync(path(name), read(name).replace(from, to));
  return {
    cwd,
    path,
    read,
    edit,
    run: (args, env) => runProcess(process.execPath, [command, ...args], { cwd, env }),
    /** Also gives `line(pattern)`, which waits for a line of either stream. */
    start(args, env) {
      const child = startProcess(process.execPath, [command, ...args], { cwd, env });
      t.after(() => child.stop('SIGKILL'));
      const line = (pattern) => child.waitUntil(() => child.lines.find((each) => pattern.test(each)), `${pattern}`);
      return Object.assign(child, { line });
    },
    sqlite(name, sql) {
      const db = new Database(path(name), { timeout: 30_000 });
      t.after(() => db.close());
      return db.exec(sql);
    },
    /** The text of each file in the config folder, by its path there. */
    configFiles() {
      const names = existsSync(path('config')) ? readdirSync(path('config'), { recursive: true }).sort() : [];
      const files = names.filter((name) => statSync(path(`config/${name}`)).isFile());
      return Object.fromEntries(files.map((name) => [name, read(`config/${name}`)]));
    },
    /** Tests that run side by side would all find the usual port free. */
    async ownPort() {
      edit('config/dbnotifyconnections.json', /"brokerPort": \d+/, `"brokerPort": ${await freePort()}`);
    },
  };
}
