/**
 * The unacknowledged messages of subscribers with persistent sessions, in place of the `outgoing…` methods of aedes'
 * own store, which grows without bound and searches a list for each packet. A session that outgrows the limits is
 * ended, not thinned, so its subscriber learns from CONNACK that it missed something.
 */
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';

const MAX_MESSAGES_PER_SESSION = 50_000;
const MAX_BYTES_IN_ALL = 128 * 1024 * 1024;
const OVERHEAD_BYTES = 256;

interface Packet {
  readonly cmd: string;
  readonly brokerCounter?: number;
  readonly messageId?: number;
  readonly topic?: string;
  readonly payload?: Buffer;
}

interface Item {
  readonly counter: number;
  readonly bytes: number;
  packet: Packet;
}

interface Queue {
  /** By the broker's count of messages, oldest first. */
  readonly items: Map<number, Item>;
  readonly byPacketId: Map<number, Item>;
  bytes: number;
}

type Client = { readonly id: string };

export class SessionQueues {
  readonly #queues = new Map<string, Queue>();
  readonly #endSession: (clientId: string) => void;
  #bytes = 0;

  constructor(endSession: (clientId: string) => void) {
    this.#endSession = endSession;
  }

  /** The methods as aedes calls them. */
  readonly storeMethods = {
    outgoingEnqueueCombi: async (subscriptions: readonly { clientId: string }[], packet: Packet) => {
      if (subscriptions.length > 0) this.#enqueue(new Set(subscriptions.map(({ clientId }) => clientId)), packet);
    },
    outgoingUpdate: async (client: Client, packet: Packet) => this.#update(client, packet),
    outgoingClearMessageId: async (client: Client, packet: Packet) =>
      packet.messageId === undefined ? this.#removeIfUnnumbered(client, packet) : this.#remove(client, packet),
    outgoingStream: ({ id }: Client) =>
      Readable.from(Array.from(this.#queues.get(id)?.items.values() ?? [], ({ packet }) => packet)),
  };

  discard(clientId: string): void {
    this.#bytes -= this.#queues.get(clientId)?.bytes ?? 0;
    this.#queues.delete(clientId);
  }

  #enqueue(clientIds: ReadonlySet<string>, original: Packet): void {
    // The original payload is a slice that would keep a whole socket read alive.
    const payload = Buffer.from(original.payload ?? []);
    const packet = { ...original, payload, retain: false, messageId: undefined };
    const counter = packet.brokerCounter ?? 0;
    const bytes = payload.length + (packet.topic?.length ?? 0) + OVERHEAD_BYTES;
    for (const clientId of clientIds) {
      const queue = this.#queues.get(clientId) ?? { items: new Map(), byPacketId: new Map(), bytes: 0 };
      this.#queues.set(clientId, queue);
      queue.items.set(counter, { counter, bytes, packet });
      queue.bytes += bytes;
      this.#bytes += bytes;
      if (queue.items.size > MAX_MESSAGES_PER_SESSION) this.#overflow(clientId);
    }
    while (this.#bytes > MAX_BYTES_IN_ALL) {
      const [largest] = [...this.#queues].reduce((a, b) => (b[1].bytes > a[1].bytes ? b : a));
      this.#overflow(largest);
    }
  }

  #overflow(clientId: string): void {
    this.discard(clientId);
    this.#endSession(clientId);
  }

  /** Notes the packet id that a message went out with, or that its PUBREL takes its place. */
  #update({ id }: Client, { cmd, brokerCounter = 0, messageId = 0 }: Packet): void {
    const queue = this.#queues.get(id);
    const item = cmd === 'pubrel' ? queue?.byPacketId.get(messageId) : queue?.items.get(brokerCounter);
    if (!queue || !item) return;
    item.packet = cmd === 'pubrel' ? { cmd, messageId } : { ...item.packet, messageId };
    queue.byPacketId.set(messageId, item);
  }

  #remove({ id }: Client, { messageId = 0 }: Packet): Packet | undefined {
    const queue = this.#queues.get(id);
    const item = queue?.byPacketId.get(messageId);
    if (!queue || !item) return undefined;
    queue.byPacketId.delete(messageId);
    this.#drop(queue, item);
    return item.packet;
  }

  /**
   * aedes skipped a message because an overlapping subscription takes it. That one sends it within this turn, and if
   * it gives it no packet id, it went at QoS 0 and no acknowledgement will come.
   */
  async #removeIfUnnumbered({ id }: Client, { brokerCounter = 0 }: Packet): Promise<void> {
    await nextTurn();
    const queue = this.#queues.get(id);
    const item = queue?.items.get(brokerCounter);
    if (queue && item && item.packet.messageId === undefined) this.#drop(queue, item);
  }

  #drop(queue: Queue, { counter, bytes }: Item): void {
    if (!queue.items.delete(counter)) return;
    queue.bytes -= bytes;
    this.#bytes -= bytes;
  }
}
