import type { GroupSupport } from '../../plugin/group.js';
import { parsePosition } from './position.js';
import { rewindTables } from './tables/table-tracker.js';

const FAR_TRANSACTIONS = 1000;

export const mysqlGroups: GroupSupport = {
  async open(settings, context) {
    return (await import('./group-session.js')).MysqlGroupSession.open(settings, context);
  },
  /** The server purges whole files, so the record must not stay behind in one. */
  isFar(recorded, present) {
    const [from, to] = [parsePosition(recorded), parsePosition(present)];
    return from.log !== to.log || from.file !== to.file || to.count - from.count >= FAR_TRANSACTIONS;
  },
  rewind: rewindTables,
};
