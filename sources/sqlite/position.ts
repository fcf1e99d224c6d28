/**
 * The last row read from the change table. Its number alone would not do: a restored or replaced file gives the same
 * numbers to other changes. So the row stays in the table, and its time is compared before each read.
 */
export interface Position {
  readonly seq: bigint;
  /** A Julian day. Undefined when the row is not known, which is so only straight after a gap. */
  readonly at: number | undefined;
}

export const formatPosition = ({ seq, at }: Position): string => `${seq}@${at ?? ''}`;

/** Text of another kind of source gives a position that no file has, and so a gap. */
export function parsePosition(text: string): Position {
  const [, seq = '0', at = '0'] = /^(-?\d+)@([\d.]*)$/.exec(text) ?? [];
  return { seq: BigInt(seq), at: at === '' ? undefined : Number(at) };
}
