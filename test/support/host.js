import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect, isDeepStrictEqual } from 'node:util';
import { removeFolder, tempFolder } from './folders.js';
import { runProcess, startProcess } from './processes.js';

export const COMMAND = fileURLToPath(new URL('../../dist/bin/dbnotify.js', import.meta.url));

const fileName = (name) => (name.endsWith('.json') ? name : `${name}.json`);

/** `match` is a `msg`, a RegExp for the whole line, a predicate, or an object of properties (values or RegExps). */
function matches(entry, match) {
  if (typeof match === 'function') return match(entry);
  if (typeof match === 'string') return entry.msg === match;
  if (match instanceof RegExp) return match.test(entry.msg) || match.test(JSON.stringify(entry));
  return Object.entries(match).every(([key, wanted]) =>
    wanted instanceof RegExp ? wanted.test(entry[key] ?? '') : isDeepStrictEqual(entry[key], wanted),
  );
}

function parseLogLine(line) {
  try {
    return JSON.parse(line);
  } catch {
    return { msg: line };
  }
}

function startHost(project, args, env) {
  const logs = [];
  let stderr = '';
  const child = startProcess(process.execPath, args, {
    env,
    cwd: project.folder,
    onLine(line, stream) {
      if (stream === 'stdout') logs.push(parseLogLine(line));
      else stderr += `${line}\n`;
    },
  });

  /** Resolves to the first matching log entry at or after index `from`. Take `logs.length` first to wait for a new one. */
  function waitForLog(match, { from = 0, ...waitOptions } = {}) {
    const find = () => logs.find((entry, index) => index >= from && matches(entry, match));
    return child.waitUntil(find, `the log line ${typeof match === 'function' ? match : inspect(match)}`, waitOptions);
  }

  const host = {
    pid: child.pid,
    logs,
    get stderr() {
      return stderr;
    },
    get running() {
      return child.running;
    },
    waitForLog,
    /** As `waitUntil`, but fails at once if the host exits, and shows its last log lines. */
    waitUntil: child.waitUntil,
    async ready() {
      await waitForLog('ready');
      return host;
    },
    /** Writes a table file and resolves to the next "config applied" or "config rejected" entry for it. */
    applyTable(name, content) {
      const from = logs.length;
      project.writeTable(name, content);
      return waitForLog({ msg: /^config (applied|rejected)$/, file: fileName(name) }, { from });
    },
    signal: child.signal,
    /** These three resolve to the exit code, or to the name of the signal that ended the host. */
    exited: child.exited,
    stop: child.stop,
    kill: () => child.stop('SIGKILL'),
  };
  return host;
}

/**
 * A config and a state folder for the real command. `connections`, and each of `tables` (by file name, with or without
 * `.json`) and `jobs` (by whole file name), is an object, or the file's text or bytes. An object is valid YAML too.
 */
export function createProject({ connections, tables = {}, jobs = {} } = {}) {
  const folder = tempFolder('project');
  const configDir = join(folder, 'config');
  const stateDir = join(folder, 'state');
  const tablePath = (name) => join(configDir, 'dbnotify', fileName(name));
  const jobPath = (name) => join(configDir, 'loaders', name);
  const hosts = [];

  // Renamed into place, so that a running host never judges half a file.
  function write(path, content) {
    const isRaw = typeof content === 'string' || content instanceof Uint8Array;
    const draft = join(folder, 'draft');
    writeFileSync(draft, isRaw ? content : JSON.stringify(content, null, 2));
    mkdirSync(dirname(path), { recursive: true });
    renameSync(draft, path);
    return path;
  }

  const commandLine = ([name, ...args], nodeArgs = []) => [
    ...nodeArgs,
    COMMAND,
    name,
    '--config',
    configDir,
    '--state',
    stateDir,
    ...args,
  ];

  const project = {
    folder,
    configDir,
    stateDir,
    writeConnections: (content) => write(join(configDir, 'dbnotifyconnections.json'), content),
    writeTable: (name, content) => write(tablePath(name), content),
    removeTable: (name) => rmSync(tablePath(name)),
    writeJob: (name, content) => write(jobPath(name), content),
    removeJob: (name) => rmSync(jobPath(name)),

    /** Starts `dbnotify run`, without waiting: `const host = await project.start().ready()`. */
    start({ args = [], env, nodeArgs } = {}) {
      const http = args.includes('--http') ? [] : ['--http', 'off'];
      hosts.push(startHost(project, commandLine(['run', ...http, ...args], nodeArgs), env));
      return hosts.at(-1);
    },

    /** Runs a command such as `['check', '--offline']` on this project, and resolves to `{status, stdout, stderr}`. */
    command: (args, options) => runProcess(process.execPath, commandLine(args), { cwd: folder, ...options }),

    /** What `status --json` prints, without the cost of a process for each look. */
    async status() {
      const { askHost } = await import('../../dist/host/control/ask-host.js');
      return askHost(stateDir, { command: 'status' });
    },

    async close() {
      await Promise.all(hosts.map((host) => host.kill()));
      removeFolder(folder);
    },
  };

  mkdirSync(join(configDir, 'dbnotify'), { recursive: true });
  if (connections !== undefined) project.writeConnections(connections);
  for (const [name, content] of Object.entries(tables)) project.writeTable(name, content);
  for (const [name, content] of Object.entries(jobs)) project.writeJob(name, content);
  return project;
}
