import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';
/** For the embedded broker: next to MQTT's own, which a broker of the user's may have. */
export const USUAL_PORT = 1884;

/** `wanted` if nothing listens there, else a port that the system picks. */
export function freePort(wanted: number): Promise<number> {
  return tryPort(wanted).catch(() => tryPort(0));
}

async function tryPort(wanted: number): Promise<number> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(wanted, LOOPBACK), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
