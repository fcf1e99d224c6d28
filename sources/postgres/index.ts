import { isConnectionString } from '../../clients/postgres/connection-string.js';
import { postgresDatabase } from '../../clients/postgres/settings.js';
import type { SourcePlugin } from '../../plugin/source.js';
import { postgresGroups } from './group-support.js';
import { isInsideTransaction } from './position.js';
import { checkSettings, settingsSchema } from './settings.js';

export const postgresSource: SourcePlugin = {
  ...postgresDatabase,
  settings: settingsSchema,
  checkSettings,
  isInsideTransaction,
  groups: postgresGroups,
  async findSetups(url, ownerId, known) {
    if (!isConnectionString(url)) return undefined;
    const found = await (await import('./find-attachments.js')).findAttachments(url, ownerId, known);
    return found.map(({ slotName, publicationName, memory }) => ({
      name: publicationName,
      settings: { url, slotName, publicationName },
      memory,
    }));
  },
  async open(settings, context) {
    const { PostgresSession } = await import('./postgres-session.js');
    return PostgresSession.open(settings, context);
  },
};
