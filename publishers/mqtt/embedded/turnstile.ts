/**
 * Lets messages into aedes in the order they arrived. aedes starts on all the packets of a read at once, and takes a
 * different number of asynchronous steps for each QoS and for retain. Messages then overtake each other, and it drops
 * an overtaken one as a repeat. Those of one kind take the same steps, all within a turn of the event loop, so a run
 * of one kind enters together and the next run a turn later.
 */

/** Keeps a run's acknowledgements below a socket's high-water mark, where aedes would add a step. */
const MAX_RUN = 1000;

interface Run {
  readonly kind: number | undefined;
  readonly entrants: (() => void)[];
}

export class Turnstile {
  readonly #runs: Run[] = [];
  #isScheduled = false;
  #isHeld = false;

  get isIdle(): boolean {
    return this.#runs.length === 0;
  }

  admit({ qos, retain }: { readonly qos: number; readonly retain: boolean }, enter: () => void): void {
    const kind = qos * 2 + (retain ? 1 : 0);
    const last = this.#runs.at(-1);
    if (last?.kind === kind && last.entrants.length < MAX_RUN) last.entrants.push(enter);
    else this.#runs.push({ kind, entrants: [enter] });
    this.#schedule();
  }

  /** Runs `work` in its turn, and lets nothing else in until it settles. */
  admitAlone(work: () => Promise<void>): void {
    const enter = () => {
      this.#isHeld = true;
      void work().finally(() => {
        this.#isHeld = false;
        this.#schedule();
      });
    };
    this.#runs.push({ kind: undefined, entrants: [enter] });
    this.#schedule();
  }

  #schedule(): void {
    if (this.#isScheduled || this.#isHeld || this.isIdle) return;
    this.#isScheduled = true;
    setImmediate(() => {
      for (const enter of this.#runs.shift()?.entrants ?? []) enter();
      this.#isScheduled = false;
      this.#schedule();
    });
  }
}
