/** A double. It is boxed because a bare `number` is an exact integer, and `7 / 2` differs between the two. */
export class Float {
  constructor(readonly value: number) {}

  toString(): string {
    return String(this.value);
  }
}
