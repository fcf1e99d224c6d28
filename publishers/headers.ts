import type { MessageHeader, MessageProperties } from '../plugin/publisher.js';

const NO_HEADERS: readonly MessageHeader[] = [];

/** Percent-encodes what `forbidden` matches, which must include `%`, so that `decodeURIComponent` gives the text back. */
export function escapeHeader(text: string, forbidden: RegExp): string {
  return text.replace(forbidden, (found) => Buffer.from(found).toString('hex').toUpperCase().replace(/../g, '%$&'));
}

/** Has `encode` run once for the messages that share their headers and content type. */
export function encodedOnce<Encoded>(
  encode: (headers: readonly MessageHeader[], contentType: string | undefined) => Encoded,
): (message: MessageProperties) => Encoded {
  const known = new WeakMap<readonly MessageHeader[], { contentType: string | undefined; encoded: Encoded }>();
  return ({ headers = NO_HEADERS, contentType }) => {
    let found = known.get(headers);
    if (!found || found.contentType !== contentType) {
      found = { contentType, encoded: encode(headers, contentType) };
      known.set(headers, found);
    }
    return found.encoded;
  };
}
