/**
 * Resolves on SIGINT or SIGTERM. Later ones are ignored: stopping has its own deadline, and a terminal's Ctrl-C
 * arrives twice under `npm start`.
 */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      if (signal !== 'SIGHUP' || process.stdout.isTTY) process.on(signal, resolve);
    }
  });
}
