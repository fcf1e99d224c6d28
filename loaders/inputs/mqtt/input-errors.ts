import { NotifyError } from '../../../base/notify-error.js';
import { describeReason } from '../../../clients/mqtt/reason-codes.js';

export function subscriptionRefused(address: string, filter: string, reasonCode: number): NotifyError {
  return new NotifyError({
    code: 'MQTT_INPUT_REFUSED',
    message: `The broker at ${address} refused the subscription to "${filter}": ${describeReason(reasonCode)}`,
    remedy: 'Let this user subscribe to it, or correct "topic".',
  });
}

export function takenOver(address: string): NotifyError {
  return new NotifyError({
    code: 'MQTT_INPUT_TAKEN_OVER',
    message: `A job of the same name connected to ${address} and took over this job's session`,
    remedy: 'Run the job once. To share it between hosts, use a $share/ topic and give each its own "clientId".',
    transient: true,
  });
}

export function sessionLost(address: string): NotifyError {
  return new NotifyError({
    code: 'MQTT_INPUT_SESSION_LOST',
    message: `The broker at ${address} no longer has the job's session, so messages sent while the job was away are lost`,
    remedy: 'Have the broker keep sessions on disk (in Mosquitto, "persistence true") and for long enough.',
  });
}

export function weakQos(cause: string, remedy: string): NotifyError {
  return new NotifyError({ code: 'MQTT_INPUT_QOS', message: `Messages can be lost: ${cause}`, remedy });
}

/** The publisher's explanation of an unreachable broker speaks of the journal, which a job does not have. */
export function forJob(error: unknown, isEmbedded: boolean): unknown {
  if (!(error instanceof NotifyError) || error.code !== 'MQTT_UNREACHABLE') return error;
  const remedy = isEmbedded
    ? 'This broker is embedded, so it is up only while "dbnotify run" is. Start that, or use a separate broker.'
    : 'Start the broker, or correct its host name and port.';
  return error.with({ remedy });
}
