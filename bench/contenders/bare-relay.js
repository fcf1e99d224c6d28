import { startPeer } from '../start-peer.js';

export const bareRelay = {
  name: 'bare-relay',
  note: "the bare drain, publishing one ready-made packet for each row: the broker's own limit",
  start: (job) => startPeer('bare-relay.js', job),
};
