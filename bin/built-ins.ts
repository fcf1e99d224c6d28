import { mqttPublisher } from '../publishers/mqtt/index.js';
import { sqliteSource } from '../sources/sqlite/index.js';

export const builtIns = { sources: [sqliteSource], publishers: [mqttPublisher] };
