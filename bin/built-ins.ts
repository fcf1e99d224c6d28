import { resolve } from 'node:path';
import { PluginLoader } from '../host/plugins/plugin-loader.js';
import { formatPlugins } from '../loaders/formats/plugins.js';
import { filesPlugin } from '../loaders/inputs/files/plugin.js';
import { kafkaPlugin } from '../loaders/inputs/kafka/plugin.js';
import { mqttPlugin } from '../loaders/inputs/mqtt/plugin.js';
import { rabbitMqPlugin } from '../loaders/inputs/rabbitmq/plugin.js';
import { sqsPlugin } from '../loaders/inputs/sqs/plugin.js';
import { postgresTarget, sqliteTarget } from '../loaders/targets/database/plugins.js';
import { jsonlTarget, parquetTarget } from '../loaders/targets/files/index.js';
import { redshiftPlugin } from '../loaders/targets/redshift/plugin.js';
import { snowflakePlugin } from '../loaders/targets/snowflake/plugin.js';
import { changesPlugin } from '../notifier/input/plugin.js';
import { mirrorPlugin } from '../notifier/mirror/plugin.js';
import type { Plugin, Plugins } from '../plugin/plugin-definition.js';
import { kafkaPublisher } from '../publishers/kafka/index.js';
import { mqttPublisher } from '../publishers/mqtt/index.js';
import { webhookPublisher } from '../publishers/webhook/index.js';
import { mysqlSource } from '../sources/mysql/index.js';
import { postgresSource } from '../sources/postgres/index.js';
import { sqliteSource } from '../sources/sqlite/index.js';

export const builtIns: Plugin & Plugins = {
  name: 'dbnotify',
  contractVersion: 1,
  sources: [postgresSource, sqliteSource, mysqlSource],
  publishers: [mqttPublisher, kafkaPublisher, webhookPublisher],
  inputs: [kafkaPlugin, rabbitMqPlugin, mqttPlugin, changesPlugin, filesPlugin, sqsPlugin, mirrorPlugin],
  formats: formatPlugins,
  targets: [postgresTarget, sqliteTarget, redshiftPlugin, snowflakePlugin, parquetTarget, jsonlTarget],
};

/** Runs `work` with a loader for a config folder, and closes that afterwards. */
export async function withPlugins<T>(configDir: string, work: (loader: PluginLoader) => Promise<T>): Promise<T> {
  const loader = new PluginLoader({ configDir: resolve(configDir), env: process.env, builtIns });
  try {
    return await work(loader);
  } finally {
    await loader.close();
  }
}
