import { mqttPublisher } from '../publishers/mqtt/index.js';
import { postgresSource } from '../sources/postgres/index.js';
import { sqliteSource } from '../sources/sqlite/index.js';

export const builtIns = { sources: [postgresSource, sqliteSource], publishers: [mqttPublisher] };
