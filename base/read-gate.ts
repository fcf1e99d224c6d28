import type { Readable } from 'node:stream';

/** For a socket behind a gate. With more, Node goes on reading from a paused socket until it has that much. */
export const UNBUFFERED = { readableHighWaterMark: 1 };

/**
 * Decides when a socket is read. Servers write each row or acknowledgement by itself, and a reader that keeps up is
 * woken for every one, which costs both sides more than the work does. Under load, a millisecond's `rest` turns a
 * hundred such reads into one. Nobody rests for a lone message, so that one is not delayed.
 */
export class ReadGate {
  readonly #stream: Readable;
  #held = false;
  #resting: NodeJS.Timeout | undefined;

  constructor(stream: Readable) {
    this.#stream = stream;
  }

  hold(held: boolean): void {
    this.#held = held;
    this.#apply();
  }

  rest(ms: number): void {
    this.#resting ??= setTimeout(() => {
      this.#resting = undefined;
      this.#apply();
    }, ms);
    this.#apply();
  }

  #apply(): void {
    if (this.#held || this.#resting) this.#stream.pause();
    else this.#stream.resume();
  }
}
