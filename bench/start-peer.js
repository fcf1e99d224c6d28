import { fileURLToPath } from 'node:url';
import { startProcess } from '../test/support/processes.js';

/** Gives a program in peers/ a pgoutput slot on `orders`, starts it, and waits until it prints "ready". */
export async function startPeer(file, { database, ...settings }, onLine) {
  await database.query('create publication peer for table orders');
  await database.query("select pg_create_logical_replication_slot('peer', 'pgoutput')");
  const argument = JSON.stringify({
    ...settings,
    url: database.url,
    databaseName: database.name,
    slot: 'peer',
    publication: 'peer',
  });
  const peer = startProcess(process.execPath, [fileURLToPath(new URL(`peers/${file}`, import.meta.url)), argument], {
    onLine,
  });
  await peer.waitUntil(() => peer.lines.includes('ready'), `${file} to connect`);
  return { pids: [peer.pid], waitUntil: peer.waitUntil, stop: peer.stop };
}
