import { NotifyError } from '../../base/notify-error.js';
import { OneAtATime } from '../../base/one-at-a-time.js';
import { randomClientId } from './connect-options.js';
import type { MqttSettings } from './settings.js';

interface Visitor {
  readonly sessionPresent: boolean;
  close(): Promise<void>;
}

/** Visits under a configured id take turns, or each would cut off the one before. */
const visits = new OneAtATime();

/**
 * Connects for `dbnotify check`, and leaves every session as it was. The id may be the publisher's, also because the
 * broker assigns ids, so a session is resumed first, and cleared only if that has made it.
 */
export function visitForCheck<Link extends Visitor, Result>(
  { clientId, checkClientId }: MqttSettings,
  open: (clientId: string, keepsSession: boolean) => Promise<Link>,
  look: (link: Link) => Promise<Result>,
): Promise<Result> {
  const id = checkClientId || randomClientId();
  const visit = async () => {
    let link = await open(id, true);
    if (!link.sessionPresent) link = await link.close().then(() => open(id, false));
    return look(link).finally(() => link.close());
  };
  if (!checkClientId) return visit().catch((error) => Promise.reject(clientId ? mayBeTheId(error) : error));
  return visits.run(visit);
}

function mayBeTheId(error: unknown): unknown {
  if (!(error instanceof NotifyError) || !/^MQTT_(CLIENT_ID|LOGIN|HANDSHAKE)$/.test(error.code)) return error;
  const hint = 'This check connects under a random client id. If the broker allows only some, set "checkClientId".';
  return error.with({
    remedy: error.code === 'MQTT_CLIENT_ID' ? hint : `${error.remedy} ${hint}`,
  });
}
