const UNITS_PER_ROW = 128 * 1024 * 1024;

/**
 * How much text the functions of a filter may still make for the current row. A limit on each result would not do:
 * a filter has room for thousands of calls, and their results can all be alive at once.
 */
export class TextBudget {
  #remaining = UNITS_PER_ROW;

  get isSpent(): boolean {
    return this.#remaining < 0;
  }

  reset(): void {
    this.#remaining = UNITS_PER_ROW;
  }

  /** Gives the text, or null when it is more than what remains. */
  spend(text: string): string | null {
    this.#remaining -= text.length;
    return this.isSpent ? null : text;
  }
}
