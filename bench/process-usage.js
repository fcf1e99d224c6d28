import { readFileSync } from 'node:fs';

// /proc reports times in hundredths of a second, whatever the kernel's own tick.
const TICK_MS = 10;

/** Processor time so far, over all threads, and peak resident memory. Both are NaN where there is no /proc. */
export function processUsage(pids) {
  if (process.platform !== 'linux') return { cpuMs: Number.NaN, peakBytes: Number.NaN };
  const usage = { cpuMs: 0, peakBytes: 0 };
  for (const pid of pids) {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [userTicks, systemTicks] = stat
      .slice(stat.lastIndexOf(')') + 2)
      .split(' ')
      .slice(11, 13)
      .map(Number);
    usage.cpuMs += (userTicks + systemTicks) * TICK_MS;
    usage.peakBytes += 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  }
  return usage;
}
