import { withOwnUser } from '../../clients/mqtt/own-client.js';
import { checkSettings, type MqttSettings, properties } from '../../clients/mqtt/settings.js';
import type { PublisherPlugin } from '../../plugin/publisher.js';

export { connectOptions } from '../../clients/mqtt/connect-options.js';

export const mqttPublisher: PublisherPlugin = {
  type: 'mqtt',
  carriesHeaders: true,
  settings: { properties },
  checkSettings,
  async probe(settings: MqttSettings, signal) {
    if (!settings.embedded) return (await import('./remote-publisher.js')).probe(settings, signal);
    await (await import('./embedded/listeners.js')).Listeners.probe(settings);
    return (await import('./embedded/host-connection.js')).FEATURES;
  },
  async open(settings: MqttSettings, context) {
    if (settings.embedded) {
      const { EmbeddedPublisher } = await import('./embedded/embedded-publisher.js');
      return EmbeddedPublisher.start(await withOwnUser(settings, 'host'), context);
    }
    const { RemotePublisher } = await import('./remote-publisher.js');
    return new RemotePublisher(settings, context);
  },
};
