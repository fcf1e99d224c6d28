import { randomClientId } from './client-id.js';
import { addressOf, connectOptions, formatAddress } from './connect-options.js';
import { openLink } from './open-link.js';
import type { MqttSettings } from './settings.js';

/** Logs in and leaves. Under the publisher's client id, that would cut off a running host and end its session. */
export async function probe(settings: MqttSettings, signal: AbortSignal): Promise<void> {
  const options = { ...(await connectOptions(settings)), clientId: randomClientId(), clean: true };
  const address = formatAddress(addressOf(settings));
  const link = await openLink(
    options,
    { address, protocolVersion: settings.protocolVersion, hasSpoken5: false },
    signal,
  );
  await link.close();
}
