import type { PublisherPlugin } from '../../plugin/publisher.js';
import { checkSettings, settings, type WebhookSettings } from './settings.js';

export const webhookPublisher: PublisherPlugin = {
  type: 'webhook',
  // An update of the key belongs to the order of two keys, which only a delete and an insert can keep.
  keyed: true,
  keysOnlyOrder: true,
  wantsIds: true,
  carriesHeaders: true,
  settings,
  checkSettings,
  async probe(settings: WebhookSettings, signal) {
    const { Endpoint } = await import('./endpoint.js');
    return (await Endpoint.reach(settings, signal)).features;
  },
  async open(settings: WebhookSettings, { lead }) {
    const { WebhookPublisher } = await import('./webhook-publisher.js');
    return new WebhookPublisher(settings, lead);
  },
};
