import { checkSettings, settings } from './settings.js';
import { WebhookConnection } from './webhook-connection.js';

/** @type {import('dbnotify/plugin').Plugin} */
export default {
  name: 'webhook',
  contractVersion: 1,
  publishers: [
    {
      type: 'webhook',
      settings,
      checkSettings,
      async open(checked) {
        return { connect: async (events) => new WebhookConnection(checked, events), async close() {} };
      },
    },
  ],
};
