import { startPeer } from '../start-peer.js';

export const plainLibraries = {
  name: 'plain-libraries',
  note: 'pg-logical-replication, JSON.stringify and mqtt, 1,000 in flight; no filter, nothing stored',
  start: (job) => startPeer('plain-libraries.js', job),
};
