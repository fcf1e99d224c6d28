import { cleanUpAtExit } from '../test/support/cleanup.js';

/** Suspends processes, and returns the function that resumes them. */
export function suspend(pids) {
  const forgets = pids.map((pid) => cleanUpAtExit({ pid, signal: 'SIGCONT' }));
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  return () => {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
    for (const forget of forgets) forget();
  };
}
