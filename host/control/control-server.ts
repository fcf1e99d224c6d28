import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { unlink } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { join, relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { type ErrorDetails, explain, NotifyError } from '../../base/notify-error.js';

/** One line of JSON each way. */
export interface ControlRequest {
  readonly command: string;
  readonly argument?: unknown;
  /** Whether the answer may take any time. */
  readonly isLong?: boolean;
}
export type ControlAnswer = { readonly result: unknown } | { readonly error: ErrorDetails };

/** `signal` aborts when the caller hangs up, or the host stops. */
export type ControlCommands = Readonly<Record<string, (argument: never, signal: AbortSignal) => unknown>>;

type AnyCommand = (command: string, argument: unknown, signal: AbortSignal) => Promise<unknown>;

const SOCKET_FILE = 'control.sock';
/** The shortest limit among the systems that Node runs on. A longer path would be cut short in silence. */
const MAX_PATH_BYTES = 103;

/** Answers commands on a socket in the state folder, whose mode decides who may give them. The caller holds its lock. */
export async function serveControl(
  stateDir: string,
  commands: ControlCommands,
  otherwise?: AnyCommand,
): Promise<{ close(): Promise<void> }> {
  const run: AnyCommand = (command, argument, signal) =>
    otherwise && !Object.hasOwn(commands, command)
      ? otherwise(command, argument, signal)
      : runCommand(commands, command, argument, signal);
  const { path, release } = socketPath(stateDir);
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    const closed = new AbortController();
    socket.on('close', () => {
      sockets.delete(socket);
      closed.abort();
    });
    createInterface(socket)
      .on('error', () => socket.destroy())
      .once('line', async (line) => socket.end(`${JSON.stringify(await answer(line, run, closed.signal))}\n`));
    socket.on('error', () => socket.destroy());
  });
  try {
    // A killed host leaves its socket. After `rm` on one, Node 20 no longer resolves links in imports.
    if (process.platform !== 'win32') await unlink(path).catch(() => {});
    await once(server.listen(path), 'listening');
  } catch (error) {
    release();
    throw explain(error, {
      code: 'STATE_UNUSABLE',
      message: 'No socket can be made in the state folder',
      remedy: 'Give --state a folder on a local disk.',
      place: { file: stateDir },
    });
  }
  return {
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
      release();
    },
  };
}

export async function runCommand(
  commands: ControlCommands,
  command: string,
  argument: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  const run = Object.hasOwn(commands, command) ? commands[command] : undefined;
  if (run) return run(argument as never, signal);
  throw new NotifyError({
    code: 'HOST_OLDER',
    message: `The running host does not know the command "${command}".`,
    remedy: 'Restart it, so that it is the same version as this command.',
  });
}

async function answer(line: string, run: AnyCommand, signal: AbortSignal): Promise<ControlAnswer> {
  try {
    const { command, argument } = JSON.parse(line) as ControlRequest;
    return { result: (await run(command, argument, signal)) ?? null };
  } catch (error) {
    const fallback = {
      code: 'INTERNAL',
      message: 'The host failed',
      remedy: 'This is a fault in dbnotify. Report it.',
    };
    return { error: explain(error, fallback).toJSON() };
  }
}

/** A name for the socket in a state folder that is short enough to bind or connect to, until `release` is called. */
export function socketPath(stateDir: string): { readonly path: string; release(): void } {
  const path = join(resolve(stateDir), SOCKET_FILE);
  const plain = (name: string) => ({ path: name, release() {} });
  if (process.platform === 'win32') {
    return plain(`\\\\.\\pipe\\dbnotify-${createHash('sha256').update(path).digest('hex')}`);
  }
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return plain(path);
  if (process.platform !== 'linux') return plain(relative('', path));
  const folder = openSync(stateDir, 'r');
  return { path: `/proc/self/fd/${folder}/${SOCKET_FILE}`, release: () => closeSync(folder) };
}
