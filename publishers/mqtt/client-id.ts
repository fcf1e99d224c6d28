import { randomBytes } from 'node:crypto';
import type { Memory } from '../../notifier/contract/plugin.js';
import type { MqttSettings } from './settings.js';

/** The configured id, or else ours: at most 23 letters and digits, which every broker must accept. */
export function clientIdOf(settings: MqttSettings, memory: Memory): string {
  const known = settings.clientId || memory.get('clientId');
  if (known) return known;
  const chosen = `dbnotify${randomBytes(7).toString('hex')}`;
  memory.set('clientId', chosen);
  return chosen;
}
