export const DEFAULT_SEED = Number(process.env.DBNOTIFY_TEST_SEED ?? 1);

/** A repeatable stream of random choices. `DBNOTIFY_TEST_SEED` changes the default seed. */
export function createRandom(seed = DEFAULT_SEED) {
  let state = seed | 0;

  // A Weyl sequence through MurmurHash3's finaliser: neighbouring seeds give unrelated streams.
  function next() {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  /** A whole number from `min` to `max`, both included. */
  const integer = (min, max) => min + Math.floor(next() * (max - min + 1));

  return {
    seed,
    next,
    integer,
    chance: (probability) => next() < probability,
    pick: (items) => items[integer(0, items.length - 1)],
  };
}
