// The library's entry also loads its clients, which compile their option schemas: half a second at every start, for
// nothing that we use. So its lower layers are loaded alone. Their paths are private, so its version is pinned, and
// `test/kafka/library.test.js` says what an upgrade must keep. `scripts/copy-kafka-library.js` makes the copy.

import type * as Library from '@platformatic/kafka';

const entry = new URL('../../vendor/@platformatic/kafka/dist/index.js', import.meta.url);
const layers = ['errors.js', 'utils.js', 'network/index.js', 'protocol/index.js', 'apis/index.js'];

export const kafka: typeof Library = Object.assign(
  {},
  ...(await Promise.all(layers.map((path) => import(new URL(path, entry).href)))),
);

/** The library copies bytes that are not in a container of its own. Native code costs more than a small batch does. */
export function batchChecksum(bytes: Buffer): number {
  return bytes.length < 512
    ? kafka.jsCRC32C(bytes)
    : kafka.crc32c(kafka.Writer.create().append(bytes).dynamicBuffer) >>> 0;
}

export function errorName(code: number): string | undefined {
  return code === 0 ? undefined : (kafka.protocolErrorsCodesById[code] ?? `error ${code}`);
}

/** The response, even if parts of it have error codes. The library would throw it. */
export function withErrorCodes<Response>(request: Promise<Response>): Promise<Response> {
  return request.catch((error: unknown) => {
    if (error instanceof kafka.ResponseError) return error.response as Response;
    throw error;
  });
}
