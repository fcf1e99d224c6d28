import { type KafkaSettings, kafkaSchema } from '../../clients/kafka/kafka-settings.js';

export type KafkaPublisherSettings = KafkaSettings & {
  readonly createTopics?: boolean;
  readonly maxInFlight?: number;
};

export const DEFAULT_MAX_IN_FLIGHT = 2048;

export const settings = {
  required: kafkaSchema.required,
  properties: {
    ...kafkaSchema.properties,
    createTopics: {
      type: 'boolean',
      default: false,
      description: "Creates a missing topic, with the cluster's default number of partitions and replicas.",
    },
    maxInFlight: {
      type: 'integer',
      minimum: 1,
      maximum: 65_535,
      description: 'Most unacknowledged messages at once; 2,048 by default.',
    },
  },
} as const;
