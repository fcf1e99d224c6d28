import { printable } from './style.js';

const QUIET_MS = 700;
const TICK_MS = 250;

/** Says on a terminal what is taking long, on one line of standard error that is gone after `stop`. */
export class WaitingLine {
  /** What is being waited for. */
  subject = '';
  readonly #startedAtMs = Date.now();
  readonly #timer =
    process.stderr.isTTY && process.env.TERM !== 'dumb' ? setInterval(() => this.#draw(), TICK_MS) : undefined;
  #isShown = false;

  stop(): void {
    clearInterval(this.#timer);
    if (this.#isShown) process.stderr.write('\r\x1b[K');
    this.#isShown = false;
  }

  #draw(): void {
    const elapsedMs = Date.now() - this.#startedAtMs;
    if (elapsedMs < QUIET_MS || !this.subject) return;
    const text = printable(`Waiting for ${this.subject} (${Math.round(elapsedMs / 1000)} s)`);
    process.stderr.write(`\r\x1b[K${text.slice(0, (process.stderr.columns || 80) - 1)}`);
    this.#isShown = true;
  }
}
