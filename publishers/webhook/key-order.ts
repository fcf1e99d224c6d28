import type { OutgoingMessage } from '../../plugin/publisher.js';

/** No key is empty. */
const BARRIER = '';

/**
 * Decides which messages may be posted now, and does no I/O. A key has one request at a time. A message without a key,
 * such as a `truncate`, waits for all before it and holds back all after it.
 */
export class KeyOrder {
  readonly #isSerial: boolean;
  /** Each key's messages. The first is being posted, unless the key is in `#ready`. */
  readonly #lanes = new Map<string, OutgoingMessage[]>();
  readonly #ready = new Set<string>();
  /** Those that wait for a barrier, or as one. */
  #held: OutgoingMessage[] = [];

  /** With `isSerial` every message is a barrier. */
  constructor(isSerial: boolean) {
    this.#isSerial = isSerial;
  }

  add(message: OutgoingMessage): void {
    this.#held.push(message);
    this.#admit();
  }

  /** The next to post. Its key goes no further until `finish`. */
  take(): OutgoingMessage | undefined {
    const [key] = this.#ready;
    if (key === undefined) return undefined;
    this.#ready.delete(key);
    return this.#lanes.get(key)?.[0];
  }

  finish(message: OutgoingMessage): void {
    const key = this.#keyOf(message);
    const lane = this.#lanes.get(key);
    lane?.shift();
    if (lane?.length) this.#ready.add(key);
    else this.#lanes.delete(key);
    this.#admit();
  }

  /** Removes and returns the entry's messages that were not taken. Call it before `finish` of the one that failed. */
  withdraw(entry: number | undefined): OutgoingMessage[] {
    const withdrawn: OutgoingMessage[] = [];
    const stays = (message: OutgoingMessage) => {
      if (message.entry === entry) withdrawn.push(message);
      return message.entry !== entry;
    };
    for (const [key, lane] of this.#lanes) {
      const rest = lane.filter((message, index) => (index === 0 && !this.#ready.has(key)) || stays(message));
      this.#lanes.set(key, rest);
      if (rest.length > 0) continue;
      this.#lanes.delete(key);
      this.#ready.delete(key);
    }
    this.#held = this.#held.filter(stays);
    return withdrawn;
  }

  #admit(): void {
    for (let message = this.#held[0]; message && !this.#lanes.has(BARRIER); message = this.#held[0]) {
      const key = this.#keyOf(message);
      if (key === BARRIER && this.#lanes.size > 0) return;
      this.#held.shift();
      const lane = this.#lanes.get(key);
      if (lane) {
        lane.push(message);
      } else {
        this.#lanes.set(key, [message]);
        this.#ready.add(key);
      }
    }
  }

  #keyOf({ key }: OutgoingMessage): string {
    return key && !this.#isSerial ? key.toString('latin1') : BARRIER;
  }
}
