import { fileURLToPath } from 'node:url';
import { startProcess } from '../test/support/processes.js';

/** Makes a pgoutput slot on `orders`, and a publication of the same name. */
export async function createSlot({ database, slot }) {
  await database.query(`create publication ${slot} for table orders`);
  await database.query("select pg_create_logical_replication_slot($1, 'pgoutput')", [slot]);
}

/** Gives a program in peers/ its slot, starts it, and waits until it prints "ready". */
export async function startPeer(file, job, onLine) {
  const { database, slot, brokerUrl, topic, qos, marks } = job;
  await createSlot(job);
  const source = { url: database.url, databaseName: database.name, slot, publication: slot };
  const argument = JSON.stringify({ ...source, brokerUrl, topic, qos, marks });
  const peer = startProcess(process.execPath, [fileURLToPath(new URL(`peers/${file}`, import.meta.url)), argument], {
    onLine,
  });
  await peer.waitUntil(() => peer.lines.includes('ready'), `${file} to connect`);
  return { pids: [peer.pid], waitUntil: peer.waitUntil, stop: peer.stop };
}
