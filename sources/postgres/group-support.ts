import type { GroupSupport } from '../../plugin/group.js';
import type { Remembered } from './migrations/table-memory.js';
import { parsePosition } from './position.js';

/** More than a segment of the log, since under `archive_timeout` any write makes the server skip to the next. */
const FAR_BYTES = 64n * 2n ** 20n;

export const postgresGroups: GroupSupport = {
  async open(settings, context) {
    return (await import('./group-session.js')).PostgresGroupSession.open(settings, context);
  },
  isFar(recorded, present) {
    const [from, to] = [parsePosition(recorded), parsePosition(present)];
    return from.history !== to.history || to.lsn - from.lsn >= FAR_BYTES;
  },
  /** A table's earlier mark and definition have its gaps found again. Its column ids must be those that files know. */
  rewind(key, then, now) {
    if (key === 'pending gap') return then;
    if (!key.startsWith('table ') || !then?.startsWith('{') || now === undefined) return now;
    const [earlier, { mark, columns, keys, children }]: [Remembered, Remembered] = [JSON.parse(then), JSON.parse(now)];
    return earlier.mark && mark ? JSON.stringify({ ...earlier, columns, keys, children }) : now;
  },
};
