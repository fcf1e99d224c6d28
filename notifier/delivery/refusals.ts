import { NotifyError, type Place } from '../../base/notify-error.js';
import type { BrokerFeatures, Connection, OutgoingMessage, PublisherPlugin, Refusal } from '../../plugin/publisher.js';
import { SENDER } from '../messages/header-encoder.js';
import type { PendingMessage } from './pending-message.js';

/** Why a broker takes no message with these flags, and the key of the entry that asks for them. */
export function unsupportedFlag(
  { qos, retain, headers }: Pick<OutgoingMessage, 'qos' | 'retain' | 'headers'>,
  { maxQos, retain: keepsRetained, whyNoHeaders, ownHeaders }: BrokerFeatures,
  { carriesHeaders }: Pick<PublisherPlugin, 'carriesHeaders'>,
): (Refusal & { readonly key: string }) | undefined {
  if (qos > maxQos) return { key: 'QoS', reason: `its Maximum QoS is ${maxQos}, and the entry needs ${qos}` };
  if (retain && !keepsRetained) return { key: 'retain', reason: 'it keeps no retained messages' };
  if (!headers?.some(([name]) => name !== SENDER)) return undefined;
  if (!carriesHeaders) return { key: 'headers', reason: 'its plugin does not declare that it carries headers' };
  if (whyNoHeaders) return { key: 'headers', reason: whyNoHeaders };
  const taken = ownHeaders && headers.find(([name]) => ownHeaders.includes(name.toLowerCase()));
  return taken && { key: 'headers', reason: `it sets the header "${taken[0]}" itself` };
}

/** The refusal that the broker has announced it would give. */
export function predictRefusal(
  message: PendingMessage,
  connection: Connection,
  plugin: PublisherPlugin,
): Refusal | undefined {
  const lack = unsupportedFlag(message, connection.limits, plugin);
  if (lack || connection.fits(message)) return lack;
  return { reason: `${message.size} bytes are more than it takes`, tooLarge: true };
}

export function messageRefused(broker: string, reason: string, place: Place | undefined): NotifyError {
  return new NotifyError({
    code: 'MESSAGE_REFUSED',
    message: `The broker "${broker}" refuses messages of this entry: ${reason}.`,
    remedy: "Change the broker's rules or the entry. Its backlog is kept, and other entries go on.",
    transient: true,
    place,
  });
}
