import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from './folders.js';

const HIGH_WATER_BYTES = 1 << 20;

/** One direction of one connection. Bytes, and the close after them, are passed on in order or not yet. */
class Lane {
  #from;
  #to;
  #rules;
  #queue = [];
  #queuedBytes = 0;
  #timer;

  constructor(from, to, rules) {
    this.#from = from;
    this.#to = to;
    this.#rules = rules;
    from.on('data', (chunk) => this.#enqueue(chunk));
    from.on('close', () => this.#enqueue(null));
    to.on('drain', () => this.pump());
    to.on('close', () => this.pump());
  }

  #enqueue(chunk) {
    this.#queue.push({ chunk, arrivedMs: performance.now() });
    this.#queuedBytes += chunk?.length ?? 0;
    this.#rules.received += chunk?.length ?? 0;
    this.pump();
  }

  pump() {
    clearTimeout(this.#timer);
    while (this.#queue.length > 0 && !this.#rules.frozen && !this.#to.writableNeedDrain) {
      const waitMs = this.#queue[0].arrivedMs + this.#rules.delayMs - performance.now();
      if (waitMs > 0) {
        this.#timer = setTimeout(() => this.pump(), waitMs).unref();
        break;
      }
      const { chunk } = this.#queue.shift();
      this.#queuedBytes -= chunk?.length ?? 0;
      if (!chunk) this.#to.end();
      else if (this.#to.writable) this.#to.write(chunk);
    }
    if (this.#queuedBytes > HIGH_WATER_BYTES) this.#from.pause();
    else this.#from.resume();
  }
}

/**
 * A loopback TCP proxy in front of a local port. Direction `up` is client to server, `down` is server to client, and
 * `both` is the default. A freeze or delay applies to later connections too.
 */
export async function startProxy(targetPort) {
  const port = await freePort();
  const rules = { up: { frozen: false, delayMs: 0, received: 0 }, down: { frozen: false, delayMs: 0, received: 0 } };
  const links = new Set();
  let accepted = 0;

  const server = createServer({ noDelay: true }, (client) => {
    accepted++;
    const sockets = [client, connect({ port: targetPort, host: '127.0.0.1', noDelay: true })];
    const link = {
      sockets,
      lanes: [new Lane(sockets[0], sockets[1], rules.up), new Lane(sockets[1], sockets[0], rules.down)],
    };
    links.add(link);
    for (const socket of sockets) {
      // An error closes the socket, and its lane passes that on.
      socket.unref().on('error', () => {});
      socket.on('close', () => sockets.every(({ destroyed }) => destroyed) && links.delete(link));
    }
  }).unref();

  function change(direction = 'both', values) {
    for (const name of direction === 'both' ? ['up', 'down'] : [direction]) {
      if (!rules[name]) throw new Error(`The direction is "up", "down" or "both", not "${direction}"`);
      Object.assign(rules[name], values);
    }
    for (const { lanes } of links) for (const lane of lanes) lane.pump();
  }

  function cut() {
    for (const { sockets } of links) for (const socket of sockets) socket.destroy();
    links.clear();
  }

  async function accept() {
    if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
  }

  async function refuse() {
    server.close();
    cut();
  }

  await accept();
  return {
    port,
    /** The same URL, through the proxy. */
    route: (url) => url.replace(`:${targetPort}`, `:${port}`),
    /** Connections open now, connections ever accepted, and bytes read in each direction (passed on or not). */
    get stats() {
      return { open: links.size, accepted, upBytes: rules.up.received, downBytes: rules.down.received };
    },
    /** Drops every connection, with whatever a freeze or delay was holding. */
    cut,
    /** Cuts, and refuses connections until `accept`. */
    refuse,
    accept,
    delay: (delayMs, direction) => change(direction, { delayMs }),
    /** Holds bytes back and leaves connections open, as a dead network does. */
    freeze: (direction) => change(direction, { frozen: true }),
    thaw: (direction) => change(direction, { frozen: false }),
    close: refuse,
  };
}
