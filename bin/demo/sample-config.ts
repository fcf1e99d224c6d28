import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const SHOP_FILE = 'data/shop.db';
export const VIEW = { topic: 'shop/to-pack', recordFilter: 'total >= 100 && !strcmp(status, "paid")' };

export const LIVE_VIEW = {
  topic: 'shop/low-stock/{item}',
  recordFilter: 'count < 3',
  includeExistingRecords: true,
  retain: true,
};

const tableFile = (tableName: string, entry: object) => ({
  databaseName: 'shop',
  tableName,
  publishMqttMessages: [{ brokerConnectionName: 'local', ...entry }],
});

/** A file for the user to add while the demo runs. */
export const FILE_TO_DROP = {
  name: 'new-orders.json',
  text: JSON.stringify(tableFile('orders', { topic: 'shop/new', triggers: ['insert'] })),
};

export function writeSampleConfig(configDir: string, brokerPort: number): void {
  for (const folder of ['dbnotify', 'data']) mkdirSync(join(configDir, folder));
  const write = (name: string, content: object) =>
    writeFileSync(join(configDir, name), `${JSON.stringify(content, null, 2)}\n`, { flag: 'wx' });
  write('dbnotifyconnections.json', {
    serverName: 'demo',
    databases: [{ databaseName: 'shop', type: 'sqlite', path: SHOP_FILE }],
    brokers: [{ brokerConnectionName: 'local', embedded: true, brokerPort }],
  });
  write('dbnotify/to-pack.json', tableFile('orders', VIEW));
  write('dbnotify/low-stock.json', tableFile('stock', LIVE_VIEW));
}
