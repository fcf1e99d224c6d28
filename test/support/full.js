import { needs } from './programs.js';

/** Whether to run also what repeats a test on another server, or for longer. `npm run matrix` asks for it. */
export const FULL = process.env.DBNOTIFY_TEST_FULL === '1';

/** As `needs`, for a test that is left to a full run. */
export const needsFull = (...labels) => (FULL ? needs(...labels) : { skip: 'runs with DBNOTIFY_TEST_FULL=1' });

/** How many rounds a long test makes. */
export const roundsOf = (usual, full) => Number(process.env.DBNOTIFY_TEST_ROUNDS ?? (FULL ? full : usual));
