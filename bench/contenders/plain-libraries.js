import { startPeer } from '../start-peer.js';

export const plainLibraries = {
  name: 'plain-libraries',
  start: (job) => startPeer('plain-libraries.js', job),
};
