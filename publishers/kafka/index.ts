import { checkKafkaSettings } from '../../clients/kafka/kafka-settings.js';
import type { PublisherPlugin } from '../../plugin/publisher.js';
import { type KafkaPublisherSettings, settings } from './settings.js';

export const kafkaPublisher: PublisherPlugin = {
  type: 'kafka',
  keyed: true,
  carriesHeaders: true,
  settings,
  checkSettings: checkKafkaSettings,
  async probe(settings: KafkaPublisherSettings, signal) {
    await (await import('./kafka-publisher.js')).probe(settings, signal);
  },
  async checkTopics(settings: KafkaPublisherSettings, topics, signal) {
    return (await import('./kafka-publisher.js')).checkTopics(settings, topics, signal);
  },
  async open(settings: KafkaPublisherSettings, context) {
    const { KafkaPublisher } = await import('./kafka-publisher.js');
    return new KafkaPublisher(settings, context);
  },
};
