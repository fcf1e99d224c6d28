import { spawn } from 'node:child_process';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { cleanUpAtExit } from './cleanup.js';
import { waitUntil } from './wait.js';

const KEPT_LINES = 2000;

/** Spawn options for a server that refuses to run as root. */
export const unprivileged = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

function spawnOwned(command, args, { cleanupSignal = 'SIGKILL', env, ...options }) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...env }, detached: true });
  if (child.pid) child.once('close', cleanUpAtExit({ pid: child.pid, signal: cleanupSignal }));
  return child;
}

/**
 * Starts a long-running program, which neither outlives this process nor keeps it alive.
 * Options are those of `spawn` (`env` adds to ours), `cleanupSignal`, and `onLine(line, 'stdout' | 'stderr')`.
 */
export function startProcess(command, args, { onLine, ...options } = {}) {
  const child = spawnOwned(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const lines = [];
  let exit;

  for (const name of ['stdout', 'stderr']) {
    if (!child[name]) continue;
    child[name].unref();
    createInterface({ input: child[name] }).on('line', (line) => {
      if (lines.push(line) > 2 * KEPT_LINES) lines.splice(0, KEPT_LINES);
      onLine?.(line, name);
    });
  }
  child.unref();
  child.on('error', (error) => lines.push(error.message));
  child.on('close', (code, signal) => {
    exit = code ?? signal;
  });

  const name = basename(command);
  const lastOutput = () => `The last output of ${name} (process ${child.pid}):\n${lines.slice(-30).join('\n')}`;

  /** Resolves to the exit code, or to the name of the signal that ended the program. */
  async function exited(waitOptions) {
    await waitUntil(
      () => exit !== undefined,
      () => `${name} to exit. ${lastOutput()}`,
      waitOptions,
    );
    return exit;
  }

  return {
    pid: child.pid,
    lines,
    get running() {
      return exit === undefined;
    },
    exited,
    signal: (signal) => child.kill(signal),
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      child.kill('SIGCONT');
      return exited();
    },
    /** As `waitUntil`, but fails at once if the program exits, and shows its last output. */
    waitUntil(condition, what = String(condition), waitOptions = {}) {
      const describe = typeof what === 'function' ? what : () => what;
      return waitUntil(
        async () => {
          const ended = exit;
          const result = await condition();
          if (result || ended === undefined) return result;
          throw new Error(`${name} ended (${ended}) while we waited for ${await describe()}. ${lastOutput()}`);
        },
        async () => `${await describe()}. ${lastOutput()}`,
        waitOptions,
      );
    },
  };
}

/** Runs a program to its end, with `input` as its standard input. `status` is the exit code or the signal's name. */
export function runProcess(command, args, { input = '', timeoutMs = 120_000, ...options } = {}) {
  const child = spawnOwned(command, args, { timeout: timeoutMs, killSignal: 'SIGKILL', ...options });
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code, signal) => resolve({ status: code ?? signal, ...output }));
  });
}

/** As `runProcess`, but resolves to the standard output and rejects unless the program succeeds. */
export async function outputOf(command, args, options) {
  const { status, stdout, stderr } = await runProcess(command, args, options);
  if (status !== 0) throw new Error(`${basename(command)} failed (${status}):\n${stderr || stdout}`);
  return stdout;
}
