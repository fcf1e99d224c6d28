import type { MessageProperties } from '../../plugin/publisher.js';
import { encodedOnce } from '../headers.js';

/** At most, for a header's two lengths. */
const OVERHEAD_BYTES = 10;

const encode = encodedOnce((own, contentType) => {
  const addsType = contentType !== undefined && !own.some(([name]) => name.toLowerCase() === 'content-type');
  const pairs = addsType ? [...own, ['content-type', contentType] as const] : own;
  const headers = new Map(pairs.map(([name, value]) => [Buffer.from(name), Buffer.from(value)]));
  let sizeBytes = 0;
  for (const [name, value] of headers) sizeBytes += name.length + value.length + OVERHEAD_BYTES;
  return { headers, sizeBytes };
});

/** Kafka takes any bytes, so nothing is escaped. */
export function recordHeaders(message: MessageProperties): ReturnType<typeof encode> | undefined {
  return message.headers || message.contentType ? encode(message) : undefined;
}
