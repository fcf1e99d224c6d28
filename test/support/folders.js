import { randomInt } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cleanUpAtExit } from './cleanup.js';

const givenPorts = new Set();

/** A new empty folder, removed when this process ends. */
export function tempFolder(label = 'test') {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), `dbnotify-${label}-`)));
  cleanUpAtExit({ folder });
  return folder;
}

export function removeFolder(folder) {
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

/**
 * A free loopback port. It lies below the range that the kernel gives to outgoing connections, so none of those
 * takes it while its server is stopped.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    if (givenPorts.has(port)) continue;
    givenPorts.add(port);
    const free = await new Promise((resolve, reject) => {
      const server = createServer();
      server.on('error', (error) => (error.code === 'EADDRINUSE' ? resolve(false) : reject(error)));
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
    });
    if (free) return port;
  }
}

export function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1');
    socket.on('error', () => resolve(false));
    socket.on('connect', () => {
      socket.destroy();
      resolve(true);
    });
  });
}
