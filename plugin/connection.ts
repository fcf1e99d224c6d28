import { didYouMean, listChoices } from '../base/config/config-errors.js';
import { matchName } from '../base/match-name.js';
import { NotifyError, type Place } from '../base/notify-error.js';
import type { Settings } from './connector.js';

export interface DatabaseConfig {
  readonly name: string;
  readonly type: string;
  /** The plugin that has the type, unless it is built in. When that changes, the connection starts anew. */
  readonly plugin?: string;
  /** Whether its type has no changes to capture. */
  readonly isOnlyTarget?: boolean;
  readonly settings: Settings;
  readonly place: Place;
}

export interface BrokerConfig extends DatabaseConfig {
  readonly reconnectFrequencySeconds: number;
  readonly maxMessagesPerSecond?: number | undefined;
}

export interface Connections {
  readonly databases: readonly DatabaseConfig[];
  readonly brokers: readonly BrokerConfig[];
}

/** Those whose changes can be captured. */
export function sourcesAmong(databases: readonly DatabaseConfig[]): DatabaseConfig[] {
  return databases.filter(({ isOnlyTarget }) => !isOnlyTarget);
}

export function notASource({ name, type }: DatabaseConfig): NotifyError {
  return new NotifyError({
    code: 'CONFIG_NOT_A_SOURCE',
    message: `The database "${name}" has the type "${type}": jobs write to it, and it has no changes to read`,
    remedy: 'Name the PostgreSQL, MySQL or SQLite database that has the table.',
  });
}

export function notForGroups(reason: string): NotifyError {
  return new NotifyError({
    code: 'GROUP_UNSUPPORTED',
    message: `${reason}, so it cannot be used with "failoverGroup"`,
    remedy: 'Remove it, or give it to a host of its own that is in no group.',
  });
}

/** The database or broker that a table file names, or the reason why there is none. */
export function findConnection<T extends DatabaseConfig>(
  name: string,
  connections: readonly T[],
  list: 'databases' | 'brokers',
): T | NotifyError {
  const matches = matchName(name, connections, (each) => each.name);
  const [match] = matches;
  if (match && matches.length === 1) return match;
  const names = (match ? matches : connections).map((each) => each.name);
  const choose = names.length > 0 ? `Write ${listChoices(names)}` : '';
  const shown = /[:@]/.test(name) ? 'this name' : `the name ${JSON.stringify(name)}`;
  return new NotifyError({
    code: 'CONFIG_UNKNOWN_CONNECTION',
    message: match
      ? `Several "${list}" in dbnotifyconnections.json have ${shown}, apart from case`
      : `None of the "${list}" in dbnotifyconnections.json has ${shown}`,
    remedy: match ? `${choose}.` : `${didYouMean(name, names)}${choose ? `${choose}, or add` : 'Add'} an entry there.`,
  });
}
