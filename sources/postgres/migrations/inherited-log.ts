import type { Memory } from '../../../plugin/connector.js';

const KEY = 'inherited until';

/** The slot's changes before `lsn` are older than all that this state folder knows of their tables' columns. */
export function noteInherited(memory: Memory, lsn: bigint): void {
  memory.set(KEY, String(lsn));
}

export function isInherited(memory: Memory, readLsn: bigint): boolean {
  return readLsn < BigInt(memory.get(KEY) ?? 0);
}
