import { mysqlDatabase } from '../../clients/mysql/settings.js';
import type { SourcePlugin } from '../../plugin/source.js';
import { mysqlGroups } from './group-support.js';
import { parsePosition } from './position.js';

export const mysqlSource: SourcePlugin = {
  ...mysqlDatabase,
  isInsideTransaction: (position) => parsePosition(position).partial !== undefined,
  groups: mysqlGroups,
  async open(settings, context) {
    const { MysqlSession } = await import('./mysql-session.js');
    return MysqlSession.open(settings, context);
  },
};
