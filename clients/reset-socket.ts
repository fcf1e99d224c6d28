import { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';

/** Ends a connection without a flush. Node can have the system drop its unsent bytes too, but only for plain TCP. */
export function resetSocket(stream: { destroy(): unknown } | undefined): void {
  const isPlain = stream instanceof Socket && !(stream instanceof TLSSocket);
  if (isPlain && stream.readyState === 'open' && !stream.destroyed) stream.resetAndDestroy();
  else stream?.destroy();
}
