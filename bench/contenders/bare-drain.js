import { startPeer } from '../start-peer.js';

export const bareDrain = {
  name: 'bare-drain',
  note: 'counts row messages, and decodes, stores and sends nothing',

  async start(job) {
    const arrivals = { count: 0, lastMs: 0, payloadBytes: Number.NaN };
    const running = await startPeer('bare-drain.js', job, (line) => {
      if (/^\d+$/.test(line)) Object.assign(arrivals, { count: Number(line), lastMs: performance.now() });
    });
    return { ...running, arrivals };
  },
};
