import { LOCK_TIMEOUT_MS } from '../../base/waiting.js';

/** The rest is for what is on its way, and for clocks that differ in rate. */
const LEASE_MS = LOCK_TIMEOUT_MS - 3000;

/**
 * Says whether the server can have ended a connection for its silence. It counts from when the last answered call was
 * sent, by both clocks: the monotonic one stands still while a machine is suspended, and the other can be set back.
 */
export class Lease {
  readonly #now: () => readonly number[];
  #since: readonly number[];
  #isOver = false;

  constructor(now = (): readonly number[] => [performance.now(), Date.now()]) {
    this.#now = now;
    this.#since = now();
  }

  /** Once false, it stays so. */
  get isValid(): boolean {
    this.#isOver ||= this.#now().some((ms, clock) => ms - (this.#since[clock] ?? 0) >= LEASE_MS);
    return !this.#isOver;
  }

  async renew<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    const sent = this.#now();
    const answer = await call();
    if (this.isValid) this.#since = sent;
    return answer;
  }
}
