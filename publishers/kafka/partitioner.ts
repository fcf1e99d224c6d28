const SEED = 0x9747_b28c;
const MIX = 0x5bd1_e995;

/** The partition that Java's default partitioner gives to `key`, by MurmurHash2. The library's is slow: it uses BigInt. */
export function partitionOf(key: Buffer, partitions: number): number {
  const tailBytes = key.length % 4;
  const tailAt = key.length - tailBytes;
  let hash = SEED ^ key.length;
  for (let at = 0; at < tailAt; at += 4) {
    const word = Math.imul(key.readInt32LE(at), MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX);
  }
  if (tailBytes > 0) hash = Math.imul(hash ^ key.readUIntLE(tailAt, tailBytes), MIX);
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return ((hash ^ (hash >>> 15)) & 0x7fff_ffff) % partitions;
}
