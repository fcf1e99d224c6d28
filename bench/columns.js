export const RATE = { key: 'rate', heading: 'changes/s', range: true, ratio: true };
export const PEAK_MEMORY = { key: 'peakMegabytes', heading: 'peak MB' };
export const COSTS = [
  { key: 'cpuMicroseconds', heading: 'CPU µs/change', digits: 1 },
  PEAK_MEMORY,
  { key: 'messageBytes', heading: 'bytes/message' },
];
export const CHANGES = { key: 'changes', heading: 'changes' };
