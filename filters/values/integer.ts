// Exact integers. One value has one form: a `number` while it is safe and a `bigint` beyond that, so `===` compares
// integers and the common case allocates nothing.

export type Integer = number | bigint;

const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);
const MIN_SAFE = -MAX_SAFE;
const SMALL_POWERS_OF_TEN = Array.from({ length: 64 }, (_, exponent) => narrow(10n ** BigInt(exponent)));

export function isInteger(value: unknown): value is Integer {
  return typeof value === 'number' || typeof value === 'bigint';
}

export function narrow(value: bigint): Integer {
  return value >= MIN_SAFE && value <= MAX_SAFE ? Number(value) : value;
}

/** `text` must be decimal digits with an optional sign. */
export function parseInteger(text: string): Integer {
  return text.length < 16 ? Number(text) + 0 : narrow(BigInt(text));
}

export function powerOfTen(exponent: number): Integer {
  return SMALL_POWERS_OF_TEN[exponent] ?? 10n ** BigInt(exponent);
}

export function addIntegers(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a + b)) return a + b;
  return narrow(BigInt(a) + BigInt(b));
}

export function multiplyIntegers(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a * b)) return a * b + 0;
  return narrow(BigInt(a) * BigInt(b));
}

export function negateInteger(a: Integer): Integer {
  return typeof a === 'number' ? 0 - a : -a;
}

/** Truncates towards zero. `b` must not be zero. */
export function divideIntegers(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number') return (a - (a % b)) / b + 0;
  return narrow(BigInt(a) / BigInt(b));
}

/** Has the sign of `a`. `b` must not be zero. */
export function remainderOfIntegers(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number') return (a % b) + 0;
  return narrow(BigInt(a) % BigInt(b));
}

export function signOf(a: Integer): number {
  return a > 0 ? 1 : a < 0 ? -1 : 0;
}
