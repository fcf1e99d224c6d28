import { mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';

function holderIsDead(path) {
  try {
    process.kill(Number(readlinkSync(path)), 0);
    return false;
  } catch (error) {
    return error.code === 'ESRCH';
  }
}

function tryLock(path) {
  try {
    // One system call both takes the lock and records its holder.
    symlinkSync(String(process.pid), path);
    return true;
  } catch (error) {
    if (error.code !== 'EEXIST') throw error;
    return false;
  }
}

/** Runs a synchronous `action` while no other process holds the lock at `path`. A dead holder's lock is taken over. */
export function withLock(path, action) {
  mkdirSync(dirname(path), { recursive: true });
  while (!tryLock(path)) {
    if (holderIsDead(path)) withLock(`${path}.takeover`, () => holderIsDead(path) && rmSync(path));
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  }
  try {
    return action();
  } finally {
    rmSync(path, { force: true });
  }
}
